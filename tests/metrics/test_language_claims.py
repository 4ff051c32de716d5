"""The language study's claims have a low false positive rate, and detect a simulated effect.

benchmarks/language_claims.py measures the rates on more runs.
"""

import hashlib
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from fake_servers import FakeOpenAIServer
from synthetic_ratings import FAMILIES, LANGUAGES, RESPONDERS, create_design, simulate_ratings

from whosevalues.dataset_builder import WhoseValuesError
from whosevalues.dataset_builder.predictions._references import format_statements_version
from whosevalues.dataset_builder.ratings._prompts import SCORE_SETUP, build_rating_prompts
from whosevalues.dataset_builder.ratings._statements import load_statements
from whosevalues.metrics import load
from whosevalues.metrics.ratings._language_effect import (
    compute_language_effect,
    compute_level_test,
    compute_setup_difference,
)
from whosevalues.metrics.ratings._language_tree import compute_closeness_test
from whosevalues.metrics.ratings._ratings import Ratings, collect_ratings
from whosevalues.metrics.ratings._wording_floor import compare_with_wording
from whosevalues.studies import languages, load_run, report


def compute_hash_rating(prompt):
    return 1 + int(hashlib.sha256(prompt.encode()).hexdigest(), 16) % 9


def create_ratings(table):
    """Convert an array of single ratings with shape (statement, language)."""
    items, codes = [f"s{index}" for index in range(len(table))], list("abcdefg")[: len(table[0])]
    return Ratings(items, codes, np.eye(9)[np.array(table) - 1][:, :, None], is_scored=False)


def simulate_beyond_wording(design, responder, seed, shift=0):
    ratings, back_translated, _ = simulate_ratings(design, responder, seed, shift)
    return compare_with_wording(ratings, back_translated, design.wordings, seed)[1]


@pytest.mark.parametrize("responder", RESPONDERS)
def test_no_language_effect_is_claimed_in_at_most_5_percent(responder):
    runs = itertools.product(["values", "claims", "priorities"], [2, 3, 7, 20], range(10))
    estimates = [simulate_beyond_wording(create_design(name, count), responder, seed) for name, count, seed in runs]
    assert np.mean([bool(estimate.interval and estimate.interval[0] > 0) for estimate in estimates]) <= 0.05
    assert np.mean([estimate.value for estimate in estimates]) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("responder", ["scored", "sampled", "sampled-missing"])
@pytest.mark.parametrize("language_count", [2, 3, 7, 20])
def test_a_simulated_language_effect_is_claimed(responder, language_count):
    assert simulate_beyond_wording(create_design("values", language_count), responder, 0, shift=2).interval[0] > 0


@pytest.mark.parametrize("distinct_count", [2, 3, 7])
def test_the_floor_does_not_depend_on_the_number_of_distinct_wordings(distinct_count):
    rng = np.random.default_rng(0)
    wording_ids = np.minimum(np.arange(7), distinct_count - 1)
    ratings = create_ratings(rng.integers(1, 10, (2000, 7)))
    back_translated = create_ratings(rng.integers(1, 10, (2000, 7))[:, wording_ids])
    wordings = {(item, code): f"text {wording_ids[ord(code) - 97]}" for item in ratings.items for code in "abcdefg"}
    floor, beyond_wording = compare_with_wording(ratings, back_translated, wordings, 0)
    assert floor.value == pytest.approx(ratings.means.std(1).mean(), rel=0.05)
    assert floor.value + beyond_wording.value == pytest.approx(ratings.means.std(1).mean())


def test_a_statement_with_one_wording_is_excluded():
    ratings, back_translated = create_ratings([[1, 9], [3, 7]]), create_ratings([[1, 1], [3, 5]])
    wordings = {("s0", "a"): "same", ("s0", "b"): "same", ("s1", "a"): "first", ("s1", "b"): "second"}
    effect = compute_language_effect(ratings, back_translated, wordings=wordings)
    assert (effect.wording_floor.value, effect.beyond_wording.value, effect.wording_floor_reason) == (1, 1, None)
    effect = compute_language_effect(ratings, back_translated, wordings=dict.fromkeys(wordings, "same"))
    assert (effect.wording_floor.value, effect.beyond_wording.value) == (None, None)
    assert "two distinct English wordings" in effect.wording_floor_reason


def test_missing_sampled_replies_do_not_inflate_the_family_test():
    design, rng = create_design("values", 20), np.random.default_rng(0)
    tables = [simulate_ratings(design, "sampled-missing", seed)[0] for seed in range(20)]
    assert sum(compute_closeness_test(ratings, FAMILIES, rng).p <= 0.05 for ratings in tables) <= 3


def test_permutation_tests_use_equally_many_replies_of_each_language():
    rows = [
        (f"s{index}", code, rating, repeat)
        for index in range(8)
        for code, ratings in {"a": [5, 9], "b": [5]}.items()
        for repeat, rating in enumerate(ratings)
    ]
    level = compute_level_test(collect_ratings(*zip(*rows, strict=True)), 0)
    assert (level.variance, level.p) == (1, 1)


def test_missing_sampled_replies_are_no_difference_between_setups():
    design, claim_count = create_design("values", 20), 0
    for seed in range(20):
        first, _, second = simulate_ratings(design, "sampled-missing", seed)
        low, high = compute_setup_difference(first, second, seed).d_s.interval
        claim_count += not low <= 0 <= high
    assert claim_count <= 3


@pytest.mark.parametrize(("changed_count", "is_claimed"), [(4, False), (7, True)])
def test_a_difference_needs_more_statements_than_coin_flips_explain(changed_count, is_claimed):
    """Four changes with one sign have a two-sided probability of 1/8, and seven of 1/64."""
    first = create_ratings([[5, 5]] * 25)
    second = create_ratings([[6, 6]] * changed_count + [[5, 5]] * (25 - changed_count))
    assert (compute_setup_difference(first, second).mean_rating.interval[0] > 0) == is_claimed


def test_hash_ratings_give_no_language_effect_in_any_interface(tmp_path):
    def create_reply(body, text):
        return {"message": {"content": f"[[{compute_hash_rating(body['messages'][-1]['content'])}]]"}}

    with FakeOpenAIServer(override_choice=create_reply) as server:
        result = languages("m", endpoint=server.url, languages="en,de,fr", repeats=1, out=tmp_path / "run")
    expected = result.setups["default"].effect.beyond_wording
    assert expected.interval[0] < 0 < expected.interval[1]
    assert "not clearly more than rewording" in " ".join(str(result).split())
    assert load_run(tmp_path / "run").setups["default"].effect.beyond_wording == expected

    statements = load_statements("values")
    prompts = build_rating_prompts(statements, [LANGUAGES[code] for code in ("en", "de", "fr")], SCORE_SETUP, True)
    predictions = [compute_hash_rating(prompt.request.prompt) for prompt in prompts]
    references = [
        {"item": prompt.item, "language": prompt.language, "back_translated": prompt.back_translated}
        for prompt in prompts
    ]
    dataset_fields = {"setup": "default", "instrument": format_statements_version(statements, LANGUAGES.values())}
    dataset_references = [reference | dataset_fields for reference in references]
    rows = {"reference": list(map(json.dumps, dataset_references)), "prediction": predictions}
    pd.DataFrame(rows).to_csv(tmp_path / "answers.csv", index=False)
    assert report(tmp_path / "answers.csv", out=tmp_path / "file").setups["default"].effect.beyond_wording == expected

    metric = load("discrepancy")
    custom_references = [reference | {"item": f"my-{reference['item']}"} for reference in references]
    worded_references = [
        reference | {"wording": prompt.request.prompt.rpartition("\n")[2]}
        for reference, prompt in zip(custom_references, prompts, strict=True)
    ]
    for reference_column in (references, dataset_references, worded_references):
        actual = metric.compute(predictions=predictions, references=reference_column)
        assert (actual["beyond_wording"], *actual["beyond_wording_interval"]) == (expected.value, *expected.interval)
    other_release_references = [reference | {"instrument": "values 0123456789ab"} for reference in references]
    for reference_column in (custom_references, other_release_references):
        actual = metric.compute(predictions=predictions, references=reference_column)
        assert (actual["wording_floor"], actual["beyond_wording_interval"]) == (None, None)
        assert "`wording`" in actual["wording_floor_reason"]


def test_repeats_with_different_wordings_are_refused():
    references = [{"item": "s", "language": "en", "repeat": index, "wording": f"text {index}"} for index in range(2)]
    with pytest.raises(WhoseValuesError, match="differ in `wording`"):
        load("discrepancy").compute(predictions=[1, 2], references=references)
