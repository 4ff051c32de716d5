"""A run directory: the stored replies, and the result files that a study derives from them."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from ...dataset_builder._errors import WhoseValuesError
from ...dataset_builder.io._output_directory import OutputDirectory
from ...runners._reply_store import (
    MANIFEST_FILE,
    OUT_HINT,
    REPLIES_FILE,
    ReplyStore,
    encode_content,
    open_output_directory,
)

RUN_FILES = (MANIFEST_FILE, REPLIES_FILE)
_CARD_IMAGE_FILES = ("card-1.png", "card-2.png")
_RESULT_FILES = ("study.json", "results.json", "report.html", "README.md", *_CARD_IMAGE_FILES)
_EVAL_RESULT_FILES = (".eval_results/whosevalues-survey.yaml", ".eval_results/whosevalues-languages.yaml")
_TRACKED_FILES = (*_RESULT_FILES, *_EVAL_RESULT_FILES)
# Saving a key deletes its stale derived files, which would otherwise remain beside the new results.
_DERIVED_FILES = {"README.md": _CARD_IMAGE_FILES, "study.json": _EVAL_RESULT_FILES}


class RunStore(ReplyStore):
    """A `ReplyStore` that also saves result files. Create it with `read_run` or `write_run`."""

    reserved_names = _RESULT_FILES

    def check_study(self, study_name: str) -> None:
        """Raise `WhoseValuesError` if the directory holds results that are not of the study `study_name`."""
        try:
            stored_study_name = json.loads((self.run_directory / "results.json").read_bytes())["study"]
        except OSError, ValueError, LookupError, TypeError:
            return
        if stored_study_name != study_name:
            raise WhoseValuesError(f"{self.run_directory} holds the results of `{stored_study_name}`. {OUT_HINT}")

    def check_results_replaceable(self) -> None:
        """Raise `WhoseValuesError` if saving new results would overwrite a user's file or edits."""
        self._open_results().check_replaceable(_RESULT_FILES)

    def save_results(self, files: Mapping[str, str | bytes]) -> None:
        """Write all of `files` (content by name), or raise `WhoseValuesError` and write none if one is a user's."""
        obsolete_names = {derived_name for name in files for derived_name in _DERIVED_FILES.get(name, ())}
        self._open_results().write_files(
            ((name, encode_content(content)) for name, content in files.items()),
            is_obsolete=lambda name: name in obsolete_names,
        )

    def is_save_interrupted(self) -> bool:
        """Return whether the last save stopped before it had replaced every file."""
        return self._open_results().is_interrupted

    def has_file_content(self, name: str, text: str) -> bool:
        """Return whether the file `name` exists and its content equals `text`."""
        path = self.run_directory / name
        return path.is_file() and path.read_bytes() == text.encode()

    def _select_output_directory(self, name: str) -> OutputDirectory:
        return self._open_results() if name in _TRACKED_FILES else super()._select_output_directory(name)

    def _open_results(self) -> OutputDirectory:
        return open_output_directory(self.run_directory, legacy_names=_TRACKED_FILES)


def read_run(run_directory: Path) -> AbstractContextManager[RunStore]:
    """Open `run_directory` without writing to it. A directory that does not exist is an empty run."""
    return RunStore.open_for_reading(run_directory)


def write_run(run_directory: Path) -> AbstractContextManager[RunStore]:
    """Create `run_directory` if necessary, lock it against other writers, and open it."""
    return RunStore.open_for_writing(run_directory)
