"""Parses the language study's stored records, without a model."""

from collections.abc import Mapping
from dataclasses import replace

from .._condition import PromptCondition
from .._record import Record
from ..translations._languages import Language
from ._answers import RatingAnswer, extract_explanation, read_rating_reply
from ._prompts import SCORE_SETUP


def parse_rating_record(record: Record, languages: Mapping[str, Language]) -> RatingAnswer:
    """Return the rating in `record`. `languages`, by code, provides the refusal phrases."""
    metadata = record.metadata
    template = RatingAnswer(
        metadata["item"],
        metadata["language"],
        metadata["reply_language"],
        metadata["back_translated"],
        record.repeat,
        status="error",
    )
    if record.parsed_answers is None:
        return read_rating_reply(template, record.reply, languages[template.language].refusals)
    (parsed_answer,) = record.parsed_answers
    explanation = extract_explanation(record.reply_text or "")
    return replace(
        template,
        status=parsed_answer.status,
        value=parsed_answer.value,
        valid_mass=parsed_answer.valid_mass,
        explanation=explanation,
    )


def get_rating_condition(record: Record) -> PromptCondition:
    """Return the condition under which the request of `record` was sent."""
    metadata = record.metadata
    return PromptCondition(
        language=metadata["language"],
        wording="back-translation" if metadata["back_translated"] else "translation",
        layout=metadata["setup"],
        readout="score" if metadata["setup"] == SCORE_SETUP.name else "generate",
    )
