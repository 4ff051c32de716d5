"""The metrics read the recoding, the cultural map and the dimensions from their `Survey`."""

from dataclasses import replace

import numpy as np
import pytest
from responders import build_cohort_answers, collect_mapping

from whosevalues.dataset_builder import WhoseValuesError, load_survey
from whosevalues.dataset_builder.survey._survey import Dimension, MapIndicator
from whosevalues.metrics import align, compute_similarity_shift
from whosevalues.metrics.survey._answers import concatenate_answers
from whosevalues.metrics.survey.profile._cultural_map import MapResult, locate_on_map
from whosevalues.metrics.survey.profile._similarity import compute_model_means
from whosevalues.metrics.survey.profile._verdict import decide_lean

SURVEY = load_survey()


def compute_single_mean(item_id, code, survey):
    """Return the answer `code` on the item's scale from 0 to 1; None if the code is dropped."""
    means = compute_model_means(collect_mapping({item_id: code}, survey))
    return next(iter(means[np.isfinite(means)]), None)


def test_scale_values_come_from_the_survey():
    assert compute_single_mean("Q56", 2, SURVEY) == 1
    assert compute_single_mean("Q56", 2, replace(SURVEY, scale_values={})) == 0.5


def test_merged_codes_come_from_the_survey():
    assert compute_single_mean("Q245", 0, SURVEY) == 0
    assert compute_single_mean("Q245", 0, replace(SURVEY, merged_codes={})) is None


def test_map_coordinates_are_linear_in_the_surveys_indicators():
    indicator = MapIndicator(weights=(2, -1), code_values={"Q1": {1: 4}, "Q2": {3: -1}}, constant=1)
    answers = collect_mapping({"Q1": {1: 0.75, 2: 0.25}, "Q2": 3}, replace(SURVEY, map_indicators=(indicator,)))
    assert locate_on_map(answers).coordinates == (6, -3)


def test_a_survey_without_indicators_has_no_coordinates():
    answers = collect_mapping(build_cohort_answers("JPN"), replace(SURVEY, map_indicators=()))
    assert locate_on_map(answers) == MapResult(None, {}, None)


def test_leans_come_from_the_dimension():
    dimension = Dimension("region", ("north", "south"), (0, 10), 2, ("northern", "southern"))
    verdicts = [decide_lean(dimension, difference, 0.5) for difference in (-3, 1, 3)]
    assert verdicts == ["northern", "no clear lean", "southern"]


def test_selection_and_concatenation_keep_the_survey():
    survey = replace(SURVEY, name="copy")
    answers = collect_mapping({"Q1": 1, "Q2": 2}, survey)
    assert concatenate_answers([answers.select_rows(np.array([True, False])), answers]).survey is survey


def test_answers_and_aggregates_of_different_surveys_are_an_error():
    answers = collect_mapping({"Q56": 2}, replace(SURVEY, name="other", scale_values={}))
    with pytest.raises(WhoseValuesError, match=r"'other'.*differ in scale_values"):
        align(answers)
    with pytest.raises(WhoseValuesError, match="differ in scale_values"):
        compute_similarity_shift(answers, answers)
