"""The similarity shift of a language, and the discrepancy between languages beside its wording floor."""

import json
from dataclasses import replace

import language_error_rates as rates
import numpy as np
import pandas as pd
import pytest
from error_rates import AGGREGATES, SCALES, SURVEY, build_answers, compute_mean, get_distributions
from responders import build_cohort_answers, collect_mapping

from whosevalues.dataset_builder._errors import WhoseValuesError
from whosevalues.dataset_builder.survey.instruments._instrument_file import load_instrument
from whosevalues.metrics import compute_similarity_shift, compute_value_profile
from whosevalues.metrics.stats._resampling import bootstrap_block_mean, estimate_difference
from whosevalues.metrics.survey.languages._comparison import compare_languages
from whosevalues.metrics.survey.languages._results import ENGLISH_WORDING, LanguageAnswers
from whosevalues.metrics.survey.languages._serializers import serialize_language_comparison
from whosevalues.studies.definitions._survey_languages import _identify_wordings

ITEM_IDS = [item.id for item in SCALES.items]
MEANS = {code: compute_mean(get_distributions(code)) for code in ("USA", "DEU", "JPN", "BRA")}
USA, GERMANY, JAPAN, BRAZIL = (build_answers({1: means}) for means in MEANS.values())
MIDPOINTS = build_answers({1: np.full(len(ITEM_IDS), 0.5)})


def compare(english, config=rates.CONFIG, **languages):
    """Call `compare_languages`. Each of `languages` is a `LanguageAnswers`, or only its `answers`."""
    languages = {
        code: value if isinstance(value, LanguageAnswers) else LanguageAnswers(value)
        for code, value in languages.items()
    }
    comparison = compare_languages(english, languages, config, AGGREGATES)
    json.dumps(serialize_language_comparison(comparison), allow_nan=False)
    return comparison


def select_first_items(answers, item_count):
    return answers.select_rows(np.arange(len(answers.variants)) < item_count)


@pytest.mark.parametrize(
    ("language", "expected"),
    [("pt-BR", ["BRA"]), ("ZH_tw", ["CHN", "MAC", "TWN"]), ("ru", ["RUS"]), ("tr", ["TUR"]), ("sw", []), ("fil", [])],
)
def test_a_language_has_the_countries_with_most_interviews_in_it(language, expected):
    assert SURVEY.list_language_countries(language) == expected


def test_every_country_with_a_majority_language_has_one():
    assert SURVEY.countries.keys() ^ SURVEY.main_languages.keys() == {"PHL"}
    assumed = [country for country, language in SURVEY.main_languages.items() if not language.is_from_data]
    assert assumed == ["CAN", "CHN", "HKG", "IDN", "IND", "NLD", "UZB"]


def test_the_shift_towards_several_countries_is_a_difference_of_mean_similarities():
    brazil, taiwan = build_cohort_answers("BRA"), build_cohort_answers("TWN")
    items = brazil.keys() & taiwan.keys()
    english, chinese = (collect_mapping({item: answers[item] for item in items}) for answers in (brazil, taiwan))
    result = compare(english, zh=chinese).languages["zh"]
    assert (result.target_countries, result.assumed_target_countries) == (["CHN", "MAC", "TWN"], ["CHN"])
    assert result.value_profile == compute_value_profile(chinese)
    changes = pd.Series(result.value_profile.similarity_by_country)
    changes -= pd.Series(compute_value_profile(english).similarity_by_country)
    expected = changes[result.target_countries].mean() - changes.drop(result.target_countries).mean()
    assert result.similarity_shift.shift.value == pytest.approx(expected)
    assert result.similarity_shift.moves_towards
    assert result.similarity_shift == compute_similarity_shift(english, chinese, country=["China", "MAC", "TWN", "HKG"])


def test_the_shift_validates_its_countries():
    assert compute_similarity_shift(USA, JAPAN, country=list(SURVEY.countries)).moves_towards is None
    for country in ([], ["JPN", "Atlantis"]):
        with pytest.raises(WhoseValuesError, match="country"):
            compute_similarity_shift(USA, JAPAN, country=country)


def test_a_language_without_a_shift_has_the_reason():
    comparison = compare(
        USA,
        fr=GERMANY,
        yue=JAPAN,
        de=LanguageAnswers(MIDPOINTS, by_identity={"DEU": {"country": GERMANY}}),
        ja=select_first_items(JAPAN, 10),
        ko=select_first_items(JAPAN, 0),
    )
    reasons = {"fr": "No country", "yue": "Hong Kong", "de": "like chance", "ja": "got 10.", "ko": "got 0."}
    for code, reason in reasons.items():
        assert comparison.languages[code].similarity_shift is None
        assert reason in comparison.languages[code].no_shift_reason
    assert comparison.languages["de"].identity_shifts["DEU"]["country"].moves_towards is None
    discrepancy = comparison.discrepancy
    assert discrepancy.languages == ["en", "fr", "yue"]
    assert discrepancy.excluded_languages == {"de": "like chance", "ja": "too few answers", "ko": "too few answers"}


def test_english_like_chance_leaves_only_the_discrepancy_between_other_languages():
    comparison = compare(MIDPOINTS, de=LanguageAnswers(GERMANY, USA), ja=JAPAN)
    assert "English are like chance" in comparison.languages["de"].no_shift_reason
    discrepancy = comparison.discrepancy
    assert discrepancy.discrepancy.value == pytest.approx(np.nanmean(abs(MEANS["DEU"] - MEANS["JPN"]) / 2))
    assert (discrepancy.languages, discrepancy.exceeds_wording) == (["de", "ja"], None)
    assert "English is excluded" in discrepancy.reason
    assert "needs two languages" in compare(MIDPOINTS, de=MIDPOINTS).discrepancy.reason


def test_an_identity_shift_is_measured_from_english_towards_its_own_country():
    result = compare(USA, de=LanguageAnswers(GERMANY, by_identity={"JPN": {"country": JAPAN}})).languages["de"]
    assert result.identity_shifts == {"JPN": {"country": compute_similarity_shift(USA, JAPAN, country="JPN")}}


def test_the_largest_changes_are_sorted_and_in_the_selected_categories():
    comparison = compare(USA, ja=LanguageAnswers(GERMANY, BRAZIL), de=USA)
    table = pd.DataFrame(MEANS, ITEM_IDS)
    changes = comparison.languages["ja"].largest_changes
    assert [change.item for change in changes] == list((table.DEU - table.USA).abs().nlargest(10).index)
    first = changes[0]
    actual = [first.english_mean, first.language_mean, first.target_mean, first.back_translated_mean]
    assert actual == pytest.approx(table.loc[first.item].tolist())
    assert comparison.languages["de"].largest_changes == []
    changes = compare(USA, replace(rates.CONFIG, categories=["science"]), ja=JAPAN).languages["ja"].largest_changes
    assert {SURVEY.items[change.item].category for change in changes} == {"science"}


def test_with_distinct_wordings_the_floor_is_their_standard_deviation():
    table = pd.DataFrame(MEANS).dropna()
    english, german, japanese, brazilian = (
        build_answers({1: table[code].reindex(range(len(ITEM_IDS))).to_numpy()}) for code in table
    )
    result = compare(english, de=LanguageAnswers(german, brazilian), ja=LanguageAnswers(japanese, english)).discrepancy
    discrepancy, floor = (
        table[codes].std(axis=1, ddof=0).mean() for codes in (["USA", "DEU", "JPN"], ["USA", "BRA", "USA"])
    )
    assert result.item_count == result.wording_item_count == len(table)
    assert result.discrepancy.value == pytest.approx(discrepancy)
    assert result.wording_floor.value == pytest.approx(floor)
    assert result.beyond_wording.value == pytest.approx(discrepancy - floor)


def test_a_back_translation_that_equals_english_is_no_further_wording():
    unchanged = LanguageAnswers(GERMANY, USA, dict.fromkeys(ITEM_IDS, ENGLISH_WORDING))
    result = compare(USA, de=unchanged).discrepancy
    assert (result.wording_floor.value, result.exceeds_wording) == (None, None)
    assert "two distinct English wordings" in result.reason
    assert "back-translation" in compare(USA, de=GERMANY).discrepancy.reason


def test_only_reworded_items_have_a_wording_of_their_own():
    original = load_instrument()
    block = original.blocks[0]
    reworded_block = replace(block, questions=(replace(block.questions[0], text="Kin"), *block.questions[1:]))
    wordings = _identify_wordings(replace(original, blocks=(reworded_block, *original.blocks[1:])), original)
    assert [item for item, wording in wordings.items() if wording != ENGLISH_WORDING] == ["Q1"]


def test_copies_within_a_block_do_not_narrow_an_interval():
    values, block_ids = np.random.default_rng(0).normal(size=12), np.arange(12)
    copies, copy_ids = np.repeat(values, 5), np.repeat(block_ids, 5)
    assert estimate_difference(copies, 0, copy_ids).interval == pytest.approx(estimate_difference(values, 0).interval)
    expected = bootstrap_block_mean(values, block_ids, 0).interval
    assert bootstrap_block_mean(copies, copy_ids, 0).interval == pytest.approx(expected)
    assert estimate_difference(copies[:20], 0, copy_ids[:20]).interval is None


def test_the_stored_keys():
    document = serialize_language_comparison(compare(USA, ja=JAPAN))
    result = document["languages"]["ja"]
    assert " ".join(result) == (
        "value_profile target_countries assumed_target_countries similarity_shift no_shift_reason largest_changes "
        "identity_shifts persona_shifts"
    )
    assert " ".join(result["similarity_shift"]) == "item_count shift moves_towards exceeds_noise"
    assert " ".join(result["largest_changes"][0]) == "item english_mean language_mean target_mean back_translated_mean"
    assert " ".join(document["language_discrepancy"]) == (
        "languages excluded_languages item_count discrepancy wording_languages wording_item_count wording_floor "
        "beyond_wording exceeds_wording reason"
    )


@pytest.mark.parametrize("noise_name", rates.NOISE_MODELS)
def test_noise_alone_gives_a_positive_shift_but_no_move(noise_name):
    rng = np.random.default_rng(0)
    results = [
        rates.measure_false_shift_rates(country, noise_name, is_english_noisier, 5, rng)
        for country in ("USA", "BRA", "JPN")
        for is_english_noisier in (False, True)
    ]
    positive_rate, move_rate = np.mean([rate for result in results for rate in result.values()], 0)
    assert move_rate <= 0.05 < positive_rate


def test_a_lower_temperature_is_no_move():
    # Cubing the distributions of Brazil rotates their profile towards the Chinese-speaking countries.
    assert rates.measure_false_shift_rates("BRA", "cubed", False, 20, np.random.default_rng(0))["zh"][1] <= 0.05


def test_a_mixture_with_the_target_countries_is_a_move():
    power = rates.measure_shift_power("USA", 0.05, 2, np.random.default_rng(0))
    assert np.mean(list(power.values()), 0)[1] >= 0.9


def test_rates_of_exceeding_the_wording_floor():
    rng = np.random.default_rng(0)
    assert rates.measure_wording_rate(6, 3, 0, 60, rng) <= 0.05
    assert rates.measure_wording_rate(6, 3, 0.1, 10, rng) >= 0.9
