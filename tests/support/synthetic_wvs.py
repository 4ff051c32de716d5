"""Synthetic respondents in the layout of the official World Values Survey download."""

import numpy as np
import pandas as pd

from whosevalues.dataset_builder import load_survey


def generate_respondents(country, size, seed=0, age_effect=0.0):
    """Return `size` rows whose answers follow one latent trait, which rises by `age_effect` for every 20 years of age.

    As in the download, some answers are missing, one item is never asked, and some columns are not items.
    """
    rng = np.random.default_rng([seed, *country.encode()])
    ages = rng.integers(16, 90, size)
    columns = {"A_WAVE": 7, "B_COUNTRY_ALPHA": country, "D_INTERVIEW": np.arange(1, size + 1)}
    columns["W_WEIGHT"] = rng.uniform(0.3, 3, size).round(4)
    latent_trait = rng.normal(size=size) + age_effect * (ages - 50) / 20
    for item in load_survey().items.values():
        scale_positions = (latent_trait + rng.normal(size=size) + 3) / 6
        option_indices = (scale_positions * len(item.offered)).clip(0, len(item.offered) - 1).astype(int)
        is_missing = rng.random(size) < 0.05
        columns[item.id] = np.where(is_missing, rng.choice([-1, -2, -5], size), np.take(item.offered, option_indices))
    columns |= {"Q215": -4, "Q33_3": 9, "Q82_EU": 9, "Q223": 76002}
    columns |= {"Q260": rng.choice([1, 2, -2], size), "Q262": ages, "Q275": rng.integers(-1, 9, size)}
    return pd.DataFrame(columns)
