"""No credential or directory name is stored, printed or public_result."""

import base64
import html
import json
import random
import shlex
import string
from urllib.parse import quote

import pytest
from fake_servers import FakeOpenAIServer, is_survey_request
from reference_scoring import build_sample_requests

from whosevalues.runners._redaction import hash_private_fields, redact_message, redact_reply
from whosevalues.runners._sampling import Sampling
from whosevalues.runners.endpoints._runner import EndpointRunner
from whosevalues.studies import WhoseValuesError, load_run, survey
from whosevalues.studies.publishing._run_dataset import open_reported_run, write_public_copy

pytestmark = pytest.mark.usefixtures("shorten_retry_delay")
SECRET = "zq7-credential-0123456789"
EXTRA_FIELDS = {"bearer_token": SECRET, "top_k": 3, "chat_template_kwargs": {"auth": [SECRET], "enable_thinking": True}}
ENCODERS = {
    "plain": str,
    "json": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "nested json": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "unicode escapes": lambda text: "".join(f"\\u{ord(character):04X}" for character in text),
    "url": lambda text: quote(text, safe=""),
    "html": html.escape,
    "hex": lambda text: text.encode().hex(),
}


def run_survey(directory, model="m", **options):
    def echo_secret(body, text):
        return {"message": {"content": f"{text} {body.get('bearer_token', '')}"}}

    with FakeOpenAIServer(model=model, override_choice=echo_secret) as server:
        result = survey(
            model, endpoint=server.url, category="science", variants=8, out=directory, progress=False, **options
        )
    return result, server


def create_public_run(directory):
    """Redact the run in `directory`/run into `directory`/public, and return the copy."""
    source_run = open_reported_run(directory / "run", humans=None)
    public_run, _ = write_public_copy(source_run, directory / "public", include_wording=False)
    return public_run


def read_all_files(directory):
    return "".join(path.read_text() for path in directory.rglob("*") if path.is_file())


def test_only_sampling_settings_are_stored(tmp_path):
    result, server = run_survey(tmp_path, extra=EXTRA_FIELDS)
    assert all(body.items() >= EXTRA_FIELDS.items() for body in server.survey_bodies)
    assert SECRET not in read_all_files(tmp_path)
    fields = result.to_dict()["settings"]["fields"]
    assert (fields["top_k"], fields["chat_template_kwargs"]["enable_thinking"]) == (3, True)
    assert fields["bearer_token"] != hash_private_fields({"bearer_token": "other"})["bearer_token"]
    assert (load_run(tmp_path).to_dict(), load_run(tmp_path).commands) == (result.to_dict(), result.commands)
    with pytest.raises(WhoseValuesError, match="Replace it with the value"):
        EndpointRunner("m", server.url, extra={"bearer_token": fields["bearer_token"]})


def test_a_run_that_stored_its_fields_verbatim_is_published_without_them(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        for module in ("runners.endpoints._runner", "runners.endpoints._server", "runners._redaction"):
            patch.setattr(f"whosevalues.{module}.hash_private_fields", dict)
        patch.setattr("whosevalues.runners.endpoints._runner.find_private_values", lambda fields: [])
        result, _ = run_survey(tmp_path / "run", extra=EXTRA_FIELDS)
    assert all(SECRET in (tmp_path / "run" / name).read_text() for name in ("replies.jsonl", "study.json"))
    spec_path = tmp_path / "run/study.json"
    spec_path.write_text(spec_path.read_text().replace('"format": 2', '"format": 1', 1))
    public_result = create_public_run(tmp_path).compute_result()
    assert (
        SECRET not in read_all_files(tmp_path / "public") + public_result.to_json() + load_run(result.folder).to_json()
    )
    assert public_result.answers == result.answers


@pytest.mark.parametrize(("model", "expected"), [("clients/acme/ckpt", "ckpt"), ("org/chat", "org/chat")])
def test_a_model_path_is_shortened_and_a_system_prompt_is_not(model, expected, tmp_path):
    system_prompt = "See /docs/rules and /a/b c d/e"
    run_survey(tmp_path / "run", model, system_prompt=system_prompt, revision="/srv/acme/v2")
    run = create_public_run(tmp_path)
    assert "acme" not in read_all_files(tmp_path / "public")
    metadata = run.spec.study.metadata
    assert (metadata.model, metadata.settings["system_prompt"]) == (expected, system_prompt)
    assert {expected, system_prompt} <= set(shlex.split(run.spec.commands[0]))
    with run.read_records() as records:
        assert {record.reply.rendered_prompt["messages"][0]["content"] for record in records} == {system_prompt}


@pytest.mark.parametrize("encoding", ENCODERS)
def test_an_encoded_secret_is_redacted(encoding):
    rng = random.Random(0)
    for _ in range(8):
        secret = "".join(rng.choices(string.ascii_letters + string.digits + "/+=&<\"'\\-" * 3, k=rng.randint(10, 24)))
        for redact in (redact_message, redact_reply):
            assert redact(f"bad {ENCODERS[encoding](secret)} !", [secret]).replace("\\", "") == "bad [key] !"


@pytest.mark.parametrize("prefix", ["", "a", "Bearer  "])
def test_base64_and_truncated_secrets_are_redacted(prefix):
    encoded = base64.b64encode(f"{prefix}{SECRET}".encode()).decode()
    assert len(redact_message(encoded, [SECRET])) < len(encoded) - 20
    assert redact_message(f"{prefix}{SECRET[:15]}...", [SECRET]) == f"{prefix}[key]..."


def test_an_error_body_does_not_reveal_the_key_or_a_private_field(monkeypatch):
    key = 'sk/abc"def+0123456789'
    monkeypatch.setenv("MY_KEY", key)
    error_body = json.dumps({"error": f"bad {key} or {SECRET}"}).replace("/", "\\/").encode()
    with FakeOpenAIServer(lambda path, body: (400, error_body) if is_survey_request(body) else None) as server:
        runner = EndpointRunner("m", server.url, api_key_env="MY_KEY", extra={"auth": f"Bearer {SECRET}"})
        ((_, failure),) = runner.run_requests(build_sample_requests()[:1], Sampling())
    assert failure.message.endswith('{"error": "bad [key] or [key]"}')
