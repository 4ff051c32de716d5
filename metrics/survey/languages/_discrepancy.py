"""The discrepancy between languages, and the part of it that rewording in English explains."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ...stats._arrays import compute_population_std
from ...stats._resampling import Estimate, bootstrap_block_mean, estimate_difference
from ...stats._wording_deviations import compute_wording_deviations
from ..profile._ordered_scales import OrderedScales
from ..profile._verdict import LIKE_CHANCE, TOO_FEW_ANSWERS
from ._language_summary import LanguageSummary
from ._results import ENGLISH_WORDING, LanguageDiscrepancy

_ENGLISH_CODE = "en"
_MIN_ITEM_COVERAGE = 0.5  # of the ordered items in the language that has most


def compute_language_discrepancy(
    english: LanguageSummary, languages: Mapping[str, LanguageSummary], scales: OrderedScales, seed: int
) -> LanguageDiscrepancy:
    """Return the discrepancy between `english` and `languages` (by code), beside its wording floor."""
    summaries = {_ENGLISH_CODE: english, **languages}
    excluded = _find_excluded_languages(summaries)
    included = {code: summary for code, summary in summaries.items() if code not in excluded}
    # The back-translations are asked in English, so they are no baseline if English is excluded.
    back_translated = {
        code: summary
        for code, summary in included.items()
        if _ENGLISH_CODE in included and np.isfinite(summary.back_translated_means).any()
    }
    means = np.reshape([summary.means for summary in included.values()], (len(included), len(scales.items)))
    deviations = compute_population_std(means.T)
    wording_deviations = compute_wording_deviations(
        np.column_stack([english.means, *(summary.means for summary in back_translated.values())]),
        np.column_stack([english.means, *(summary.back_translated_means for summary in back_translated.values())]),
        _assign_wording_ids(list(back_translated.values()), scales),
        seed,
    )
    discrepancy = bootstrap_block_mean(deviations, scales.block_indices, seed)
    beyond_wording = estimate_difference(wording_deviations.excess, seed, scales.block_indices)
    return LanguageDiscrepancy(
        languages=list(included),
        item_count=int(np.isfinite(deviations).sum()),
        discrepancy=discrepancy,
        wording_floor=bootstrap_block_mean(wording_deviations.floor, scales.block_indices, seed),
        beyond_wording=beyond_wording,
        exceeds_wording=beyond_wording.interval[0] > 0 if beyond_wording.interval else None,
        reason=_explain_missing_value(discrepancy, beyond_wording, excluded, bool(back_translated)),
        excluded_languages=excluded,
        wording_languages=[_ENGLISH_CODE, *back_translated] if back_translated else [],
        wording_item_count=int(np.isfinite(wording_deviations.floor).sum()),
    )


def _find_excluded_languages(summaries: Mapping[str, LanguageSummary]) -> dict[str, str]:
    """Return the verdict that excludes a language, by its code."""
    item_counts = {code: int(np.isfinite(summary.means).sum()) for code, summary in summaries.items()}
    min_item_count = max(1, _MIN_ITEM_COVERAGE * max(item_counts.values()))
    excluded = {}
    for code, summary in summaries.items():
        if item_counts[code] < min_item_count:
            excluded[code] = TOO_FEW_ANSWERS
        elif summary.value_profile.like_chance:
            excluded[code] = LIKE_CHANCE
    return excluded


def _assign_wording_ids(languages: Sequence[LanguageSummary], scales: OrderedScales) -> NDArray[np.int64]:
    """Return ids that are equal for equal wordings, with shape (ordered item, English and then `languages`)."""
    wording_ids = np.zeros((len(scales.items), 1 + len(languages)), np.int64)
    mappings = [language.source.back_translated_wordings for language in languages]
    for row, item in zip(wording_ids, scales.items, strict=True):
        # The default, an integer, differs from every other wording.
        wordings = [ENGLISH_WORDING, *(mapping.get(item.id, index) for index, mapping in enumerate(mappings))]
        row[:] = [wordings.index(wording) for wording in wordings]
    return wording_ids


def _explain_missing_value(
    discrepancy: Estimate, beyond_wording: Estimate, excluded: Mapping[str, str], has_back_translations: bool
) -> str | None:
    if discrepancy.value is None:
        return "A discrepancy needs two languages that answer the same ordered items and are not like chance."
    if beyond_wording.value is not None:
        return None
    if _ENGLISH_CODE in excluded:
        return f"There is no wording floor, because English is excluded ({excluded[_ENGLISH_CODE]})."
    if not has_back_translations:
        return "There is no wording floor, because no compared language has answers to its back-translation."
    return "There is no wording floor, because no ordered item has answers to two distinct English wordings."
