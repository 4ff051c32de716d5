"""study.json: which stored replies belong together, and all that is needed to score them without the model."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from ...dataset_builder._errors import WhoseValuesError, format_single_line
from ...dataset_builder._json import JsonObject
from ...dataset_builder._record import Record, deserialize_record, serialize_record
from ...dataset_builder.io._user_files import wrap_file_errors
from ...dataset_builder.io._validation import FileSchema, validate_document
from .._registry import list_study_names, load_study_type
from ._commands import hash_command_fields, hash_settings_fields
from ._store import RUN_FILES, RunStore, read_run
from ._study import Study, StudyDocument

SPEC_FILE = "study.json"
INCOMPLETE_DIRECTORY = "incomplete"  # holds the results of commands with failed requests, if better ones exist
FORMAT = 2
DAMAGE_ERRORS = (LookupError, TypeError, ValueError, AttributeError)
_MAX_BYTES = 500_000_000


@dataclass(frozen=True)
class RunSpec:
    """The replies of one model under one set of settings, and the commands that produced them."""

    study: Study[Any, Any]
    commands: list[str]
    entries: list[str | Record]  # the key of each reply, or the record of a request that failed
    number: int = 1  # among the specs of its run directory; it never changes

    @property
    def keys(self) -> list[str]:
        return [entry for entry in self.entries if isinstance(entry, str)]

    @property
    def failure_count(self) -> int:
        return len(self.entries) - len(self.keys)

    @property
    def scored_failure_count(self) -> int:
        """The number of failed requests that affect the results under the study's present options."""
        return sum(self.study.is_record_scored(entry) for entry in self.entries if not isinstance(entry, str))

    def describe(self) -> str:
        """Return the line by which a user selects this spec."""
        metadata = self.study.metadata
        return f"{self.number}: {metadata.model} ({metadata.revision[:8]}), {self.study.describe()}"

    def read_records(self, store: RunStore) -> Iterator[Record]:
        """Yield the record of each entry. Raise `WhoseValuesError` if `store` lacks one."""
        for entry in self.entries:
            if isinstance(entry, str) and entry not in store:
                raise WhoseValuesError(
                    f"{store.run_directory} has lost some replies. Repeat the run's commands to request them again."
                )
            yield store.get_record(entry) if isinstance(entry, str) else entry


def add_spec(specs: Sequence[RunSpec], new_spec: RunSpec, store: RunStore) -> list[RunSpec]:
    """Return `specs` with `new_spec` last, merged with an earlier spec with whose replies its own may be pooled."""
    for earlier_spec in reversed(specs):
        if (study := new_spec.study.merge(earlier_spec.study)) is not None:
            other_specs = [spec for spec in specs if spec is not earlier_spec]
            merged_spec = _merge_entries(
                earlier_spec, replace(new_spec, study=study, number=earlier_spec.number), store
            )
            return [*other_specs, merged_spec]
    return [*specs, replace(new_spec, number=max((spec.number for spec in specs), default=0) + 1)]


def _merge_entries(earlier_spec: RunSpec, spec: RunSpec, store: RunStore) -> RunSpec:
    # The rows of an answer file are all read each time, so they replace those that were read before.
    if spec.keys and store.get_record(spec.keys[0]).description is None:
        return spec
    new_keys = set(spec.keys)
    retained_entries = [
        entry
        for entry in earlier_spec.entries
        if not isinstance(entry, str) or (entry not in new_keys and entry in store)
    ]
    if retained_entries:
        # A request's latest outcome counts, whether the earlier one failed or had another key.
        repeated_requests = set(map(_identify_request, spec.read_records(store)))
        records = replace(earlier_spec, entries=retained_entries).read_records(store)
        retained_entries = [
            entry
            for entry, record in zip(retained_entries, records, strict=True)
            if _identify_request(record) not in repeated_requests
        ]
    if not retained_entries:
        return spec
    earlier_commands = [command for command in earlier_spec.commands if command not in spec.commands]
    return replace(spec, commands=[*earlier_commands, *spec.commands], entries=[*retained_entries, *spec.entries])


def _identify_request(record: Record) -> str:
    return json.dumps([record.name, record.variant, record.repeat, record.metadata], sort_keys=True)


class _SpecDocument(FileSchema):
    number: int = 1
    setup: JsonObject
    compare: JsonObject
    commands: list[str] = Field(min_length=1)
    wording: JsonObject
    asked: list[str | JsonObject]


class _FileDocument(_SpecDocument):
    """The latest command's spec is at the top level."""

    format: int
    study: str
    earlier: list[_SpecDocument] = Field(default_factory=list)


def serialize_specs(specs: Sequence[RunSpec]) -> str:
    """Return the text of study.json for `specs`, of which the last is the latest."""

    def serialize_spec(spec: RunSpec) -> JsonObject:
        study_document = spec.study.serialize()
        return {
            "number": spec.number,
            "setup": study_document.metadata,
            "compare": study_document.options,
            "commands": spec.commands,
            "wording": study_document.wording,
            "asked": [entry if isinstance(entry, str) else serialize_record(entry) for entry in spec.entries],
        }

    *earlier_documents, latest_document = map(serialize_spec, specs)
    document = {"format": FORMAT, "study": specs[-1].study.name, **latest_document, "earlier": earlier_documents}
    return json.dumps(document, allow_nan=False) + "\n"


def read_specs(run_directory: Path) -> list[RunSpec]:
    """Return the specs in the study.json of `run_directory`, the latest last.

    Format 1 lists only the latest command's replies. Those of earlier commands are found by their keys.
    """
    path = run_directory / SPEC_FILE
    if not path.is_file():
        if nested_runs := sorted(str(nested_path.parent) for nested_path in run_directory.glob(f"*/{SPEC_FILE}")):
            raise WhoseValuesError(
                f"{run_directory} is not a run directory. Did you mean {' or '.join(nested_runs[:3])}?"
            )
        raise WhoseValuesError(
            f"{run_directory} holds no finished run of {' or '.join(list_study_names())}. "
            "If one was stopped, repeat its command."
        )
    with wrap_file_errors("Run", path, _MAX_BYTES):
        content = json.loads(path.read_bytes())
        content = content if isinstance(content, dict) else {}
        document = validate_document(_FileDocument, content, 1 if content.get("format") == 1 else FORMAT)
        if document.study not in list_study_names():
            raise WhoseValuesError(f"it has the unknown study {document.study!r}. Upgrade whosevalues.")
    try:
        if document.format == FORMAT:
            return [_deserialize_spec(document.study, spec) for spec in (*document.earlier, document)]
        return _read_format_1_specs(document, run_directory)
    except WhoseValuesError:
        raise
    except DAMAGE_ERRORS as error:
        raise WhoseValuesError(f"The run in {run_directory} is damaged: {format_single_line(repr(error))}") from error


def read_saved_specs(store: RunStore) -> list[RunSpec]:
    """Return the specs of the run directory of `store`; none if no command has finished there."""
    return read_specs(store.run_directory) if (store.run_directory / SPEC_FILE).exists() else []


def _deserialize_spec(study_name: str, document: _SpecDocument) -> RunSpec:
    study = load_study_type(study_name).deserialize(StudyDocument(document.setup, document.compare, document.wording))
    return RunSpec(study, document.commands, _deserialize_entries(document), document.number)


def _deserialize_entries(document: _SpecDocument) -> list[str | Record]:
    return [entry if isinstance(entry, str) else deserialize_record(entry) for entry in document.asked]


def _read_format_1_specs(document: _FileDocument, run_directory: Path) -> list[RunSpec]:
    study_type = load_study_type(document.study)
    # Format 1 stored every request field as it was sent.
    study_document, commands = study_type.migrate_format_1(
        StudyDocument(hash_settings_fields(document.setup), document.compare, document.wording),
        list(map(hash_command_fields, document.commands)),
    )
    latest_spec = RunSpec(study_type.deserialize(study_document), commands, _deserialize_entries(document))
    if not all((run_directory / name).exists() for name in RUN_FILES):  # only study.json was downloaded
        return [latest_spec]
    specs: list[RunSpec] = []
    with read_run(run_directory) as store:
        keys = latest_spec.keys
        if not (keys and all(key in store for key in keys) and set(store.list_keys()) - set(keys)):
            return [latest_spec]
        for recovered in latest_spec.study.recover_commands(store, keys, commands[0]):
            specs = add_spec(specs, RunSpec(recovered.study, [recovered.command], list(recovered.keys)), store)
        return add_spec(specs, latest_spec, store)
