"""Coordinates on a survey's cultural map, whose two axes are linear in `Survey.map_indicators`."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ....dataset_builder.humans._aggregates import HumanAggregates
from ....dataset_builder.survey._survey import MapIndicator, Survey
from ....dataset_builder.survey.prompts._prompts import FORWARD_VARIANT_COUNT
from ...stats._arrays import normalize_counts
from .._answers import Answers
from .._group_features import compute_country_distributions
from .._method import build_offered_mask, find_method
from .._responder import summarize_answers

type Coordinates = tuple[float, float]  # in the order of `MapIndicator.weights`


@dataclass(frozen=True)
class MapResult:
    """A model's coordinates and their baselines. Coordinates are None without a map, or if an indicator is missing."""

    coordinates: Coordinates | None
    coordinates_by_variant: dict[int, Coordinates]  # each forward variant together with its reverse
    uniform_coordinates: Coordinates | None


def locate_on_map(answers: Answers) -> MapResult:
    """Return the coordinates of `answers`, and those of uniform answers, since response style is not removed."""
    survey = answers.survey
    method = find_method("standard", survey)

    def locate_answers(selected_answers: Answers) -> Coordinates | None:
        return _compute_coordinates(summarize_answers(selected_answers, method, 0).distributions, survey)

    forward_variants = np.where(answers.variants > 0, (answers.variants - 1) % FORWARD_VARIANT_COUNT + 1, 0)
    coordinates_by_variant = {
        variant: coordinates
        for variant in np.unique(forward_variants).tolist()
        if variant and (coordinates := locate_answers(answers.select_rows(forward_variants == variant)))
    }
    uniform_distributions = normalize_counts(build_offered_mask(survey).astype(float))
    return MapResult(
        coordinates=locate_answers(answers),
        coordinates_by_variant=coordinates_by_variant,
        uniform_coordinates=_compute_coordinates(uniform_distributions, survey),
    )


@lru_cache(maxsize=4)
def locate_countries(aggregates: HumanAggregates) -> dict[str, Coordinates]:
    """Return the coordinates of each country in `aggregates` that has every indicator, by country code."""
    survey = aggregates.survey
    return {
        code: coordinates
        for code, distributions in zip(survey.countries, compute_country_distributions(aggregates), strict=True)
        if (coordinates := _compute_coordinates(distributions, survey))
    }


def _compute_coordinates(distributions: NDArray[np.float64], survey: Survey) -> Coordinates | None:
    """`distributions` has the shape (item, code)."""
    if not survey.map_indicators:
        return None
    values = [_evaluate_indicator(indicator, distributions, survey) for indicator in survey.map_indicators]
    x, y = np.dot(values, [indicator.weights for indicator in survey.map_indicators]).tolist()
    return (x, y) if np.isfinite(x) else None


def _evaluate_indicator(indicator: MapIndicator, distributions: NDArray[np.float64], survey: Survey) -> float:
    value = indicator.constant
    for item_id, code_values in indicator.code_values.items():
        coefficients = np.array([code_values.get(code, 0) for code in range(survey.code_count)])
        value += float(distributions[survey.items[item_id].index] @ coefficients)
    return value
