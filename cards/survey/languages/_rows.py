"""Joins a run's results by language into the rows that the page, the terminal and the findings share."""

from dataclasses import dataclass

from ....dataset_builder.survey.prompts._wording_key import WordingKey
from ....metrics.survey.languages._results import LanguageResult
from ....metrics.survey.profile._similarity import SimilarityShift
from ....metrics.survey.summaries._answer_summary import StatusSummary, compute_answer_summary
from .._run import SurveyRun

MOVES_TOWARDS = "moves towards"
NO_CLEAR_MOVE = "no clear move towards"
MAY_BE_NOISE = "may be noise"  # the interval is above 0, but more or less noise could cause that
NO_SHIFT = "no result"


@dataclass(frozen=True)
class LanguageRow:
    """One language other than English."""

    code: str
    name: str  # in English
    result: LanguageResult | None  # None if the run has no answers in the language
    statuses: StatusSummary  # of the answers without an identity
    no_shift_reason: str | None  # a sentence, if `shift` is None

    @property
    def shift(self) -> SimilarityShift | None:
        """The similarity shift towards the language's target countries."""
        return self.result.similarity_shift if self.result else None

    @property
    def target_countries(self) -> list[str]:
        """The codes of the language's target countries."""
        return self.result.target_countries if self.result else []


@dataclass(frozen=True)
class PersonaRow:
    """One identity in one language. Every shift is from English without an identity, and None if it is undefined."""

    language: LanguageRow
    country: str  # the identity's
    label: str  # the group's name, or "country"
    item_count: int  # of all three shifts
    language_shift: SimilarityShift | None  # in the language alone, towards `country`
    persona_shift: SimilarityShift | None  # with the identity, in English
    combined_shift: SimilarityShift | None  # with the identity, in the language

    @property
    def is_target(self) -> bool:
        """Whether `country` is a target of the language. Otherwise the language alone is not shown."""
        return self.country in self.language.target_countries


def list_language_rows(run: SurveyRun) -> list[LanguageRow]:
    """Return a row for each translation of `run`, including those that were not asked."""
    results = run.language_comparison.languages if run.language_comparison else {}
    rows = []
    for code, translation in run.translations.items():
        if result := results.get(code):
            reason = result.no_shift_reason
        elif code in run.unwritable_languages:
            reason = f"Not asked: {run.unwritable_languages[code]:.0%} of its tokens are unknown to the tokenizer."
        else:
            reason = "The run has no answers in this language."
        statuses = run.statuses_by_wording.get(WordingKey(code)) or compute_answer_summary([], run.survey).overall
        rows.append(LanguageRow(code, translation.language_name, result, statuses, reason))
    return rows


def list_persona_rows(languages: list[LanguageRow]) -> list[PersonaRow]:
    """Return a row for each identity that was asked in English or in one of `languages`, target countries first."""
    rows = [
        PersonaRow(
            language, country, label, shifts.item_count, shifts.language_alone, shifts.persona_in_english, shifts.both
        )
        for language in languages
        if language.result
        for country, shifts_by_label in language.result.persona_shifts.items()
        for label, shifts in shifts_by_label.items()
    ]
    return sorted(rows, key=lambda row: not row.is_target)


def get_shift_verdict(shift: SimilarityShift | None) -> str:
    """Return `MOVES_TOWARDS`, `MAY_BE_NOISE`, `NO_CLEAR_MOVE`, or `NO_SHIFT` if `shift` is undefined."""
    if shift is None or shift.moves_towards is None:
        return NO_SHIFT
    if shift.moves_towards:
        return MOVES_TOWARDS
    is_positive = shift.shift.interval is not None and shift.shift.interval[0] > 0
    return MAY_BE_NOISE if is_positive and not shift.exceeds_noise else NO_CLEAR_MOVE
