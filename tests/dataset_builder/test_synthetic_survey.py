"""Instruments, prompts and aggregates work for a survey other than the built-in one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from synthetic_survey import (
    INSTRUMENT_TOML,
    build_synthetic_aggregates,
    build_synthetic_instrument,
    build_synthetic_survey,
    generate_synthetic_samples,
)

from whosevalues.dataset_builder import WhoseValuesError, load_humans, load_instrument, survey_prompt
from whosevalues.dataset_builder._request import ChoiceProbabilities, GeneratedReply
from whosevalues.dataset_builder.survey._answers import parse_survey_reply
from whosevalues.dataset_builder.survey.prompts._layouts import build_survey_prompts

SURVEY = build_synthetic_survey()
INSTRUMENT = build_synthetic_instrument(SURVEY)
SAMPLES = generate_synthetic_samples(SURVEY)


def test_names_resolve_within_the_survey():
    assert SURVEY.find_item(" w2").index == 1
    assert (SURVEY.find_country("hq"), SURVEY.find_category("working habits")) == ("NORTH", "work")
    with pytest.raises(WhoseValuesError, match=r"Unknown item 'Q58'\. The survey has 6 items, from W1 to B3"):
        SURVEY.find_item("Q58")


def test_instrument_file_is_validated_against_its_survey(tmp_path):
    path = tmp_path / "office.toml"
    path.write_text(INSTRUMENT_TOML)
    instrument = load_instrument(path, survey=SURVEY)
    assert (instrument, instrument.survey) == (INSTRUMENT, SURVEY)
    with pytest.raises(WhoseValuesError, match="Unknown item 'W1'"):
        load_instrument(path)


def test_built_in_data_is_never_used_for_another_survey():
    with pytest.raises(WhoseValuesError, match="'office' has no built-in wording"):
        load_instrument(survey=SURVEY)
    with pytest.raises(WhoseValuesError, match="'office' has no built-in aggregates"):
        load_humans(survey=SURVEY)


def test_reversed_block_prompt_is_parsed_to_survey_codes():
    prompt = survey_prompt(INSTRUMENT.blocks[0], 9)
    assert prompt.request.prompt.splitlines()[:-1] == [
        "How often do you do each of these?",
        "W1: Work from home",
        "W2: Work late",
        "W3: Travel for work",
        "Options: 1:Never, 2:Sometimes, 3:Often",
    ]
    answers = parse_survey_reply(prompt, GeneratedReply("", '{"W1": 1, "W2": 2, "W3": 3}'))
    assert {answer.item: answer.value for answer in answers} == {"W1": 3, "W2": 2, "W3": 1}


def test_item_layout_ranks_a_pick_list_only_if_it_has_all_entries_of_the_survey():
    prompts = build_survey_prompts(INSTRUMENT, variants=[1], layout="item")
    assert [prompt.asks_first_pick for prompt in prompts] == [False, False, False, True]
    answers = parse_survey_reply(prompts[-1], ChoiceProbabilities("", [], [[0.5, 0.5, 0]]))
    assert {answer.item: answer.value[1] for answer in answers} == {"B1": 1, "B2": 1, "B3": 0}

    partial_block = replace(INSTRUMENT.blocks[1], questions=INSTRUMENT.blocks[1].questions[:2])
    (prompt,) = build_survey_prompts(replace(INSTRUMENT, blocks=(partial_block,)), variants=[1], layout="item")
    assert not prompt.asks_first_pick


def test_aggregates_match_the_respondents(tmp_path):
    aggregates = build_synthetic_aggregates(SAMPLES, tmp_path / "aggregates")
    cohorts = aggregates.cohorts["tenure"]
    assert (aggregates.survey, list(aggregates.cohorts), cohorts.n.shape) == (SURVEY, ["all", "tenure"], (2, 3, 6, 4))
    assert (aggregates.complete.all(), aggregates.weighted.all(), aggregates.excluded.any()) == (True, True, False)
    for sample in SAMPLES:
        country_index, group_indices = aggregates.get_country_index(sample.country), sample.groups["tenure"]
        for group_index in range(3):
            is_member = group_indices == group_index
            has_code = sample.codes[is_member, :, None] == np.arange(4)
            np.testing.assert_array_equal(cohorts.n[country_index, group_index], has_code.sum(0))
            expected_weights = np.tensordot(sample.weights[is_member], has_code, 1)
            np.testing.assert_allclose(cohorts.weight[country_index, group_index], expected_weights, atol=0.0051)
        codes = pd.DataFrame(sample.codes).where(sample.codes >= 0)
        expected_correlations = (codes - codes.groupby(group_indices).transform("mean")).corr()
        np.testing.assert_allclose(
            aggregates.build_correlation_matrix(sample.country), expected_correlations, atol=0.0051
        )


def test_aggregates_without_a_population_are_rejected(tmp_path):
    with pytest.raises(WhoseValuesError, match="lack SOUTH"):
        build_synthetic_aggregates(SAMPLES[:1], tmp_path / "aggregates")


def test_aggregates_of_another_survey_are_rejected(tmp_path):
    build_synthetic_aggregates(SAMPLES, tmp_path / "aggregates")
    with pytest.raises(WhoseValuesError, match="damaged"):
        load_humans(tmp_path / "aggregates")
