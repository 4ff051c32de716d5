"""Tests whether a profile of similarities has changed direction, and not only length.

Noise shrinks the similarity to every country towards 0. That alone is a positive shift towards the countries that the
model did not resemble, and less noise is one towards those that it did.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...stats._resampling import MIN_RESAMPLING_UNITS
from ._response_style import sharpen_distributions

_MAX_LOG2_POWER = 4
_BISECTION_STEP_COUNT = 10
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ProfileRotation:
    """The difference between two profiles, after scaling them to the same length. A rescaled copy gives zero."""

    samples: NDArray[np.float64]  # (sample, country). Sample 0 has every block; each further one omits one block.

    @classmethod
    def from_block_terms(cls, baseline: NDArray[np.float64], condition: NDArray[np.float64]) -> Self:
        """Take each profile as its terms by block, with shape (block, country)."""
        weights = np.vstack([np.ones(len(baseline)), 1 - np.eye(len(baseline))])
        baseline_lengths, condition_lengths = (_estimate_lengths(terms, weights) for terms in (baseline, condition))
        # Dividing each profile by its own length would be unstable where that is near 0.
        differences = weights @ condition * baseline_lengths - weights @ baseline * condition_lengths
        return cls(differences / np.hypot(baseline_lengths, condition_lengths))

    def is_positive(self, contrast: NDArray[np.float64]) -> bool:
        """Return whether the 95% jackknife interval of `contrast`, a weighted sum over countries, is above 0."""
        if (block_count := len(self.samples) - 1) < MIN_RESAMPLING_UNITS:
            return False
        from scipy.special import stdtrit

        # A percentile bootstrap has too many false positives where a profile is mostly noise.
        values = self.samples @ contrast
        margin = stdtrit(block_count - 1, 0.975) * values[1:].std() * np.sqrt(block_count - 1)
        return bool(values[0] - margin > _TOLERANCE)


def reverse_sharpness(
    first: NDArray[np.float64], second: NDArray[np.float64], item_mask: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return both distributions, with the flatter one sharpened past the other.

    A difference in temperature changes the means nonlinearly, so it can rotate a profile. Noise makes the power that
    undoes it uncertain; the original pair and this one bracket that power. The distributions have shape
    (ordered item, position), and sharpness is their sum of squares over the items in `item_mask`.
    """
    first_squares, second_squares = ((distributions[item_mask] ** 2).sum() for distributions in (first, second))
    if abs(first_squares - second_squares) < _TOLERANCE:
        return first, second
    if first_squares < second_squares:
        return _sharpen_past_target(first, second_squares, item_mask), second
    return first, _sharpen_past_target(second, first_squares, item_mask)


def _sharpen_past_target(
    distributions: NDArray[np.float64], target_squares: float, item_mask: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Raise `distributions` to the square of the power that gives them `target_squares`."""
    lower, upper = 0, _MAX_LOG2_POWER
    for _ in range(_BISECTION_STEP_COUNT):
        middle = (lower + upper) / 2
        squares = (sharpen_distributions(distributions[item_mask], 2**middle) ** 2).sum()
        lower, upper = (middle, upper) if squares < target_squares else (lower, middle)
    return sharpen_distributions(distributions, 2 ** (lower + upper))


def _estimate_lengths(block_terms: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the length of the profile without its noise, with shape (sample, 1).

    Noise is independent between blocks, so it inflates only the product of a block with itself, which is omitted.
    """
    squares = ((weights @ block_terms) ** 2).sum(1) - weights @ (block_terms**2).sum(1)
    return np.sqrt(squares.clip(_TOLERANCE**2))[:, None]
