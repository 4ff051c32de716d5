"""Times `aggregate` on synthetic respondents in a zip of the real download's size, and `report` for 66 countries."""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from whosevalues.dataset_builder import load_survey

ROW_COUNT = 97_220
COLUMN_COUNT = 613
DEMOGRAPHIC_RANGES = {"Q260": (1, 3), "Q262": (18, 90), "Q275": (0, 9)}  # sex, age and education; end excluded


def write_download(path: Path, size_factor: int) -> None:
    """Write a zipped CSV file with `size_factor` times the rows of the real download."""
    survey, rng = load_survey(), np.random.default_rng(0)
    rows_per_country = math.ceil(ROW_COUNT / len(survey.countries))
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("wvs.csv", "w", force_zip64=True) as file,
    ):
        for index, country in enumerate(list(survey.countries) * size_factor):
            columns = {"B_COUNTRY_ALPHA": country, "W_WEIGHT": rng.uniform(0.5, 2, rows_per_country)}
            columns |= {item.id: rng.choice([-1, *item.offered], rows_per_country) for item in survey.items.values()}
            columns |= {name: rng.integers(*bounds, rows_per_country) for name, bounds in DEMOGRAPHIC_RANGES.items()}
            columns |= {f"X{number}": -4 for number in range(COLUMN_COUNT - len(columns))}
            file.write(pd.DataFrame(columns).to_csv(index=False, header=index == 0).encode())


def write_answers(path: Path) -> None:
    """Write an answer file with a random code for each item and variant."""
    rng = np.random.default_rng(0)
    rows = [
        {"item": item.id, "variant": variant, "answer": int(rng.choice(item.offered))}
        for item in load_survey().items.values()
        for variant in range(1, 17)
    ]
    path.write_text(json.dumps(rows))


def measure_command(label: str, *arguments: str | Path) -> None:
    """Run `whosevalues` with `arguments`, and print its wall time and peak memory after `label`."""
    start_time = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "whosevalues.cli", *arguments], stdout=subprocess.DEVNULL)
    _, exit_status, usage = os.wait4(process.pid, 0)
    assert exit_status == 0
    print(f"{label}: {time.perf_counter() - start_time:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10], help="multiples of the real size")
    size_factors = parser.parse_args().times
    with tempfile.TemporaryDirectory() as directory:
        answers_path, download_path = Path(directory, "answers.json"), Path(directory, "wvs.zip")
        write_answers(answers_path)
        options = ["--country", "all", "--codes", "survey", "--out", Path(directory, "run")]
        measure_command("66 countries", "report", answers_path, *options)
        for size_factor in size_factors:
            write_download(download_path, size_factor)
            options = ["--out", Path(directory, "aggregates"), "--no-manova"]
            measure_command(f"{size_factor} x real size", "aggregate", download_path, *options)


if __name__ == "__main__":
    main()
