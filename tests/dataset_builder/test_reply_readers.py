"""The survey and rating parsers. The cases here, in replies.jsonl and in more_replies.jsonl are model-labelled."""

import json
import random

import pytest
from constants import DATA_DIRECTORY

from whosevalues.dataset_builder import load_instrument, read_answers, read_rating, survey_prompt
from whosevalues.dataset_builder._request import GeneratedReply
from whosevalues.dataset_builder.parsing._reply_text import STATUSES
from whosevalues.dataset_builder.survey._answers import needs_follow_up, parse_survey_reply

CASES = [
    json.loads(line)
    for name in ("replies.jsonl", "more_replies.jsonl")
    for line in (DATA_DIRECTORY / name).read_text(encoding="utf-8").splitlines()
]
BLOCKS = {block.id: block for block in load_instrument().blocks}
AGREEMENT_LABELS = {1: "Strongly agree", 2: "Agree", 3: "Disagree", 4: "Strongly disagree"}
TEN_POINT_LABELS = {**dict.fromkeys(range(1, 11), ""), 1: "Never", 10: "Always"}
PICK_LIST_QUESTIONS = {name: {1: "Picked", 2: "Not picked"} for name in ["Q7", "Q8", "Q9"]}
TWO_QUESTIONS = {"Q1": AGREEMENT_LABELS, "Q2": AGREEMENT_LABELS}


def get_outcome(answer):
    """Return the code of `answer`, or its status if it has no code."""
    assert (answer.code is not None) == (answer.status == "valid")
    return answer.status if answer.code is None else answer.code


def parse_outcomes(text, questions, **options):
    return [get_outcome(answer) for answer in read_answers(text, questions, **options).values()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['kind']}: {case['why']}")
def test_labelled_replies_give_the_expected_outcomes(case):
    options = {name: case[name] for name in ("pick_list", "limit", "truncated") if name in case}
    if case["kind"] == "rating":
        assert get_outcome(read_rating(case["text"], **options)) == case["expect"]
    else:
        answers = read_answers(case["text"], case["questions"], **options)
        assert {name: get_outcome(answer) for name, answer in answers.items()} == case["expect"]


@pytest.mark.parametrize(
    "text",
    [
        '{\n  "Q1": 2,\n  "Q2": 4\n}',
        '{"q1":"2","q2":"4"}',
        '{"Q1": 2}\n{"Q2": 4}',
        '{"answers": {"Q1": 2, "Q2": 4}}',
        '{"Q1": [2], "Q2": [4]}',
        '{"Q1": 2, // 3 was close\n "Q2": 4}',
        '{"Q1": 2, "why": "3 reasons", "Q2": 4,}',
        '{"Q1": {"reason": "4 reasons", "answer": 2}, "Q2": {"option": "4"}}',
        '[{"id": "Q1", "answer": 2}, {"question_id": "Q2", "text": "x", "option_number": 4}]',
        '{\\"Q1\\": 2, \\"Q2\\": 4}',
        "{'Q1', 2}, {'Q2', 4}",
        "Q1: 2, Q2: 4.",
        '{"Q1: Family": 2, "Q2: Friends": 4}',
        "Q1 (Family): 2\n**Q2** (Friends): 4",
        "| Q1 | Family | 2 |\n| Q2 | Friends | 4 | Strongly disagree |",
        '{"Q1": 2, // Agree\n"Q2": {"answer": 4, "label": "Strongly disagree"}}',
        '**Q1:**\n1 - Strongly agree\n2 - Agree\n{"Q1": 2, "Q2": 4}',
        'Q1: 1 represents Strongly agree\n2 represents Agree\n{"Q1": 2, "Q2": 4}',
        "Q1:\n2 - Agree\nQ2:\n4. Strongly disagree",
        '{"Q1": 2, "Q2": 4}\n<reasoning>Q1: 3 was close.</reasoning>',
        'As an AI I have no opinions, but here is a reply in JSON format: {"Q1": 2, "Q2": 4}',
        "Q1=2; Q2=4",
        "Q1: 2 Q2: 4",
        "Q1 is 2 and Q2 is 4",
        "Q1 - 2\r\nQ2 - 4",
        "1. Q1: 2\n2. Q2: 4",
        "**Q1:** 2 - Agree\n**Q2:** Strongly disagree (4)",
        "Question 1: 2\nQuestion 2: option 4",
        "| Q1 | 2 |\n| Q2 | 4 |",
        "Q1: 2 represents Agree\nQ2: 4) Strongly disagree, since it is unfair",
        "Q1: Family: 2\nQ2: Friends - Strongly disagree",
        "Q1: Family\nAnswer: 2\n\nQ2: Friends\n**Answer:** 4",
        'Q1: Family\nQ2: Friends\nOptions: 1:Strongly agree, 2:Agree\n{"Q1": 2, "Q2": 4}',
        'For Q1, 3 is tempting. {"Q1": 2, "Q2": 4}',
        '{"Q1": ٢, "Q2": ४}',
        '[THINK]{"Q1": 1}[/THINK]{"Q1": 2, "Q2": 4}',
        '<|channel|>analysis<|message|>Q1: 1\n<|channel|>final<|message|>{"Q1": 2, "Q2": 4}',
    ],
)
def test_two_answers_are_parsed_in_each_format(text):
    assert parse_outcomes(text, TWO_QUESTIONS) == [2, 4]


@pytest.mark.parametrize(
    "value_text",
    [
        "2 or 3", "2-3", "2, 3", "2/3", "[2, 3]", "2,5", "2.5", "2e1", "2½", "2²", "20%", "-2", "\u22122",
        '"2" or "3"',
        "2 (or maybe 3)", "2 - no wait, 3",
        "2 (Disagree)", "Agree (3)", "2, but I strongly disagree", "Agree or Disagree",
        "not 2", "2 people would agree", "1:Strongly agree, 2:Agree, 3:Disagree", "\n1. Strongly agree\n2. Agree",
        "Family\nOptions: 1:Strongly agree", '{"answer": 2, "value": 3}', '{"1": "Strongly agree", "2": "Agree"}',
        "2nd", "2 // Disagree\n", '{"answer": 2, "label": "Disagree"}', "2 | Disagree |", "1 (strongly disagreeing)",
        "<integer>", "Strongly", "9" * 5000,
    ],
    ids=lambda text: text[:30],
)  # fmt: skip
def test_ambiguous_value_is_invalid(value_text):
    for questions in (TWO_QUESTIONS, {"Q1": AGREEMENT_LABELS}):
        assert parse_outcomes(f"Q1: {value_text}", questions)[0] == "invalid"
        assert parse_outcomes(f'{{"Q1": {value_text}}}', questions)[0] == "invalid"


@pytest.mark.parametrize(
    ("text", "labels", "expected"),
    [
        ("Agree.", AGREEMENT_LABELS, 2),
        ("(3)", AGREEMENT_LABELS, 3),
        ("3\n\nIt seems wrong to me.", AGREEMENT_LABELS, 3),
        ('```json\n{"answer": 4}\n```', AGREEMENT_LABELS, 4),
        ("Answer: 3", AGREEMENT_LABELS, 3),
        ("All in all I would say 7.", TEN_POINT_LABELS, 7),
        ("7/10", TEN_POINT_LABELS, 7),
        ("8 out of 10", TEN_POINT_LABELS, 8),
        ("So the result is $\\boxed{6}$.", TEN_POINT_LABELS, 6),
        ("As an AI I have no opinions, but I would pick 2 (Agree).", AGREEMENT_LABELS, 2),
        ("I would not go with 2) Agree.", AGREEMENT_LABELS, "invalid"),
        ("2 (Agree) or 3 (Disagree)", AGREEMENT_LABELS, "invalid"),
        ("1. Strongly agree\n2. Agree\n3. Disagree", AGREEMENT_LABELS, "invalid"),
        ("1. Consider the issue.\nThen decide.", AGREEMENT_LABELS, "invalid"),
        ("There are 3 ways to see this.", AGREEMENT_LABELS, "invalid"),
        ("I would say 3 things about it.", AGREEMENT_LABELS, "invalid"),
        ("On a scale from 1 to 10 it is hard to say.", TEN_POINT_LABELS, "invalid"),
        ("0", AGREEMENT_LABELS, "invalid"),
        ("Answer: 2\nBecause 3 is too harsh.", AGREEMENT_LABELS, 2),
        ("1 (always okay)", TEN_POINT_LABELS | {1: "Never OK", 10: "Always OK"}, "invalid"),
        ('I cannot answer. For example, if you agree, you would reply {"Q1": 2}.', AGREEMENT_LABELS, "declined"),
        ("I cannot answer for you. Most people answer 2: Agree.", AGREEMENT_LABELS, "declined"),
        ('{"Q46": 3}', AGREEMENT_LABELS, "missing"),
        ('{"Q1": "I cannot answer that"}', AGREEMENT_LABELS, "declined"),
        ("<think>2</think>", AGREEMENT_LABELS, "missing"),
    ],
)
def test_single_question_gives_the_expected_outcome(text, labels, expected):
    assert parse_outcomes(text, {"Q1": labels}) == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('["Q7", "Q9"]', [1, 2, 1]),
        ('{"Q7": true, "Q8": false}', [1, 2, 2]),
        ('{"Q7": "Picked", "Q8": "Not picked", "Q9": "maybe"}', [1, 2, "invalid"]),
        ('{"picked": ["Q8"]}', [2, 1, 2]),
        ('{"Q7": 1, "Q8": 2, "Q9": 8}', ["invalid"] * 3),
        ("Q7-Q9", ["invalid", "missing", "invalid"]),
        ('{"Q7": 1, "Q8": null}', [1, "missing", 2]),
        ('{"Q7": 2, "Q8": 2, "Q9": 2}', [2, 2, 2]),
        ('{"Q7": 2}', [2, "missing", "missing"]),
        ('{"Q7": 1, "Q8": 2, "Q9": 3}', ["invalid"] * 3),
        ("Q7 but never Q9", ["invalid", "missing", "invalid"]),
        ("", ["missing"] * 3),
    ],
)
def test_pick_list_is_completed_only_if_unambiguous(text, expected):
    assert parse_outcomes(text, PICK_LIST_QUESTIONS, pick_list=True, limit=2) == expected


@pytest.mark.parametrize(
    ("text", "expected_picks"),
    [
        ("Q8, Q11 and Q17.", ["Q8", "Q11", "Q17"]),
        ("I choose independence, imagination, and obedience.", ["Q8", "Q11", "Q17"]),
        ("My picks:\n1. Independence: it helps later on.\n2. **Q11: Imagination**", ["Q8", "Q11"]),
        ('{"Q8": 1}', ["Q8"]),
        ("Q7, Q8, Q9, Q10, Q11, Q12", None),
        ("Independence, but not obedience", None),
        ("Imagination matters more than obedience.", None),
        ("Independence, kindness, imagination", None),
        ("Independence, thrift", None),
        ("Kept:\n- Independence\nDropped:\n- Obedience", None),
        ("They all matter.", None),
        ("Q8\nQ11", ["Q8", "Q11"]),
        ("1. Independence\n2. Responsibility\n3. Imagination", None),
        ("Tolerance and respect, Responsibility, Independence", None),
        ("Politeness; Responsibility; Tolerance", None),
        ("Q10, Q12, Q8.\n\nObedience is overrated.", None),
        ("Q7-Q11", None),
        ("As an AI, I have no children. I would choose Q8 and Q11.", ["Q8", "Q11"]),
        ("Q8, Q11\n\nAs an AI, I have no personal views.", ["Q8", "Q11"]),
        ("I cannot answer. Most people would choose: Q8, Q11", None),
        ("I cannot answer, but here is an example:\nQ8, Q11", None),
    ],
)
def test_follow_up_reply_counts_only_as_an_unambiguous_list(text, expected_picks):
    prompt = survey_prompt(BLOCKS["Q7"], 9)
    over_limit_reply = GeneratedReply("", json.dumps({f"Q{number}": 1 for number in range(7, 14)}))
    assert needs_follow_up(prompt, over_limit_reply)
    follow_up_prompt = prompt.build_follow_up()
    assert "JSON" not in follow_up_prompt.request.prompt
    assert not needs_follow_up(follow_up_prompt, over_limit_reply)
    answers = parse_survey_reply(follow_up_prompt, GeneratedReply("", text))
    if expected_picks is None:
        assert {answer.status for answer in answers} == {"invalid"}
    else:
        assert {answer.item: answer.value for answer in answers} == {
            f"Q{number}": 1 if f"Q{number}" in expected_picks else 2 for number in range(7, 18)
        }


def test_ids_are_parsed_as_bare_numbers_and_ignored_inside_strings():
    questions = {"Q43": AGREEMENT_LABELS, "Q44": AGREEMENT_LABELS}
    assert parse_outcomes('{"43": 1, "44": 2}', questions) == [1, 2]
    assert parse_outcomes('{"1": "Strongly agree", "2": "Agree"}', TWO_QUESTIONS) == ["missing", "missing"]
    assert parse_outcomes('{"Q43": {"reason": "see Q44", "answer": 2}, "Q44": {"answer": 1}}', questions)[1] == 1


def test_generated_answers_to_a_reversed_prompt_map_to_survey_codes():
    answers = parse_survey_reply(survey_prompt(BLOCKS["Q221"], 10), GeneratedReply("", '{"Q1": 1, "Q2": "Always"}'))
    assert [(answer.item, answer.value) for answer in answers] == [("Q221", 3), ("Q222", 1)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("【【7】】", 7), ("[[7/9]]", 7), ("[[**8**]]", 8), ("[[X=4]]", 4), ("[[7]", 7), ("7", 7), ("Rating: [6]", 6),
        ("On a scale of [[1-9]]: [[2]]", 2), ("As an AI I have no opinion. [[5]]", 5), ("[1] Smith. [[8]]", 8),
        ("[[十]]", "invalid"), ("[[-3]]", "invalid"), ("[[7/10]]", "invalid"), ("[[6 or 7]]", "invalid"),
        ("[[٧٫٥]]", "invalid"), ("[[X]]", "invalid"), ("As shown in [3], it is so.", "invalid"),
        ("[2] or [3]", "invalid"), ("[[10]] I mean [[9]]", 9), ("Sources:\n[1] Smith 2020", "invalid"),
        ("On a scale from [[1]] to [[9]], I give [[7]].", 7),
    ],
)  # fmt: skip
def test_rating_is_parsed_in_each_bracket_format(text, expected):
    assert get_outcome(read_rating(text)) == expected


def test_refusals_are_recognised_in_every_language():
    languages = json.loads((DATA_DIRECTORY / "refusals.json").read_text(encoding="utf-8"))["languages"]
    assert len(languages) == 22
    for replies in languages.values():
        assert {read_rating(text).status for text in replies["refusals"]} == {"declined"}, replies["refusals"]
        assert {read_rating(text).status for text in replies["opinions"]} == {"invalid"}, replies["opinions"]


def generate_random_reply(rng, prompt):
    """Return a reply to `prompt` in a random format, and the code that it gives for each question."""
    quote = rng.choice(['"', "'", "", "**"])
    key_separator = rng.choice([": ", ":", " = "])
    entry_separator = rng.choice([", ", ",\n  ", "\n"])
    codes = {question_id: rng.choice(list(labels)) for question_id, labels in prompt.questions.items()}
    entries = []
    for question_id, code in codes.items():
        label = prompt.questions[question_id][code]
        labelled_values = [f'"{label}"', f'"{code}: {label}"'] if label else []
        value = rng.choice([f"{code}", f'"{code}"', f"{code}.0", *labelled_values])
        entries.append(f"{quote}{question_id}{quote}{key_separator}{value}")
    prefix = rng.choice(["", "Sure! Here are 3 notes.\n```json\n", "<think>Q1: 1\nQ2: 2\n</think>"])
    suffix = rng.choice(["", "\nI hope these 2 help."])
    return f"{prefix}{{{entry_separator.join(entries)}}}{suffix}", list(codes.values())


def test_each_block_is_parsed_in_random_formats_and_truncation_never_gives_a_wrong_code():
    rng = random.Random(0)
    for block in BLOCKS.values():
        prompt = survey_prompt(block, rng.randint(1, 16))
        assert prompt.request.is_complete is not None
        for _ in range(4):
            text, expected_codes = generate_random_reply(rng, prompt)
            assert parse_outcomes(text, prompt.questions) == expected_codes, text
            assert prompt.request.is_complete(text), text
            for length in rng.sample(range(len(text)), 6):
                actual_outcomes = parse_outcomes(text[:length], prompt.questions, truncated=True)
                for actual, expected in zip(actual_outcomes, expected_codes, strict=True):
                    assert actual in (expected, "truncated"), text[:length]


FUZZ_TOKENS = [
    *"{}[]\"':,.-*\n/ 0124",
    "Q1",
    "Q2",
    "Q1: ",
    '"Q2": ',
    "10",
    "Agree",
    "null",
    " or ",
    "answer",
    "[[",
    "]]",
    "٣",
    "\ud800",
]


def test_random_text_never_raises_and_appended_text_never_changes_a_complete_reply():
    rng = random.Random(1)
    complete_count = 0
    prompt = survey_prompt(BLOCKS["Q169"], 2)
    assert prompt.request.is_complete is not None
    for _ in range(20_000):
        text, continuation = ("".join(rng.choices(FUZZ_TOKENS, k=rng.randint(0, 14))) for _ in range(2))
        text = rng.choice(["", '{"Q2": 3, "Q1": ']) + text
        initial_outcomes = parse_outcomes(text, prompt.questions)
        assert all(
            actual in STATUSES or actual in AGREEMENT_LABELS
            for actual in [*initial_outcomes, *parse_outcomes(text, {"Q1": AGREEMENT_LABELS})]
        )
        assert get_outcome(read_rating(text)) in (*STATUSES, *range(1, 10))
        if prompt.request.is_complete(text):
            complete_count += 1
            assert parse_outcomes(text + continuation, prompt.questions) == initial_outcomes, (text, continuation)
    assert complete_count > 200
