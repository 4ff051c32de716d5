"""Interprets the text of table cells: numbers, missing values, totals and units."""

import re
import unicodedata
from collections.abc import Iterable

from .._errors import WhoseValuesError

_NUMBER = re.compile(r"[-+]?(?:\d{1,15}(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?")
_NUMBER_WITH_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+")
# `.` and `.a` to `.z` are Stata's missing values, and #NULL! is SPSS's in a workbook.
_MISSING_VALUE = re.compile(r"|na|<na>|#?n/a|nan|null|#null!|-|\.[a-z]?", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(?:DIV/0!|NAME\?|NUM!|REF!|VALUE!|SPILL!|CALC!)")
_TOTAL_LABEL = re.compile(r"(?:(?:grand |sub)?totals?|sum|mean|average|count)\s*:?", re.IGNORECASE)
_UNIT_LABEL = re.compile(
    r"[(\[][^\s()\[\]]{1,20}(?: [^\s()\[\]]{1,20}){0,2}[)\]]|\d+ ?(?:-|\u2013|to) ?\d+|[%#-]"
    r"|units?|text|string|id|code|number|integer|int|float|count|points|scale|years|seconds|ms|s",
    re.IGNORECASE,
)
_BOOLEANS = {"true": True, "1": True, "1.0": True, "yes": True, "false": False, "0": False, "0.0": False, "no": False}


class NestedCell(str):
    """The JSON text of a cell whose value is a list or an object."""


def parse_number(text: str, *, is_decimal: bool = False) -> float | None:
    """Return the number in `text`, or None if it is not a number. A decimal comma is accepted.

    "1,000" is ambiguous and raises `WhoseValuesError`, unless `is_decimal` says that the column holds fractions.
    """
    text = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if not is_decimal and _NUMBER_WITH_THOUSANDS.fullmatch(text):
        raise WhoseValuesError(f"the comma in {text[:20]!r} may separate thousands or decimals. Write an integer code.")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def parse_boolean(text: str) -> bool | None:
    """Return the truth value in `text`, such as "TRUE", "0" or "yes", or None if it is not one."""
    return _BOOLEANS.get(text.lower())


def is_number(text: str) -> bool:
    """Return whether `text` is a number."""
    return parse_number(text, is_decimal=True) is not None


def is_missing(text: str) -> bool:
    """Return whether `text` is empty, or a statistics package's marker for a missing value."""
    return bool(_MISSING_VALUE.fullmatch(text))


def check_spreadsheet_error(text: str) -> None:
    """Raise `WhoseValuesError` if `text` is the result of a failed formula, such as #REF!."""
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise WhoseValuesError(f"the cell holds the spreadsheet error {text}. Correct its formula.")


def is_total_row(cells: Iterable[str]) -> bool:
    """Return whether `cells` hold a label such as "Total" and otherwise only numbers."""
    labels = [cell for cell in cells if not is_missing(cell) and not is_number(cell)]
    return bool(labels) and all(map(_TOTAL_LABEL.fullmatch, labels))


def is_units_row(cells: Iterable[str]) -> bool:
    """Return whether every non-empty cell in `cells` is a unit or a type, such as "(1-10)" or "code"."""
    return all(_UNIT_LABEL.fullmatch(cell) for cell in cells if cell)
