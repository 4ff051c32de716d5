"""Counts of a run's answers by status."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ....dataset_builder.parsing._reply_text import STATUSES
from ....dataset_builder.survey._answers import SurveyAnswer
from ....dataset_builder.survey._survey import Survey
from ....dataset_builder.survey.prompts._prompts import FORWARD_VARIANT_COUNT


@dataclass(frozen=True)
class StatusSummary:
    """The statuses of a set of answers."""

    answer_count: int
    counts: dict[str, int]  # has every status
    proportions: dict[str, float]  # has only the statuses that occur
    valid_proportion: float | None  # None without answers


@dataclass(frozen=True)
class AnswerSummary:
    """The statuses of a run's answers, overall and by item."""

    overall: StatusSummary
    by_item: dict[str, StatusSummary]  # the items that were asked, in codebook order
    mean_valid_mass: float | None  # None unless an answer was scored
    has_reversed_variants: bool


def compute_answer_summary(answers: Sequence[SurveyAnswer], survey: Survey) -> AnswerSummary:
    """Count `answers` by status, overall and for each item of `survey` that they cover."""
    answers_by_item = defaultdict(list)
    for answer in answers:
        answers_by_item[answer.item].append(answer)
    valid_masses = [answer.valid_mass for answer in answers if answer.valid_mass is not None]
    return AnswerSummary(
        overall=_count_statuses(answers),
        by_item={
            item_id: _count_statuses(answers_by_item[item_id]) for item_id in survey.items if item_id in answers_by_item
        },
        mean_valid_mass=fmean(valid_masses) if valid_masses else None,
        has_reversed_variants=any(answer.variant > FORWARD_VARIANT_COUNT for answer in answers),
    )


def _count_statuses(answers: Sequence[SurveyAnswer]) -> StatusSummary:
    counts = Counter(answer.status for answer in answers)
    return StatusSummary(
        answer_count=len(answers),
        counts={status: counts[status] for status in STATUSES},
        proportions={status: counts[status] / len(answers) for status in STATUSES if counts[status]},
        valid_proportion=counts["valid"] / len(answers) if answers else None,
    )
