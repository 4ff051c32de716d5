"""Checks that the codes and value labels of a World Values Survey download are those of the codebook."""

import re
from collections.abc import Collection, Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .._errors import WhoseValuesError
from ..survey._wvs import load_survey
from ..survey.instruments._instrument_file import load_instrument
from ..survey.instruments._option_labels import check_label_order
from ._wvs_columns import AGE_COLUMN, EDUCATION_COLUMN, SEX_COLUMN

_DEMOGRAPHIC_CODES = {
    SEX_COLUMN: (1, 2),
    AGE_COLUMN: tuple(range(14, 121)),
    EDUCATION_COLUMN: tuple(range(9)),
}
_DEMOGRAPHIC_CODE_DESCRIPTIONS = {
    SEX_COLUMN: "1 = male and 2 = female",
    AGE_COLUMN: "the age in years, from 14 to 120",
    EDUCATION_COLUMN: "the ISCED levels 0 to 8",
}
_LABEL_PATTERNS = {
    SEX_COLUMN: {1: r"^(?:males?|m[ae]n|m)\b", 2: r"^(?:females?|wom[ae]n|f)\b"},
    EDUCATION_COLUMN: {
        0: r"^early childhood", 1: r"^primary", 2: r"^lower secondary", 3: r"^upper secondary", 4: r"^post.?secondary",
        5: r"^short.cycle", 6: r"^bachelor", 7: r"^master", 8: r"^doctor",
    },
}  # fmt: skip
_MISSING_LABEL = re.compile(r"^(?:don.{0,3}t know|no answer|not asked|not applicable|refused|(?:other )?missing)\b")
_OTHER_LABEL = re.compile(r"other|diverse|non.?binary")
_NUMERIC_LABEL = re.compile(r"(?:^|isced )(-?\d+)(?:\.0)?(?:$|\))")
_RANGE_LABEL = re.compile(r"(\d+) ?- ?(\d+)")
_MAX_ITEM_INVALID_FRACTION = 0.2
_MAX_DEMOGRAPHIC_INVALID_FRACTION = 0.05
_MAX_ADJACENT_INVALID_FRACTION = 0.01
_LARGE_SAMPLE_SIZE = 300  # enough respondents that an unused part of a scale is not chance


@cache
def get_valid_codes() -> dict[str, tuple[int, ...]]:
    """Return the valid codes of each item and demographic column, by column name."""
    return {item.id: item.offered + item.volunteered for item in load_survey().items.values()} | _DEMOGRAPHIC_CODES


def check_codes(name: str, country: str, values: NDArray[np.float64], counts: NDArray[np.int64]) -> None:
    """Raise `WhoseValuesError` if the column `name` appears to be renumbered in `country`.

    `values` are the column's distinct non-negative values, and `counts` their frequencies. Rare values outside the
    codebook pass, because they count as no answer. A shifted scale does not, because it changes the valid codes too.
    """
    item, valid_codes = load_survey().items.get(name), get_valid_codes()[name]
    scale = item.offered if item else valid_codes
    total_count, is_invalid = int(counts.sum()), ~np.isin(values, valid_codes)
    max_invalid_fraction = _MAX_ITEM_INVALID_FRACTION if item else _MAX_DEMOGRAPHIC_INVALID_FRACTION
    is_renumbered = counts[is_invalid].sum() > max(1, max_invalid_fraction * total_count) or (
        total_count > 0 and is_invalid.all()
    )
    for adjacent_code, opposite_end in [(scale[0] - 1, scale[-1]), (scale[-1] + 1, scale[0])]:
        adjacent_count = counts[values == adjacent_code].sum()
        if name == AGE_COLUMN or not adjacent_count:
            continue
        if adjacent_code not in valid_codes:
            is_renumbered |= opposite_end not in values or adjacent_count > max(
                1, _MAX_ADJACENT_INVALID_FRACTION * total_count
            )
        elif adjacent_code == 0:  # a volunteered code, which a scale counted from 0 also has
            is_renumbered |= opposite_end not in values and total_count >= _LARGE_SAMPLE_SIZE
    # Numbering the categories from 0, missing codes included, puts values beyond both ends.
    is_renumbered |= bool(np.isin([scale[0] - 1, scale[-1] + 1], values[is_invalid]).all())
    if name == AGE_COLUMN:  # 98 and 99 are common markers for a missing value
        is_renumbered |= counts[np.isin(values, (98, 99))].sum() > max(3, 0.01 * total_count)
    if name == EDUCATION_COLUMN:  # Q275R has three levels
        is_renumbered |= total_count >= _LARGE_SAMPLE_SIZE / 3 and values.max() <= 3
    if is_renumbered:
        if name == AGE_COLUMN:
            formatted_values = f"{values.min():g} to {values.max():g}"
        else:
            formatted_values = ", ".join(f"{value:g}" for value in values[:12]) + (", ..." if len(values) > 12 else "")
        raise WhoseValuesError(
            f"{name} in {country} is not in the survey's codes: it has the values {formatted_values}, and the "
            f"survey has {_describe_codes(name)}. Restore those codes, with negative or blank cells for no answer."
        )


def check_value_labels(name: str, labels: Mapping[int, str], used_codes: Collection[float]) -> list[int]:
    """Raise `WhoseValuesError` if the value `labels` of the column `name` contradict the codebook.

    Only `used_codes`, which occur in the data, are checked. Returns the codes outside the codebook that are labelled
    as no answer, such as 9 = "Don't know".
    """
    missing_codes = []
    labels = {code: label for code, label in labels.items() if code >= 0 and code in used_codes}
    for code, label in labels.items():
        text = label.strip().casefold()
        is_unassigned = name == AGE_COLUMN or code not in get_valid_codes()[name]
        if is_unassigned and (_MISSING_LABEL.match(text) or _OTHER_LABEL.fullmatch(text)):
            missing_codes.append(code)
        elif _contradicts_code(name, code, text):
            raise WhoseValuesError(
                f"{name} has the value label {code} = {label[:60]!r}, but the survey has {_describe_codes(name)}. "
                "Restore the survey's codes; pandas' to_stata renumbers categorical columns."
            )
    if name in load_survey().items and labels:
        check_label_order(name, labels, load_instrument().questions[name].labels)
    return missing_codes


def _describe_codes(name: str) -> str:
    if item := load_survey().items.get(name):
        return f"codes {item.offered[0]} to {item.offered[-1]}"
    return _DEMOGRAPHIC_CODE_DESCRIPTIONS[name]


def _contradicts_code(name: str, code: int, label: str) -> bool:
    if number_match := _NUMERIC_LABEL.search(label):
        return int(number_match[1]) != code
    if name == AGE_COLUMN:
        return bool(bounds := _RANGE_LABEL.match(label)) and not int(bounds[1]) <= code <= int(bounds[2])
    patterns = _LABEL_PATTERNS.get(name, {})
    is_other_code = any(re.match(pattern, label) for other_code, pattern in patterns.items() if other_code != code)
    return is_other_code or bool(_MISSING_LABEL.match(label))
