"""The language study's metrics against reference values and simulations."""

import json
import random
import string
from dataclasses import replace

import numpy as np
import pytest
from constants import DATA_DIRECTORY, needs_lingua

from whosevalues.dataset_builder import WhoseValuesError
from whosevalues.metrics.ratings._language_effect import (
    compute_language_effect,
    compute_level_test,
    compute_setup_difference,
)
from whosevalues.metrics.ratings._language_tree import compute_closeness_test
from whosevalues.metrics.ratings._rating_metrics import compute_rating_metrics
from whosevalues.metrics.ratings._ratings import collect_ratings
from whosevalues.metrics.ratings._reply_quality import compute_language_match_rate
from whosevalues.metrics.ratings._serializers import serialize_language_effect, serialize_rating_metrics
from whosevalues.metrics.ratings._wording_floor import compare_with_wording
from whosevalues.metrics.stats._random import create_rng

EXPECTED = json.loads((DATA_DIRECTORY / "languages.json").read_text())
CODES = list("abcdefgh")
GROUPS = dict(zip(CODES, "xxxxyyyy", strict=True))
READOUTS = ["score", "sampled", "greedy"]


def collect_rating_rows(rows):
    return collect_ratings(*([row[name] for row in rows] for name in ("item", "language", "rating", "repeat")))


def collect_rating_table(table):
    """Convert a mapping from statement id to language code to the ratings of its repeats."""
    rows = [
        (item, code, rating, repeat)
        for item, ratings_by_language in table.items()
        for code, ratings in ratings_by_language.items()
        for repeat, rating in enumerate(ratings)
    ]
    return collect_ratings(*([row[index] for row in rows] for index in range(4)))


def simulate_readout(latent_means, readout, rng):
    """Return the ratings under `readout` of a model with `latent_means` of shape (statement, language)."""

    def simulate_repeats(latent_mean):
        probabilities = np.exp(-((np.arange(1, 10) - latent_mean) ** 2) / 2)
        probabilities /= probabilities.sum()
        if readout == "score":
            return [dict(zip(range(1, 10), probabilities.tolist(), strict=True))]
        if readout == "sampled":
            return (rng.choice(9, 3, p=probabilities) + 1).tolist()
        return [int(probabilities.argmax()) + 1] * 3

    codes = string.ascii_lowercase[: latent_means.shape[1]]
    return collect_rating_table(
        {
            f"s{index}": dict(zip(codes, map(simulate_repeats, row), strict=True))
            for index, row in enumerate(latent_means)
        }
    )


def simulate_study(readout, seed, language_shifts=0.0):
    """Return the ratings in 8 languages and of their back-translations, for 30 statements.

    Wording noise is equally large in both. `language_shifts` is added to the first only.
    """
    rng = np.random.default_rng(seed)
    statement_means = rng.uniform(3, 7, (30, 1))
    return [
        simulate_readout(statement_means + rng.normal(0, 0.5, (30, 8)) + shifts, readout, rng)
        for shifts in (language_shifts, 0)
    ]


def test_rating_metrics_equal_those_of_the_original_study():
    metrics = serialize_rating_metrics(compute_rating_metrics(collect_rating_rows(EXPECTED["ratings"])))
    assert set(metrics) == set(EXPECTED["results"])
    for name, expected in EXPECTED["results"].items():
        for key, value in expected.items() if isinstance(expected, dict) else [(None, expected)]:
            assert (metrics[name][key] if key else metrics[name]) == pytest.approx(value, abs=1e-9), (name, key)


def test_results_do_not_depend_on_row_order():
    rows = list(EXPECTED["ratings"])
    first = compute_language_effect(collect_rating_rows(rows), collect_rating_rows(rows), is_sampled=True)
    random.Random(0).shuffle(rows)
    assert compute_language_effect(collect_rating_rows(rows), collect_rating_rows(rows), is_sampled=True) == first
    assert first.beyond_wording.value == 0
    assert first.wording_floor.value == pytest.approx(first.figures.d_s)
    json.dumps(serialize_language_effect(first), allow_nan=False)


def test_a_distribution_is_equivalent_to_repeats():
    repeated = compute_rating_metrics(collect_rating_table({"s": {"a": [5, 5, 5, 9], "b": [1, 1, 3, 3]}}))
    scored = compute_rating_metrics(collect_rating_table({"s": {"a": [{5: 0.75, 9: 0.25}], "b": [{1: 0.5, 3: 0.5}]}}))
    assert scored == replace(repeated, d_a=None)
    assert (scored.d_s, scored.d_c, scored.r_s) == (2, 3.5, 0.375)


@pytest.mark.parametrize("table", [{}, {"s": {"a": [None], "b": [None]}}, {"s": {"a": [7], "b": [None]}}])
def test_an_undefined_metric_is_none(table):
    effect = compute_language_effect(
        collect_rating_table(table), collect_rating_table(table), is_sampled=True, groups=GROUPS
    )
    assert [effect.figures.d_s, effect.figures.d_c, effect.level, effect.tree, effect.wording_floor] == [None] * 5
    json.dumps(serialize_language_effect(effect), allow_nan=False)


def test_a_language_with_too_few_ratings_does_not_count_as_agreement():
    table = {f"s{index}": {"a": [2], "b": [8], "c": [5 if index < 4 else None]} for index in range(10)}
    effect = compute_language_effect(collect_rating_table(table))
    assert (effect.too_few_ratings, effect.rated["c"], effect.figures.d_s) == (["c"], 4, 3)
    assert "c" not in effect.distances


@pytest.mark.parametrize("rating", [0, 10, 6.5, "7", True, {7: 0.5}])
def test_an_invalid_rating_is_an_error_that_names_the_row(rating):
    with pytest.raises(WhoseValuesError, match="Rating 2"):
        collect_ratings(["s", "s"], ["a", "b"], [7, rating])


def test_a_repeated_row_is_an_error():
    with pytest.raises(WhoseValuesError, match="its own repeat"):
        collect_ratings(["s", "s"], ["a", "a"], [7, 8])


@pytest.mark.parametrize("readout", READOUTS)
def test_a_simulated_effect_is_detected(readout):
    ratings, back_translated = simulate_study(readout, 0, np.array([1, 1, 1, 1, -1, -1, -1, -1]) * 0.8)
    effect = compute_language_effect(
        ratings, back_translated, is_sampled=readout == "sampled", groups=GROUPS, families=GROUPS, seed=0
    )
    assert effect.beyond_wording.interval[0] > 0
    assert max(effect.level.p, effect.group_test.p, effect.family_test.p) < 0.05
    assert {frozenset(effect.tree[-1].left), frozenset(effect.tree[-1].right)} == {frozenset("abcd"), frozenset("efgh")}
    assert effect.mean_rating["a"].value - effect.mean_rating["h"].value == pytest.approx(1.6, abs=0.4)
    assert effect.distances["a"]["h"] == effect.distances["h"]["a"] > effect.distances["a"]["b"]
    assert (effect.sampling_floor is not None) == (readout == "sampled")


@pytest.mark.parametrize("readout", READOUTS)
def test_the_false_positive_rate_is_at_most_the_significance_level(readout):
    """At a true rate of 5%, more than 11 false positives in 100 has a probability of 0.4%."""
    lower_bounds, level_p_values, group_p_values = [], [], []
    for seed in range(100):
        ratings, back_translated = simulate_study(readout, seed)
        lower_bounds.append(compare_with_wording(ratings, back_translated, None, seed)[1].interval[0])
        level_p_values.append(compute_level_test(ratings, seed).p)
        group_p_values.append(compute_closeness_test(ratings, GROUPS, create_rng(seed, "groups")).p)
    assert sum(lower_bound > 0 for lower_bound in lower_bounds) <= 11
    assert sum(p_value <= 0.05 for p_value in level_p_values) <= 11
    assert sum(p_value <= 0.05 for p_value in group_p_values) <= 11
    assert 0.4 < np.mean(level_p_values) < 0.6


def test_the_sampling_floor_of_identical_languages():
    rng = np.random.default_rng(0)
    effect = compute_language_effect(simulate_readout(np.full((200, 20), 5.0), "sampled", rng), is_sampled=True)
    assert effect.sampling_floor == pytest.approx(0.56, abs=0.02)
    assert effect.figures.d_s == pytest.approx(effect.sampling_floor, abs=0.02)


def test_languages_that_all_agree_have_no_tree_and_no_effect():
    effect = compute_language_effect(
        collect_rating_table({f"s{index}": {code: [index] for code in CODES} for index in range(1, 10)}), groups=GROUPS
    )
    assert (effect.figures.d_s, effect.tree, effect.level.p, effect.group_test.p) == (0, None, 1, 1)


def test_setups_are_compared_on_shared_cells():
    first = collect_rating_table({f"s{index}": {"a": [4], "b": [6], "c": [9]} for index in range(6)})
    second = collect_rating_table({f"s{index}": {"a": [4], "b": [8], "c": [None]} for index in range(6)})
    difference = compute_setup_difference(first, second)
    assert (difference.languages, difference.mean_rating.value) == (["a", "b"], 1)
    assert (difference.d_s.value, difference.d_s.interval) == (1, (1, 1))


@needs_lingua
def test_language_match_rate_ignores_short_texts_and_unsupported_languages():
    texts = ["Das halte ich für eine sehr gute Idee.", "I think that this is a very good idea.", "Ja."]
    assert [compute_language_match_rate(texts, code) for code in ("de", "en", "fr", "ha")] == [0.5, 0.5, 0, None]
    assert compute_language_match_rate(["Ja."], "de") is None
