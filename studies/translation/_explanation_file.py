"""explanations.jsonl: English translations of a run's explanations. Users correct it, so lines are only appended."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from ...dataset_builder._errors import WhoseValuesError
from ...dataset_builder._json import JsonObject
from ...dataset_builder.io._editable_files import compute_text_hash, replace_text
from ...dataset_builder.io._text_files import read_text
from ...dataset_builder.io._user_files import wrap_file_errors
from ...dataset_builder.translations._languages import MODEL_TRANSLATED_PREFIX

EXPLANATIONS_FILE_NAME = "explanations.jsonl"
_FORMAT = 1
_MAX_FILE_BYTES = 2_000_000_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    """The explanation in one stored reply, with the fields that identify the reply."""

    request_key: str
    statement_id: str
    language_code: str
    setup_name: str
    repeat: int
    text: str


@dataclass(frozen=True, slots=True)
class TranslatedExplanation:
    """A model's translation of `original`, which is not stored yet."""

    original: Explanation
    english: str
    provenance: str
    flags: list[str]  # the names of the checks that the translation failed


class ExplanationRow(BaseModel):
    """The keys of a stored line that are read. Any others are ignored."""

    request_key: str = Field(default="", alias="key")
    explanation: str
    english: str
    provenance: str = Field(default="", alias="made")
    flags: list[str] = []
    english_hash: str = ""  # the hash of `english` as the model generated it; without it, an edit cannot be detected

    @property
    def is_edited(self) -> bool:
        """Whether the user is known to have written or corrected `english`."""
        if self.english_hash:
            return self.english_hash != compute_text_hash(self.english)
        return not self.provenance.startswith(MODEL_TRANSLATED_PREFIX)


def serialize_explanation(translation: TranslatedExplanation) -> JsonObject:
    """Return `translation` as a line of explanations.jsonl in format 1."""
    original = translation.original
    return {
        "format": _FORMAT,
        "key": original.request_key,
        "item": original.statement_id,
        "language": original.language_code,
        "setup": original.setup_name,
        "repeat": original.repeat,
        "explanation": original.text,
        "english": translation.english,
        "made": translation.provenance,
        "flags": translation.flags,
        "english_hash": compute_text_hash(translation.english),
    }


def read_explanation_rows(run_directory: Path) -> list[ExplanationRow]:
    """Return the rows stored in `run_directory`, if it has any. Raise `WhoseValuesError` for an invalid line."""
    path = run_directory / EXPLANATIONS_FILE_NAME
    if not path.exists():
        return []
    with wrap_file_errors("Explanations", path, _MAX_FILE_BYTES):
        lines = read_text(path).split("\n")
        return [_parse_row(line, line_number) for line_number, line in enumerate(lines, 1) if line.strip()]


def append_explanation_rows(run_directory: Path, translations: Sequence[TranslatedExplanation]) -> None:
    """Append each of `translations` to the file in `run_directory`, unless it is stored or the user corrected it."""
    rows_by_request_key = defaultdict(list)
    for row in read_explanation_rows(run_directory):
        rows_by_request_key[row.request_key].append(row)
    new_lines = [
        json.dumps(serialize_explanation(translation))
        for translation in translations
        if not any(_is_superseded(translation, row) for row in rows_by_request_key[translation.original.request_key])
    ]
    if not new_lines:
        return
    path = run_directory / EXPLANATIONS_FILE_NAME
    stored_text = read_text(path).removesuffix("\n") if path.exists() else ""
    lines = [stored_text, *new_lines] if stored_text else new_lines
    replace_text(path, "\n".join(lines) + "\n")


def select_translations(rows: Sequence[ExplanationRow]) -> dict[str, str]:
    """Return the English text for each explanation in `rows`: a correction if there is one, otherwise the latest.

    A flagged row is used only if it was corrected.
    """
    # Repeats share an explanation, and users correct one of their rows. Without hashes, that row has the rarest text.
    counts = Counter((row.explanation, row.english) for row in rows if not row.english_hash)

    def compute_priority(row: ExplanationRow) -> tuple[bool, bool, int]:
        return row.is_edited, not row.english_hash, 0 if row.english_hash else -counts[row.explanation, row.english]

    usable_rows = (row for row in rows if row.is_edited or not row.flags)
    return {row.explanation: row.english for row in sorted(usable_rows, key=compute_priority)}


def _parse_row(line: str, line_number: int) -> ExplanationRow:
    try:
        return ExplanationRow.model_validate(json.loads(line))
    except json.JSONDecodeError, ValidationError:
        raise WhoseValuesError(
            f"line {line_number} must be a JSON object with the strings `explanation` and `english`, and "
            f"optionally a list of `flags`; got {line!r:.60}. Correct or delete that line."
        ) from None


def _is_superseded(translation: TranslatedExplanation, row: ExplanationRow) -> bool:
    """Return whether the stored `row` is a correction or a copy of `translation`, which concerns the same reply."""
    if row.is_edited:
        return True
    may_be_edited = not row.english_hash and not row.flags
    return row.provenance == translation.provenance and (row.english == translation.english or may_be_edited)
