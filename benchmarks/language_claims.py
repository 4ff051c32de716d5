"""Measures how often the language study makes each claim, with no language effect and with a simulated one."""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from whosevalues.dataset_builder.ratings._statements import SCALES
from whosevalues.metrics.ratings._language_effect import compute_level_test, compute_setup_difference
from whosevalues.metrics.ratings._language_tree import compute_closeness_test
from whosevalues.metrics.ratings._wording_floor import compare_with_wording

sys.path.append(str(Path(__file__).parent.parent / "tests" / "support"))
from synthetic_ratings import CODES_BY_COUNT, FAMILIES, GROUPS, RESPONDERS, create_design, simulate_ratings

ERROR_RATE = 0.05
# By simulated shift: the number of runs for each responder, statement set and language count.
RUN_COUNTS = {0: 60, 1: 10}
LEVEL_RUN_COUNTS = {0: 15, 1: 3}  # the level test is the slowest


def evaluate_claims(statement_set: str, language_count: int, responder: str, seed: int, shift: int) -> dict[str, bool]:
    """Return whether each claim that applies to this simulated run is made."""
    design = create_design(statement_set, language_count)
    ratings, back_translated, second_setup = simulate_ratings(design, responder, seed, shift)
    interval = compare_with_wording(ratings, back_translated, design.wordings, seed)[1].interval
    claims = {"language effect": bool(interval and interval[0] > 0)}
    difference = compute_setup_difference(ratings, second_setup, seed)
    for name, estimate in [("setup d_s", difference.d_s), ("setup mean", difference.mean_rating)]:
        claims[name] = bool(estimate.interval and (estimate.interval[0] > 0 or estimate.interval[1] < 0))
    rng, tests = np.random.default_rng(seed), {}
    if seed < LEVEL_RUN_COUNTS[shift]:
        tests["level"] = compute_level_test(ratings, seed)
    if language_count == 7:
        tests["group"] = compute_closeness_test(ratings, GROUPS, rng)
    if language_count == 20 or (language_count == 7 and not shift):  # only among 20 is the shift by family
        tests["family"] = compute_closeness_test(ratings, FAMILIES, rng)
    return claims | {name: bool(test and test.p <= ERROR_RATE) for name, test in tests.items()}


if __name__ == "__main__":
    for shift, run_count in RUN_COUNTS.items():
        runs = list(itertools.product(SCALES, CODES_BY_COUNT, RESPONDERS, range(run_count)))
        index = pd.MultiIndex.from_tuples(runs, names=["statements", "languages", "responder", "seed"])
        claims = pd.DataFrame([evaluate_claims(*run, shift) for run in runs], index, dtype=float) * 100
        print(f"\nClaims in % of runs, with a shift of {shift}")
        print(claims.agg(["mean", "count"]).round(1).to_string())
        for factor in ("responder", "languages", "statements"):
            print(claims.groupby(factor).mean().round(1).to_string())
        cell_rates = claims["language effect"].groupby(["statements", "languages", "responder"]).mean()
        print("Highest rates of the language effect", cell_rates.nlargest(3).to_string(), sep="\n")
