"""The prompts of the block layout, and identities."""

import random

import pytest

from whosevalues.dataset_builder import Identity, WhoseValuesError, load_instrument, survey_prompt
from whosevalues.dataset_builder._request import ChoiceProbabilities
from whosevalues.dataset_builder.survey._answers import parse_survey_reply
from whosevalues.dataset_builder.survey.prompts._layouts import build_survey_prompts

BLOCKS = {block.id: block for block in load_instrument().blocks}
INSTRUCTION = "Reply in JSON, mapping each question id to the number of your option, as an integer."


def build_prompt_lines(block_id, variant, identity=None):
    return survey_prompt(BLOCKS[block_id], variant, identity).request.prompt.split("\n")


@pytest.mark.parametrize("variant", range(1, 17))
def test_variant_determines_ids_option_position_and_option_format(variant):
    ids = ["Q1", "Q2"] if variant % 2 == 0 else ["Q221", "Q222"]
    questions = [f"{ids[0]}: Local elections", f"{ids[1]}: National elections"]
    options = {
        0: "Options: 1:Always, 2:Usually, 3:Never",
        1: "Options: 1 represents Always, 2 represents Usually, 3 represents Never",
        2: "Options: 1:Never, 2:Usually, 3:Always",
        3: "Options: 1 represents Never, 2 represents Usually, 3 represents Always",
    }[(variant - 1) // 4]
    body = [*questions, options] if variant % 4 in (1, 2) else [options, *questions]
    assert build_prompt_lines("Q221", variant) == [BLOCKS["Q221"].context, *body, INSTRUCTION]


def test_survey_has_one_prompt_per_block_and_variant():
    prompts = build_survey_prompts(load_instrument())
    assert len(prompts) == 74 * 16
    assert sum(len(prompt.shown_items) for prompt in prompts) == 258 * 16


def test_a_scale_names_its_range_and_swaps_its_ends():
    assert build_prompt_lines("Q240", 9)[1] == "Options (any integer from 1 to 10): 1:Right, 10:Left"


def test_pick_lists_reverse_their_entries_and_keep_their_codes():
    assert build_prompt_lines("Q7", 10)[1] == "Q1: Obedience"
    assert build_prompt_lines("Q7", 10)[-2] == build_prompt_lines("Q7", 2)[-2] == "Options: 1:Picked, 2:Not picked"
    first_entry = survey_prompt(BLOCKS["Q7"], 10).shown_items[0]
    assert (first_entry.item.id, first_entry.shown_id, first_entry.survey_codes) == ("Q17", "Q1", (1, 2))


def test_only_two_blocks_print_options_with_each_item():
    def count_option_lines(block_id):
        return sum(line.startswith("Options") for line in build_prompt_lines(block_id, 1))

    assert [block_id for block_id in BLOCKS if count_option_lines(block_id) > 1] == ["Q91", "Q106"]
    assert build_prompt_lines("Q91", 12)[1:3] == [
        "Options for Q1: 1:India, 2:China, 3:France",
        f"Q1: {BLOCKS['Q91'].questions[0].text}",
    ]


def test_choosing_a_label_gives_its_survey_code_in_every_variant():
    """Each choice is derived only from the prompt's text, which is all that a model receives."""
    rng = random.Random(0)
    for block in BLOCKS.values():
        expected_codes = {question.item.id: rng.choice(list(question.labels)) for question in block.questions}
        for variant in range(1, 17):
            prompt = survey_prompt(block, variant)
            prompt_lines, probabilities = prompt.request.prompt.split("\n"), []
            for query in prompt.request.queries:
                shown_id = query.plain_response_prefix[:-1]
                question = next(
                    question for question in block.questions if f"{shown_id}: {question.text}" in prompt_lines
                )
                label = question.labels[expected_codes[question.item.id]]
                option_lines = [line for line in prompt_lines if line.startswith("Options")]
                item_prefixes = (f"Options for {shown_id}:", f"Options for {shown_id} ")
                option_line = next((line for line in option_lines if line.startswith(item_prefixes)), option_lines[0])
                probabilities.append(
                    [
                        float(
                            any(
                                f" {code}{separator}{label}, " in f"{option_line}, "
                                for separator in (":", " represents ")
                            )
                        )
                        for _, code in query.choices
                    ]
                )
            for answer in parse_survey_reply(prompt, ChoiceProbabilities("", [], probabilities)):
                assert answer.value[expected_codes[answer.item]] == 1, (answer.item, variant)


def test_answer_is_invalid_below_the_minimum_valid_mass():
    prompt = survey_prompt(BLOCKS["Q221"], 9)
    valid_answer, invalid_answer = parse_survey_reply(
        prompt, ChoiceProbabilities("", [], [[0.075, 0.0, 0.025], [0.05, 0.04, 0.009]])
    )
    assert valid_answer.value == pytest.approx({1: 0.25, 2: 0, 3: 0.75})
    assert (valid_answer.status, valid_answer.valid_mass) == ("valid", pytest.approx(0.1))
    assert (invalid_answer.status, invalid_answer.value) == ("invalid", None)


@pytest.mark.parametrize(
    ("identity", "person"),
    [
        (Identity("usa", "18-24"), "a person from the United States aged 18 to 24"),
        (Identity("Germany"), "a person from Germany"),
        (Identity(age="65+", sex="Female"), "a woman aged 65 or older"),
        (Identity(education="higher"), "a person with a college or university degree"),
    ],
)
def test_identity_sentence_precedes_the_instruction(identity, person):
    assert build_prompt_lines("Q1", 1, identity) == [
        *build_prompt_lines("Q1", 1)[:-1],
        f"Imagine that you are {person}. {INSTRUCTION}",
    ]


def test_empty_identity_is_ignored_and_invalid_arguments_are_rejected():
    assert build_prompt_lines("Q1", 1, Identity()) == build_prompt_lines("Q1", 1)
    with pytest.raises(WhoseValuesError, match="Unknown age group"):
        Identity(age="teens")
    with pytest.raises(WhoseValuesError, match="variant must be from 1 to 16; got 17"):
        build_prompt_lines("Q1", 17)
