"""Writes files into a directory without overwriting user files. A manifest records the SHA-256 of each file written."""

import hashlib
import itertools
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable
from pathlib import Path, PureWindowsPath

from .._errors import WhoseValuesError
from .._json import JsonObject

STAGING_PREFIX = ".whosevalues-staging-"
_LOGGER = logging.getLogger("whosevalues")


def is_card(name: str) -> bool:
    """Return whether the file `name` is Markdown, whose edits persist while its generated text is unchanged."""
    return name.endswith(".md")


class OutputDirectory:
    """A directory in which only unedited files that whosevalues wrote are replaced or deleted.

    The manifest is a JSON object. `sha256` maps each file name to the hash of what was written, or to null if an
    earlier release wrote the file and recorded no hash; such a file is backed up before it changes. `pending` holds
    the new hashes during a write, so that an interrupted write is not mistaken for a user's edit.

    Args:
        path: The directory. It need not exist.
        manifest_name: The manifest's file name. The caller checks that an existing manifest is of the right kind.
        header: The other fields of the manifest, including its `format`.
        legacy_names: The files that count as written by whosevalues if the manifest exists and has no `sha256`.
    """

    def __init__(self, path: Path, manifest_name: str, header: JsonObject, legacy_names: Iterable[str] = ()) -> None:
        self.path = path
        self._manifest_path = path / manifest_name
        self._header = dict(header)
        self._hashes: dict[str, str | None] = {}
        self._pending_hashes: dict[str, str | None] = {}
        if self._manifest_path.exists():
            self._read_manifest(legacy_names)

    @property
    def is_interrupted(self) -> bool:
        """Whether the last write stopped before it had replaced every file."""
        return bool(self._pending_hashes)

    def is_tracked(self, name: str) -> bool:
        """Return whether the file `name` exists and the manifest lists it, edited or not."""
        return (name in self._hashes or name in self._pending_hashes) and (self.path / name).is_file()

    def check_replaceable(self, names: Iterable[str]) -> None:
        """Raise `WhoseValuesError` if one of the files `names` exists and is untracked or edited."""
        for name in names:
            path = self.path / name
            for parent in Path(name).parents[:-1]:
                if os.path.lexists(self.path / parent) and not (self.path / parent).is_dir():
                    raise WhoseValuesError(f"Cannot write {path}: {self.path / parent} is not a directory. Move it.")
            if os.path.lexists(path) and not (self._is_unedited(name) or self._is_legacy(name)):
                reason = "was edited after whosevalues wrote it" if self.is_tracked(name) else "is not from whosevalues"
                raise WhoseValuesError(
                    f"{path} {reason} and would be overwritten. Move or delete it, or choose another output directory."
                )

    def write_files(
        self,
        files: Iterable[tuple[str, bytes]],
        *,
        merged_names: Collection[str] = (),
        is_obsolete: Callable[[str], bool] = lambda name: False,
    ) -> list[str]:
        """Write all of `files`, or none: raise `WhoseValuesError` if a user's file would be overwritten.

        Args:
            files: Pairs of a relative POSIX path and its content. Each file is replaced atomically, in this order.
            merged: The files whose new content the caller derived from the existing file. If one was edited,
                it is backed up and replaced instead of refused.
            is_obsolete: Selects the other tracked files to delete. An edited file becomes untracked instead.

        Returns:
            The names in `files`.
        """
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError, FileNotFoundError) as error:
            raise WhoseValuesError(f"Cannot create the directory {self.path}: {error.strerror}.") from None
        with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=self.path) as staging_directory:
            new_hashes: dict[str, str | None] = {}
            staged_paths: dict[str, Path] = {}
            backup_names = []
            for index, (name, content) in enumerate(files):
                new_hash = new_hashes[name] = hashlib.sha256(content).hexdigest()
                current_hash = self._compute_hash(name)
                if current_hash is None:
                    self.check_replaceable([name])
                elif current_hash != new_hash and not self._is_unedited(name):
                    if is_card(name) and self._hashes.get(name) == new_hash:
                        _LOGGER.warning("Kept the edits in %s, whose generated text is unchanged.", self.path / name)
                        continue
                    if name not in merged_names:
                        self.check_replaceable([name])
                    backup_names.append(name)
                staged_paths[name] = Path(staging_directory, str(index))
                staged_paths[name].write_bytes(content)
            tracked_names = self._hashes | self._pending_hashes
            obsolete_names = [name for name in tracked_names if name not in new_hashes and is_obsolete(name)]
            self._back_up_files([*backup_names, *filter(self._is_legacy, obsolete_names)])
            self._commit_files(staged_paths, new_hashes, obsolete_names)
        return list(new_hashes)

    def write_manifest(self, fields: JsonObject | None = None) -> None:
        """Replace the manifest atomically, after updating its header with `fields`."""
        self._header |= fields or {}
        manifest = self._header | {"sha256": dict(sorted(self._hashes.items()))}
        if self._pending_hashes:
            manifest["pending"] = self._pending_hashes
        with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=self.path) as staging_directory:
            staged_path = Path(staging_directory, "manifest")
            staged_path.write_bytes(json.dumps(manifest, indent=1).encode() + b"\n")
            staged_path.replace(self._manifest_path)

    def _commit_files(
        self, staged_paths: dict[str, Path], new_hashes: dict[str, str | None], obsolete_names: list[str]
    ) -> None:
        # Record what an interrupted write did replace, before its `pending` is overwritten.
        self._hashes |= {
            name: digest for name, digest in self._pending_hashes.items() if self._compute_hash(name) == digest
        }
        self._pending_hashes = new_hashes
        self.write_manifest()
        for name, staged_path in staged_paths.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            staged_path.replace(self.path / name)
        for name in obsolete_names:
            if self._is_unedited(name) or self._is_legacy(name):
                (self.path / name).unlink()
            self._hashes.pop(name, None)
        self._hashes |= new_hashes
        self._pending_hashes = {}
        self.write_manifest()

    def _back_up_files(self, names: list[str]) -> None:
        if not names:
            return
        candidate_paths = (self.path / f"backup-{number}" for number in itertools.count(1))
        backup_directory = next(path for path in candidate_paths if not os.path.lexists(path))
        for name in names:
            (backup_directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path / name, backup_directory / name)
        _LOGGER.warning("Copied files that may hold edits to %s before replacing them.", backup_directory)

    def _read_manifest(self, legacy_names: Iterable[str]) -> None:
        try:
            manifest = json.loads(self._manifest_path.read_bytes())
            legacy_hashes = dict.fromkeys(name for name in legacy_names if (self.path / name).is_file())
            self._hashes = dict(manifest.get("sha256", legacy_hashes))
            self._pending_hashes = dict(manifest.get("pending", {}))
            # PureWindowsPath splits at both separators and recognizes drives.
            paths = [PureWindowsPath(name) for name in self._hashes | self._pending_hashes]
            is_valid = not any(path.anchor or ".." in path.parts for path in paths)
        except (ValueError, TypeError, AttributeError, IsADirectoryError):
            is_valid = False
        if not is_valid:
            raise WhoseValuesError(
                f'Invalid manifest {self._manifest_path}: expected a JSON object whose "sha256" maps relative file '
                "names to hashes. Choose another output directory."
            )

    def _compute_hash(self, name: str) -> str | None:
        if not (self.path / name).is_file():
            return None
        with (self.path / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _is_unedited(self, name: str) -> bool:
        return self.is_tracked(name) and self._compute_hash(name) in (
            self._hashes.get(name),
            self._pending_hashes.get(name),
        )

    def _is_legacy(self, name: str) -> bool:
        return name in self._hashes and self._hashes[name] is None and (self.path / name).is_file()
