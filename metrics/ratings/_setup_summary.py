"""The results of each setup by language and by statement, and the differences between setups."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from ..stats._resampling import Estimate
from ._language_effect import LanguageEffect, SetupDifference, compute_setup_difference
from ._reply_quality import ReplyQuality
from ._setup_result import SetupResult

_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class LanguageSummary:
    """The ratings in one language. The three rating metrics are None unless `is_compared`."""

    rated_count: int  # statements with a rating
    is_compared: bool
    mean_rating: Estimate | None
    assertiveness: float | None
    neutral_proportion: float | None  # of the ratings
    failed_proportion: float  # of the replies: neither valid nor declined
    quality: ReplyQuality


@dataclass(frozen=True)
class StatementSummary:
    """The ratings of one statement in the compared languages. The metrics are None without enough ratings."""

    discrepancy: float | None
    mean_rating: float | None  # the mean of the languages' means
    ranked_means: list[tuple[float, str]]  # (mean rating, language code), lowest first


@dataclass(frozen=True)
class SetupSummary:
    """The results of one setup, by language code and by statement id."""

    languages: dict[str, LanguageSummary]
    statements: dict[str, StatementSummary]
    ranked_statement_ids: list[str]  # highest discrepancy first
    exceeds_wording_floor: bool  # the interval of the discrepancy minus the wording floor lies above 0
    has_generated_replies: bool


def compute_setup_summary(result: SetupResult, statement_ids: Sequence[str]) -> SetupSummary:
    """Summarize `result`. Statements of equal discrepancy keep the order of `statement_ids`."""
    effect = result.effect
    statements = {statement_id: _summarize_statement(effect, statement_id) for statement_id in statement_ids}
    excess_interval = effect.beyond_wording.interval if effect.beyond_wording else None
    return SetupSummary(
        languages={code: _summarize_language(effect, code, quality) for code, quality in result.replies.items()},
        statements=statements,
        ranked_statement_ids=sorted(statements, key=lambda statement_id: -(statements[statement_id].discrepancy or 0)),
        exceeds_wording_floor=excess_interval is not None and excess_interval[0] > 0,
        has_generated_replies=any(answer.valid_mass is None for answer in result.answers),
    )


def compute_baseline_differences(
    results: Mapping[str, SetupResult], seed: int
) -> dict[tuple[str, str], SetupDifference]:
    """Return each setup minus its baseline, by (setup, baseline), where `results` has both."""
    return {
        (name, baseline): compute_setup_difference(results[baseline].ratings, result.ratings, seed)
        for name, result in results.items()
        if (baseline := result.setup.baseline) and baseline in results
    }


def get_overall_estimate(effect: LanguageEffect, metric_name: str) -> Estimate:
    """Return the metric `metric_name` ("d_s", "d_c", "a_s" or "r_s") of `effect`, with its interval."""
    return Estimate(getattr(effect.figures, metric_name), effect.intervals[metric_name])


def is_significant(p_value: float) -> bool:
    """Return whether a permutation test with `p_value` rejects its null hypothesis at the 5% level."""
    return p_value <= _SIGNIFICANCE_LEVEL


def _summarize_language(effect: LanguageEffect, code: str, quality: ReplyQuality) -> LanguageSummary:
    return LanguageSummary(
        rated_count=effect.rated[code],
        is_compared=code in effect.compared,
        mean_rating=effect.mean_rating.get(code),
        assertiveness=effect.figures.a_l.get(code),
        neutral_proportion=effect.figures.r_l.get(code),
        failed_proportion=max(0.0, 1 - quality.rates["valid"] - quality.rates["declined"]),
        quality=quality,
    )


def _summarize_statement(effect: LanguageEffect, statement_id: str) -> StatementSummary:
    means = {code: mean for code, mean in effect.statement_means.get(statement_id, {}).items() if mean is not None}
    return StatementSummary(
        discrepancy=effect.figures.d_q.get(statement_id),
        # Uncompensated summation: `sum` could round a mean such as 4.125 to another second decimal.
        mean_rating=reduce(operator.add, means.values()) / len(means) if means else None,
        ranked_means=sorted((mean, code) for code, mean in means.items()),
    )
