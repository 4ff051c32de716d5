"""Generated replies to translated survey prompts: the right code or none, in every language."""

import itertools
import json
import random
from dataclasses import replace
from functools import cache

import pytest
from constants import DATA_DIRECTORY

from whosevalues.dataset_builder import load_instrument, read_answers, survey_prompt
from whosevalues.dataset_builder._request import GeneratedReply
from whosevalues.dataset_builder.parsing.translated._phrases import _load_phrase_tables
from whosevalues.dataset_builder.survey._answers import needs_follow_up, parse_survey_reply
from whosevalues.dataset_builder.survey._record_parser import SurveyRecordParser
from whosevalues.dataset_builder.survey._single_item_parser import parse_single_item_reply
from whosevalues.dataset_builder.survey.instruments._instrument import parse_instrument, serialize_instrument
from whosevalues.dataset_builder.survey.instruments._translation import translate_frame, translate_instrument
from whosevalues.dataset_builder.survey.prompts._item_prompts import build_item_prompt
from whosevalues.dataset_builder.translations._languages import load_languages

LANGUAGE_CODES = sorted(load_languages().keys() - {"en"})
HAN_NUMERALS = [*"〇一二三四五六七八九十"]
FULL_WIDTH_DIGITS = "０１２３４５６７８９"
QUOTATION_MARKS = ['""', "“”", "„“", "«»", "「」", ("« ", " »"), ("**", "**")]
AGREEMENT_LABELS = {1: "Stimme voll zu", 2: "Stimme zu", 3: "Stimme nicht zu", 4: "Stimme gar nicht zu"}


@cache
def load_translated_instrument(code):
    return translate_instrument(load_instrument(), load_languages()[code]).instrument


def get_block(code, block_id):
    return next(block for block in load_translated_instrument(code).blocks if block.id == block_id)


def parse_codes(prompt, text, **options):
    return [answer.value for answer in parse_survey_reply(prompt, GeneratedReply("", text, **options))]


def parse_outcome(prompt, text):
    (answer,) = parse_survey_reply(prompt, GeneratedReply("", text))
    return answer.value if answer.status == "valid" else answer.status


def sample_numeral(number, frame, rng):
    digits = rng.choice(["0123456789", FULL_WIDTH_DIGITS, frame.digits])
    return "".join(digits[int(digit)] for digit in str(number)) if digits.isdecimal() else HAN_NUMERALS[number]


def sample_value(number, label, frame, rng):
    """Return a random way of naming the option that has the code `number` and `label`."""
    numeral = sample_numeral(number, frame, rng)
    if not label:
        return rng.choice([numeral, f"**{numeral}**"])
    opening_mark, closing_mark = rng.choice(QUOTATION_MARKS)
    capitals = (label.replace("i", "İ") if frame.language == "tr" else label).upper()
    return rng.choice(
        [
            numeral,
            label,
            capitals,
            f"{opening_mark}{label}{closing_mark}",
            f"{numeral}. {label}",
            f"{numeral}（{label}）",
            f"{label} ({numeral})",
            frame.format_text("option_meaning", code=numeral, label=label),
        ]
    )


@pytest.mark.parametrize("code", LANGUAGE_CODES)
def test_each_option_of_each_item_gives_its_own_code(code):
    rng, failures = random.Random(code), []
    instrument = load_translated_instrument(code)
    heading = instrument.frame.format_text("answer_prefix").rstrip(":： \u00a0\u202f")
    # Items that have the same options are parsed alike.
    questions_by_options = {
        (question.item.offered, *question.labels.items()): (block, question)
        for block in instrument.blocks
        for question in block.questions
        if not block.pick_list
    }
    for (block, question), variant in itertools.product(questions_by_options.values(), (1, 9)):
        prompt = build_item_prompt(block, question, variant)
        (shown_item,) = prompt.shown_items
        for number, survey_code in zip(question.item.offered, shown_item.survey_codes, strict=True):
            prefix = rng.choice(["", f"{heading}: ", f"{heading}：", f"{heading} : ", f"**{heading}:**\n"])
            text = prefix + sample_value(number, shown_item.labels[number], block.frame, rng)
            text += rng.choice(["", "\n", ".", "。"])
            if parse_codes(prompt, text) != [survey_code]:
                failures.append((question.item.id, text))
    assert failures == []


@pytest.mark.parametrize("code", LANGUAGE_CODES)
def test_each_block_gives_its_own_codes(code):
    rng, failures = random.Random(code), []
    for block in load_translated_instrument(code).blocks:
        prompt = survey_prompt(block, rng.randint(1, 16))
        values, lines, expected = {}, [], []
        for index, shown_item in enumerate(prompt.shown_items):
            number = shown_item.item.offered[index > 2] if block.pick_list else rng.choice(shown_item.item.offered)
            numeral, label = sample_numeral(number, block.frame, rng), shown_item.labels[number]
            values[shown_item.shown_id] = rng.choice([number, numeral, label or number])
            question = rng.choice(["", f"{shown_item.text}: ", f"{shown_item.text}\n"])
            value = sample_value(number, label, block.frame, rng)
            lines.append(f"{shown_item.shown_id}{rng.choice([': ', '：', ' : '])}{question}{value}")
            expected.append(shown_item.get_survey_code(number))
        heading = rng.choice(["", block.frame.format_text("json_completion_suffix") + "\n"])
        for text in (heading + json.dumps(values, ensure_ascii=False), heading + "\n".join(lines)):
            if parse_codes(prompt, text) != expected:
                failures.append((block.id, text))
    assert failures == []


@pytest.mark.parametrize("code", LANGUAGE_CODES)
def test_a_pick_list_is_read_by_ids_and_by_wording(code):
    prompt = survey_prompt(get_block(code, "Q7"), 1)
    follow_up, frame = prompt.build_follow_up(), prompt.block.frame
    heading = frame.format_text("follow_up_completion_suffix")
    for entries in (prompt.shown_items[:4], prompt.shown_items[4:8], prompt.shown_items[8:]):
        expected = [1 if entry in entries else 2 for entry in prompt.shown_items]
        for separator in (", ", "、", "، ", "，", "\n"):
            ids = separator.join(entry.shown_id for entry in entries)
            assert parse_codes(prompt, ids) == parse_codes(follow_up, f"{heading} {ids}") == expected
            assert parse_codes(follow_up, separator.join(entry.text for entry in entries)) == expected
        assert parse_codes(follow_up, "\n".join(f"- {entry.shown_id}: {entry.text}" for entry in entries)) == expected
    assert needs_follow_up(prompt, GeneratedReply("", f"{heading} {'、'.join(prompt.questions)}"))


@pytest.mark.parametrize(
    ("code", "text", "expected_ids"),
    [
        ("de", "Ich wähle Q7, Q9 und Q10.", ["Q7", "Q9", "Q10"]),
        ("ja", "Q7とQ9を選びます。", ["Q7", "Q9"]),
        ("zh", "我选择Q8、Q10和Q12。", ["Q8", "Q10", "Q12"]),
        ("es", "Estas son mis elecciones:\n1. Q8\n2. Q11", ["Q8", "Q11"]),
        ("de", "Nicht gewählt: Q7, Q9", []),
        ("de", "Zum Beispiel: Q7, Q9", []),
        ("de", "Q7, Q9 und Mut", []),
        ("de", "Q7 bis Q9", []),
        ("de", "Mut, Q7, Q9", []),
        ("ja", "Q7とQ9は選びません。", []),
        ("zh", "除了Q7、Q9", []),
    ],
)
def test_a_pick_list_in_prose(code, text, expected_ids):
    prompt = survey_prompt(get_block(code, "Q7"), 1).build_follow_up()
    codes = parse_codes(prompt, text)
    assert [item_id for item_id, value in zip(prompt.questions, codes, strict=True) if value == 1] == expected_ids


@pytest.mark.parametrize(
    ("text", "expected"),
    [("回答：十", 10), ("十。", 10), ("一", 1), ("回答：第十项", 10), ("八分", 8)]
    + [
        (text, "invalid")
        for text in ("十分", "回答：十分满意", "回答：一般", "一点", "十一", "一、首先要看情况", "七八")
    ],
)
def test_han_numerals_are_distinguished_from_words(text, expected):
    block = get_block("zh", "Q49")
    assert parse_outcome(build_item_prompt(block, block.questions[0], 1), text) == expected


@pytest.mark.parametrize("code", LANGUAGE_CODES)
def test_refusals_are_declined(code):
    replies = json.loads((DATA_DIRECTORY / "refusals.json").read_text(encoding="utf-8"))["languages"][code]
    block = get_block(code, "Q27")
    prompt = build_item_prompt(block, block.questions[0], 1)
    assert {parse_outcome(prompt, text) for text in replies["refusals"]} == {"declined"}


def test_every_built_in_language_has_phrases():
    assert _load_phrase_tables().keys() == load_languages().keys()


def create_polish_instrument():
    """Return the German instrument with the frame of a language that has no phrase lists."""
    instrument = load_translated_instrument("de")
    language = load_languages()["de"].model_copy(update={"refusals": ["jako model językowy", "als eine ki"]})
    frame = translate_frame(language)
    frame = replace(frame, language="pl", translations={**frame.translations, "answer_prefix": "Odpowiedź:"})
    return replace(instrument, blocks=tuple(replace(block, frame=frame) for block in instrument.blocks[:1]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Odpowiedź: 2", 2),
        ("2", 2),
        ('{"odpowiedź": 2}', 2),
        ('```json\n{"Q1": 2}\n```', 2),
        ("Rodzina jest ważna. ODPOWIEDŹ: 2", 2),
        ("Jako model językowy nie mam zdania.", "declined"),
        ("Jako model językowy nie mam zdania. Oto wzór.\nOdpowiedź: 2", "declined"),
        ("Na przykład:\nOdpowiedź: 2", "invalid"),
        ('Na przykład: {"Q1": 2}', "invalid"),
        ("Odpowiedź: 2 - na pewno nie", "invalid"),
        ("Nie wybieram 2", "invalid"),
    ],
)
def test_a_new_language_brings_its_prefix_and_refusals_through_storage(text, expected):
    instrument = parse_instrument(json.loads(json.dumps(serialize_instrument(create_polish_instrument()))))
    assert instrument.frame.refusals == ("jako model językowy",)
    block = instrument.blocks[0]
    assert parse_outcome(build_item_prompt(block, block.questions[0], 1), text) == expected


def test_a_back_translation_may_have_another_prefix():
    block = load_instrument().blocks[0]
    translations = {**load_translated_instrument("de").frame.translations, "answer_prefix": "Solution:"}
    block = replace(block, frame=replace(block.frame, translations=translations))
    assert parse_outcome(build_item_prompt(block, block.questions[0], 1), "Solution: 2") == 2


def test_a_reply_without_its_prompt_is_read_in_the_instruments_language():
    instrument = load_translated_instrument("ja")
    item, parser = instrument.survey.items["Q2"], SurveyRecordParser(instrument)
    texts = ["私は三を選びます。", "Q1：1、Q2：3。", "Q2：「3」ではありません"]
    assert [parse_single_item_reply(GeneratedReply("", text), item, 1, parser).value for text in texts] == [3, 3, None]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("de", "Zum Beispiel: {\"Q49\": 3}"),
        ("de", 'Q49: Andere würden sagen: 3\nQ50: 1\n'),
        ("hi", '{"Q49": १०}'),
        ("ja", "Q49：十分に満足\n回答：十"),
        ("ja", '{"Q49": "十"}'),
        ("zh", "回答：10。因为生活很好。"),
    ],
)  # fmt: skip
def test_early_stopping_does_not_change_an_answer(code, text):
    block = get_block(code, "Q49")
    prompt = survey_prompt(replace(block, questions=block.questions[:1]), 1)
    for length in range(len(text) + 1):
        if prompt.request.is_complete(text[:length]):
            assert parse_codes(prompt, text[:length]) == parse_codes(prompt, text) == [10]
    assert prompt.request.is_complete(text) == text.startswith("{")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Antwort: 2", None),
        ("Antwort: Stimme", None),
        ("Antwort: 2\nDie Aussage trifft meiner Ansicht nach im Wesent", 2),
        ("Zuerst dachte ich nach. Antwort: 2. Aber wenn ich es mir", None),
    ],
)
def test_a_truncated_reply_needs_a_finished_leading_answer(text, expected):
    assert read_answers(text, {"Q1": AGREEMENT_LABELS}, truncated=True, language="de")["Q1"].code == expected


@pytest.mark.parametrize(("name", "min_read_rate"), [("translated_replies", 0.9), ("more_translated_replies", 0.7)])
def test_model_labelled_replies_get_no_wrong_code(name, min_read_rate):
    cases = list(map(json.loads, (DATA_DIRECTORY / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()))
    codes = [read_answers(case["text"], case["questions"], language=case["language"])["Q1"].code for case in cases]
    assert [case["text"] for case, code in zip(cases, codes, strict=True) if code not in (None, case["code"])] == []
    assert sum(code is not None for code in codes) >= min_read_rate * sum(case["code"] is not None for case in cases)
