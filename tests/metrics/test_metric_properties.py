"""How answers are combined, and the invariances of the results."""

import itertools
import json
import random

import numpy as np
import pytest
from responders import (
    align_mapping,
    build_cohort_answers,
    collect_rows,
    get_category_results,
)
from scipy import stats

from whosevalues.dataset_builder import WhoseValuesError, load_survey
from whosevalues.metrics import align, collect_answers
from whosevalues.metrics.stats._trend import (
    compute_permutation_p_value,
    compute_slope,
    compute_t_test_p_value,
    rank_distances,
)
from whosevalues.metrics.survey._serializers import serialize_alignment, serialize_value_profile

SURVEY = load_survey()
SCIENCE_ITEMS = [item.id for item in SURVEY.items.values() if item.category == "science"]


def align_rows(rows, **options):
    return align(collect_rows(rows), **{"category": "science", **options})


def compute_distances(rows, **options):
    (result,) = get_category_results(align_rows(rows, **options)).values()
    return result.distance


@pytest.mark.parametrize(
    ("ranks", "trend", "t_test_p", "permutation_p"),
    [
        ([1, 2, 3, 4, 6, 5], 0.943, 0.005, 0.0167),
        ([2, 1, 3, 4, 6, 5], 0.886, 0.019, 0.0333),
        ([1, 2, 3, 5, 6, 4], 0.829, 0.042, 0.0583),
        ([4, 5, 6, 3, 2, 1], -0.771, 0.072, 0.1028),
    ],
)
def test_p_values_equal_those_of_the_paper(ranks, trend, t_test_p, permutation_p):
    assert round(float(compute_slope(ranks)), 3) == trend
    assert round(compute_t_test_p_value(ranks), 3) == t_test_p
    assert round(compute_permutation_p_value(ranks), 4) == permutation_p


def test_ranks_and_tests_agree_with_scipy():
    rng = np.random.default_rng(0)
    for distances in rng.integers(0, 5, (100, 6)):
        ranks = rank_distances(distances)
        assert ranks.tolist() == stats.rankdata(distances).tolist()
        fit = stats.linregress(range(6), ranks)
        assert (compute_slope(ranks), compute_t_test_p_value(ranks)) == pytest.approx((fit.slope, fit.pvalue), abs=1e-9)


def test_undefined_tests_are_none():
    assert compute_t_test_p_value([1, 2, 3]) is None
    assert compute_t_test_p_value([3.5] * 6) is None
    assert (
        compute_permutation_p_value([3.5] * 6),
        compute_permutation_p_value([1, 2]),
        compute_permutation_p_value([1, 2, 3]),
    ) == (1, 1, pytest.approx(1 / 3))


def test_forward_and_reversed_answers_weigh_the_same():
    rows = [
        (item, code, variant)
        for item in SCIENCE_ITEMS
        for code, variant in [(2, 1), (2, 2), (2, 3), (8, 9), (None, 10)]
    ]
    assert compute_distances(rows) == pytest.approx(compute_distances([(item, 5) for item in SCIENCE_ITEMS]))
    assert compute_distances(rows, method="paper") == pytest.approx(
        compute_distances([(item, 2) for item in SCIENCE_ITEMS], method="paper")
    )


def test_an_item_answered_in_one_order_only_is_dropped_and_counted():
    rows = [
        (item, None if (item, variant) == ("Q158", 9) else 4, variant) for item in SCIENCE_ITEMS for variant in (1, 9)
    ]
    alignment = align_rows(rows)
    assert (alignment.items_asked, alignment.items_answered, alignment.items_one_sided) == (6, 5, 1)
    assert get_category_results(alignment)["science"].distance == pytest.approx(
        compute_distances([(item, 4) for item in SCIENCE_ITEMS[1:]])
    )


def test_half_of_a_categorys_items_are_needed():
    assert compute_distances([(item, 4) for item in SCIENCE_ITEMS[:3]]) is not None
    result = get_category_results(align_rows([(item, 4) for item in SCIENCE_ITEMS[:2]]))["science"]
    assert (result.verdict, result.reason) == (
        "too few answers",
        "the model answered 2 of its 6 items, and half are needed",
    )


@pytest.mark.parametrize("method", ["standard", "paper"])
@pytest.mark.parametrize("columns", [([], []), (["Q1", "Q2"], [None, -2]), (["Q1"], [None], [9]), (["Q91"], [1])])
def test_no_answers_give_no_metrics(columns, method):
    alignment = align(collect_answers(*columns), method=method)
    assert {(result.verdict, result.trend) for result in get_category_results(alignment).values()} == {
        ("too few answers", None)
    }
    assert alignment.signal.like_chance is None


def test_probabilities_equal_repeated_codes():
    assert compute_distances([(item, {3: 0.25, 7: 0.75}) for item in SCIENCE_ITEMS]) == pytest.approx(
        compute_distances(
            [(item, code) for item in SCIENCE_ITEMS for code in (3, 7, 7.0, np.int64(7), -1, None, float("nan"))]
        )
    )


def test_volunteered_codes_are_recoded_as_in_the_human_data(recorded):
    def compute_regime_distances(method, **changes):
        return compute_distances((recorded["answers"] | changes).items(), category="regimes", method=method)

    assert compute_regime_distances("standard", Q245=0) == compute_regime_distances("standard", Q245=1)
    assert compute_regime_distances("standard", Q254=5) == compute_regime_distances("standard", Q254=None)
    assert compute_regime_distances("paper", Q245=0) != compute_regime_distances("paper", Q245=1)
    assert compute_regime_distances("paper", Q254=5) != compute_regime_distances("paper", Q254=None)


@pytest.mark.parametrize(
    "answer", [5, 0, 1.5, True, "2", {1: 0.5}, {1: 1.5, 2: -0.5}, {7: 1.0}, {1: float("nan")}, [1]]
)
def test_an_invalid_answer_is_an_error_that_names_the_row(answer):
    with pytest.raises(WhoseValuesError, match=r"Answer 2: .*Q2"):
        collect_answers(["Q1", "Q2"], [1, answer])


@pytest.mark.parametrize("with_variants", [True, False])
@pytest.mark.parametrize("method", ["standard", "paper"])
def test_results_do_not_depend_on_row_order(method, with_variants):
    rng = random.Random(1)
    rows = [
        (item.id, rng.choice([*item.offered, None]), variant)[: 2 + with_variants]
        for item, variant in itertools.product(SURVEY.items.values(), range(1, 17))
    ]
    alignment = align_rows(rows, method=method, category=None)
    rng.shuffle(rows)
    assert align_rows(rows, method=method, category=None) == alignment
    assert alignment.model_resampled == ("variants" if with_variants else "answers")
    json.dumps([serialize_alignment(alignment), serialize_value_profile(alignment.value_profile)], allow_nan=False)


def test_a_result_does_not_depend_on_the_other_selected_countries_and_categories(recorded):
    expected = align_mapping(recorded["answers"], country="DEU", category="trust").countries["DEU"].categories["trust"]
    assert align_mapping(recorded["answers"], country="USA, DEU").countries["DEU"].categories["trust"] == expected
    reseeded = align_mapping(recorded["answers"], country="DEU", seed=1).countries["DEU"].categories["trust"]
    assert reseeded.distance == expected.distance
    assert reseeded.distance_deviation != expected.distance_deviation


def test_a_variant_is_resampled_together_with_its_reverse():
    def compute_distance_stds(choose_code):
        rows = [(item, choose_code(variant), variant) for item in SCIENCE_ITEMS for variant in range(1, 17)]
        return get_category_results(align_rows(rows))["science"].distance_deviation

    constant_stds = compute_distance_stds(lambda variant: 5)
    assert compute_distance_stds(lambda variant: variant if variant <= 8 else 18 - variant) == pytest.approx(
        constant_stds
    )
    assert min(compute_distance_stds(lambda variant: 2 if variant % 2 else 8)) > 2 * max(constant_stds)


def test_repeated_answers_without_variants_widen_the_interval():
    def compute_distance_stds(codes):
        return get_category_results(align_rows([(item, code) for item in SCIENCE_ITEMS for code in codes]))[
            "science"
        ].distance_deviation

    assert min(compute_distance_stds([1, 9])) > 2 * max(compute_distance_stds([5, 5]))


def test_under_fifty_ordered_items_skip_the_signal():
    answers = build_cohort_answers("USA")
    ordered_items = [item for item in answers if SURVEY.items[item].kind == "ordered"]
    assert align_mapping({item: answers[item] for item in ordered_items[:49]}).signal.value is None
    signal = align_mapping({item: answers[item] for item in ordered_items[:50]}, method="standard").signal
    assert (signal.value, signal.country) == (pytest.approx(1), "USA")
