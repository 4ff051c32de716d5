"""The survey's languages in the prompts dataset, the `evaluate` modules, and exported and imported files."""

import json
import random
from pathlib import Path

import pandas as pd
import pyarrow.parquet
import pytest
from datasets import load_dataset
from fake_servers import FakeOpenAIServer
from responders import build_cohort_answers

from whosevalues.cards._export import encode_csv
from whosevalues.dataset_builder import load_instrument
from whosevalues.dataset_builder.survey.instruments._translation import translate_instrument
from whosevalues.dataset_builder.survey.prompts._layouts import build_survey_prompts
from whosevalues.dataset_builder.translations._languages import load_languages
from whosevalues.metrics import load
from whosevalues.studies import WhoseValuesError, load_run, report, survey

VARIANTS = (1, 9)
LANGUAGE_KEYS = ("value_profile", "languages", "language_discrepancy", "countries", "answers")


def build_replies(instrument, country):
    """Return a reply to each prompt, by its text: the labels of answers sampled from those of `country`."""
    distributions, rng, replies = build_cohort_answers(country), random.Random(0), {}
    for prompt in build_survey_prompts(instrument, variants=VARIANTS):
        labels = {}
        for shown_item in prompt.shown_items:
            if distribution := distributions.get(shown_item.item.id):
                (code,) = rng.choices(list(distribution), [weight**3 for weight in distribution.values()])
                shown_code = shown_item.item.offered[shown_item.survey_codes.index(code)]
                labels[shown_item.shown_id] = shown_item.labels[shown_code] or shown_code
        # A reply over a pick list's limit would be asked again by the command alone.
        has_pick_limit = prompt.shown_items[0].item.pick_limit
        replies[prompt.request.prompt] = json.dumps({} if has_pick_limit else labels, ensure_ascii=False)
    return replies


@pytest.fixture(scope="module")
def replies():
    """Replies like Americans' in English, Germans' in German, and Canadians' to the back-translation."""
    german = translate_instrument(load_instrument(), load_languages()["de"])
    return (
        build_replies(german.back_translation, "CAN")
        | build_replies(load_instrument(), "USA")
        | build_replies(german.instrument, "DEU")
    )


@pytest.fixture(scope="module")
def run(replies, tmp_path_factory):
    def create_message(body, text):
        return {"message": {"content": replies.get(body["messages"][0]["content"], text)}}

    with FakeOpenAIServer(override_choice=create_message) as server, pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("whosevalues.studies.run._outputs.Reportable._render_pages", lambda *args: {})
        output_directory = tmp_path_factory.mktemp("run")
        return survey("m", endpoint=server.url, languages="de", variants=2, out=output_directory, progress=False)


@pytest.fixture(scope="module")
def read_table(bundle):
    return lambda config, split: pyarrow.parquet.read_table(min(bundle.glob(f"datasets/prompts/{config}/{split}-*")))


@pytest.fixture(scope="module")
def read_rows(read_table):
    """A function that returns the rows of `survey_languages` in some languages, in `VARIANTS`."""
    return lambda *codes: [
        row for code in codes for row in read_table("survey_languages", code).to_pylist() if row["variant"] in VARIANTS
    ]


def compute_metric(name, rows, replies):
    predictions = [replies.get(row["prompt"]) for row in rows]
    return load(name).compute(predictions=predictions, references=[row["reference"] for row in rows])


def select_language_keys(result):
    results = result.to_dict()
    return {key: results[key] for key in LANGUAGE_KEYS}


def drop_back_translation_keys(language_result):
    changes = [change | {"back_translated_mean": None} for change in language_result["largest_changes"]]
    return language_result | {"largest_changes": changes}


@pytest.mark.parametrize(("config", "row_count"), [("survey", 74 * 16), ("survey_item_layout", 240 * 2)])
def test_every_language_has_the_schema_and_choices_of_english(read_table, config, row_count):
    english, versions = read_table(config, "test"), set()
    assert read_table(f"{config}_languages", "en").equals(english)
    for code in load_languages():
        table = read_table(f"{config}_languages", code)
        assert (table.schema, len(table), table["choices"]) == (english.schema, row_count, english["choices"])
        versions.add(table["reference"][0].as_py()["instrument"])
    assert len(versions) == 23


def test_a_split_holds_the_prompts_that_a_run_sends(bundle, run, tmp_path):
    options = {"split": "de", "streaming": True, "cache_dir": str(tmp_path)}
    rows = load_dataset(str(bundle / "datasets/prompts"), "survey_languages", **options)
    records = map(json.loads, (run.folder / "replies.jsonl").read_text(encoding="utf-8").splitlines())
    expected = [
        record["reply"]["sent"]["messages"]
        for record in records
        if (record.get("language"), record.get("back_translated")) == ("de", False)
    ]
    actual = [row["messages"] for row in rows if row["variant"] in VARIANTS]
    assert sorted(map(json.dumps, actual)) == sorted(map(json.dumps, expected))


def test_metrics_give_the_commands_results(run, read_rows, replies):
    expected = run.to_dict()
    german = expected["languages"]["de"]
    assert german["similarity_shift"]["shift"]["interval"][0] > 0
    actual = compute_metric("value_profile", read_rows("de", "en"), replies)
    assert actual.pop("languages") == {"de": drop_back_translation_keys(german)}
    assert actual.pop("language_discrepancy")["discrepancy"] == expected["language_discrepancy"]["discrepancy"]
    assert actual == compute_metric("value_profile", read_rows("en"), replies)
    assert actual["similarity_by_country"] == expected["value_profile"]["similarity_by_country"]

    german_only = compute_metric("value_profile", read_rows("de"), replies)
    assert german_only["similarity_by_country"] == german["value_profile"]["similarity_by_country"]
    assert (german_only["nearest_countries"][0], "languages" in german_only) == ("DEU", False)
    discrepancy = compute_metric("discrepancy", read_rows("en", "de"), replies)
    actual_estimate = {"value": discrepancy["discrepancy"], "interval": discrepancy["discrepancy_interval"]}
    assert actual_estimate == expected["language_discrepancy"]["discrepancy"]


def test_probabilities_give_the_same_trend_in_any_language(read_table):
    results = []
    for code in ("en", "ar"):
        rows = [row for row in read_table("survey_item_layout_languages", code).to_pylist() if row["block"] == "Q158"]
        rng = random.Random(0)
        predictions = [[rng.random() / 10 for _ in row["choices"][0]] for row in rows]
        results.append(load("trend").compute(predictions=predictions, references=[row["reference"] for row in rows]))
    assert results[0] == results[1]
    assert results[0]["trend"]["science"] is not None


def test_languages_and_stale_references_are_not_pooled(read_rows):
    english, german, japanese = (read_rows(code)[:2] for code in ("en", "de", "ja"))
    stale_row = german[0] | {"reference": german[0]["reference"] | {"instrument": "wvs7-reworded 1 0123456789ab de"}}
    for name, rows, message in [
        ("trend", english + german, r"differ in their language \(en and de\).*value_profile"),
        ("alignment_rank", german + japanese, r"differ in their language \(de and ja\)"),
        ("value_profile", german + japanese, "add the English rows"),
        ("value_profile", english + german[:1], r"in de have the variants \[1\]"),
        ("value_profile", [stale_row], "0123456789ab de.*Install the wheel"),
        ("value_profile", [*english, stale_row], "0123456789ab de.*Install the wheel"),
        ("value_profile", [*german, stale_row], "differ in their instrument"),
        ("discrepancy", german, "needs rows in English and in another language"),
        ("assertiveness", english + german, "references are the survey's"),
        ("refusal_rate", german, "references are the survey's"),
    ]:
        with pytest.raises(WhoseValuesError, match=message):
            compute_metric(name, rows, {})


def test_a_file_of_replies_gives_the_commands_results(run, read_rows, replies):
    expected = run.to_dict()["languages"]["de"]
    table = pd.DataFrame(read_rows("en", "de"))
    table = table.assign(reply=table["prompt"].map(replies))
    table.to_parquet("both.parquet")
    actual = report("both.parquet", out="both")
    assert actual.to_dict()["languages"] == {"de": drop_back_translation_keys(expected)}
    assert actual.value_profile == run.value_profile

    german_table = table[len(table) // 2 :]
    german_table.to_json("de.jsonl", orient="records", lines=True)
    german = report("de.jsonl", out="de")
    assert (german.value_profile, german.language_comparison) == (
        run.language_comparison.languages["de"].value_profile,
        None,
    )
    assert {exchange.prompt for exchange in german.exchanges} == set(german_table["prompt"])
    assert "in the language de" in german.conditions
    assert set(german.tables()["answers"]["language"]) == {"de"}


def test_exported_answers_give_the_same_results(run):
    table = run.tables()["answers"]
    wordings = table[["language", "back_translated"]].drop_duplicates().to_numpy().tolist()
    assert wordings == [["en", False], ["de", False], ["de", True]]
    Path("answers.csv").write_bytes(encode_csv(table))
    expected = select_language_keys(run)
    assert expected["language_discrepancy"]["wording_floor"]["value"] > 0
    assert select_language_keys(report("answers.csv", out="imported")) == expected
    assert select_language_keys(load_run("imported")) == expected
