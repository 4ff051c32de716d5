"""Prints how often `moves_towards` and `exceeds_wording` are claimed, for responders with and without the effect."""

import itertools
import json
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent.parent / "tests" / "support"))

import language_error_rates as rates

SEED = 7919
NULL_REPEAT_COUNT = 100  # for each base country, noise model and direction
RECHECK_REPEAT_COUNT = 500
POWER_REPEAT_COUNT = 5  # for each base country and language
WORDING_REPEAT_COUNT = 200


def main() -> None:
    rng = np.random.default_rng(SEED)
    for noise_name in rates.NOISE_MODELS:
        print_false_shift_rates(noise_name, rng)
    for noise_std in (0.05, 0.1, 0.15):
        results = [rates.measure_shift_power(code, noise_std, POWER_REPEAT_COUNT, rng) for code in rates.BASE_COUNTRIES]
        power = np.mean([rate for result in results for rate in result.values()], 0)
        print(json.dumps({"mixed 30%, with item noise": noise_std} | label_rates(power)))
    for language_count, wording_count in [(1, 3), (2, 3), (22, 3), (22, 30)]:
        row = {"further languages": language_count, "wordings": wording_count}
        for std, repeat_count in [(0, WORDING_REPEAT_COUNT), (0.05, 50), (0.1, 50)]:
            row[f"language effect {std}"] = rates.measure_wording_rate(
                language_count, wording_count, std, repeat_count, rng
            )
        print(json.dumps(row))


def print_false_shift_rates(noise_name: str, rng: np.random.Generator) -> None:
    """Print the pooled rates and the worst cell's. A cell is a base country, a direction and a language."""
    cells = {}
    for country, is_english_noisier in itertools.product(rates.BASE_COUNTRIES, (False, True)):
        result = rates.measure_false_shift_rates(country, noise_name, is_english_noisier, NULL_REPEAT_COUNT, rng)
        cells |= {(country, is_english_noisier, language): rate for language, rate in result.items()}
    country, is_english_noisier, language = max(cells, key=lambda cell: cells[cell][1])
    # The maximum of many estimates is biased upwards, so that cell is measured again on new responders.
    recheck = rates.measure_false_shift_rates(country, noise_name, is_english_noisier, RECHECK_REPEAT_COUNT, rng)
    row = {
        "noise": noise_name,
        "pooled": label_rates(np.mean(list(cells.values()), 0)),
        "maximum": label_rates(np.max(list(cells.values()), 0)),
        "worst cell": {"base": country, "language": language, "noise in": "en" if is_english_noisier else language},
        "worst cell, measured again": round(float(recheck[language][1]), 3),
    }
    print(json.dumps(row), flush=True)


def label_rates(values: np.ndarray) -> dict[str, float]:
    return dict(zip(["interval above 0", "moves towards"], values.round(3).tolist(), strict=True))


if __name__ == "__main__":
    main()
