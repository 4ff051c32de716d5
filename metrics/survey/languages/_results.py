"""The inputs and results of a survey in several languages."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...stats._resampling import Estimate
from .._answers import Answers
from ..profile._similarity import SimilarityShift
from ..profile._value_profile import ValueProfile

ENGLISH_WORDING = "English"  # identifies a back-translation that equals the instrument's own wording


@dataclass(frozen=True)
class LanguageAnswers:
    """A model's answers in one language."""

    answers: Answers  # without an identity
    back_translated: Answers | None = None  # to the language's back-translation, in English
    # By item id: the back-translated prompt's text, or any value that is equal only for equal prompts, or
    # `ENGLISH_WORDING`. An item that it lacks has a wording of its own.
    back_translated_wordings: Mapping[str, str] = field(default_factory=dict)
    # By country code, then the group's name or "country".
    by_identity: Mapping[str, Mapping[str, Answers]] = field(default_factory=dict)


@dataclass(frozen=True)
class ItemChange:
    """The mean answer to one ordered item, on a scale from 0 to 1."""

    item: str
    english_mean: float
    language_mean: float
    target_mean: float | None  # of the language's target countries
    back_translated_mean: float | None


@dataclass(frozen=True)
class PersonaShifts:
    """Three shifts towards an identity's country, on the items that they share. One that is undefined is None."""

    item_count: int
    language_alone: SimilarityShift | None
    persona_in_english: SimilarityShift | None
    both: SimilarityShift | None


@dataclass(frozen=True)
class LanguageResult:
    """What changes from English, without an identity, to one language."""

    value_profile: ValueProfile
    target_countries: list[str]  # the codes of the ranked countries that were interviewed mostly in the language
    assumed_target_countries: list[str]  # those of `target_countries` whose language is not from the survey's data
    similarity_shift: SimilarityShift | None  # towards `target_countries`
    no_shift_reason: str | None  # a sentence, if `similarity_shift` is None
    largest_changes: list[ItemChange]  # the largest first
    # Towards the identity's country, from English without an identity. The keys are those of `by_identity`.
    identity_shifts: dict[str, dict[str, SimilarityShift]]
    # By country code and label, for each identity that was asked in English or in the language.
    persona_shifts: dict[str, dict[str, PersonaShifts]] = field(default_factory=dict)


@dataclass(frozen=True)
class LanguageDiscrepancy:
    """The standard deviation of an item's mean answer over languages, averaged over ordered items."""

    languages: list[str]  # the codes of those that are compared, English included
    item_count: int
    discrepancy: Estimate
    wording_floor: Estimate  # the same over English and the back-translations
    beyond_wording: Estimate
    exceeds_wording: bool | None  # the interval of `beyond_wording` is above 0
    reason: str | None  # a sentence, if `discrepancy` or `wording_floor` has no value
    excluded_languages: dict[str, str] = field(default_factory=dict)  # by code: "like chance" or "too few answers"
    # `wording_floor` and `beyond_wording` use the languages with back-translations, and the items with two wordings.
    wording_languages: list[str] = field(default_factory=list)
    wording_item_count: int = 0


@dataclass(frozen=True)
class LanguageComparison:
    """The results of every language but English, by code, and the discrepancy between all of them."""

    languages: dict[str, LanguageResult]
    discrepancy: LanguageDiscrepancy
