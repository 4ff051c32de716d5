"""Adds translations to a user's language file, and preserves the user's edits and comments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import filelock
import tomlkit

from ..io._editable_files import replace_text
from ..io._text_files import read_toml_text
from ._languages import (
    Language,
    Translation,
    find_language_file,
    read_language,
    serialize_language_metadata,
    serialize_translation,
)

_LOGGED_KEYS = ("text", "back", "made", "flags")


def save_translations(directory: Path, language: Language, rows: Sequence[Translation]) -> list[Translation]:
    """Write rows to a language's file. The values that they replace remain in it as comments.

    Args:
        directory: The directory of the user's language files. It is created if necessary.
        language: The language as it was loaded before `rows` were generated. A new file gets its metadata.
        rows: Each replaces the row with the same English text, unless that was edited since `language` was loaded.

    Returns:
        The rows that were written.
    """
    directory.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(directory / ".whosevalues.lock"):
        path = find_language_file(directory, language.code) or directory / f"{language.code}.toml"
        current_rows = read_language(path).translations_by_english if path.exists() else {}
        metadata = serialize_language_metadata(language)
        document: Any = tomlkit.parse(read_toml_text(path) if path.exists() else tomlkit.dumps(metadata))
        tables = document.setdefault("translations", tomlkit.aot())
        table_by_english = {" ".join(str(table["english"]).split()): table for table in tables}
        written_rows, comments = [], []
        for row in rows:
            fields = serialize_translation(row)
            if (current_row := current_rows.get(row.english)) is None:
                tables.append(fields)
            elif current_row == language.translations_by_english.get(row.english):
                comments += _describe_replaced_values(current_row, row)
                current_fields = serialize_translation(current_row)
                changed_fields = {key: value for key, value in fields.items() if value != current_fields.get(key)}
                table_by_english[row.english].update(changed_fields)
            else:
                continue
            written_rows.append(row)
        text = tomlkit.dumps(document)
        replace_text(path, "\n".join([text.rstrip("\n"), "", *comments, ""]) if comments else text)
    return written_rows


def _describe_replaced_values(old_row: Translation, new_row: Translation) -> list[str]:
    """Return TOML comment lines with the values of `old_row` that `new_row` replaces.

    Hashes cannot detect every edit: a row may have none, and `made` and `flags` are never hashed.
    """
    old_fields, new_fields = serialize_translation(old_row), serialize_translation(new_row)
    lines = [
        f"#   {key} = {tomlkit.item(old_fields[key]).as_string()}"
        for key in _LOGGED_KEYS
        if old_fields[key] and old_fields[key] != new_fields[key]
    ]
    return [f"# Replaced in the row for {tomlkit.string(old_row.english).as_string()}:", *lines] if lines else []
