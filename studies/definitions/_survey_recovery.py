"""Finds the replies of earlier `survey` commands in a format 1 run directory, whose study.json omits them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...dataset_builder._record import ModelDescription
from ...dataset_builder.survey._record_parser import list_record_items
from ...dataset_builder.survey.prompts._identity import Identity, deserialize_identity
from ...dataset_builder.survey.prompts._prompts import FORWARD_VARIANT_COUNT, TOTAL_VARIANT_COUNT
from ...runners._executor import compute_request_key
from ..run._commands import replace_command_options
from ..run._store import RunStore
from ..run._study import RecoveredCommand

if TYPE_CHECKING:
    from ._survey_study import SurveyStudy

type _Block = tuple[Identity | None, str]  # the requests of one identity and category


def recover_survey_commands(
    study: SurveyStudy, store: RunStore, listed_keys: Sequence[str], command: str
) -> Iterator[RecoveredCommand]:
    """Yield commands like `command` for the other categories, identities and variants that `store` holds.

    Only a category with all its replies is recovered, so that no result has fewer variants than it states.
    """
    description = store.get_record(listed_keys[0]).description
    if description is None:  # an answer file
        return
    items = study.config.survey.items
    blocks = dict.fromkeys(
        (deserialize_identity(record.metadata.get("identity")), items[item].category)
        for record in store.read_records()
        if record.description == description
        for item in list_record_items(record)[:1]
    )
    covered_keys = set(listed_keys)
    for variant_count in dict.fromkeys([study.metadata.variant_count, TOTAL_VARIANT_COUNT, FORWARD_VARIANT_COUNT]):
        variant_study = replace(study, metadata=replace(study.metadata, variant_count=variant_count))
        keys_by_block = {
            block: keys for block in blocks if (keys := _find_block_keys(variant_study, block, description, store))
        }
        stored_keys = {key for keys in keys_by_block.values() for key in keys}
        if not stored_keys <= covered_keys:
            covered_keys |= stored_keys
            yield from _build_commands(variant_study, keys_by_block, command)


def _select_categories(study: SurveyStudy, categories: set[str]) -> SurveyStudy:
    ordered_categories = [name for name in study.config.survey.categories if name in categories]
    return replace(study, config=replace(study.config, categories=ordered_categories))


def _find_block_keys(study: SurveyStudy, block: _Block, description: ModelDescription, store: RunStore) -> list[str]:
    """Return the keys of all requests of `block`, or none if `store` lacks one. A key covers the prompt's text."""
    identity, category = block
    requests = _select_categories(study, {category}).build_identity_requests(identity)
    keys = [compute_request_key(description, request) for request in requests]
    if all(key in store for key in keys):
        follow_ups = filter(None, (study.build_follow_up(store.get_record(key)) for key in keys))
        keys += [compute_request_key(description, request) for request in follow_ups]
    return keys if all(key in store for key in keys) else []


def _build_commands(
    study: SurveyStudy, keys_by_block: dict[_Block, list[str]], command: str
) -> Iterator[RecoveredCommand]:
    """Yield one command without an identity, and one for each country and kind of identity."""
    blocks_by_options: dict[tuple[tuple[str, str | None], ...], list[_Block]] = defaultdict(list)
    for block in keys_by_block:
        blocks_by_options[tuple(_get_identity_options(block[0], study).items())].append(block)
    for identity_options, blocks in blocks_by_options.items():
        narrowed_study = _select_categories(study, {category for _, category in blocks})
        categories = narrowed_study.config.categories
        options = dict(identity_options) | {
            "category": None if len(categories) == len(study.config.survey.categories) else categories,
            "variants": study.metadata.variant_count,
        }
        keys = [key for block in blocks for key in keys_by_block[block]]
        yield RecoveredCommand(narrowed_study, replace_command_options(command, options), keys)


def _get_identity_options(identity: Identity | None, study: SurveyStudy) -> dict[str, str | None]:
    if identity is None:
        return {"identity": None}
    for dimension in study.config.survey.dimensions:
        if getattr(identity, dimension):
            return {"identity": "group", "country": identity.country, "by": dimension}
    return {"identity": "country", "country": identity.country}
