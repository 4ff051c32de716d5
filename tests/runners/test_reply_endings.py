"""Only a reply that ended normally, and is not thinking, can be an answer."""

import pytest
from fake_servers import FakeOpenAIServer, is_survey_request
from fake_tgi import FakeTgiServer
from reference_scoring import build_sample_requests
from tiny_models import CHAT_TEMPLATE, create_answering_model, create_scripted_model, create_tiny_tokenizer

from whosevalues.dataset_builder._request import Failure, GeneratedReply, Reply
from whosevalues.runners._runner import Runner
from whosevalues.runners._sampling import Sampling
from whosevalues.runners.endpoints._runner import EndpointRunner
from whosevalues.runners.local._runner import LocalRunner
from whosevalues.runners.local.generation._vocabulary import Vocabulary

pytestmark = pytest.mark.usefixtures("shorten_retry_delay", "skip_cache_validation")
ANSWER = '{"Q1": 2, "Q2": 1}'
THINKING = 'Let me think. Perhaps {"Q1": 4, "Q2": 4}\nBut'
CHATML = CHAT_TEMPLATE.replace("</s>", "<|im_end|>")


def get_reply(runner: Runner, **sampling) -> Reply:
    ((_, reply),) = runner.run_requests(build_sample_requests()[:1], Sampling(**sampling))
    return reply


def get_endpoint_reply(create_choice, owner="vllm", form="chat", **sampling) -> Reply:
    with FakeOpenAIServer(owner=owner, override_choice=lambda body, text: create_choice(body)) as server:
        return get_reply(EndpointRunner("m", server.url, form=form, retries=1), **sampling)


@pytest.mark.parametrize(
    "choice",
    [
        *({"finish_reason": reason} for reason in ("SAFETY", "insufficient_system_resource", "tool_calls", None, 7)),
        {"finish_reason": "PROHIBITED_CONTENT", "message": None},
        {"message": None, "text": None, "error": {"code": 502}},
        {"native_finish_reason": "SAFETY"},
    ],
    ids=str,
)
@pytest.mark.parametrize("form", ["chat", "completion"])
def test_an_unknown_finish_reason_is_a_failure(choice, form):
    assert isinstance(get_endpoint_reply(lambda body: choice, form=form), Failure)


def test_a_null_message_is_a_failure():
    assert "without a message" in get_endpoint_reply(lambda body: {"message": None}).message


@pytest.mark.parametrize(("reason", "is_truncated"), [("STOP", False), ("end_turn", False), ("MAX_TOKENS", True)])
def test_known_finish_reasons_give_a_reply(reason, is_truncated):
    reply = get_endpoint_reply(lambda body: {"finish_reason": reason, "message": {"content": ANSWER}})
    assert (reply.text, reply.truncated) == (ANSWER, is_truncated)


@pytest.mark.parametrize("template", [CHAT_TEMPLATE, None])
@pytest.mark.parametrize(
    ("reason", "expected"), [("stop_sequence", GeneratedReply), ("SAFETY", Failure), (None, Failure)]
)
def test_tgi_gives_a_reply_only_for_a_known_finish_reason(template, reason, expected):
    def replace_finish_reason(path, body):
        if is_survey_request(body) and path in ("/", "/v1/chat/completions"):
            status_code, response = server.build_response(path, body)
            (response[0]["details"] if path == "/" else response["choices"][0])["finish_reason"] = reason
            return status_code, response

    tokenizer = create_tiny_tokenizer(template=template)
    with FakeTgiServer(create_answering_model(tokenizer), tokenizer, interceptor=replace_finish_reason) as server:
        server.tokenizer.eos_token = "}"  # ends the trial request early
        assert isinstance(get_reply(EndpointRunner("org/tiny", server.url, retries=0), max_tokens=1), expected)


@pytest.mark.parametrize("thinks_on_trial", [True, False])
@pytest.mark.parametrize("duplicates_thinking", [True, False])
@pytest.mark.parametrize(
    ("required_tokens", "thinking_tokens", "expected"), [(500, 1000, ANSWER), (500, 0, ""), (9000, 100, "")]
)
def test_truncated_thinking_in_content_is_not_an_answer(
    thinks_on_trial, duplicates_thinking, required_tokens, thinking_tokens, expected
):
    def create_choice(body):
        if not is_survey_request(body):
            return {"message": {"content": "1", "reasoning": "Easy." if thinks_on_trial else None}}
        if body["max_tokens"] > required_tokens:
            return {"message": {"content": ANSWER, "reasoning": THINKING}}
        message = {"content": THINKING, "reasoning": THINKING if duplicates_thinking else None}
        return {"message": message, "finish_reason": "length"}

    reply = get_endpoint_reply(create_choice, max_tokens=50, thinking_tokens=thinking_tokens)
    assert (reply.text, reply.thinking, reply.truncated) == (expected, THINKING, not expected)


def test_a_truncated_answer_of_a_model_that_does_not_think_is_preserved():
    text = f"Sure: {ANSWER} because"
    reply = get_endpoint_reply(
        lambda body: {"message": {"content": text}, "finish_reason": "length" if body["max_tokens"] < 99 else "stop"},
        max_tokens=50,
    )
    assert (reply.text, reply.truncated, reply.rendered_prompt["max_tokens"]) == (text, True, 50)


def create_tokenizer(template, special_tokens):
    tokenizer = create_tiny_tokenizer(template=template)
    tokenizer.add_special_tokens({"additional_special_tokens": special_tokens})
    return tokenizer


def generate_script(script, template, special_tokens, form="auto", **sampling) -> Reply:
    tokenizer = create_tokenizer(template, special_tokens)
    return get_reply(
        LocalRunner(create_scripted_model(tokenizer, lambda prompt: script), tokenizer, form=form), **sampling
    )


@pytest.mark.parametrize("form", ["chat", "completion"])
@pytest.mark.parametrize(
    ("template", "turn_end"),
    [(CHATML, "<|im_end|>"), (CHAT_TEMPLATE.replace("</s>", ""), "<|user|>")],
    ids=["chatml", "glm"],
)
def test_generation_stops_at_an_unlisted_turn_end(template, turn_end, form):
    reply = generate_script(f"1{turn_end}0", template, [turn_end], form)
    assert (reply.text, reply.truncated) == ("1", False)


def test_a_special_token_does_not_join_two_digits():
    assert generate_script("1<|x|>0 a<|x|>b", CHAT_TEMPLATE, ["<|x|>"]).text == "1 0 ab"


def test_a_token_that_also_ends_thinking_does_not_end_the_reply():
    template = CHAT_TEMPLATE.replace(
        "{{ m.content }}</s>", "{% if m.thinking %}{{ m.thinking }}<|end|>{% endif %}{{ m.content }}<|end|>"
    )
    script = f"<|channel|>analysis{THINKING}<|end|><|channel|>final{ANSWER}"
    assert generate_script(script, template, ["<|end|>", "<|channel|>"]).text == ANSWER


@pytest.mark.parametrize(
    ("marker", "special_tokens"),
    [
        ("<|START_THINKING|>", ["<|START_THINKING|>"]),
        ("\u25c1/think\u25b7", ["\u25c1/think\u25b7"]),
        ("\u25c1think\u25b7", []),
        ("<|inner_suffix|>", ["<|inner_suffix|>"]),
        ("<|close|>think<|sep|>", ["<|open|>", "<|sep|>", "<|close|>"]),
    ],
)
def test_thinking_markers_are_decoded_and_end_at_a_boundary(marker, special_tokens):
    tokenizer = create_tokenizer(CHAT_TEMPLATE.replace("</s>", "<|close|>response<|sep|></s>"), special_tokens)
    vocabulary, tokens = Vocabulary(tokenizer, None), tokenizer.encode(marker, add_special_tokens=False)
    assert (vocabulary.decode(tokens), vocabulary.ends_at_boundary(tokens)) == (marker, True)
    assert vocabulary.stop_tokens == {tokenizer.eos_token_id}
