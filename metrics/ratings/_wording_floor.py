"""The wording floor: the discrepancy that rewording in English gives, and what the languages add to it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ..stats._resampling import Estimate, bootstrap_mean, estimate_difference
from ..stats._wording_deviations import compute_wording_deviations
from ._ratings import Ratings, compute_matched_means

type Wordings = Mapping[tuple[str, str], str]  # (statement id, language code) -> English back-translation


def compare_with_wording(
    ratings: Ratings, back_translated: Ratings, wordings: Wordings | None, seed: int
) -> tuple[Estimate, Estimate]:
    """Compare the standard deviation over languages with that over distinct English wordings.

    Args:
        ratings: The ratings in each language.
        back_translated: The ratings of each language's back-translation.
        wordings: The text of each back-translation. A cell that it lacks is excluded. `None` declares all distinct.
        seed: Seeds the subsets and the intervals.

    Returns:
        The wording floor, and the discrepancy minus that floor.
    """
    back_translated = back_translated.select_cells(ratings.languages, ratings.items)
    language_means, wording_means = compute_matched_means(ratings, back_translated)
    deviations = compute_wording_deviations(language_means, wording_means, _assign_wording_ids(ratings, wordings), seed)
    return bootstrap_mean(deviations.floor, seed), estimate_difference(deviations.excess, seed)


def _assign_wording_ids(ratings: Ratings, wordings: Wordings | None) -> NDArray[np.int64]:
    """Return ids with shape (statement, language) that are equal for equal wordings, and -1 for an unknown one."""
    wording_ids = np.tile(np.arange(len(ratings.languages)), (len(ratings.items), 1))
    if wordings is not None:
        for row, item in zip(wording_ids, ratings.items, strict=True):
            texts = [wordings.get((item, language)) for language in ratings.languages]
            row[:] = [texts.index(text) if text else -1 for text in texts]
    return wording_ids
