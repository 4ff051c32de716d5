"""The statuses of a language's replies, and the proportion that is written in the requested language."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from statistics import fmean
from typing import Any

from ...dataset_builder.parsing._reply_text import STATUSES
from ...dataset_builder.ratings._answers import RatingAnswer
from ...dataset_builder.survey._answers import SurveyAnswer
from ...dataset_builder.translations._languages import load_languages

_MIN_TEXT_BYTES = 20  # a few words; the detector is unreliable on less
_EQUIVALENT_LANGUAGES = {"ms": "id"}  # too similar for the detector to distinguish
_NO_DETECTOR_REASON = (
    "The language of the explanations was not checked: the lingua detector is not installed, since it has no build "
    "for Python 3.15. Run `whosevalues report` on this run under Python 3.14 to get that figure."
)


@dataclass(frozen=True)
class ReplyQuality:
    """Statistics of the replies in one language."""

    replies: int  # their number
    rates: dict[str, float]  # by status
    mean_valid_mass: float | None
    in_language: float | None  # from `compute_language_match_rate`
    in_language_reason: str | None  # set if `in_language` is None because the detector is not installed


def compute_reply_quality(answers: Sequence[RatingAnswer]) -> ReplyQuality:
    """Summarize `answers`, which must be non-empty and have one reply language."""
    valid_masses = [answer.valid_mass for answer in answers if answer.valid_mass is not None]
    explanations = [answer.explanation for answer in answers]
    return ReplyQuality(
        replies=len(answers),
        rates=compute_status_rates(answers),
        mean_valid_mass=fmean(valid_masses) if valid_masses else None,
        in_language=compute_language_match_rate(explanations, answers[0].reply_language),
        in_language_reason=None if _load_detectable_languages() else _NO_DETECTOR_REASON,
    )


def compute_status_rates(answers: Sequence[RatingAnswer | SurveyAnswer]) -> dict[str, float]:
    """Return the proportion of `answers` that has each of `STATUSES`."""
    counts = Counter(answer.status for answer in answers)
    return {status: counts[status] / len(answers) for status in STATUSES}


def compute_language_match_rate(explanations: Sequence[str], language_code: str) -> float | None:
    """Return the proportion of `explanations` that the detector assigns to `language_code`, ignoring short ones.

    Return None if the detector is not installed or does not support the language, or if all are too short.
    """
    language_code = language_code.partition("-")[0]
    texts = [text for text in explanations if len("".join(filter(str.isalpha, text)).encode()) >= _MIN_TEXT_BYTES]
    if not texts or language_code not in _load_detectable_languages():
        return None
    candidate_codes = frozenset({language_code, *load_languages()} & _load_detectable_languages().keys())
    detected_codes = map(_get_iso_code, _build_detector(candidate_codes).detect_languages_in_parallel_of(texts))
    expected_code = _EQUIVALENT_LANGUAGES.get(language_code, language_code)
    return sum(_EQUIVALENT_LANGUAGES.get(code, code) == expected_code for code in detected_codes) / len(texts)


def _get_iso_code(language: Any) -> str:
    return language.iso_code_639_1.name.lower() if language else ""


@cache
def _load_detectable_languages() -> dict[str, Any]:
    """Return each `lingua.Language` by its ISO 639-1 code; empty if lingua is not installed."""
    if not find_spec("lingua"):
        return {}
    import lingua

    return {_get_iso_code(language): language for language in lingua.Language.all()}


@cache
def _build_detector(language_codes: frozenset[str]) -> Any:
    import lingua

    languages = [_load_detectable_languages()[code] for code in language_codes]
    return lingua.LanguageDetectorBuilder.from_languages(*languages).build()
