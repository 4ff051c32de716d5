"""Converts the prompt workbook of *The Generation Gap* to the contents of an instrument file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..._errors import WhoseValuesError
from ..._json import JsonObject
from ...io._cells import check_spreadsheet_error, is_total_row, is_units_row
from ...io._limits import MAX_TEXT_CHARACTERS
from ...io._xlsx_files import NumberedRow, read_sheets
from .._survey import normalize_item_id
from ._instrument import INSTRUMENT_FORMAT, Instrument, serialize_wording
from ._workbook_repairs import repair_question, repair_text

_COLUMNS = ("context", "id", "question", "option")
_MAX_SHEET_ROWS = 10_000
_PARTY_CHOICE_ITEM = "Q223"  # its options differ by country, so the codebook omits it


def read_workbook(path: Path, built_in_instrument: Instrument) -> JsonObject:
    """Return the workbook `path` as `parse_instrument` takes it, with missing texts from `built_in_instrument`."""
    built_in_questions = built_in_instrument.questions
    blocks: dict[str, JsonObject] = {}
    for sheet_name, rows in read_sheets(path, _MAX_SHEET_ROWS).items():
        for row_number, row in _iterate_data_rows(sheet_name, rows):
            if normalize_item_id(row["id"]) == _PARTY_CHOICE_ITEM:
                continue
            try:
                _check_cells(row)
                item = built_in_instrument.survey.find_item(row["id"])
                block = blocks.setdefault(item.block, {"context": "", "items": {}})
                if item.id in block["items"]:
                    raise WhoseValuesError(f"{item.id} appears more than once. Remove the duplicate.")
                text, labels = repair_question(row["question"], row["option"], built_in_questions[item.id])
            except WhoseValuesError as error:
                raise WhoseValuesError(f"sheet {sheet_name!r}, row {row_number}: {error}") from None
            block["context"] = block["context"] or repair_text(row["context"])
            block["items"][item.id] = serialize_wording(text, labels)
    if not blocks:
        raise WhoseValuesError("no sheet has rows under the headings Context, ID, Question and Option.")
    return {"format": INSTRUMENT_FORMAT, "name": "paper-workbook", "version": "1", "blocks": list(blocks.values())}


def _check_cells(row: dict[str, str]) -> None:
    for column, cell in row.items():
        if len(cell) > MAX_TEXT_CHARACTERS:
            raise WhoseValuesError(f"the {column} cell is longer than {MAX_TEXT_CHARACTERS:,} characters.")
        check_spreadsheet_error(cell)


def _iterate_data_rows(sheet_name: str, rows: Iterable[NumberedRow]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the number and the cells by column name of each non-empty row after a header, which may be any row."""
    column_indices: dict[str, int] = {}
    for row_number, cells in rows:
        if is_total_row(cells) or is_units_row(cells):
            continue
        headings = [cell.casefold().removesuffix("s") for cell in cells]
        if set(_COLUMNS) <= set(headings):
            column_indices = {column: headings.index(column) for column in _COLUMNS}
        elif column_indices:
            row = {column: " ".join(cells[index].split()) for column, index in column_indices.items()}
            if row["id"] or row["question"] or row["option"]:
                yield row_number, row
        elif any(cell[:1] in "Qq" and cell[1:].isdecimal() for cell in cells):
            raise WhoseValuesError(
                f"sheet {sheet_name!r} lacks the headings Context, ID, Question and Option above row {row_number}."
            )
