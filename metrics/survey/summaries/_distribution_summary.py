"""The answer distributions of a model and of every group of respondents."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....dataset_builder.humans._aggregates import HumanAggregates
from .._answers import Answers
from ._plot_data import compute_human_distributions, compute_model_distributions


@dataclass(frozen=True)
class AnswerDistributions:
    """Probabilities by item and code; NaN for an item without answers."""

    model: NDArray[np.float64]  # item x code
    groups_by_country: dict[str, NDArray[np.float64]]  # group x item x code
    # The id of the item, among those that the model answered, on which the first and the last group differ most.
    # A country is absent if there is no such item.
    largest_difference_items: dict[str, str]


def compute_answer_distributions(
    answers: Answers, aggregates: HumanAggregates, dimension_name: str
) -> AnswerDistributions:
    """Return the distributions of `answers`, and of each country's groups on the dimension `dimension_name`."""
    model_distributions = compute_model_distributions(answers)
    is_answered = np.isfinite(model_distributions).all(-1)
    item_ids = list(aggregates.survey.items)
    groups_by_country = dict(
        zip(aggregates.survey.countries, compute_human_distributions(aggregates, dimension_name), strict=True)
    )
    largest_difference_items = {}
    for code, groups in groups_by_country.items():
        differences = np.nan_to_num(abs(groups[0] - groups[-1]).sum(-1)) * is_answered
        if differences.any():
            largest_difference_items[code] = item_ids[differences.argmax()]
    return AnswerDistributions(model_distributions, groups_by_country, largest_difference_items)
