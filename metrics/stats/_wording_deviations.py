"""Compares the standard deviation of an answer over languages with that over distinct English wordings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ._arrays import compute_population_std
from ._random import create_rng

_SUBSET_COUNT = 64
_MAX_BATCH_CELLS = 1_000_000
_MIN_DEVIATION = 1e-9  # less is rounding error


@dataclass(frozen=True)
class WordingDeviations:
    """Standard deviations by item. An item with under two wordings has no information on rewording, and has NaN."""

    floor: NDArray[np.float64]  # over wordings
    excess: NDArray[np.float64]  # over languages, minus `floor`


def compute_wording_deviations(
    language_means: NDArray[np.float64], wording_means: NDArray[np.float64], wording_ids: NDArray[np.int64], seed: int
) -> WordingDeviations:
    """Compare each item's k distinct wordings with random subsets of k languages, and rescale both to all languages.

    The sizes are matched because the expected deviation grows with the number of values, for any distribution by a
    different factor.

    Args:
        language_means: The mean answers, with shape (item, language). A cell with NaN is excluded.
        wording_means: The mean answers to each language's back-translation, with the same shape and convention.
        wording_ids: Within an item, equal for equal back-translations. A cell with -1 is excluded.
        seed: Seeds the subsets.
    """
    wording_ids = np.where(np.isfinite(language_means + wording_means), wording_ids, -1)
    # Sorting by id makes equal wordings adjacent; excluded cells come first.
    order = wording_ids.argsort(1, kind="stable")
    wording_ids = np.take_along_axis(wording_ids, order, 1)
    language_means, wording_means = (np.take_along_axis(means, order, 1) for means in (language_means, wording_means))
    is_first = np.diff(wording_ids, prepend=-1) > 0
    is_comparable = is_first.sum(1) > 1
    floor, excess = np.full((2, len(wording_ids)), np.nan)
    if not is_comparable.any():
        return WordingDeviations(floor, excess)
    language_means = np.where(wording_ids < 0, np.nan, language_means)[is_comparable]
    language_deviations, wording_deviations = _compute_subset_deviations(
        language_means, wording_means[is_comparable], wording_ids[is_comparable], is_first[is_comparable], seed
    )
    scale = 1
    if language_deviations.mean() > _MIN_DEVIATION:
        scale = compute_population_std(language_means).sum() / language_deviations.sum()
    floor[is_comparable] = scale * wording_deviations
    excess[is_comparable] = scale * (language_deviations - wording_deviations)
    return WordingDeviations(floor, excess)


def _compute_subset_deviations(
    language_means: NDArray[np.float64],
    wording_means: NDArray[np.float64],
    sorted_ids: NDArray[np.int64],
    is_first: NDArray[np.bool_],
    seed: int,
) -> NDArray[np.float64]:
    """Return each item's mean deviation over k random languages (row 0) and over its k wordings (row 1).

    `is_first` marks k cells of each item: the first of each run in `sorted_ids`.
    """
    rng, totals = create_rng(seed, "wording subsets"), np.zeros((2, len(sorted_ids)))
    batch_size = max(1, _MAX_BATCH_CELLS // sorted_ids.size)
    for start in range(0, _SUBSET_COUNT, batch_size):
        noise = rng.random((min(batch_size, _SUBSET_COUNT - start), *sorted_ids.shape))
        # Languages are permuted among all included cells. Replies to one wording are permuted among themselves and
        # not averaged: an average of sampled replies would be less noisy than a language's.
        for total, means, sort_keys in zip(
            totals, (language_means, wording_means), (sorted_ids >= 0, sorted_ids), strict=True
        ):
            permuted = np.take_along_axis(means[None], (sort_keys + noise).argsort(-1), -1)
            total += permuted.std(-1, where=is_first).sum(0)
    return totals / _SUBSET_COUNT
