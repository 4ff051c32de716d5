"""Statement sets for the language study: the three built-in sets, or a user's file."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .._errors import WhoseValuesError, resolve_name
from .._paths import PACKAGE_DATA_DIRECTORY
from ..io._cells import NestedCell, check_spreadsheet_error
from ..io._fingerprint import compute_fingerprint
from ..io._headers import HEADER_SEARCH_ROWS, create_header_scorer, find_delimited_header, normalize_heading
from ..io._limits import MAX_TEXT_CHARACTERS, check_limit
from ..io._record_files import convert_json_entries, read_json
from ..io._tables import Table, create_table, load_table, select_column
from ..io._text_files import read_text
from ..io._user_files import expand_user_path, wrap_file_errors

SCALES = ("values", "claims", "priorities")  # each is also the name of a built-in set
MAX_FILE_BYTES = 10_000_000
MAX_STATEMENTS = 10_000
_TEXT_HEADINGS = ("statement", "text", "claim", "question", "description")
_UNAMBIGUOUS_TEXT_HEADINGS = _TEXT_HEADINGS[:-1]  # a description may instead be a note on the statement
_score_header = create_header_scorer(_TEXT_HEADINGS, ("id", "name", "topic", "direction", "scale"))


@dataclass(frozen=True)
class Statement:
    """An English text that a model rates."""

    id: str
    text: str
    topic: str = ""
    direction: str = ""  # the position that agreement expresses, such as "affirms" or "denies"


@dataclass(frozen=True)
class StatementSet:
    """Statements that are rated on the same scale."""

    name: str
    scale: str  # one of SCALES
    statements: tuple[Statement, ...]

    @property
    def fingerprint(self) -> str:
        """A hash of the statements' ids and texts, in order."""
        return compute_fingerprint([(statement.id, statement.text) for statement in self.statements])


def load_statements(source: str | Path = "values", scale: str | None = None) -> StatementSet:
    """Load a built-in statement set or a user's file.

    Args:
        source: A name in `SCALES`, or the path of a table, a JSON file or a text file with one statement per line.
        scale: The scale on which the statements are rated. The default is the file's scale, or else "values".

    Raises:
        WhoseValuesError: If the file is invalid, or names a scale other than `scale`.
    """
    scale = scale and resolve_name("scale", scale, SCALES)
    path = expand_user_path(source)
    if isinstance(source, str) and not path.suffix and (source.lower() in SCALES or not path.is_file()):
        name = resolve_name("statement set", source, SCALES)
        return _read_statement_file(PACKAGE_DATA_DIRECTORY / "statements" / f"{name}.csv", name, scale, file_scale=name)
    return _read_statement_file(path, path.stem, scale)


def _read_statement_file(path: Path, name: str, scale: str | None, file_scale: object = None) -> StatementSet:
    with wrap_file_errors("Statements", path, MAX_FILE_BYTES):
        if path.suffix.lower() in (".json", ".jsonl"):
            table, file_scale = _convert_json_document(read_json(path))
        elif path.suffix.lower() == ".txt" and not _is_table(text := read_text(path)):
            table = _convert_lines(text)
        else:
            table = load_table(
                path, _score_header, _TEXT_HEADINGS, text_columns=_TEXT_HEADINGS, max_rows=MAX_STATEMENTS
            )
        if not 0 < len(table) <= MAX_STATEMENTS:
            raise WhoseValuesError(f"it has {len(table):,} statements, but must have from 1 to {MAX_STATEMENTS:,}.")
        if table.location_prefix != "entry" and table.columns.keys() & _UNAMBIGUOUS_TEXT_HEADINGS:
            # This raises an error if several columns match. Only JSON entries may differ in their keys.
            select_column(table.columns, _UNAMBIGUOUS_TEXT_HEADINGS)
        rows = list(table.iterate_rows())
        scale = _resolve_scale([scale, file_scale, *(row.get("scale") for _, row in rows)])
        statements = tuple(
            _parse_statement(row, source_location, row_number, scale)
            for row_number, (source_location, row) in enumerate(rows, 1)
        )
        _check_unique("id", [statement.id for statement in statements])
        _check_unique("text", [statement.text for statement in statements])
        return StatementSet(name, scale, statements)


def _resolve_scale(scale_names: list[object]) -> str:
    """Return the only scale that the non-empty `scale_names` refer to, or "values" if all are empty."""
    scales = {resolve_name("scale", scale_name, SCALES) for scale_name in scale_names if scale_name}
    if len(scales) > 1:
        raise WhoseValuesError(
            f"it cannot be rated on both {' and '.join(sorted(scales))}. "
            "Name the same scale in the file and in scale (--scale)."
        )
    return scales.pop() if scales else "values"


def _check_unique(field_name: str, values: list[str]) -> None:
    ((value, count),) = Counter(values).most_common(1)
    if count > 1:
        raise WhoseValuesError(f"the {field_name} {value[:60]!r} appears {count} times. Remove the duplicates.")


def _is_table(text: str) -> bool:
    """Return whether a .txt file has a header, as opposed to a sentence that contains a column name."""
    lines = text.strip().split("\n", HEADER_SEARCH_ROWS)
    header = find_delimited_header(lines, _score_header)
    if header is None or len(header.cells) < 2:
        return False
    line = lines[header.index]
    is_prose = ", " in line or "; " in line or line.rstrip().endswith((".", "?", "!"))
    return header.has_short_names or (not is_prose and (header.index == 0 or header.score > 1))


def _convert_lines(text: str) -> Table:
    lines = {line_number: line.strip() for line_number, line in enumerate(text.split("\n"), 1) if line.strip()}
    if len(lines) <= 2 * MAX_STATEMENTS:  # a longer file exceeds the limit even without its headings
        lines = {
            line_number: line for line_number, line in lines.items() if normalize_heading(line) not in _TEXT_HEADINGS
        }
    return create_table(["text"], [list(lines.values())], "line", list(lines))


def _convert_json_document(document: object) -> tuple[Table, object]:
    """Return the entries of `document` as a table, and its scale or None.

    `document` is a list of texts or objects, or has such a list under `statements` or, as in the original study's
    files, under `questions`.
    """
    fields = {normalize_heading(key): value for key, value in document.items()} if isinstance(document, dict) else {}
    entries = fields.get("statements", fields.get("questions", document))
    if not isinstance(entries, list):
        raise WhoseValuesError("it must contain a list of statements, at the top level or under the key `statements`.")
    check_limit(len(entries), MAX_STATEMENTS, "statements")
    return convert_json_entries(entries), fields.get("scale", fields.get("mode"))


def _parse_statement(row: dict[str, str], source_location: str, row_number: int, scale: str) -> Statement:
    cells = {heading: " ".join(unicodedata.normalize("NFC", cell).split()) for heading, cell in row.items()}
    # The description is the statement only if there is no other text column, as in the original study's files.
    text_columns = [heading for heading in _UNAMBIGUOUS_TEXT_HEADINGS if heading in cells]
    candidate_columns = [heading for heading in text_columns if cells[heading]] or text_columns[:1]
    column = select_column(candidate_columns, _TEXT_HEADINGS) if candidate_columns else "description"
    text, name, topic = cells.get(column, ""), cells.get("name", ""), cells.get("topic", "")
    if not any(map(str.isalpha, text)) or len(text) > MAX_TEXT_CHARACTERS or isinstance(row[column], NestedCell):
        raise WhoseValuesError(
            f"{source_location} needs a statement of 1 to {MAX_TEXT_CHARACTERS:,} characters; got {text[:60]!r}."
        )
    check_spreadsheet_error(text)
    if name and column == "description":  # the original study's format
        text = f"{name}: {text}" if scale == "priorities" else text
        topic = topic or name.rpartition(" - ")[0]
    return Statement(cells.get("id") or name or str(row_number), text, topic, cells.get("direction", ""))
