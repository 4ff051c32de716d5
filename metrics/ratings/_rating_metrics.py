"""The original study's metrics: discrepancy, assertiveness and the proportion of neutral ratings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..stats._arrays import compute_nan_mean, compute_population_std, convert_to_optional_float, divide_or_nan
from ._ratings import NEUTRAL_RATING, SCALE, Ratings, compute_mean_rating

type LabeledValues = dict[str, float | None]  # by statement id or language code


@dataclass(frozen=True)
class RatingMetrics:
    """The metrics under the original study's symbols. Each is None where it is undefined."""

    d_a: dict[str, list[float | None]] | None  # discrepancy by statement and repeat; None for distributions
    d_q: LabeledValues  # discrepancy by statement: the standard deviation of the languages' means
    d_s: float | None  # the mean of d_q
    d_c: float | None  # d_s without neutral ratings
    a_q: LabeledValues  # assertiveness by statement: the root mean square distance of the means from neutral
    a_s: float | None  # the mean of a_q
    a_l: LabeledValues  # assertiveness by language
    r_l: LabeledValues  # the proportion of neutral ratings by language
    r_s: float | None  # that proportion, averaged over languages and then over statements


def compute_rating_metrics(ratings: Ratings) -> RatingMetrics:
    terms = compute_statement_terms(ratings)
    term_means = {symbol: convert_to_optional_float(compute_nan_mean(values)) for symbol, values in terms.items()}
    language_totals = ratings.totals.sum(0)
    rating_counts = language_totals.sum(-1)
    mean_squared_distances = divide_or_nan(language_totals @ (SCALE - NEUTRAL_RATING) ** 2, rating_counts)
    neutral_proportions = divide_or_nan(language_totals @ (SCALE == NEUTRAL_RATING), rating_counts)
    return RatingMetrics(
        d_a=None if ratings.is_scored else _compute_repeat_discrepancies(ratings),
        d_q=label_values(ratings.items, terms["d_s"]),
        d_s=term_means["d_s"],
        d_c=term_means["d_c"],
        a_q=label_values(ratings.items, terms["a_s"]),
        a_s=term_means["a_s"],
        a_l=label_values(ratings.languages, np.sqrt(mean_squared_distances)),
        r_l=label_values(ratings.languages, neutral_proportions),
        r_s=term_means["r_s"],
    )


def compute_statement_terms(ratings: Ratings) -> dict[str, NDArray[np.float64]]:
    """Return the per-statement values whose means are d_s, d_c, a_s and r_s, under those keys."""
    totals = ratings.totals
    return {
        "d_s": compute_population_std(ratings.means),
        "d_c": compute_population_std(compute_mean_rating(totals * (SCALE != NEUTRAL_RATING))),
        "a_s": np.sqrt(compute_nan_mean((ratings.means - NEUTRAL_RATING) ** 2)),
        "r_s": compute_nan_mean(divide_or_nan(totals @ (SCALE == NEUTRAL_RATING), totals.sum(-1))),
    }


def label_values(labels: list[str], values: NDArray[np.float64]) -> LabeledValues:
    """Map each of `labels` to its entry of `values`, with None for NaN."""
    return dict(zip(labels, map(convert_to_optional_float, values), strict=True))


def _compute_repeat_discrepancies(ratings: Ratings) -> dict[str, list[float | None]]:
    discrepancies = compute_population_std(compute_mean_rating(ratings.probabilities).swapaxes(1, 2))
    return {
        item: list(map(convert_to_optional_float, row)) for item, row in zip(ratings.items, discrepancies, strict=True)
    }
