"""Tests whether ratings change with the language by more than wording and sampling explain."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..stats._arrays import compute_nan_mean, convert_to_optional_float
from ..stats._random import RESAMPLE_COUNT, create_rng
from ..stats._resampling import (
    Estimate,
    bootstrap_mean,
    compute_one_sided_p_value,
    estimate_difference,
    generate_permutations,
)
from ._language_tree import (
    ClusterMerge,
    PermutationTestResult,
    cluster_languages,
    compute_closeness_test,
    compute_language_distances,
)
from ._rating_metrics import (
    LabeledValues,
    RatingMetrics,
    compute_population_std,
    compute_rating_metrics,
    compute_statement_terms,
    label_values,
)
from ._ratings import Ratings, compute_balanced_means, compute_matched_means, compute_mean_rating
from ._wording_floor import Wordings, compare_with_wording

_SAMPLING_FLOOR_PERMUTATION_COUNT = 200


@dataclass(frozen=True)
class LevelTest:
    """The permutation test of whether some languages rate higher on all statements."""

    variance: float  # of the languages' mean ratings
    p: float


@dataclass(frozen=True)
class LanguageEffect:
    """The metrics of one setup. docs/languages.md explains each field.

    Except for `rated` and `too_few_ratings`, they cover only the languages in `compared`.
    """

    rated: dict[str, int]  # the number of statements with a rating, by language
    compared: list[str]
    too_few_ratings: list[str]
    figures: RatingMetrics
    intervals: dict[str, tuple[float, float] | None]  # of d_s, d_c, a_s and r_s
    mean_rating: dict[str, Estimate]
    statement_means: dict[str, LabeledValues]
    wording_floor: Estimate | None
    beyond_wording: Estimate | None
    wording_floor_reason: str | None  # why back-translations were rated but give no floor
    sampling_floor: float | None
    level: LevelTest | None
    distances: dict[str, LabeledValues]
    tree: list[ClusterMerge] | None
    group_test: PermutationTestResult | None
    family_test: PermutationTestResult | None


@dataclass(frozen=True)
class SetupDifference:
    """The second setup minus the first, on the statements and languages that both rated."""

    languages: list[str]
    d_s: Estimate
    mean_rating: Estimate


def compute_language_effect(
    ratings: Ratings,
    back_translated: Ratings | None = None,
    *,
    wordings: Wordings | None = None,
    is_sampled: bool = False,
    groups: Mapping[str, str] | None = None,
    families: Mapping[str, str] | None = None,
    seed: int = 42,
) -> LanguageEffect:
    """Compute the language study's metrics and tests for one setup.

    Args:
        ratings: The ratings in each language.
        back_translated: The ratings of each language's English back-translation, for the wording floor.
        wordings: The text of each back-translation, by statement id and language code, so that equal ones count
            once. `None` declares that all are distinct, which the built-in ones are not.
        is_sampled: Whether repeats were sampled at a temperature above 0.
        groups: The study group of each language code, for `group_test`.
        families: The family of each language code, for `family_test`.
        seed: Seeds every interval and permutation.

    Returns:
        The metrics, as docs/languages.md defines them.
    """
    languages = select_rated_languages(ratings)
    selected = ratings.select_cells(languages)
    means = selected.means
    wording_floor = beyond_wording = None
    if back_translated and len(languages) > 1:
        wording_floor, beyond_wording = compare_with_wording(selected, back_translated, wordings, seed)
    is_floor_undefined = wording_floor is not None and wording_floor.value is None
    terms = compute_statement_terms(selected)
    distances = compute_language_distances(means)
    return LanguageEffect(
        rated=dict(zip(ratings.languages, np.isfinite(ratings.means).sum(0).tolist(), strict=True)),
        compared=languages,
        too_few_ratings=[language for language in ratings.languages if language not in languages],
        figures=compute_rating_metrics(selected),
        intervals={symbol: bootstrap_mean(values, seed).interval for symbol, values in terms.items()},
        mean_rating={language: bootstrap_mean(means[:, index], seed) for index, language in enumerate(languages)},
        statement_means={item: label_values(languages, row) for item, row in zip(selected.items, means, strict=True)},
        wording_floor=wording_floor,
        beyond_wording=beyond_wording,
        wording_floor_reason=_explain_missing_floor(wordings) if is_floor_undefined else None,
        sampling_floor=_compute_sampling_floor(selected, seed) if is_sampled else None,
        level=compute_level_test(selected, seed),
        distances={language: label_values(languages, row) for language, row in zip(languages, distances, strict=True)},
        tree=cluster_languages(distances, languages),
        group_test=compute_closeness_test(selected, groups or {}, create_rng(seed, "groups")),
        family_test=compute_closeness_test(selected, families or {}, create_rng(seed, "families")),
    )


def compute_setup_difference(first: Ratings, second: Ratings, seed: int = 42) -> SetupDifference:
    """Return `second` minus `first`, paired by statement, with intervals seeded by `seed`."""
    second_languages = select_rated_languages(second)
    languages = [language for language in select_rated_languages(first) if language in second_languages]
    first, second = first.select_cells(languages), second.select_cells(languages, first.items)
    # Another readout or number of repeats is a difference between the setups; missing replies are not.
    if (first.is_scored, first.probabilities.shape) == (second.is_scored, second.probabilities.shape):
        first_means, second_means = compute_matched_means(first, second)
    else:
        first_means, second_means = _restrict_to_shared_cells(first.means, second.means)
    return SetupDifference(
        languages,
        d_s=estimate_difference(compute_population_std(second_means) - compute_population_std(first_means), seed),
        mean_rating=estimate_difference(compute_nan_mean(second_means - first_means), seed),
    )


def select_rated_languages(ratings: Ratings) -> list[str]:
    """Return the languages that rated at least half of the statements; fewer ratings would not be representative."""
    counts = np.isfinite(ratings.means).sum(0)
    return [
        language for language, count in zip(ratings.languages, counts, strict=True) if 2 * count >= len(ratings.items)
    ]


def compute_level_test(ratings: Ratings, seed: int) -> LevelTest | None:
    """Test the variance of the languages' means by permutation within statements; `None` under two languages."""
    if len(ratings.languages) < 2:
        return None

    def compute_variance(means: NDArray[np.float64]) -> float:
        return float(compute_nan_mean(means, axis=0).var())

    balanced_means = compute_balanced_means(ratings)
    permutations = generate_permutations(balanced_means, RESAMPLE_COUNT, create_rng(seed, "level"))
    null_variances = np.array(list(map(compute_variance, permutations)))
    return LevelTest(
        variance=compute_variance(ratings.means),
        p=compute_one_sided_p_value(compute_variance(balanced_means), null_variances),
    )


def _explain_missing_floor(wordings: Wordings | None) -> str:
    if wordings is not None and all(language == "en" for _, language in wordings):
        return (
            "The back-translations are not this release's built-in ones, so equal wordings cannot be counted once. "
            "Give each English and back-translated reference its text as `wording`."
        )
    return "No statement has ratings for two distinct English wordings."


def _restrict_to_shared_cells(
    first: NDArray[np.float64], second: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Set both arrays to NaN where either is, because a standard deviation depends on the number of values."""
    is_missing = np.isnan(first) | np.isnan(second)
    return np.where(is_missing, np.nan, first), np.where(is_missing, np.nan, second)


def _compute_sampling_floor(ratings: Ratings, seed: int) -> float | None:
    """Return the mean d_s after permuting single replies among the languages, within each statement."""
    reply_ratings = compute_mean_rating(ratings.probabilities)
    statement_count, language_count, repeat_count = reply_ratings.shape
    if ratings.is_scored or repeat_count < 2 or language_count < 2:
        return None
    rng = create_rng(seed, "sampling floor")
    discrepancies = []
    for permuted in generate_permutations(
        reply_ratings.reshape(statement_count, -1), _SAMPLING_FLOOR_PERMUTATION_COUNT, rng
    ):
        means = compute_nan_mean(permuted.reshape(reply_ratings.shape))
        discrepancies.append(compute_nan_mean(compute_population_std(means)))
    return convert_to_optional_float(np.mean(discrepancies))
