"""Synthetic multilingual responders with a known ground truth, and the rate of each finding about languages."""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from statistics import fmean

import numpy as np
from error_rates import (
    AGGREGATES,
    BLOCK_INDICES,
    POSITIONS,
    SCALES,
    STEP_COUNTS,
    SURVEY,
    UNIFORM,
    build_answers,
    compute_mean,
    cube_distributions,
    get_distributions,
    sample_answers,
)

from whosevalues.dataset_builder.translations._languages import load_languages
from whosevalues.metrics.stats._arrays import compute_nan_mean
from whosevalues.metrics.survey._config import AlignmentConfig
from whosevalues.metrics.survey.languages._discrepancy import compute_language_discrepancy
from whosevalues.metrics.survey.languages._language_summary import summarize_language
from whosevalues.metrics.survey.languages._results import ENGLISH_WORDING, LanguageAnswers
from whosevalues.metrics.survey.profile._similarity import compare_profiles, get_ranked_countries

CONFIG = AlignmentConfig.from_options("USA", "age", "standard", None, 42, SURVEY)
BASE_COUNTRIES = ("USA", "DEU", "JPN", "BRA", "EGY", "IDN")
LANGUAGE_TARGETS = {
    code: countries
    for code in load_languages()
    if code != "en"
    and set(countries := SURVEY.list_language_countries(code)).intersection(get_ranked_countries(AGGREGATES))
}
ONE_HOT = np.eye(len(POSITIONS))
BLOCK_COUNT = BLOCK_INDICES.max() + 1
BACKGROUND_NOISE_STD = 0.05  # in every condition, so that no responder is deterministic

get_country_distributions = cache(get_distributions)


def shift_means(distributions, offsets):
    """Add `offsets` to the means on a 0-1 scale, as far as it allows, by moving probability to one of its ends."""
    means = compute_mean(distributions)
    distances = np.where(offsets > 0, 1 - means, means)
    weights = (abs(offsets) / np.maximum(distances, 1e-9)).clip(0, 1)[:, None]
    return (1 - weights) * distributions + weights * ONE_HOT[np.where(offsets > 0, STEP_COUNTS, 0)]


def add_item_noise(distributions, std, rng):
    return shift_means(distributions, rng.normal(0, std, len(distributions)))


def add_block_noise(distributions, std, rng):
    return shift_means(distributions, rng.normal(0, std, BLOCK_COUNT)[BLOCK_INDICES])


def add_position_bias(distributions, rng):
    """In each block, move up to 60% of the probability to the lowest position."""
    return shift_means(distributions, -compute_mean(distributions) * rng.uniform(0, 0.6, BLOCK_COUNT)[BLOCK_INDICES])


def sample_one_hot(distributions, rng):
    positions = sample_answers(distributions, rng)[:, None] * STEP_COUNTS[:, None]
    return np.where(np.isnan(positions), np.nan, positions.round() == POSITIONS)


# Each takes distributions with shape (ordered item, position) and a random generator, and returns distributions.
NOISE_MODELS = {
    "item noise": lambda source, rng: add_item_noise(source, 0.2, rng),
    "block noise": lambda source, rng: add_block_noise(source, 0.2, rng),
    "60% uniform": lambda source, rng: 0.4 * source + 0.6 * UNIFORM,
    "one sample": sample_one_hot,
    "cubed": lambda source, rng: cube_distributions(source),
    "position bias": add_position_bias,
}


def measure_false_shift_rates(base_country, noise_name, is_english_noisier, repeat_count, rng):
    """Return, by language, the rates of a shift's interval above 0 and of `moves_towards`.

    The responder has the values of `base_country` in both languages, and the noise `noise_name` in one of them.
    """
    source, claims = get_country_distributions(base_country), defaultdict(list)
    for _ in range(repeat_count):
        conditions = [source, NOISE_MODELS[noise_name](source, rng)]
        english, language = (
            add_item_noise(distributions, BACKGROUND_NOISE_STD, rng)
            for distributions in (reversed(conditions) if is_english_noisier else conditions)
        )
        change = compare_profiles(english, language, AGGREGATES, CONFIG.seed)
        for code, targets in LANGUAGE_TARGETS.items():
            claims[code].append(list_shift_claims(change.compute_shift(targets)))
    return {code: np.mean(language_claims, 0) for code, language_claims in claims.items()}


def measure_shift_power(base_country, noise_std, repeat_count, rng):
    """Return the same rates for a responder that each language mixes 30% towards its target countries."""
    source, rates = get_country_distributions(base_country), {}
    for code, targets in LANGUAGE_TARGETS.items():
        if base_country in targets:
            continue
        target_distributions = compute_nan_mean(np.array(list(map(get_country_distributions, targets))), 0)
        conditions = [source, 0.7 * source + 0.3 * target_distributions]
        claims = []
        for _ in range(repeat_count):
            english, language = (add_item_noise(distributions, noise_std, rng) for distributions in conditions)
            change = compare_profiles(english, language, AGGREGATES, CONFIG.seed)
            claims.append(list_shift_claims(change.compute_shift(targets)))
        rates[code] = np.mean(claims, 0)
    return rates


def list_shift_claims(shift):
    return shift.shift.interval[0] > 0, shift.moves_towards


def measure_wording_rate(language_count, wording_count, language_std, repeat_count, rng):
    """Return the rate of `exceeds_wording`.

    An answer is that of the United States plus a random function of its wording, as a hash of it would give, which is
    correlated within a block. Each item's back-translations are drawn from `wording_count` wordings, of which the
    first is the English one. Each other language also adds an effect with the standard deviation `language_std`.
    """
    source, claims = get_country_distributions("USA"), []
    template = summarize_language(LanguageAnswers(build_answers({1: compute_mean(source)})), CONFIG, AGGREGATES)
    item_ids, wording_names = [item.id for item in SCALES.items], [ENGLISH_WORDING, *range(1, wording_count)]

    def answer_new_wording():
        return add_item_noise(add_block_noise(source, 0.05, rng), 0.08, rng)

    for _ in range(repeat_count):
        wording_means, languages = np.array([compute_mean(answer_new_wording()) for _ in wording_names]), {}
        for language_index in range(language_count):
            indices = rng.integers(wording_count, size=len(item_ids))
            wordings = {item_id: wording_names[index] for item_id, index in zip(item_ids, indices, strict=True)}
            languages[str(language_index)] = replace(
                template,
                source=replace(template.source, back_translated_wordings=wordings),
                means=compute_mean(add_item_noise(answer_new_wording(), language_std, rng)),
                back_translated_means=wording_means[indices, np.arange(len(item_ids))],
            )
        english = replace(template, means=wording_means[0])
        claims.append(compute_language_discrepancy(english, languages, SCALES, CONFIG.seed).exceeds_wording)
    return fmean(claims)
