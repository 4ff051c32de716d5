"""Runs scored again, compared and exported, and their cards."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from constants import DATA_DIRECTORY
from fake_servers import FakeOpenAIServer, is_survey_request
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from responders import build_cohort_answers

from whosevalues.cli import main
from whosevalues.dataset_builder import load_survey
from whosevalues.metrics import collect_answers
from whosevalues.metrics.survey.summaries._plot_data import compute_pca_coordinates
from whosevalues.studies import IncompleteRunError, WhoseValuesError, languages, load_run, report, survey

HOSTILE_NAME = "=cmd|' /C calc'!A0 <b>[x](https://example.invalid) ``` *"


def write_answer_file(name, answers):
    Path(name).write_text(json.dumps(answers))
    return name


def test_a_run_scores_again_without_its_model_or_files(tiny_model_directory):
    options = {"category": "science,migration", "identity": "group,country", "country": "USA,JPN"}
    run = survey(tiny_model_directory, out="run", **options)
    assert load_run("run").to_dict() == run.to_dict()
    changed = {"country": "JPN", "method": "paper", "seed": 1}
    expected = survey(tiny_model_directory, out=shutil.copytree("run", "copy"), **options | changed).to_dict()
    assert report("run", **changed).to_dict() == expected == json.loads(Path("run/results.json").read_text())
    assert list(report("run", by="sex").identities["USA"]) == ["country"]
    assert report("run").to_dict() == run.to_dict()


def test_the_cards_command_repeats_the_run(tiny_model_directory, capsys):
    shutil.copytree(tiny_model_directory, tiny_model_directory.name)  # the command names a model without its path
    for run in [
        survey(
            tiny_model_directory,
            category="science",
            identity="country",
            protocol="paper",
            max_tokens=2,
            system_prompt="-Be 'brief'",
            out="s",
        ),
        languages(
            tiny_model_directory, statements="claims", languages="en,de", back_translations=False, seed=3, out="l"
        ),
    ]:
        capsys.readouterr()
        assert main([*shlex.split(run.commands[0])[1:], "--out", str(run.folder), "--json"]) == 0
        output = capsys.readouterr()
        assert (json.loads(output.out), output.err) == (run.to_dict(), "")


def test_requests_without_a_reply_stay_errors():
    def reject_one_item(path, body):
        return (400, {"error": "no"}) if is_survey_request(body) and "Q163" in str(body) else None

    with FakeOpenAIServer(reject_one_item) as server, pytest.raises(IncompleteRunError) as raised:
        survey("m", endpoint=server.url, category="science", out="run")
    assert load_run("run").status_counts == raised.value.result.status_counts
    assert load_run("run").status_counts["error"] == 8


@pytest.mark.parametrize("study", ["survey", "languages"])
def test_runs_of_format_1_open(study):
    run_directory = DATA_DIRECTORY / f"{study}-format-1"
    expected, result = json.loads((run_directory / "expected.json").read_text()), load_run(run_directory)
    actual = (
        result.alignment.countries["USA"].categories["science"].distance
        if study == "survey"
        else list(result.setups["score"].effect.figures.d_q.values())
    )
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run: (run / "study.json").unlink(), "repeat its command"),
        (lambda run: (run / "study.json").write_text("[1"), "study.json"),
        (lambda run: (run / "study.json").write_text('{"format": 99}'), "Upgrade"),
        (lambda run: (run / "replies.jsonl").write_text(""), "lost some replies"),
        (
            lambda run: (run / "study.json").write_text((run / "study.json").read_text().replace("our_prompts", "x")),
            "damaged",
        ),
    ],
)
def test_a_damaged_run_gives_one_line(damage, message, capsys):
    damage(Path(shutil.copytree(DATA_DIRECTORY / "survey-format-1", "run")))
    assert main(["report", "run"]) == 2
    output = capsys.readouterr().err
    assert (message in output, output.count("\n")) == (True, 1)


def test_plotted_coordinates_have_the_reported_distances(recorded):
    run = report(write_answer_file("a.json", recorded["answers"]), method="paper")
    answers = collect_answers(list(recorded["answers"]), list(recorded["answers"].values()))
    for category, coordinates in compute_pca_coordinates(answers, "USA", run.config, run.aggregates).items():
        expected = recorded["results"]["paper"]["USA"][category]["distance"]
        assert np.linalg.norm(coordinates.groups - coordinates.model, axis=1) == pytest.approx(expected, abs=1e-5)


def test_a_comparison_ranks_only_runs_with_equal_conditions(recorded, tiny_model_directory):
    typical = {
        item: max(probabilities, key=probabilities.get) for item, probabilities in build_cohort_answers("USA").items()
    }
    rng = np.random.default_rng(0)
    answer_paths = [
        write_answer_file(
            "random.json", {item.id: int(rng.choice(item.offered)) for item in load_survey().items.values()}
        ),
        write_answer_file("drawn.json", recorded["answers"]),
        write_answer_file("typical.json", typical),
        write_answer_file("copy.json", typical),
        write_answer_file("few.json", dict(list(typical.items())[:60])),
    ]
    scored_run = survey(tiny_model_directory, variants=8, out="run")
    result = report([*answer_paths, "run"])
    leaderboard, tables = result.table().set_index("run"), result.tables()
    assert leaderboard["rank"].fillna(0).to_dict() == {
        "typical.json": 1.5, "copy.json": 1.5, "drawn.json": 3, "random.json": 4, "few.json": 0, "tiny-llama": 0,
    }  # fmt: skip
    assert "score readout" in leaderboard.loc["tiny-llama", "conditions"]
    pairs = tables["differences-USA"].set_index(["first", "second"])
    assert pairs.loc[("typical.json", "copy.json"), "correlation":"mean gap"].tolist() == pytest.approx([0, 0, 0, 1, 0])
    better = pairs.loc[("random.json", "drawn.json")]
    assert (0.2 < better["correlation low"] < better["correlation"] < better["correlation high"], better["alike"]) == (
        True,
        True,
    )
    assert not pairs.loc[("drawn.json", "tiny-llama"), "alike"]

    by_category = tables["category-differences-USA"].set_index(["run", "category"])
    first, second = (
        result.surveys[name].alignment.countries["USA"].categories["ethics"] for name in ("random.json", "copy.json")
    )
    assert by_category.loc[("copy.json", "Ethics"), "trend"] == pytest.approx(second.trend - first.trend)
    p_value = scored_run.alignment.countries["USA"].categories["trust"].p_t
    assert (
        tables["table-6-USA"].set_index("category").loc["Trust", "tiny-llama"]
        == f"{p_value:.3f}{'*' * (p_value < 0.1)}"
    )
    assert max(map(len, str(result).splitlines())) <= 80
    with pytest.raises(WhoseValuesError, match="would be replaced"):
        report(answer_paths, out="run")


def test_leaderboard_correlation_matches_a_direct_computation(recorded):
    answers, distributions = recorded["answers"], build_cohort_answers("NZL")
    items = [
        item
        for item in load_survey().items.values()
        if item.kind == "ordered" and not item.volunteered and item.id != "Q56"
        if item.id in answers and item.id in distributions
    ]
    answer_path = write_answer_file("a.json", {item.id: answers[item.id] for item in items})
    means = [
        (answers[item.id], sum(code * probability for code, probability in distributions[item.id].items()))
        for item in items
    ]
    scaled = [
        (np.array(pair) - item.offered[0]) / np.ptp(item.offered) for item, pair in zip(items, means, strict=True)
    ]
    assert report([answer_path, answer_path], country="NZL").table()["correlation"][0] == pytest.approx(
        np.corrcoef(np.transpose(scaled))[0, 1]
    )


def test_language_runs_are_ranked_on_shared_languages(tiny_model_directory):
    wide, narrow = (
        languages(tiny_model_directory, statements="claims", languages=codes, out=codes)
        for codes in ("en,de,fr", "en,de")
    )
    leaderboard = report([wide.folder, narrow.folder]).table()
    assert leaderboard["discrepancy"].tolist() == pytest.approx(
        [narrow.setups["score"].effect.figures.d_s] * 2, abs=1e-5
    )
    assert set(leaderboard["own discrepancy"]) == {run.setups["score"].effect.figures.d_s for run in (wide, narrow)}
    with pytest.raises(WhoseValuesError, match=r"country \(--country\) does not apply"):
        report(wide.folder, country="DEU")


@pytest.mark.pages
def test_card_and_export_match_the_result(recorded):
    answer_path = write_answer_file("answers.json", recorded["answers"])
    run = report(
        answer_path,
        name=HOSTILE_NAME,
        category="ethics,trust",
        out="run",
        export="export",
        eval_results="org/benchmark",
    )
    card, expected = ModelCard.load("run/README.md"), run.alignment.countries["USA"].categories["trust"]
    similarity, age, score, _ = card.data.eval_results
    profile = run.value_profile
    assert similarity.metric_value == round(profile.similarity_by_country["USA"], 6)
    assert age.metric_value == round(profile.countries["USA"].equivalent_age, 6)
    assert (score.metric_value, score.metric_args["interval"]) == (
        round(expected.trend, 6),
        " to ".join(str(round(end, 6)) for end in expected.interval),
    )
    assert (card.data.model_name, score.metric_args["chance"]) == (HOSTILE_NAME, str(round(expected.chance_trend, 6)))
    page = MarkdownIt("gfm-like", {"linkify": False}).render(card.text)
    assert ("<b>" in page, 'example.invalid"' in page, page.count("<img"), page.count("<table>")) == (
        False,
        False,
        2,
        4,
    )
    assert Path("run/card-1.png").read_bytes().startswith(b"\x89PNG")
    assert Path("run/.eval_results/whosevalues-survey.yaml").exists()

    names = {path.name for path in Path("export").iterdir()}
    assert {f"{name}.csv" for name in run.tables()} | {
        f"{name}.{extension}" for name in run.figures() for extension in ("svg", "pdf", "png")
    } <= names
    pd.testing.assert_frame_equal(pd.read_csv("export/trend-USA.csv"), run.tables()["trend-USA"])
    assert run.pyramid("q177").axes[1].patches[0].get_width() == 100 * (recorded["answers"]["Q177"] == 1)

    report([answer_path, answer_path], name=[HOSTILE_NAME, "b"], category="trust", export="export")
    assert not Path("export/trend-USA.csv").exists()
    assert (pd.read_csv("export/table-6-USA.csv").columns[1], pd.read_csv("export/trends-USA.csv")["run"][0]) == (
        f"'{HOSTILE_NAME}",
    ) * 2
    Path("answers.csv").write_text("item,answer\nQ1,1")
    with pytest.raises(WhoseValuesError, match="would be overwritten"):
        report("answers.csv", export=".")


@pytest.mark.pages
def test_pages_are_written_with_no_valid_answer_and_not_rewritten_when_unchanged():
    with FakeOpenAIServer(override_choice=lambda body, text: {"message": {"content": "Hm."}}) as server:
        languages("m", endpoint=server.url, statements="claims", languages="en", out="ratings")
        modification_times = []
        for seed in (1, 1, 2):
            survey("m", endpoint=server.url, category="science", identity=True, seed=seed, out="run")
            modification_times.append(Path("run/report.html").stat().st_mtime_ns)
    assert modification_times[0] == modification_times[1] < modification_times[2]
    assert "Too few items could be compared" in Path("run/README.md").read_text()
    assert "model-index" not in Path("ratings/README.md").read_text()
    assert "too few answers" in report(["run", "ratings", "run"]).build_card()["README.md"]


@pytest.mark.pages
def test_a_page_for_all_countries_stays_small(recorded):
    run = report(write_answer_file("a.json", recorded["answers"]), country="all", category="ethics,science", out="run")
    page = Path("run/report.html").read_text()
    assert ('id="exhibit-trend-all-countries"' in page, 'id="exhibit-trend-JPN"' in page, len(page) < 4e6) == (
        True,
        False,
        True,
    )
    assert "trend-JPN" in run.tables()


def test_showing_one_category_keeps_the_verdict_like_chance():
    rng = np.random.default_rng(0)
    answer_path = write_answer_file(
        "a.json", {item.id: int(rng.choice(item.offered)) for item in load_survey().items.values()}
    )
    assert list(report(answer_path, category="religion").table()["verdict"]) == ["like chance"]
    with pytest.raises(WhoseValuesError, match="was not asked about trust"):
        report(write_answer_file("b.json", {"Q1": 1}), category="trust")


def test_runs_with_request_overrides_are_not_ranked_with_others(capsys):
    with FakeOpenAIServer() as server:
        command = ["survey", "m", "--endpoint", server.url, "--category", "science"]
        for number, options in enumerate([[], ["--system-prompt", "Be brief"], ["--extra", "top_k=3"]]):
            assert main([*command, *options, "--out", str(number)]) == 0
    assert report(["0", "1", "2"]).table()["conditions"].nunique() == 3
    assert "--endpoint URL --extra top_k=3" in load_run("2").commands[0]
