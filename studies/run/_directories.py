"""Writes a directory whose files all come from one call: an export, or the Hub bundle."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...cards.hub._manifest import MANIFEST_FILE, Manifest
from ...dataset_builder._errors import WhoseValuesError
from ...dataset_builder.io._output_directory import OutputDirectory


def read_manifest(directory: Path) -> Manifest | None:
    """Return the manifest of `directory`, or None if it has no valid one."""
    return Manifest.parse((directory / MANIFEST_FILE).read_bytes()) if (directory / MANIFEST_FILE).is_file() else None


def write_directory(
    directory: Path, content_kind: str, files: Iterable[tuple[str, bytes]], **manifest_fields: Any
) -> list[Path]:
    """Replace the unedited files that an earlier call wrote to `directory`, and no others.

    Args:
        directory: The output directory.
        content_kind: "export" or "bundle". A directory of another kind is refused.
        files: Pairs of a relative POSIX path and its content.
        manifest_fields: Further fields of the manifest.

    Returns:
        The paths of `files`.
    """
    previous_manifest = read_manifest(directory)
    if directory.is_file() or (
        (directory / MANIFEST_FILE).exists() and (not previous_manifest or previous_manifest.content_id != content_kind)
    ):
        raise WhoseValuesError(f"{directory} holds something else. Choose another output directory.")
    previous_names = previous_manifest.files if previous_manifest else []
    header = Manifest(content_id=content_kind, files=previous_names, is_complete=False).serialize()
    output = OutputDirectory(directory, MANIFEST_FILE, header, legacy_names=previous_names)
    names = output.write_files(files, is_obsolete=lambda name: True)
    output.write_manifest(Manifest(content_id=content_kind, files=sorted(names), **manifest_fields).serialize())
    return [directory / name for name in names]
