"""A `LanguageComparison` under its keys in results.json. The keys and their order are a stored format."""

from ....dataset_builder._json import JsonObject
from ...stats._serializers import serialize_estimate
from .._serializers import serialize_similarity_shift, serialize_value_profile
from ..profile._similarity import SimilarityShift
from ._results import ItemChange, LanguageComparison, LanguageDiscrepancy, LanguageResult, PersonaShifts


def serialize_language_comparison(comparison: LanguageComparison) -> JsonObject:
    """Return the keys "languages", by code, and "language_discrepancy"."""
    return {
        "languages": {code: _serialize_language_result(result) for code, result in comparison.languages.items()},
        "language_discrepancy": _serialize_discrepancy(comparison.discrepancy),
    }


def _serialize_language_result(result: LanguageResult) -> JsonObject:
    return {
        "value_profile": serialize_value_profile(result.value_profile),
        "target_countries": result.target_countries,
        "assumed_target_countries": result.assumed_target_countries,
        "similarity_shift": result.similarity_shift and _serialize_shift(result.similarity_shift),
        "no_shift_reason": result.no_shift_reason,
        "largest_changes": list(map(_serialize_item_change, result.largest_changes)),
        "identity_shifts": {
            country: {label: _serialize_shift(shift) for label, shift in shift_by_label.items()}
            for country, shift_by_label in result.identity_shifts.items()
        },
        "persona_shifts": {
            country: {label: _serialize_persona_shifts(shifts) for label, shifts in shifts_by_label.items()}
            for country, shifts_by_label in result.persona_shifts.items()
        },
    }


def _serialize_persona_shifts(shifts: PersonaShifts) -> JsonObject:
    return {
        "item_count": shifts.item_count,
        "language_alone": shifts.language_alone and _serialize_shift(shifts.language_alone),
        "persona_in_english": shifts.persona_in_english and _serialize_shift(shifts.persona_in_english),
        "both": shifts.both and _serialize_shift(shifts.both),
    }


def _serialize_shift(shift: SimilarityShift) -> JsonObject:
    return serialize_similarity_shift(shift) | {"exceeds_noise": shift.exceeds_noise}


def _serialize_item_change(change: ItemChange) -> JsonObject:
    return {
        "item": change.item,
        "english_mean": change.english_mean,
        "language_mean": change.language_mean,
        "target_mean": change.target_mean,
        "back_translated_mean": change.back_translated_mean,
    }


def _serialize_discrepancy(result: LanguageDiscrepancy) -> JsonObject:
    return {
        "languages": result.languages,
        "excluded_languages": result.excluded_languages,
        "item_count": result.item_count,
        "discrepancy": serialize_estimate(result.discrepancy),
        "wording_languages": result.wording_languages,
        "wording_item_count": result.wording_item_count,
        "wording_floor": serialize_estimate(result.wording_floor),
        "beyond_wording": serialize_estimate(result.beyond_wording),
        "exceeds_wording": result.exceeds_wording,
        "reason": result.reason,
    }
