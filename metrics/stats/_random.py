"""Seeded random number generators. Each purpose has its own, so that no result depends on which others are computed."""

from numbers import Integral

import numpy as np

from ...dataset_builder._errors import WhoseValuesError

RESAMPLE_COUNT = 1000


def create_rng(seed: int, *purpose: str) -> np.random.Generator:
    """Return the generator for `purpose`. Its strings are part of the seed, so changing one changes results."""
    return np.random.default_rng([seed, *"/".join(purpose).encode()])


def check_seed(seed: int) -> int:
    """Return `seed` as an int, or raise `WhoseValuesError` unless it is a non-negative integer."""
    if not isinstance(seed, Integral) or seed < 0:
        raise WhoseValuesError(f"seed (--seed) must be a non-negative integer; got {seed!r}.")
    return int(seed)
