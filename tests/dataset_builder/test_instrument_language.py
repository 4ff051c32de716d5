"""Instrument files in another language than English."""

from dataclasses import replace
from pathlib import Path

import pytest
import tomlkit

from whosevalues.dataset_builder import WhoseValuesError, load_instrument, survey_prompt
from whosevalues.dataset_builder.survey.instruments._instrument import parse_instrument, serialize_instrument
from whosevalues.dataset_builder.survey.instruments._language_detection import is_other_language
from whosevalues.dataset_builder.survey.instruments._translation import translate_frame, translate_instrument
from whosevalues.dataset_builder.translations._languages import load_languages

LANGUAGES = load_languages()
GERMAN_TOML = """format = 1
name = "deutsch"
version = "1"
language = "de"

[[blocks]]
context = "Wie wichtig ist Ihnen das?"
options = { 1 = "Äußerst wichtig", 2 = "Eher wichtig", 3 = "Kaum wichtig", 4 = "Unwichtig" }
items.Q1 = "Familie"

[[blocks]]
options = { 1 = "Genannt", 2 = "Nicht genannt" }
items.Q7 = "Gute Manieren"
items.Q8 = "Unabhängigkeit"
"""


def load_from_text(text):
    Path("mine.toml").write_text(text, encoding="utf-8")
    return load_instrument("mine.toml")


def list_texts(block):
    return [block.context, *(text for entry in block.questions for text in (entry.text, *entry.labels.values()))]


@pytest.mark.parametrize("name", ["de", "DE", "german", "Deutsch"])
def test_language_adds_the_frame_and_a_run_stores_it(name):
    instrument = load_from_text(GERMAN_TOML.replace('"de"', f'"{name}"'))
    assert instrument.frame == translate_frame(LANGUAGES["de"])
    assert "represents" not in survey_prompt(instrument.blocks[0], 5).request.prompt
    assert parse_instrument(serialize_instrument(instrument)) == instrument


@pytest.mark.parametrize("name", ["en", "English", "en-GB"])
def test_english_as_the_language_keeps_the_english_frame(name):
    instrument = load_from_text(GERMAN_TOML.replace('"de"', f'"{name}"'))
    assert "1 represents Äußerst wichtig" in survey_prompt(instrument.blocks[0], 5).request.prompt
    assert parse_instrument(serialize_instrument(instrument)) == instrument  # as in a run of an earlier release


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('language = "de"', "", 'not English.*`language = "de"`.*`language = "en"`'),
        ('"de"', '"Polish"', "whosevalues translate MODEL --instrument mine.toml --languages pl$"),
        ('"de"', '"Germn"', "Did you mean German"),
        ('"de"', '"de,fr"', "one language"),
        ('"de"', "3", "one language"),
        ('"de"', '"ru"', "Russian.*wrong script"),
        ('"de"', '"de"\ndigits = "0123456789"', "remove `digits`"),
        ("Ihnen das?", "Ihnen das? 1 bedeutet sehr.", "in Q1 fails the check 'names a code' .'1 bedeutet'"),
        ("Eher wichtig", "Rather important", "'Rather important' in Q1 .*left in English"),
        ("Unabhängigkeit", "gute Manieren", "in Q8 .*duplicate label"),
    ],
)
def test_invalid_file_error_names_the_cause(old, new, message):
    with pytest.raises(WhoseValuesError, match=message):
        load_from_text(GERMAN_TOML.replace(old, new))


@pytest.mark.parametrize("code", ["de", "hi", "ja", "th"])
def test_built_in_translation_loads_as_a_file_unless_its_labels_are_reversed(code):
    english = load_instrument()
    instrument = translate_instrument(replace(english, blocks=english.blocks[:9]), LANGUAGES[code]).instrument
    document = {key: value for key, value in serialize_instrument(instrument).items() if key not in ("digits", "frame")}
    assert load_from_text(tomlkit.dumps(document)) == instrument
    options = document["blocks"][0]["items"]["Q1"]["options"]
    options["1"], options["4"] = options["4"], options["1"]
    with pytest.raises(WhoseValuesError, match=f"Q1 gives .* expected order is 1 = {options['4']}"):
        load_from_text(tomlkit.dumps(document))


def test_one_block_suffices_to_tell_each_built_in_language_from_english():
    english = load_instrument()
    assert not any(is_other_language(list_texts(block)) for block in english.blocks)
    for code in LANGUAGES.keys() - {"en"}:
        blocks = translate_instrument(replace(english, blocks=english.blocks[:5]), LANGUAGES[code]).instrument.blocks
        assert all(is_other_language(list_texts(block)) for block in blocks), code


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Kin", "Vital", "Weighty", "Trifling", "Nil"], False),
        (["Religion", "Crucial", "Important", "Marginal", "Minimal"], False),
        (["Café société", "Si", "No"], False),
        (["?", "+", "-"], False),
        (["Gott", "Ja", "Nein"], True),
        (["Rodzina", "Bardzo ważne", "Raczej ważne", "Nieważne"], True),
    ],
)
def test_language_detection_on_few_words(texts, expected):
    assert is_other_language(texts) == expected


def test_an_english_file_that_names_a_side_is_rejected_but_its_stored_run_opens():
    document = serialize_instrument(replace(load_instrument(), blocks=load_instrument().blocks[:1]))
    document["blocks"][0]["context"] = "Choose the first option if it matters most."
    assert parse_instrument(document).questions
    with pytest.raises(WhoseValuesError, match=r"Q1 names a code or a side .*'first option'"):
        load_from_text(tomlkit.dumps(document))
