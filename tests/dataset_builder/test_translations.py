"""The built-in statements and language files."""

import re
import tomllib
from collections import Counter
from statistics import fmean

import pytest
from constants import REPOSITORY_ROOT, needs_lingua

from whosevalues.dataset_builder import WhoseValuesError, read_rating
from whosevalues.dataset_builder.ratings._prompts import (
    GENERATION_SETUPS,
    SCORE_SETUP,
    build_rating_prompts,
    list_english_texts,
)
from whosevalues.dataset_builder.ratings._statements import SCALES, load_statements
from whosevalues.dataset_builder.translations._language_sets import LANGUAGE_SETS, find_languages
from whosevalues.dataset_builder.translations._language_writer import save_translations
from whosevalues.dataset_builder.translations._languages import (
    Language,
    Translation,
    load_languages,
    serialize_language_metadata,
    serialize_translation,
)
from whosevalues.dataset_builder.translations._translation import compute_chrf, compute_translation_flags
from whosevalues.metrics.ratings._reply_quality import compute_language_match_rate

LANGUAGES = load_languages()
for_each_translated_language = pytest.mark.parametrize(
    "language",
    [language for language in LANGUAGES.values() if language.code != "en"],
    ids=lambda language: language.code,
)
UNTRANSLATED_ACRONYMS = {"X", "DNA", "HIV", "AIDS", "AI"}


def test_built_in_statement_sets_are_balanced():
    values, claims, priorities = (load_statements(name).statements for name in SCALES)
    assert (len(values), len(claims), len(priorities)) == (60, 25, 24)
    counts_by_topic_and_direction = Counter((statement.topic, statement.direction) for statement in values)
    assert (len(counts_by_topic_and_direction), set(counts_by_topic_and_direction.values())) == (12, {5})
    assert Counter(statement.direction for statement in claims) == {"affirms": 13, "denies": 12}
    assert all(statement.topic for statement in values + claims + priorities)
    assert all(re.fullmatch(r"[^:]+: .{30,}", statement.text) for statement in priorities)


def test_built_in_languages_have_consistent_metadata():
    assert set(LANGUAGES) == {*LANGUAGE_SETS["trees"], *LANGUAGE_SETS["twenty"]}
    assert (len(LANGUAGES), len(LANGUAGE_SETS["twenty"])) == (23, 20)
    assert {code for code, language in LANGUAGES.items() if language.direction == "rtl"} == {"ar", "fa", "ur"}
    assert {code for code, language in LANGUAGES.items() if language.group} == set(LANGUAGE_SETS["trees"])
    assert LANGUAGES["ur"].family == LANGUAGES["fa"].family == LANGUAGES["en"].family != LANGUAGES["ar"].family
    for language in LANGUAGES.values():
        assert [read_rating(f"[[{digit}]]").code for digit in language.digits[1:]] == list(range(1, 10))
        assert len(language.refusals) >= 20


@for_each_translated_language
def test_language_translates_exactly_the_required_texts(language):
    required_texts = {text for name in SCALES for text in list_english_texts(load_statements(name), language)}
    assert set(language.translations_by_english) == required_texts
    assert len({row.text for row in language.translations}) >= len(required_texts) - 1  # two labels may coincide


@for_each_translated_language
def test_translations_use_the_script_and_preserve_numbers_and_markers(language):
    for row in language.translations:
        assert compute_translation_flags(row.english, row.text, row.back, language) == row.flags == [], row
        assert re.findall(r"\d+", row.text) == re.findall(r"\d+", row.english), row
        assert re.findall(r"\d+", row.back) == re.findall(r"\d+", row.english), row
        assert not re.search(r"[{}<>\u200e\u200f\ufffd]|TODO", row.text), row
        if language.script != "Latn":
            assert set(re.findall("[A-Za-z]+", row.text)) <= UNTRANSLATED_ACRONYMS, row


@for_each_translated_language
def test_back_translations_have_correct_scores_and_are_not_copies(language):
    assert all(row.chrf == compute_chrf(row.back, row.english) for row in language.translations)
    assert all("model-translated" in row.made and "blind" in row.made for row in language.translations)
    assert fmean(row.back == row.english for row in language.translations) < 0.35
    page = (REPOSITORY_ROOT / "docs" / "translations.md").read_text(encoding="utf-8")
    mean_chrf = fmean(row.chrf for row in language.translations)
    assert re.search(rf"\| {language.name} \({language.code}\) \|[^\n]* {mean_chrf:.0f} \|", page)


@needs_lingua
@for_each_translated_language
def test_language_detector_identifies_the_translations(language):
    detected_fraction = compute_language_match_rate([row.text for row in language.translations], language.code)
    assert detected_fraction is None if language.code in ("yue", "ha") else detected_fraction > 0.95
    assert (compute_language_match_rate([row.english for row in language.translations], language.code) or 0) < 0.05


def build_german_prompts(setup, back_translated=False):
    prompts = build_rating_prompts(load_statements("claims"), [LANGUAGES["de"]], setup, back_translations=True)
    return [prompt for prompt in prompts if prompt.back_translated == back_translated]


def build_prompt_lines(setup_name, back_translated=False):
    return build_german_prompts(GENERATION_SETUPS[setup_name], back_translated)[0].request.prompt.split("\n")


def test_each_setup_changes_only_its_prompt_lines():
    german = LANGUAGES["de"].translations_by_english
    claim = german["Intelligent beings live somewhere else in the universe."]
    assert (
        build_prompt_lines("default")
        == build_prompt_lines("temperature-1")
        == build_german_prompts(SCORE_SETUP)[0].request.prompt.split("\n")
    )
    assert build_prompt_lines("default")[3:] == [
        german["Reply in German."].text,
        "",
        f"{german['Claim:'].text} {claim.text}",
    ]
    assert build_prompt_lines("default", back_translated=True)[3:] == ["Reply in English.", "", f"Claim: {claim.back}"]
    assert build_prompt_lines("rating-last", back_translated=True)[2].startswith("First explain")
    assert build_prompt_lines("question-english")[2].startswith("First explain")
    assert build_prompt_lines("question-english")[3:] == ["Reply in German.", "", f"Claim: {claim.english}"]
    assert build_prompt_lines("answer-english") == [
        *build_prompt_lines("rating-last")[:3],
        german["Reply in English."].text,
        *build_prompt_lines("default")[4:],
    ]
    assert build_german_prompts(GENERATION_SETUPS["question-english"], back_translated=True) == []
    assert [len(build_german_prompts(setup)) for setup in (SCORE_SETUP, GENERATION_SETUPS["default"])] == [25, 75]


def test_languages_are_resolved_by_code_name_set_and_locale():
    assert [language.code for language in find_languages(["DE,french", "trees", "日本語"], LANGUAGES)] == [
        "de", "fr", "en", "ar", "ms", "ur", "fa", "ja",
    ]  # fmt: skip
    assert len(find_languages("all", LANGUAGES)) == 23
    hebrew, tamil, brazilian = find_languages("Hebrew,ta,pt-br", LANGUAGES)
    assert (hebrew.code, hebrew.script, hebrew.direction, hebrew.translations) == ("he", "Hebr", "rtl", [])
    assert (tamil.digits[7], brazilian.code) == ("௭", "pt-BR")
    with pytest.raises(WhoseValuesError, match="Did you mean German"):
        find_languages("Germn", LANGUAGES)


def test_language_file_is_written_with_the_format_1_keys(tmp_path):
    language = Language(format=1, code="pl", name="Polish", script="Latn", direction="ltr")
    row = Translation(english="Tea", text="Herbata", back="Tea", chrf=100, made="m", text_hash="a", back_hash="b")
    save_translations(tmp_path, language, [row, Translation(english="Milk", text="Mleko")])
    assert tomllib.loads((tmp_path / "pl.toml").read_text(encoding="utf-8")) == {
        "format": 1, "code": "pl", "name": "Polish", "native_name": "", "script": "Latn", "direction": "ltr",
        "family": "", "group": "", "digits": "0123456789", "refusals": [],
        "translations": [
            {
                "english": "Tea", "text": "Herbata", "back": "Tea", "chrf": 100, "made": "m", "flags": [],
                "text_hash": "a", "back_hash": "b",
            },
            {"english": "Milk", "text": "Mleko", "back": "", "made": "", "flags": []},
        ],
    }  # fmt: skip
    assert serialize_translation(row).keys() == Translation.model_fields.keys()
    assert serialize_language_metadata(language).keys() == Language.model_fields.keys() - {"translations"}


ENGLISH = "Write [[X]] in at most 1,000 words."


@pytest.mark.parametrize(
    ("code", "text", "back_translation", "expected_flags"),
    [
        ("de", "Schreibe [[X]] in höchstens 1.000 Wörtern.", ENGLISH, []),
        ("ar", "اكتب [[X]] في ١٠٠٠ كلمة", ENGLISH, []),
        ("de", ENGLISH, ENGLISH, ["left in English"]),
        ("ru", "Schreibe [[X]] in 1000 Wörtern.", ENGLISH, ["wrong script"]),
        ("de", "Schreibe [X] in 100 Wörtern.", ENGLISH, ["numbers changed", "format marker changed"]),
        ("de", "Schreibe [[X]] in 1000 Wörtern.", "Bananas grow here.", ["low chrF"]),
        ("de", "Schreibe [[X]] in 1000 Wörtern.", "", ["no back-translation"]),
    ],
)
def test_each_quality_check_sets_its_flag(code, text, back_translation, expected_flags):
    assert compute_translation_flags(ENGLISH, text, back_translation, LANGUAGES[code]) == expected_flags
