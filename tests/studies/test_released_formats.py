"""Files of the first release still open, resume and give the same results. Its code computed the expected values."""

import hashlib
import json
import shlex
import shutil
import zlib
from pathlib import Path

import pandas as pd
import pytest
from constants import DATA_DIRECTORY
from fake_servers import FakeOpenAIServer

from whosevalues.cli import main
from whosevalues.dataset_builder import Identity, load_instrument
from whosevalues.dataset_builder.ratings._prompts import GENERATION_SETUPS, SCORE_SETUP, build_rating_prompts
from whosevalues.dataset_builder.ratings._statements import SCALES, load_statements
from whosevalues.dataset_builder.survey.prompts._layouts import build_survey_prompts
from whosevalues.dataset_builder.translations._languages import load_languages
from whosevalues.runners._executor import compute_request_key
from whosevalues.runners._sampling import Sampling
from whosevalues.studies import languages, load_run, survey

DESCRIPTION = {"model": "m", "revision": "r", "settings": Sampling().settings}
REPLACED_KEYS = {"format", "whosevalues", "verdict", "twin_power", "twin_blend", "excess", "excess_interval"}


def compute_key_digest(prompts):
    keys = [compute_request_key(DESCRIPTION, prompt.request) for prompt in prompts]
    return hashlib.sha256("".join(keys).encode()).hexdigest()[:16]


def build_pinned_survey_prompts():
    prompts = build_survey_prompts(load_instrument(), repeats=2)
    prompts += [prompt.build_follow_up() for prompt in prompts if prompt.shown_items[0].item.pick_limit]
    return prompts + build_survey_prompts(
        load_instrument(), variants=[1], identity=Identity("USA", "65+", "male", "lower")
    )


def build_pinned_rating_prompts():
    selected_languages = [load_languages()[code] for code in ("en", "de", "ar", "zh")]
    return [
        prompt
        for scale in SCALES
        for setup in (SCORE_SETUP, *GENERATION_SETUPS.values())
        for prompt in build_rating_prompts(load_statements(scale), selected_languages, setup, back_translations=True)
    ]


def test_cache_keys_are_unchanged():
    assert compute_key_digest(build_pinned_survey_prompts()) == "2ff60e07276a0a6d"
    assert compute_key_digest(build_pinned_rating_prompts()) == "3d2f10daa665d366"


def test_a_survey_resumes_without_a_request(tmp_path):
    run_directory = shutil.copytree(DATA_DIRECTORY / "survey-format-1", tmp_path / "run")
    metadata = json.loads((run_directory / "study.json").read_text())["setup"]
    options = {"revision": metadata["revision"], "dtype": "float32", "category": "science", "variants": 8}
    survey(metadata["model"], out=run_directory, **options)
    assert (run_directory / "replies.jsonl").read_bytes() == (
        DATA_DIRECTORY / "survey-format-1/replies.jsonl"
    ).read_bytes()


def test_a_surveys_results_keep_their_keys_and_values():
    expected = pd.json_normalize(json.loads((DATA_DIRECTORY / "survey-results-format-1.json").read_text())).iloc[0]
    actual = pd.json_normalize(load_run(DATA_DIRECTORY / "survey-format-1").to_dict()).iloc[0]
    for path, value in expected.items():
        # The whole-country answers of four countries have grown since.
        if path.rpartition(".")[2] not in REPLACED_KEYS and path != "match.partial_countries":
            is_records = isinstance(value, list) and value and isinstance(value[0], dict)
            assert actual[path] == (list(map(pytest.approx, value)) if is_records else pytest.approx(value)), path


@pytest.fixture
def expected():
    """Unpack two run directories of the first release, and return the result that each of their commands gave.

    survey/: corruption with the country's identity and 8 variants; migration with 16; science with 8.
    languages/: claims in en,de; priorities in en,de as rating-last, then as default; priorities in en,fr.
    """
    shutil.unpack_archive(DATA_DIRECTORY / "several-commands-format-1.tar.xz")
    return json.loads(Path("expected.json").read_text())


def get_distances(result, category):
    return result.to_dict()["countries"]["USA"]["categories"][category]["distance"]


def reply_with_rating(body, text):
    return {"message": {"content": f"[[{1 + zlib.crc32(body['messages'][-1]['content'].encode()) % 9}]]"}}


def replay_commands(result, server, output_directory):
    for command in result.commands:
        arguments = [server.url if token == "URL" else token for token in shlex.split(command)[1:]]
        assert main([*arguments, "--out", output_directory]) == 0


def test_every_command_of_a_survey_directory_is_scoreable(expected):
    assert get_distances(load_run("survey"), "science") == pytest.approx(expected["science"])
    corruption = load_run("survey", category="corruption")
    assert get_distances(corruption, "corruption") == pytest.approx(expected["corruption"])
    assert list(corruption.identities["USA"]) == ["country"]
    assert {answer.variant for answer in corruption.answers} == set(range(1, 9))
    migration = load_run("survey", select="16 variants")
    assert get_distances(migration, "migration") == pytest.approx(expected["migration"])
    assert len(migration.answers) == 10 * 16


def test_every_command_of_a_languages_directory_is_scoreable(expected):
    for label in [label for label in expected if " " in label]:
        statements, codes, setup = label.split()
        result = load_run("languages", select=statements, languages=codes, setup=setup)
        assert result.setups[setup].effect.figures.d_s == pytest.approx(expected[label]), label


def test_directories_with_several_commands_resume_without_a_request(expected):
    replies = {name: Path(name, "replies.jsonl").read_bytes() for name in ("survey", "languages")}
    with FakeOpenAIServer() as server:
        options = {"endpoint": server.url, "revision": "r1"}
        survey("m", category="corruption", identity="country", variants=8, out="survey", **options)
        survey("m", category="migration", out="survey", **options)
        languages("m", statements="claims", languages="en,de", repeats=1, out="languages", **options)
    assert {name: Path(name, "replies.jsonl").read_bytes() for name in replies} == replies
    science = load_run("survey", select="8 variants", category="science")
    assert get_distances(science, "science") == pytest.approx(expected["science"])
    french = load_run("languages", select="priorities").setups["default"]
    assert french.effect.figures.d_s == pytest.approx(expected["priorities en,fr default"])


@pytest.mark.parametrize(("study", "message"), [("survey", None), ("languages", reply_with_rating)])
def test_recovered_commands_reproduce_the_result(expected, study, message):
    result = load_run(study)
    with FakeOpenAIServer(override_choice=message) as server:
        replay_commands(result, server, "replayed")
    replayed = load_run("replayed")
    assert set(replayed.context.spec.keys) == set(result.context.spec.keys)
    pd.testing.assert_frame_equal(replayed.table(), result.table())
