"""The TGI dialect, on a fake server with a tiny model."""

import numpy as np
import pytest
from fake_servers import DROP, is_survey_request
from fake_tgi import FakeTgiServer
from reference_scoring import build_sample_requests, score_requests
from tiny_models import CHAT_TEMPLATE, create_answering_model, create_tiny_tokenizer

from whosevalues.dataset_builder import WhoseValuesError
from whosevalues.dataset_builder._request import Failure, GeneratedReply, Reply
from whosevalues.runners._runner import Runner
from whosevalues.runners._sampling import Sampling
from whosevalues.runners.endpoints._runner import EndpointRunner
from whosevalues.runners.local._runner import LocalRunner
from whosevalues.studies import survey

pytestmark = pytest.mark.usefixtures("shorten_retry_delay")
parametrize_forms = pytest.mark.parametrize(
    "template", ["{{ bos_token }}" + CHAT_TEMPLATE, None], ids=["chat", "completion"]
)


def create_server(template=CHAT_TEMPLATE, tokenizer_kind="bytes", token_template="<s> $A", **options):
    tokenizer = create_tiny_tokenizer(tokenizer_kind, template, token_template)
    return FakeTgiServer(create_answering_model(tokenizer), tokenizer, **options)


def collect_replies(runner: Runner, sampling=None) -> list[Reply]:
    return [
        reply for _, reply in sorted(runner.run_requests(build_sample_requests(), sampling), key=lambda pair: pair[0])
    ]


@parametrize_forms
def test_greedy_replies_equal_local_ones_with_one_bos(template):
    sampling = Sampling(temperature=0, max_tokens=6, thinking_tokens=9)
    with create_server(template) as server:
        remote_replies = collect_replies(EndpointRunner("org/tiny", server.url), sampling)
    local_replies = collect_replies(LocalRunner(server.model, server.tokenizer), sampling)
    assert [(reply.text, reply.truncated) for reply in remote_replies] == [
        (reply.text, reply.truncated) for reply in local_replies
    ]
    assert {token_ids.count(1) for token_ids in server.input_token_ids} == {1}
    assert {path for path, body, _ in server.received_requests if is_survey_request(body)} == {
        "/v1/chat/completions" if template else "/"
    }


@parametrize_forms
def test_sampling_at_temperature_1_depends_only_on_the_seed(template):
    with create_server(template) as server:
        runner = EndpointRunner("org/tiny", server.url)
        first, repeated, reseeded = (collect_replies(runner, Sampling(max_tokens=6, seed=seed)) for seed in (1, 1, 2))
    assert first == repeated
    assert [reply.text for reply in first] != [reply.text for reply in reseeded]
    assert server.peak_concurrency <= 4


@parametrize_forms
@pytest.mark.parametrize("tokenizer_kind", ["bytes", "spaces"])
def test_scores_equal_local_ones(tokenizer_kind, template):
    with create_server(template, tokenizer_kind, max_top_n_tokens=100) as server:
        remote_replies = collect_replies(EndpointRunner("org/tiny", server.url))
    assert {token_ids.count(1) for token_ids in server.input_token_ids} == {1}
    for actual, expected in zip(
        remote_replies, score_requests(server.model, server.tokenizer, build_sample_requests()), strict=True
    ):
        np.testing.assert_allclose(actual.probabilities, expected.probabilities, atol=1e-3)
    assert max(map(sum, remote_replies[0].probabilities)) > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--max-top-n-tokens 100"),
        ({"template": None, "token_template": "$A </s>", "max_top_n_tokens": 100}, "encoder-decoder"),
    ],
)
def test_unsupported_scoring_is_reported_before_the_run(options, message, tmp_path):
    with create_server(**options) as server, pytest.raises(WhoseValuesError, match=message):
        survey("org/tiny", endpoint=server.url, readout="score", out=tmp_path / "run")
    assert server.survey_bodies == []
    assert not (tmp_path / "run").exists()


@parametrize_forms
def test_a_reply_ends_at_the_context_length_and_a_longer_prompt_fails(template):
    with create_server(template, max_total_tokens=130) as server:
        reply_types = [type(reply) for reply in collect_replies(EndpointRunner("org/tiny", server.url), Sampling())]
    assert set(reply_types) == {GeneratedReply, Failure}


@parametrize_forms
def test_the_hugging_face_token_is_not_sent_to_another_host(template, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    with create_server(template) as server:
        collect_replies(EndpointRunner("org/tiny", server.url), Sampling(max_tokens=1))
    assert server.survey_bodies
    assert "hf_secret" not in str(server.received_requests)


@parametrize_forms
def test_tgi_error_types_are_retried(template):
    errors = [(429, "overloaded"), (424, "generation"), (500, "incomplete_generation")]
    error_responses = [(status, {"error": "x", "error_type": error_type}) for status, error_type in errors] + [
        (200, b"{"),
        DROP,
    ]

    def inject_error(path, body):
        return error_responses.pop() if error_responses and is_survey_request(body) else None

    with create_server(template, interceptor=inject_error) as server:
        assert all(
            reply.text for reply in collect_replies(EndpointRunner("org/tiny", server.url), Sampling(max_tokens=2))
        )
    assert error_responses == []


def test_a_wrong_model_name_and_a_refused_setting_are_reported(tmp_path):
    with create_server() as server:
        with pytest.raises(WhoseValuesError, match="It has: org/tiny"):
            survey("org/tinny", endpoint=server.url, out=tmp_path)
        with pytest.raises(WhoseValuesError, match=r"setting was refused.*top_p"):
            survey("org/tiny", endpoint=server.url, extra={"top_p": 1.0}, out=tmp_path)
        assert EndpointRunner("org/tiny", server.url + "/v1/").describe_model(Sampling())["revision"] == "c" * 40
