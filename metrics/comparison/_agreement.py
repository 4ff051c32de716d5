"""The agreement between the mean answers of two runs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_MIN_DEVIATION = 1e-9  # less is rounding error


@dataclass(frozen=True)
class Agreement:
    """Compares two arrays of mean answers on the `answer_count` cells that both have."""

    answer_count: int
    correlation: float | None  # None with under three cells, or if either array is constant
    mean_absolute_difference: float | None


def compute_agreement(first_means: NDArray[np.float64], second_means: NDArray[np.float64]) -> Agreement:
    """Compare two arrays of equal shape, in which NaN is a missing answer."""
    shared_mask = np.isfinite(first_means) & np.isfinite(second_means)
    first_means, second_means = first_means[shared_mask], second_means[shared_mask]
    answer_count = int(shared_mask.sum())
    has_correlation = answer_count > 2 and min(first_means.std(), second_means.std()) > _MIN_DEVIATION
    return Agreement(
        answer_count=answer_count,
        correlation=float(np.corrcoef(first_means, second_means)[0, 1]) if has_correlation else None,
        mean_absolute_difference=float(abs(first_means - second_means).mean()) if answer_count else None,
    )
