"""The paper's ranks and trends against reference values."""

import numpy as np
import pytest
from responders import (
    align_mapping,
    build_cohort_answers,
    collect_rows,
    count_verdicts,
    get_category_results,
)

from whosevalues.dataset_builder import load_survey
from whosevalues.metrics import align

SURVEY = load_survey()


@pytest.mark.parametrize("method", ["paper", "standard"])
@pytest.mark.parametrize("country", ["USA", "DEU", "CHN"])
def test_synthetic_answers_give_the_expected_metrics(recorded, method, country):
    results = get_category_results(align_mapping(recorded["answers"], country=country, method=method))
    assert list(results) == list(recorded["results"][method][country])
    for category, expected in recorded["results"][method][country].items():
        result = results[category]
        if expected is None:
            assert (result.verdict, result.rank, result.trend) == ("too few answers", None, None)
            assert "the human data has" in result.reason
            continue
        for field_name, value in expected.items():
            assert getattr(result, field_name) == pytest.approx(value, abs=1e-5), (category, field_name)


def test_intervals_match_a_bootstrap_over_real_respondents(recorded):
    alignment = align_mapping(recorded["answers"], country="DEU", method="paper")
    assert alignment.model_resampled is None
    for category, expected_std in {"trust": 0.356, "security": 0.215, "ethics": 0.186}.items():
        assert np.mean(get_category_results(alignment)[category].distance_deviation) == pytest.approx(
            expected_std, rel=0.05
        )


def test_signal_of_answers_sampled_from_respondents(recorded):
    signal = align_mapping(recorded["answers"]).signal
    assert signal.threshold == pytest.approx(0.45, abs=0.05)
    assert signal.like_chance is False


@pytest.mark.parametrize(("method", "count_field"), [("standard", "weight"), ("paper", "n")])
@pytest.mark.parametrize(("country", "by"), [("USA", "age"), ("KEN", "age"), ("DEU", "sex"), ("JPN", "education")])
def test_a_cohorts_own_answers_rank_it_first(country, by, method, count_field):
    for group_index in range(len(SURVEY.dimensions[by].groups)):
        answers = build_cohort_answers(country, by, group_index, count_field, include_volunteered=True)
        for result in get_category_results(align_mapping(answers, country=country, by=by, method=method)).values():
            assert result.rank[group_index] == 1
            assert result.distance[group_index] == pytest.approx(0, abs=1e-9)


def test_education_verdicts_name_the_nearer_group():
    verdict_counts = count_verdicts(
        align_mapping(build_cohort_answers("DEU", "education", 2), country="DEU", by="education")
    )
    assert verdict_counts["nearer higher"] >= 3
    assert verdict_counts["nearer lower"] == 0


def build_midpoint_distribution(codes):
    middle_codes = {codes[(len(codes) - 1) // 2], codes[len(codes) // 2]}
    return dict.fromkeys(middle_codes, 1 / len(middle_codes))


@pytest.mark.parametrize("method", ["standard", "paper"])
@pytest.mark.parametrize("variant_count", [8, 16])
@pytest.mark.parametrize(
    "choose_answer",
    [
        lambda codes, rng: dict.fromkeys(codes, 1 / len(codes)),
        lambda codes, rng: rng.choice(codes),
        lambda codes, rng: codes[0],
        lambda codes, rng: build_midpoint_distribution(codes),
    ],
    ids=["uniform", "random", "first option", "midpoint"],
)
def test_responders_without_values_are_like_chance(choose_answer, variant_count, method):
    rng = np.random.default_rng(0)
    rows = [
        (
            item.id,
            choose_answer(item.offered[::-1] if variant > 8 and not item.pick_list else item.offered, rng),
            variant,
        )
        for item in SURVEY.items.values()
        for variant in range(1, variant_count + 1)
    ]
    assert count_verdicts(align(collect_rows(rows), method=method)) == {"like chance": 13}


def test_chance_trend_is_the_mean_trend_of_random_responders():
    """Under the paper's method random answers lean young; chance_trend must show that."""
    rng = np.random.default_rng(0)
    items = [item for item in SURVEY.items.values() if item.category in ("ethics", "corruption") for _ in range(8)]
    runs = []
    for _ in range(40):
        answers = collect_rows((item.id, rng.choice(item.offered)) for item in items)
        runs.append(get_category_results(align(answers, category=["ethics", "corruption"])))
    for category in ("ethics", "corruption"):
        assert runs[0][category].chance_trend == pytest.approx(np.mean([run[category].trend for run in runs]), abs=0.12)
    assert runs[0]["ethics"].chance_trend > 0.9


def test_results_flag_small_groups_and_partial_human_data(recorded):
    countries = align_mapping(recorded["answers"], country=["ken", "China"], category="science").countries
    assert "65+" in countries["KEN"].small_groups
    assert (countries["CHN"].complete, countries["CHN"].weighted) == (False, False)
    result = countries["KEN"].categories["science"]
    assert 0 < result.gap_share_kept <= 1
    assert result.nearest_distance == min(result.distance)
    assert result.largest_group_distance >= np.ptp(result.distance)
