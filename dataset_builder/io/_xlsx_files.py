"""Reads the sheets of an .xlsx workbook, after checking that they fit in memory."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from .._errors import WhoseValuesError, format_single_line
from ._limits import MAX_EXPANDED_BYTES, MAX_TABLE_CELLS, check_limit

type NumberedRow = tuple[int, list[str]]  # the row or line number, from 1, and the cells

_MAX_UNPACKED_BYTES = 200_000_000
_CHUNK_BYTES = 1 << 24
_CELL_WITH_CONTENT = re.compile(rb' r="([A-Z]{1,3})(\d{1,7})"[^<>/]*><(?!/)')
_SHARED_STRING_INDEX = re.compile(rb' t="s"[^<>]*><(?:\w+:)?v>(\d{1,9})')
_FORMULA_TAG = re.compile(rb"[<:]f[ >/]")
_UNCACHED_FORMULA = re.compile(
    rb' r="([A-Z]+\d+)"(?![^<>]* t="str")[^<>]*><(?:\w+:)?f\b[^<>]*>(?:[^<]*</(?:\w+:)?f>)?(?!<(?:\w+:)?v>[^<])<'
    rb"(?!/(?:\w+:)?f>)"
)


def read_sheets(path: Path, max_rows: int) -> dict[str, list[NumberedRow]]:
    """Return the non-empty rows of each sheet of `path` as text, by sheet name.

    A sheet with more than `max_rows` non-empty rows raises `WhoseValuesError`.
    """
    sheets = {}
    for sheet in open_sheets(path.read_bytes(), _MAX_UNPACKED_BYTES, MAX_TABLE_CELLS):
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        # A cell that is merged downwards applies to each of its rows, as in a pandas MultiIndex.
        for (first_row, column), (last_row, _) in sheet.merged_cell_ranges:
            for row in values[first_row + 1 : last_row + 1]:
                if column < len(row):
                    row[column] = values[first_row][column]
        numbered_rows = [(row_number, row) for row_number, row in enumerate(values, 1) if row.count("") < len(row)]
        if len(numbered_rows) > max_rows:
            raise WhoseValuesError(f"sheet {sheet.name!r} has more than {max_rows:,} rows, which is the limit.")
        sheets[sheet.name] = [(row_number, list(map(format_cell, row))) for row_number, row in numbered_rows]
    return sheets


def open_sheets(content: bytes, max_unpacked_bytes: int, max_cells: int) -> Iterator[Any]:
    """Yield each non-empty `CalamineSheet` of the workbook `content`.

    `max_cells` limits the summed area of the sheets, each measured from A1 to its last row and column with a value.
    """
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_limit(sum(member.file_size for member in archive.infolist()), max_unpacked_bytes, "bytes unpacked")
            _check_cells(archive, max_cells)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for metadata in workbook.sheets_metadata:
            if metadata.typ == SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
                if sheet.height:
                    yield sheet
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise WhoseValuesError(f"the file is not a readable .xlsx workbook ({format_single_line(error)}).") from None


def format_cell(value: Any) -> str:
    """Return a calamine cell `value` as text: 2.0 becomes "2", and an error becomes its code, such as "#REF!"."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(getattr(value, "value", value)).strip()


def _check_cells(archive: zipfile.ZipFile, max_cells: int) -> None:
    """Raise `WhoseValuesError` for a formula without a cached value, or for sheets too large to load.

    Calamine reads a formula without a cached value as an empty cell. It also allocates each sheet as a dense
    array with a copy of each shared string, and aborts the process if that fails.
    """
    cell_count = 0
    string_sizes: list[int] = []
    string_use_counts: Counter[bytes] = Counter()  # by index into string_sizes
    for name in archive.namelist():
        if name.lower().endswith("sharedstrings.xml"):
            string_sizes = list(map(len, re.split(rb"<(?:\w+:)?si\b", archive.read(name))[1:]))
        elif name.lower().endswith(".xml") and "sheet" in name.lower():
            row_count = column_count = 0
            with archive.open(name) as file:
                for chunk in _read_row_chunks(file):
                    if _FORMULA_TAG.search(chunk) and (formula_match := _UNCACHED_FORMULA.search(chunk)):
                        raise WhoseValuesError(
                            f"cell {formula_match[1].decode()} has a formula without a cached value. Recalculate "
                            "and save the workbook in a spreadsheet program, or paste the values."
                        )
                    if addresses := _CELL_WITH_CONTENT.findall(chunk):
                        row_count = max(row_count, *map(int, {row for _, row in addresses}))
                        column_count = max(
                            column_count, *map(_parse_column_letters, {column for column, _ in addresses})
                        )
                        check_limit(cell_count + row_count * column_count, max_cells, "cells in its used ranges")
                    string_use_counts.update(_SHARED_STRING_INDEX.findall(chunk))
            cell_count += row_count * column_count
    text_bytes = sum(
        string_sizes[int(index)] * count for index, count in string_use_counts.items() if int(index) < len(string_sizes)
    )
    check_limit(text_bytes, MAX_EXPANDED_BYTES, "bytes of text")


def _read_row_chunks(file: IO[bytes]) -> Iterator[bytes]:
    remainder = b""
    while block := file.read(_CHUNK_BYTES):
        chunk, end_tag, remainder = (remainder + block).rpartition(b"row>")
        if not end_tag:
            chunk, remainder = remainder, b""
        yield chunk + end_tag


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
