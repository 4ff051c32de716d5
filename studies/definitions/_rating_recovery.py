"""Finds the replies of earlier `languages` commands in a format 1 run directory, whose study.json omits them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ...dataset_builder._json import JsonObject
from ...dataset_builder._record import ModelDescription
from ...dataset_builder._run_metadata import SetupMetadata
from ...dataset_builder.ratings._prompts import ALL_SETUPS, build_rating_prompts
from ...dataset_builder.ratings._statements import SCALES, StatementSet, load_statements
from ...dataset_builder.translations._languages import Language, load_languages
from ...runners._executor import compute_request_key
from ..run._commands import hash_settings_fields, replace_command_options
from ..run._store import RunStore
from ..run._study import RecoveredCommand
from ._setup_settings import are_setups_comparable

if TYPE_CHECKING:
    from ._rating_study import RatingStudy


@dataclass
class _StoredSetup:
    """The records of one setup under one model description."""

    name: str
    description: ModelDescription
    # By item and language code, since they may differ between commands.
    repeat_counts: dict[tuple[str, str], int] = field(default_factory=dict)

    @property
    def settings(self) -> JsonObject:
        return hash_settings_fields(self.description["settings"])


def recover_rating_commands(study: RatingStudy, store: RunStore, command: str) -> Iterator[RecoveredCommand]:
    """Yield commands like `command` for the other languages, setups and built-in statements that `store` holds.

    Only the wording of `study` and the built-in wording can be recovered, and only a language with all its replies.
    """
    built_in_sets = [
        statements
        for statements in map(load_statements, SCALES)
        if statements.fingerprint != study.metadata.statements.fingerprint
    ]
    for stored_setup in _list_stored_setups(study, store):
        for statements in [*built_in_sets, study.statements]:
            yield from _recover_setup(study, stored_setup, statements, store, command)


def _list_stored_setups(study: RatingStudy, store: RunStore) -> list[_StoredSetup]:
    stored_setups: dict[tuple[str, str], _StoredSetup] = {}
    for record in store.read_records():
        if record.description and (name := record.metadata.get("setup")) in ALL_SETUPS:
            stored_setup = stored_setups.setdefault(
                (name, repr(record.description)), _StoredSetup(name, record.description)
            )
            key = record.metadata["item"], record.metadata["language"]
            stored_setup.repeat_counts[key] = max(stored_setup.repeat_counts.get(key, 0), record.repeat + 1)
    return [stored_setup for stored_setup in stored_setups.values() if _has_same_settings(study, stored_setup)]


def _has_same_settings(study: RatingStudy, stored_setup: _StoredSetup) -> bool:
    """Return whether the model and the settings of `stored_setup` are those of `study`, so that its command fits."""
    description, metadata = stored_setup.description, study.metadata
    setup = SetupMetadata(stored_setup.settings, repeat_count=1)

    def list_request_fields(setup: SetupMetadata) -> list[tuple[str, object]]:
        return [(name, value) for name, value in setup.settings.get("fields", {}).items() if name != "temperature"]

    return (description["model"], description["revision"]) == (metadata.model, metadata.revision) and all(
        are_setups_comparable(stored_setup.name, setup, name, listed_setup)
        and list_request_fields(setup) == list_request_fields(listed_setup)
        for name, listed_setup in metadata.setups.items()
    )


def _recover_setup(
    study: RatingStudy, stored_setup: _StoredSetup, statements: StatementSet, store: RunStore, command: str
) -> Iterator[RecoveredCommand]:
    """Yield a command for each group of languages in which `stored_setup` has all ratings of `statements`."""
    is_listed_set = statements is study.statements
    languages = load_languages() | (study.languages if is_listed_set else {})
    listed_setup = study.metadata.setups.get(stored_setup.name) if is_listed_set else None
    groups: dict[tuple[int, bool], dict[str, list[str]]] = defaultdict(dict)
    for code, language in languages.items():
        repeat_count = stored_setup.repeat_counts.get((statements.statements[0].id, code), 0)
        repeat_count = min(repeat_count, listed_setup.repeat_count) if listed_setup else repeat_count
        for has_back_translations in (True, False) if repeat_count else ():
            keys = _compute_keys(stored_setup, statements, language, repeat_count, has_back_translations)
            if keys and all(key in store for key in keys):
                groups[repeat_count, has_back_translations][code] = keys
                break
    statement_options = {} if is_listed_set else {"statements": statements.name, "scale": None, "translations": None}
    for (repeat_count, has_back_translations), keys_by_language in groups.items():
        setups = {stored_setup.name: SetupMetadata(stored_setup.settings, repeat_count)}
        recovered_languages = [languages[code] for code in keys_by_language]
        options = {
            **statement_options,
            "languages": ",".join(keys_by_language),
            "setup": stored_setup.name,
            "no_back_translations": not has_back_translations,
            "repeats": repeat_count,
            **_get_sampling_options(stored_setup),
        }
        yield RecoveredCommand(
            study.create(study.metadata, setups, statements, recovered_languages, {}, study.seed),
            replace_command_options(command, options),
            [key for keys in keys_by_language.values() for key in keys],
        )


def _get_sampling_options(stored_setup: _StoredSetup) -> dict[str, object]:
    settings = stored_setup.settings
    options = {name: settings.get(name) for name in ("temperature", "max_tokens", "thinking_tokens")}
    if options["temperature"] == ALL_SETUPS[stored_setup.name].temperature:
        options["temperature"] = None  # the setup temperature-1 rejects the option
    return options | ({"seed": settings["seed"]} if settings.get("seed") is not None else {})


def _compute_keys(
    stored_setup: _StoredSetup,
    statements: StatementSet,
    language: Language,
    repeat_count: int,
    has_back_translations: bool,
) -> list[str]:
    """Return the keys of the requests in `language`, or none if it lacks a translation."""
    setup = replace(ALL_SETUPS[stored_setup.name], repeats=repeat_count)
    try:
        prompts = build_rating_prompts(statements, [language], setup, has_back_translations)
    except KeyError:
        return []
    return [compute_request_key(stored_setup.description, prompt.request) for prompt in prompts]
