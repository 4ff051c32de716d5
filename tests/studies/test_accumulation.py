"""Replies of one model and one set of settings accumulate in a run directory, and others are never pooled with them."""

import io
import json
import shlex
import zlib
from pathlib import Path

import pandas as pd
import pytest
from fake_servers import FakeOpenAIServer, is_survey_request

from whosevalues.cli import main
from whosevalues.studies import IncompleteRunError, WhoseValuesError, languages, load_run, publish, report, survey


def reply_to_either_study(body, text):
    """Return a reply that depends on the whole request, so that pooling other settings would change the results."""
    checksum = zlib.crc32(json.dumps(body, sort_keys=True).encode())
    return {} if is_survey_request(body) else {"message": {"content": f"[[{1 + checksum % 9}]]"}}


@pytest.fixture
def server():
    with FakeOpenAIServer(override_choice=reply_to_either_study) as fake_server:
        yield fake_server


@pytest.fixture
def run_survey(server):
    defaults = {"endpoint": server.url, "variants": 2, "out": "run", "progress": False}
    return lambda **options: survey(server.model, **defaults | options)


@pytest.fixture
def run_languages(server):
    defaults = {"endpoint": server.url, "statements": "claims", "languages": "en,de", "repeats": 1, "out": "run"}
    return lambda **options: languages(server.model, progress=False, **defaults | options)


def replay_commands(result, server):
    """Run the commands of `result` in an empty directory, and return the content of its results.json."""
    for command in result.commands:
        arguments = [{"URL": server.url, "RUN": "replayed"}.get(token, token) for token in shlex.split(command)[1:]]
        assert main([*arguments, "--out", "replayed"]) == 0
    return json.loads(Path("replayed/results.json").read_text())


def reject_requests(server, text):
    server.interceptor = lambda path, body: (400, {"error": "rejected"}) if text and text in str(body) else None


def test_narrower_survey_keeps_the_other_categories(run_survey, server):
    full = run_survey()
    request_count = len(server.survey_bodies)
    narrow = run_survey(category="science")
    assert len(server.survey_bodies) == request_count
    assert list(narrow.table()["category"]) == ["science"]
    assert narrow.status_counts == full.status_counts
    trust = report("run", category="trust").alignment.countries["USA"].categories["trust"]
    assert trust == full.alignment.countries["USA"].categories["trust"]
    widened = report("run", category="all")
    assert widened.to_dict() == full.to_dict()
    assert replay_commands(widened, server) == full.to_dict()


def test_commands_of_a_narrower_survey_reproduce_its_result(run_survey, server):
    run_survey(category="trust,science", identity="country")
    result = run_survey(category="science")
    assert ["--category trust science" in command for command in result.commands] == [True, False]
    assert replay_commands(result, server) == result.to_dict()


def test_surveys_of_separate_categories_equal_one_survey_of_both(run_survey):
    run_survey(category="science")
    run_survey(category="trust")
    expected = run_survey(category="trust,science", out="single")
    assert load_run("run", category="trust,science").to_dict() == expected.to_dict()
    assert run_survey(category="trust,science").commands == expected.commands


def test_identity_is_compared_only_in_the_categories_that_it_covers(run_survey):
    expected = run_survey(category="science", identity="country").identities["USA"]["country"].categories["science"]
    run_survey(category="trust")
    categories = load_run("run", category="trust,science").identities["USA"]["country"].categories
    assert (categories["science"], categories["trust"].change) == (expected, None)


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 0.5},
        {"seed": 1},
        {"variants": 4},
        {"repeats": 2},
        {"layout": "item"},
        {"system_prompt": "Be brief."},
        {"extra": {"top_k": 3}},
        {"revision": "other"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_other_survey_settings_are_selectable_and_never_pooled(run_survey, options):
    first = run_survey(category="corruption")
    second = run_survey(category="science", **options)
    assert second.to_dict() == run_survey(category="science", out="single", **options).to_dict()
    assert (len(second.commands), "report --select" in " ".join(str(second).split())) == (1, True)
    with pytest.raises(WhoseValuesError, match=r"not asked about corruption.*--select"):
        load_run("run", category="corruption")
    assert load_run("run", select=1).to_dict() == first.to_dict()
    assert load_run("run", select=2).to_dict() == second.to_dict()


def test_another_model_is_selected_by_name_and_numbers_are_stable(run_survey, server):
    server.model = "first-model"
    first = run_survey(category="science")
    server.model = "second-model"
    second = run_survey(category="trust")
    assert len(second.answers) == len(run_survey(category="trust", out="single").answers)
    assert load_run("run", select="first-model").to_dict() == first.to_dict()
    server.model = "first-model"
    run_survey(category="science")
    assert load_run("run", select=2).to_dict() == second.to_dict()
    assert len(report(["run", "run"], select=[1, 2]).surveys) == 2
    with pytest.raises(WhoseValuesError, match="'model' matches 2"):
        load_run("run", select="model")


def test_other_statements_stay_scoreable(run_languages):
    claims = run_languages()
    priorities = run_languages(statements="priorities")
    assert priorities.to_dict() == run_languages(statements="priorities", out="single").to_dict()
    assert report("run", select="claims").to_dict() == claims.to_dict()


def test_later_languages_and_setups_extend_a_run(run_languages, server):
    german = run_languages()
    french = run_languages(languages="en,fr")
    assert french.to_dict() == run_languages(languages="en,fr", out="french").to_dict()
    assert load_run("run", languages="en,de").to_dict() == german.to_dict()
    assert list(run_languages(languages="en,de,fr", setup="rating-last").setups) == ["rating-last"]
    combined = report("run", languages="all", setup="all")
    expected = run_languages(languages="en,de,fr", setup="default,rating-last", out="single").to_dict()
    assert combined.to_dict() == expected == replay_commands(combined, server)


def test_setups_are_compared_on_their_shared_languages(run_languages):
    run_languages(languages="en,de,fr")
    run_languages(setup="rating-last")
    expected = run_languages(setup="default,rating-last", out="single").differences["rating-last", "default"]
    actual = load_run("run", languages="all", setup="all").differences["rating-last", "default"]
    assert actual.d_s.value == pytest.approx(expected.d_s.value)
    with pytest.raises(WhoseValuesError, match="not asked about fr in the setup rating-last"):
        load_run("run", languages="fr")


@pytest.mark.parametrize("options", [{"max_tokens": 20}, {"temperature": 0.5}, {"seed": 1}])
def test_setups_with_other_settings_are_not_compared(run_languages, options):
    first = run_languages()
    run_languages(setup="rating-last", **options)
    assert list(load_run("run", setup="all").setups) == ["rating-last"]
    assert load_run("run", select=1).to_dict() == first.to_dict()


def test_failed_requests_stay_errors_until_they_are_retried(run_survey, server):
    reject_requests(server, "Q163")
    with pytest.raises(IncompleteRunError):
        run_survey(category="science")
    reject_requests(server, None)
    run_survey(category="science", seed=1)
    # The earlier failures must neither vanish nor divert this command's results to another directory.
    trust = run_survey(category="trust")
    assert (trust.folder, trust.status_counts["error"]) == (Path("run"), 2)
    with pytest.raises(WhoseValuesError, match="needs a complete run"):
        report("run", eval_results="org/benchmark")
    request_count = len(server.survey_bodies)
    assert run_survey(category="science").status_counts["error"] == 0
    assert len(server.survey_bodies) == request_count + 2
    expected = run_survey(category="trust,science", out="single")
    assert load_run("run", category="trust,science").to_dict() == expected.to_dict()


@pytest.mark.pages
@pytest.mark.parametrize("selection", [1, 2])
def test_publishing_sends_only_the_selected_replies(run_languages, hub, selection):
    markers = ["first-marker", "second-marker"]
    results = [run_languages(system_prompt=marker, back_translations=False) for marker in markers]
    report("run", select=selection)
    publish("run", repo="org/run")
    files = hub.repos["dataset", "org/run"].get_files()
    tables = [pd.read_parquet(io.BytesIO(content)) for name, content in files.items() if name.endswith(".parquet")]
    published = b"".join(files.values()).decode(errors="replace") + "".join(table.to_csv() for table in tables)
    assert [marker for marker in markers if marker in published] == [markers[selection - 1]]
    assert len(files["replies.jsonl"].splitlines()) == len(tables[0]) == 50
    assert load_run("org/run").to_dict() == results[selection - 1].to_dict()


def test_back_translations_of_some_languages_give_no_wording_floor(run_languages):
    options = {"languages": "en,de,fr", "back_translations": False}
    run_languages()
    assert run_languages(**options).to_dict() == run_languages(out="single", **options).to_dict()
    assert load_run("run", languages="en,de").setups["default"].effect.wording_floor.value > 0


def test_a_request_that_is_repeated_under_another_key_counts_once(run_languages):
    run_languages(languages="en,hi")
    Path("translations").mkdir()
    Path("translations/hi.toml").write_text(
        'format = 1\ncode = "hi"\nname = "Hindi"\nscript = "Deva"\ndirection = "ltr"\ndigits = "0123456789"'
    )
    assert run_languages(languages="en,hi").to_dict() == run_languages(languages="en,hi", out="single").to_dict()


def test_incomplete_commands_accumulate_too(run_survey, server):
    run_survey(category="science")
    reject_requests(server, "Q112")
    for seed in (42, 1):
        with pytest.raises(IncompleteRunError):
            run_survey(category="corruption", seed=seed)
    with pytest.raises(WhoseValuesError, match=r"not asked about corruption.*run.incomplete"):
        load_run("run", category="corruption")
    counts = [load_run("run/incomplete", select=number).status_counts for number in (1, 2)]
    assert [(count["valid"], count["error"]) for count in counts] == [(28, 2), (16, 2)]


def test_failures_in_another_language_leave_a_result_complete(run_languages, server):
    reject_requests(server, "Behauptung")
    with pytest.raises(IncompleteRunError):
        run_languages()
    assert "model-index" in run_languages(languages="en,fr").build_card()["README.md"]
    assert "model-index" not in load_run("run", languages="all").build_card()["README.md"]
