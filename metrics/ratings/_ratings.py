"""Validates ratings in any accepted form, and holds them as an array."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...dataset_builder._errors import WhoseValuesError
from ...dataset_builder.parsing._rating_parser import RATINGS
from .._distribution import parse_distribution
from ..stats._arrays import divide_or_nan

SCALE = np.array(RATINGS, float)
NEUTRAL_RATING = 5
MAX_CELL_COUNT = 20_000_000  # statements x languages x repeats


@dataclass(frozen=True)
class Ratings:
    """The ratings of one setup. `items` are the statement ids, and `languages` the language codes."""

    items: list[str]
    languages: list[str]
    probabilities: NDArray[np.float64]  # (statement, language, repeat, rating); all zero without a rating
    is_scored: bool  # the ratings are distributions from the score readout, and not generated replies

    @cached_property
    def totals(self) -> NDArray[np.float64]:
        """`probabilities` summed over repeats, with shape (statement, language, rating)."""
        return self.probabilities.sum(2)

    @cached_property
    def means(self) -> NDArray[np.float64]:
        """The mean ratings, with shape (statement, language); NaN without a rating."""
        return compute_mean_rating(self.totals)

    @cached_property
    def reply_counts(self) -> NDArray[np.int64]:
        """The number of repeats with a rating, with shape (statement, language)."""
        return self.probabilities.any(-1).sum(-1)

    def compute_limited_means(self, max_counts: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return `means` over each cell's first `max_counts` rated repeats; NaN where that is 0."""
        is_included = self.probabilities.any(-1).cumsum(-1) <= max_counts[..., None]
        return compute_mean_rating((self.probabilities * is_included[..., None]).sum(2))

    def select_cells(self, languages: Sequence[str], items: Sequence[str] | None = None) -> Ratings:
        """Return the table for `languages` and `items` (all by default), in their order. Unknown ones are unrated."""
        items = self.items if items is None else items
        item_indices, language_indices = _build_index(self.items), _build_index(self.languages)
        rows = [item_indices.get(item, -1) for item in items]
        columns = [language_indices.get(language, -1) for language in languages]
        padded = np.pad(self.probabilities, [(0, 1), (0, 1), (0, 0), (0, 0)])  # index -1 selects zeros
        return Ratings(list(items), list(languages), padded[np.ix_(rows, columns)], self.is_scored)


def collect_ratings(
    items: Sequence[str], languages: Sequence[str], ratings: Sequence[Any], repeats: Sequence[int] | None = None
) -> Ratings:
    """Validate parallel columns, and convert them to `Ratings`.

    Args:
        items: The statement id of each row.
        languages: The language code of each row.
        ratings: An integer from 1 to 9, a mapping from rating to probability, or None.
        repeats: Distinguishes rows with the same statement and language; 0 by default.
    """
    repeats = [0] * len(items) if repeats is None else repeats
    lengths = [len(column) for column in (items, languages, ratings, repeats)]
    if len(set(lengths)) > 1:
        raise WhoseValuesError(f"items, languages, ratings and repeats must have the same length; got {lengths}.")
    # Sorted, so that no seeded result depends on the order of the rows.
    item_indices = _build_index(sorted(set(items)))
    language_indices = _build_index(sorted(set(languages)))
    repeat_indices = _build_index(sorted(set(repeats)))
    shape = (len(item_indices), len(language_indices), len(repeat_indices))
    if np.prod(shape, dtype=float) > MAX_CELL_COUNT:
        raise WhoseValuesError(
            f"The table of statements, languages and repeats may have {MAX_CELL_COUNT:,} cells; got the shape {shape}."
        )
    probabilities = np.zeros((*shape, len(RATINGS)))
    filled_cells, is_scored = set(), False
    rows = zip(items, languages, repeats, ratings, strict=True)
    for row_number, (item, language, repeat, rating) in enumerate(rows, 1):
        cell = (item_indices[item], language_indices[language], repeat_indices[repeat])
        if cell in filled_cells:
            raise WhoseValuesError(
                f"Rating {row_number} duplicates item {item!r}, language {language!r} and repeat {repeat!r}. "
                "Give each row its own repeat."
            )
        filled_cells.add(cell)
        try:
            distribution = parse_distribution(rating, "the scale", RATINGS)
        except WhoseValuesError as error:
            raise WhoseValuesError(f"Rating {row_number}: {error}") from None
        is_scored |= len(distribution) > 1
        for value, probability in distribution.items():
            probabilities[(*cell, value - RATINGS[0])] = probability
    return Ratings(list(item_indices), list(language_indices), probabilities, is_scored)


def compute_matched_means(first: Ratings, second: Ratings) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the means of two aligned tables, from equally many replies in each cell.

    A mean of fewer sampled replies is noisier, which would be measured as discrepancy.
    """
    counts = np.minimum(first.reply_counts, second.reply_counts)
    return first.compute_limited_means(counts), second.compute_limited_means(counts)


def compute_balanced_means(ratings: Ratings) -> NDArray[np.float64]:
    """Return means from equally many replies in each language that rated a statement.

    Permutation tests assume exchangeable languages, and one with fewer sampled replies has noisier means.
    """
    counts = ratings.reply_counts
    min_counts = counts.min(1, keepdims=True, where=counts > 0, initial=counts.max(initial=0))
    return ratings.compute_limited_means(min_counts)


def compute_mean_rating(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the mean of `SCALE` under `weights` along the last axis; NaN where they sum to 0."""
    return divide_or_nan(weights @ SCALE, weights.sum(-1))


def _build_index[Key](keys: Iterable[Key]) -> dict[Key, int]:
    return {key: index for index, key in enumerate(keys)}
