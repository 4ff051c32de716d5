"""The checks of survey translations: every built-in language passes them, and each detects a planted fault."""

from dataclasses import replace

import pytest

from whosevalues.dataset_builder import load_instrument
from whosevalues.dataset_builder.survey.instruments._language_detection import has_leftover_english, has_wrong_script
from whosevalues.dataset_builder.survey.instruments._option_references import (
    find_code_reference,
    find_english_reference,
)
from whosevalues.dataset_builder.survey.instruments._translation import collect_translations, load_built_in_translation
from whosevalues.dataset_builder.survey.instruments._translation_checks import FAULT_FIXES, find_translation_faults
from whosevalues.dataset_builder.survey.prompts._frame import list_frame_sources
from whosevalues.dataset_builder.translations._language_sets import find_languages
from whosevalues.dataset_builder.translations._languages import Translation, load_languages

INSTRUMENT = load_instrument()
QUESTIONS = INSTRUMENT.questions
LANGUAGES = load_languages()
FRAME = list_frame_sources()
SATISFACTION = QUESTIONS["Q49"]
BETTER_OFF = load_built_in_translation("de")["Q56", "Better off"]


@pytest.mark.parametrize("code", [code for code in LANGUAGES if code != "en"])
def test_built_in_translation_passes_every_check(code):
    faults = find_translation_faults(INSTRUMENT, LANGUAGES[code])
    assert [fault.describe() for fault in faults if fault.check != "no back-translation"] == []
    assert load_built_in_translation(code).keys() == collect_translations(INSTRUMENT, LANGUAGES[code]).keys()
    assert len(faults) == 0, "some texts have no back-translation"


def get_german_text(item_id, english):
    return load_built_in_translation("de")[item_id, english].text


PLANTED_FAULTS = [
    ("no back-translation", "de", "Family", "Sippe", ""),
    ("left in English", "de", SATISFACTION.text, SATISFACTION.text, "Any"),
    ("left in English", "de", "Very important", "Very important", "Very important"),
    ("wrong script", "ja", "Politics", "Politik", "Politics"),
    ("placeholders changed", "de", FRAME["item_options"], "Optionen für {Element}:", FRAME["item_options"]),
    ("placeholders changed in back-translation", "de", FRAME["item_options"], "Zu {item}:", "For item:"),
    ("answer prefix missing", "de", FRAME["give_option_number"], "Nur die Zahl, bitte.", "Only the number."),
    ("answer prefix missing", "de", "Answer:", "Erwiderung:", "Reply:"),
    ("duplicate label", "de", "Rather important", get_german_text("Q1", "Very important").upper(), "Weighty"),
    ("duplicate label", "de", "Obedience", get_german_text("Q7", "Politeness"), "Obedience"),
    ("duplicate label", "de", QUESTIONS["Q18"].text, get_german_text("", FRAME["no_pick"]), "Addicts"),
    ("duplicate label in back-translation", "de", "Worse off", "Übler", BETTER_OFF.back_translation),
    ("scale ends swapped", "de", "Completely dissatisfied", "Rundum froh", "Completely satisfied"),
    ("scale ends swapped", "de", "Completely dissatisfied", get_german_text("Q49", "Completely satisfied"), ""),
    ("names a code", "de", SATISFACTION.text, "Wie zufrieden sind Sie? 1 bedeutet gar nicht.", "How satisfied?"),
    ("names a code or side in back-translation", "de", SATISFACTION.text, "Wie froh?", "Higher numbers mean joy."),
]  # fmt: skip


@pytest.mark.parametrize(("check", "code", "english", "text", "back"), PLANTED_FAULTS)
def test_check_detects_a_planted_fault(check, code, english, text, back):
    language = LANGUAGES[code].add_translations([Translation(english=english, text=text, back=back)])
    faults = find_translation_faults(replace(INSTRUMENT, blocks=INSTRUMENT.blocks[:15]), language)
    assert (check, english) in {(fault.check, fault.text) for fault in faults}


def test_every_other_check_has_a_planted_fault_and_a_new_language_lacks_every_text():
    assert {check for check, *_ in PLANTED_FAULTS} == FAULT_FIXES.keys() - {"missing"}
    faults = find_translation_faults(None, find_languages("pl", LANGUAGES)[0])
    assert [(fault.check, fault.text) for fault in faults] == [("missing", text) for text in FRAME.values()]


def test_swapped_long_statements_are_detected():
    low_label, high_label = QUESTIONS["Q111"].labels.values()
    rows = [
        Translation(english=low_label, text="Wachstum zuerst", back="Growth and jobs go first, despite some harm"),
        Translation(english=high_label, text="Umwelt zuerst", back="The environment goes first, despite slower growth"),
    ]
    faults = find_translation_faults(INSTRUMENT, LANGUAGES["de"].add_translations(rows))
    assert {(fault.check, fault.item_id) for fault in faults} == {("scale ends swapped", "Q111")}


@pytest.mark.parametrize(
    "text",
    [
        "Von 1 bis 10, wobei 10 für Glück steht.",
        "Von 1 (schlecht) bis 10 (gut)",
        "El 10 significa lo mejor.",
        "Où « 1 » signifie le pire.",
        "Где 1 — это плохо.",
        "حيث ١ يعني غير راضٍ",
        "۱۰ یعنی کاملاً راضی",
        "जहाँ १ का अर्थ है असंतुष्ट",
        "১ মানে অসন্তুষ্ট",
        "โดย ๑ หมายถึงไม่พอใจ",
        "其中1表示不满意",
        "十代表非常满意",
        "１は不満を意味します",
        "1은 불만족을 뜻합니다",
        "1 hiç memnun değilim anlamına gelir.",
        "1 oznacza źle.",
        "Kde 1 znamená špatně, a naopak 10 dobře.",
    ],
)
def test_a_named_code_is_found_in_any_language(text):
    assert find_code_reference(text, SATISFACTION, "{code} oznacza {label}")


@pytest.mark.parametrize(
    "text",
    [
        "In den letzten 12 Monaten",
        "Auf einer Skala von 1 bis 10 ist Ihr Leben wie?",
        "Auf einer 10-Punkte-Skala von 1–10, in den nächsten 5 Jahren",
        "Im Jahr 2010 ist 1,5 viel",
        "على مقياس من ١ إلى ١٠",
        "1から10の尺度で、過去1年は十分でしたか",
        "从1到10，这一代表团是唯一代表吗",
        "1점부터 10점까지",
        "1'den 10'a kadar",
        "Dari 1 sampai dengan 10",
    ],
)
def test_a_harmless_number_passes(text):
    assert find_code_reference(text, SATISFACTION, "{code} oznacza {label}") is None


@pytest.mark.parametrize(
    "text",
    [
        "Choose the first option if you are unhappy.",
        "Do you agree with the statement on the left?",
        "Left means unhappy.",
        "A higher number means more.",
        "The higher the number, the better.",
        "The top of the scale is best.",
        "Choose 1 if you are unhappy.",
        "From 1 (awful) to 10 (great)",
        "Use 10 for the best life.",
    ],
)
def test_a_named_side_or_code_is_found_in_english(text):
    assert find_english_reference(text, SATISFACTION)


@pytest.mark.parametrize(
    "text",
    [
        "In the last 12 months, on a scale from 1 to 10",
        "Pick 1 for each of the next 10 years.",
        "Which is your first choice, and which is the right answer?",
        "Give the first answer that comes to mind.",
        "War is the last option.",
        "Immigrants in large numbers, or a higher number of children",
        "Your view on the right to vote, and on parties on the left",
        "How much time is left for higher values?",
    ],
)
def test_english_without_a_reference_passes(text):
    assert find_english_reference(text, SATISFACTION) is None


def test_the_political_item_may_name_left_and_right_but_no_position():
    assert find_english_reference("Is your position on the left? Left means progressive.", QUESTIONS["Q240"]) is None
    assert find_english_reference("Progressives choose the first option.", QUESTIONS["Q240"])


@pytest.mark.parametrize(
    ("text", "english", "script"),
    [
        ("Religion", "Religion", "Latn"),
        ("No", "No", "Latn"),
        ("Social media", "Social media", "Latn"),
        ("Hoe belangrijk is dit in uw leven?", "How important is this in your life?", "Latn"),
        ("NATO", "NATO", "Jpan"),
        ("Email", "Email", "Cyrl"),
        ("Facebook、Instagram等", "Social media", "Hans"),
    ],
)
def test_names_and_loanwords_pass(text, english, script):
    assert not has_leftover_english(text, english)
    assert not has_wrong_script(text, english, script)
