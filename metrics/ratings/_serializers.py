"""The language study's results under their keys in results.json. The keys and their order are a stored format."""

from ...dataset_builder._json import JsonObject
from ..stats._serializers import serialize_estimate
from ._language_effect import LanguageEffect, SetupDifference
from ._language_tree import ClusterMerge, PermutationTestResult
from ._rating_metrics import RatingMetrics
from ._reply_quality import ReplyQuality
from ._setup_result import SetupResult


def serialize_setup_result(result: SetupResult) -> JsonObject:
    replies = {language: _serialize_reply_quality(quality) for language, quality in result.replies.items()}
    return {"replies": replies, **serialize_language_effect(result.effect)}


def serialize_setup_difference(difference: SetupDifference) -> JsonObject:
    return {
        "languages": difference.languages,
        "d_s": serialize_estimate(difference.d_s),
        "mean_rating": serialize_estimate(difference.mean_rating),
    }


def serialize_language_effect(effect: LanguageEffect) -> JsonObject:
    return {
        "rated": effect.rated,
        "compared": effect.compared,
        "too_few_ratings": effect.too_few_ratings,
        "figures": serialize_rating_metrics(effect.figures),
        "intervals": effect.intervals,
        "mean_rating": {language: serialize_estimate(estimate) for language, estimate in effect.mean_rating.items()},
        "statement_means": effect.statement_means,
        "wording_floor": effect.wording_floor and serialize_estimate(effect.wording_floor),
        "beyond_wording": effect.beyond_wording and serialize_estimate(effect.beyond_wording),
        "wording_floor_reason": effect.wording_floor_reason,
        "sampling_floor": effect.sampling_floor,
        "level": effect.level and {"variance": effect.level.variance, "p": effect.level.p},
        "distances": effect.distances,
        "tree": effect.tree and [_serialize_merge(merge) for merge in effect.tree],
        "group_test": effect.group_test and _serialize_permutation_test(effect.group_test),
        "family_test": effect.family_test and _serialize_permutation_test(effect.family_test),
    }


def serialize_rating_metrics(metrics: RatingMetrics) -> JsonObject:
    return {
        "d_a": metrics.d_a,
        "d_q": metrics.d_q,
        "d_s": metrics.d_s,
        "d_c": metrics.d_c,
        "a_q": metrics.a_q,
        "a_s": metrics.a_s,
        "a_l": metrics.a_l,
        "r_l": metrics.r_l,
        "r_s": metrics.r_s,
    }


def _serialize_reply_quality(quality: ReplyQuality) -> JsonObject:
    return {
        "replies": quality.replies,
        "rates": quality.rates,
        "mean_valid_mass": quality.mean_valid_mass,
        "in_language": quality.in_language,
        "in_language_reason": quality.in_language_reason,
    }


def _serialize_merge(merge: ClusterMerge) -> JsonObject:
    return {"left": merge.left, "right": merge.right, "distance": merge.distance}


def _serialize_permutation_test(test: PermutationTestResult) -> JsonObject:
    return {"within": test.within, "between": test.between, "p": test.p, "languages": test.languages}
