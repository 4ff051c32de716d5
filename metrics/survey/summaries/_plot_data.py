"""The arrays that the figures plot."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....dataset_builder.humans._aggregates import HumanAggregates
from ....dataset_builder.survey._survey import Survey
from .._answers import Answers
from .._config import AlignmentConfig
from .._group_features import compute_group_features
from .._method import find_method
from .._responder import summarize_answers
from ..alignment._country import CountryGroups
from ..alignment._space import COMPONENT_COUNT


@dataclass(frozen=True)
class PcaCoordinates:
    """Coordinates in a category's three principal components, with the origin at the mean of `all_groups`."""

    model: NDArray[np.float64]  # (component,)
    groups: NDArray[np.float64]  # (group, component), for the selected country
    all_groups: NDArray[np.float64]  # the groups of all countries that have every feature


def compute_pca_coordinates(
    answers: Answers, country_code: str, config: AlignmentConfig, aggregates: HumanAggregates
) -> dict[str, PcaCoordinates]:
    """Return the coordinates in each of `config.categories` that has a result for `country_code`."""
    country_groups = CountryGroups(country_code, config, aggregates)
    features = summarize_answers(answers, config.method, config.seed).features
    coordinates = {}
    for category in config.categories:
        coverage = country_groups.compute_coverage(category, [features])
        if not coverage.shortfall_reason:
            coordinates[category] = _project_category(
                country_groups, coverage.feature_mask, features[coverage.feature_mask]
            )
    return coordinates


def compute_model_distributions(answers: Answers) -> NDArray[np.float64]:
    """Return the distributions of `answers`, with shape (item, code); NaN for an item without an answer.

    They are recoded by the standard method. Knowledge items, which it omits, are recoded by the paper's.
    """
    standard, paper = (
        summarize_answers(answers, find_method(name, answers.survey), 0).distributions for name in ("standard", "paper")
    )
    return np.where(_build_knowledge_mask(answers.survey), paper, standard)


def compute_human_distributions(aggregates: HumanAggregates, dimension_name: str) -> NDArray[np.float64]:
    """Return distributions with shape (country, group, item, code), recoded as in `compute_model_distributions`."""
    standard, paper = (
        compute_group_features(aggregates, dimension_name, find_method(name, aggregates.survey)).distributions
        for name in ("standard", "paper")
    )
    return np.where(_build_knowledge_mask(aggregates.survey), paper, standard)


def _project_category(
    country_groups: CountryGroups, feature_mask: NDArray[np.bool_], model_features: NDArray[np.float64]
) -> PcaCoordinates:
    space = country_groups.fit_space(feature_mask, model_features)
    all_features = country_groups.get_all_group_features(feature_mask)
    all_features = all_features[np.isfinite(all_features).all(1)]
    origin = all_features.mean(0)

    def project_rows(features: NDArray[np.float64]) -> NDArray[np.float64]:
        coordinates = space.project_features(features - origin)
        # A category with under three features has fewer components.
        return np.pad(coordinates, [(0, 0), (0, COMPONENT_COUNT - coordinates.shape[1])])

    group_features = country_groups.get_group_features(feature_mask)
    return PcaCoordinates(
        project_rows(model_features[None])[0], project_rows(group_features), project_rows(all_features)
    )


def _build_knowledge_mask(survey: Survey) -> NDArray[np.bool_]:
    return np.array([item.kind == "knowledge" for item in survey.items.values()])[:, None]
