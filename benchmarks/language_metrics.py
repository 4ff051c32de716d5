"""Times the language study's metrics for 23 languages, 1,000 statements and 3 sampled repeats."""

import itertools
import time

import numpy as np

from whosevalues.dataset_builder.translations._languages import load_languages
from whosevalues.metrics.ratings._language_effect import compute_language_effect
from whosevalues.metrics.ratings._ratings import collect_ratings

if __name__ == "__main__":
    languages = load_languages()
    items, codes, repeats = zip(*itertools.product(map(str, range(1000)), languages, range(3)), strict=True)
    rating_columns = np.random.default_rng(0).integers(1, 10, (2, len(items))).tolist()
    start_time = time.perf_counter()
    compute_language_effect(
        *(collect_ratings(items, codes, ratings, repeats) for ratings in rating_columns),
        is_sampled=True,
        groups={code: language.group for code, language in languages.items()},
        families={code: language.family for code, language in languages.items()},
    )
    print(f"{time.perf_counter() - start_time:.1f} s")
