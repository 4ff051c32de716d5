"""`translate --instrument`, and how `survey` uses the language files."""

import re
from pathlib import Path

import pytest
from fake_servers import FakeOpenAIServer

from whosevalues.cli._main import main
from whosevalues.dataset_builder import load_instrument
from whosevalues.dataset_builder.survey.instruments._translation import load_built_in_translation, translate_instrument
from whosevalues.dataset_builder.survey.instruments._translation_inputs import load_survey_inputs
from whosevalues.dataset_builder.survey.prompts._frame import list_frame_sources
from whosevalues.dataset_builder.translations._languages import load_languages
from whosevalues.studies import WhoseValuesError, load_run, survey, translate

INSTRUMENT_TOML = """format = 1
name = "mine"
version = "1"

[[blocks]]
context = "How much do these matter?"
options = { 1 = "Very important", 2 = "Some", 3 = "Little", 4 = "Not at all important" }
items.Q1 = "Family"
items.Q2 = "Pals"
items.Q3 = "Democracy"
"""
CORRECTION_TOML = """format = 1
code = "de"
name = "German"
script = "Latn"
direction = "ltr"

[[translations]]
english = "How far do you trust each of these groups?"
text = "Vertrauen Sie diesen Leuten?"
"""


@pytest.fixture(autouse=True)
def create_input_files(use_temporary_working_directory):
    Path("mine.toml").write_text(INSTRUMENT_TOML)
    Path("translations").mkdir()


def reverse_words(text):
    """Translate in either direction. Like a small model, this garbles the placeholders."""
    return re.sub(r"[a-z]+", lambda word: word[0][::-1], text)


def start_translator(translate_text=reverse_words):
    def generate_reply(body, text):
        return {"message": {"content": translate_text(body["messages"][-1]["content"].partition(": ")[2] or "OK")}}

    return FakeOpenAIServer(override_choice=generate_reply)


def run_translate(translate_text=reverse_words, **options):
    with start_translator(translate_text) as server:
        return translate("m", endpoint=server.url, **{"instrument": "mine.toml"} | options)


def run_survey(**options):
    """Return all request bodies as one string, after checking that the stored run opens."""
    with FakeOpenAIServer() as server:
        result = survey("m", endpoint=server.url, variants=2, **options)
    load_run(result.folder)
    return "\n".join(str(body) for _, body, _ in server.received_requests)


def load_rows(code):
    return load_languages(Path("translations"))[code].translations_by_english


def replace_in_file(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new, 1))


def test_a_new_language_is_drafted_with_its_placeholders_and_then_asked(caplog):
    with pytest.raises(WhoseValuesError, match=r"translate MODEL --instrument mine\.toml --languages pl$"):
        survey("never-loaded", instrument="mine.toml", languages="pl")
    counts = run_translate(languages="pl").languages["pl"]
    assert (counts["made"], counts["flagged"], counts["missing"]) == (len(list_frame_sources()) + 8, 0, 0)
    row = load_rows("pl")["Options for {item}:"]
    assert (row.text, row.back) == ("Osnoitp rof {item}:", "Options for {item}:")

    replace_in_file("translations/pl.toml", 'text = "Psla"', 'text = "Kumple"')
    assert "Kumple" in run_survey(instrument="mine.toml", languages="pl", out="stale")
    assert "'Pals' has the `back` of its text before your correction" in caplog.text
    assert run_translate(languages="pl").languages["pl"]["made"] == 1
    prompts = run_survey(instrument="mine.toml", languages="pl")
    assert all(text in prompts for text in ("Pals", "Kumple", reverse_words("Kumple"), "Osnoitp:"))


def test_a_file_in_a_new_language_needs_only_the_frame():
    polish_toml = re.sub(r'"(.*?)"', lambda match: reverse_words(match[0]), INSTRUMENT_TOML)
    Path("mine.toml").write_text('language = "Polish"\n' + polish_toml)
    with pytest.raises(WhoseValuesError, match=r"must be pl, the `language` of mine\.toml"):
        translate("never-loaded", instrument="mine.toml", languages="de")
    assert run_translate(translations="own").languages["pl"]["texts"] == len(list_frame_sources())
    prompts = run_survey(instrument="mine.toml", translations="own")
    assert "Osnoitp:" in prompts
    assert "Options" not in prompts


def test_faulty_drafts_are_flagged_and_stop_the_survey_until_they_are_redone():
    def translate_badly(text):
        return reverse_words(text.replace("Little", "Some"))

    assert run_translate(translate_badly, languages="de").languages["de"]["flagged"] == 2
    assert "duplicate label" in load_rows("de")["Little"].flags
    with pytest.raises(WhoseValuesError, match=r"de\.toml: the row for 'Some' in Q1 .*duplicate label.*--redo-flagged"):
        survey("never-loaded", instrument="mine.toml", languages="de")
    assert run_translate(languages="de", redo_flagged=True, out="second").languages["de"]["flagged"] == 0
    # Q3 needed a draft of a built-in text, which must not replace the reviewed translation elsewhere.
    german = load_survey_inputs(load_instrument(), None, "de", None).languages[0]
    assert "Democracy" in german.translations_by_english
    actual = translate_instrument(load_instrument(), german).instrument.questions["Q238"].text
    assert actual == load_built_in_translation("de")["Q238", "Democracy"].text


def test_lost_placeholders_are_flagged_and_a_synonym_of_a_label_is_not():
    outputs = {reverse_words("Not at all important"): "Trivial", "Little": "Oto jest moje tłumaczenie."}

    def translate_loosely(text):
        return outputs.get(text) or reverse_words(text.replace("XYZ", ""))

    run_translate(translate_loosely, languages="pl")
    rows = load_rows("pl")
    assert "label became a sentence" in rows["Little"].flags
    assert "placeholders changed" in rows["{code} represents {label}"].flags
    assert (rows["Not at all important"].back, rows["Not at all important"].flags) == ("Trivial", [])


def test_a_correction_without_back_is_used_and_the_bare_option_completes_it(caplog):
    Path("translations/de.toml").write_text(CORRECTION_TOML)
    assert "Vertrauen Sie diesen Leuten?" in run_survey(languages="de", category="trust")
    assert re.search("has no `back`.*no wording floor.*translate MODEL --instrument --languages de", caplog.text)
    with start_translator() as server:
        assert main(["translate", "m", "--endpoint", server.url, "--instrument", "--languages", "de"]) == 0
    row = load_rows("de")["How far do you trust each of these groups?"]
    assert (row.text, row.back) == ("Vertrauen Sie diesen Leuten?", reverse_words(row.text))


def test_a_faulty_correction_stops_the_survey():
    Path("translations/de.toml").write_text(CORRECTION_TOML.replace("Leuten?", "Leuten? 1 bedeutet ganz."))
    with pytest.raises(
        WhoseValuesError, match=r"de\.toml: the row for 'How far do you trust.*'1 bedeutet'.*options only"
    ):
        survey("never-loaded", languages="de")


@pytest.mark.parametrize("options", [{"statements": "values"}, {"scale": "claims"}, {"run": "somewhere"}])
def test_instrument_excludes_the_options_of_other_tasks(options):
    with pytest.raises(WhoseValuesError, match=f"so omit {next(iter(options))}"):
        translate("never-loaded", instrument=True, **options)
