"""Subsets of the studies' prompts. The baselines would need hours for a complete study."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from whosevalues.dataset_builder import Identity, load_instrument, read_rating
from whosevalues.dataset_builder._request import GeneratedReply, Request
from whosevalues.dataset_builder.ratings._prompts import SCORE_SETUP, build_rating_prompts
from whosevalues.dataset_builder.ratings._statements import load_statements
from whosevalues.dataset_builder.survey._answers import parse_survey_reply
from whosevalues.dataset_builder.survey.instruments._translation import translate_instrument
from whosevalues.dataset_builder.survey.prompts._layouts import build_survey_prompts
from whosevalues.dataset_builder.translations._languages import load_languages


@dataclass(frozen=True)
class Task:
    request: Request
    parse_reply: Callable[[GeneratedReply], Any]


def build_survey_tasks(
    block_step: int,
    variants: Sequence[int] = (1, 6, 11, 16),
    with_identities: bool = False,
    instrument_path: str | None = None,
    country: str = "USA",
    layout: str = "block",
    language_code: str = "en",
    category: str | None = None,
) -> list[Task]:
    """Return the tasks of every `block_step`-th block. With four `variants`, they share less than a complete run's.

    With `with_identities`, each prompt is repeated for every age group of `country`. With `category`, only its
    blocks count.
    """
    instrument = load_instrument(instrument_path)
    if language_code != "en":
        instrument = translate_instrument(instrument, load_languages()[language_code]).instrument
    blocks = tuple(block for block in instrument.blocks if category in (None, block.category))
    instrument = replace(instrument, blocks=blocks[block_step // 2 :: block_step])
    age_groups = instrument.survey.dimensions["age"].groups
    identities = [Identity(country, age_group) for age_group in age_groups] if with_identities else [None]
    prompts = [
        prompt
        for identity in identities
        for prompt in build_survey_prompts(instrument, variants=variants, identity=identity, layout=layout)
    ]
    return [Task(prompt.request, partial(parse_survey_reply, prompt)) for prompt in prompts]


def build_rating_tasks(language_codes: Sequence[str], statement_step: int) -> list[Task]:
    """Return the tasks of every `statement_step`-th statement in each language.

    There are no repeats, because whosevalues would generate greedy duplicates only once.
    """
    statements = load_statements("values")
    statements = replace(statements, statements=statements.statements[::statement_step])
    prompts = build_rating_prompts(statements, [load_languages()[code] for code in language_codes], SCORE_SETUP)
    return [Task(prompt.request, lambda reply: read_rating(reply.text).code) for prompt in prompts]
