"""No text in an exported table becomes a formula, whichever separator a spreadsheet uses."""

import csv
import io
import random
import re

import pandas as pd
import pytest

from whosevalues.cards._export import encode_csv


def read_cells(content, separator):
    text = io.StringIO(content.decode("utf-8-sig"), newline="")
    return [cell for row in csv.reader(text, delimiter=separator) for cell in row]


def test_text_with_a_separator_is_quoted_and_escaped():
    table = pd.DataFrame({"topic": ["Taxes;=1+1;x"], "value": [-0.5]})
    assert encode_csv(table).decode("utf-8-sig") == '"topic","value"\r\n"Taxes;\'=1+1;x",-0.5\r\n'


@pytest.mark.parametrize("separator", ",;\t| :")
def test_random_texts_never_become_formulas(separator):
    rng = random.Random(0)
    fragments = [*",;\t| :\r\n\"'", "x", "=SUM(1)", "+SUM(1)", "-1+SUM(1)", "@SUM(1)", "＝SUM(1)"]
    for _ in range(150):
        column_name, *texts = ("".join(rng.choices(fragments, k=rng.randint(1, 6))) for _ in range(4))
        table = pd.DataFrame({column_name: texts, "lists": [[text] for text in texts], "number": 1.5})
        cells = read_cells(encode_csv(table), separator)
        assert [cell for cell in cells if re.match(r"\s*[=+@＝-]", cell)] == [], table.to_dict("list")


def test_numbers_and_ordinary_texts_are_unchanged():
    texts = ["from -0.5 to +0.25", "a = b; c - d", "18-24, 65+", 'say "no"', "日本語", None]
    table = pd.DataFrame({"text": texts, "value": [-1.5, None, 1e-20, 0.1 + 0.2, 2, 3], "count": -1, "flag": True})
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(encode_csv(table))), table)
