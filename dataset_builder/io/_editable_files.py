"""Detects edits in, and atomically replaces, files that both `translate` and the user write."""

import shutil
import tempfile
from pathlib import Path

from ._fingerprint import compute_fingerprint

_HASH_LENGTH = 12


def compute_text_hash(text: str) -> str:
    """Return the short hash that is stored beside a model's `text` to detect later edits. Whitespace is ignored."""
    return compute_fingerprint(text.split())[:_HASH_LENGTH]


def replace_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8. A symbolic link is followed, and permissions are preserved."""
    target_path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target_path.parent) as temporary_directory:
        temporary_path = Path(temporary_directory, target_path.name)
        temporary_path.write_text(text, encoding="utf-8")
        if target_path.exists():
            shutil.copymode(target_path, temporary_path)
        temporary_path.replace(target_path)
