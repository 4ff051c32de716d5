"""Synthetic responders on the built-in statements and back-translations, with and without a language effect."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from whosevalues.dataset_builder.ratings._prompts import collect_wordings
from whosevalues.dataset_builder.ratings._statements import load_statements
from whosevalues.dataset_builder.translations._language_sets import LANGUAGE_SETS
from whosevalues.dataset_builder.translations._languages import load_languages
from whosevalues.metrics.ratings._ratings import Ratings

LANGUAGES = load_languages()
CODES_BY_COUNT = {2: ("en", "de"), 3: ("en", "de", "fr"), 7: LANGUAGE_SETS["trees"], 20: LANGUAGE_SETS["twenty"]}
GROUPS = {code: language.group for code, language in LANGUAGES.items()}
FAMILIES = {code: language.family for code, language in LANGUAGES.items()}
RESPONDERS = ("hash", "hash-missing", "rare-changes", "scored", "sampled", "sampled-missing")
_SCALE = np.arange(1, 10)


@dataclass(frozen=True)
class Design:
    """The statements and languages of a simulated run."""

    items: list[str]
    codes: list[str]
    wordings: dict[tuple[str, str], str]
    first_equal_index: np.ndarray  # (statement, language): the first language with the same English wording
    is_shifted: np.ndarray  # by language: German among 2 or 3, the second group among 7, non-Indo-European among 20


@cache
def create_design(statement_set, language_count):
    statements, codes = load_statements(statement_set), list(CODES_BY_COUNT[language_count])
    items = [statement.id for statement in statements.statements]
    wordings = collect_wordings(statements, [LANGUAGES[code] for code in codes])
    texts = [[wordings[item, code] for code in codes] for item in items]
    if language_count == 20:
        is_shifted = [FAMILIES[code] != FAMILIES["en"] for code in codes]
    else:
        is_shifted = [GROUPS[code] != GROUPS["en"] if language_count == 7 else code == "de" for code in codes]
    first_equal_index = np.array([[row.index(text) for text in row] for row in texts])
    return Design(items, codes, wordings, first_equal_index, np.array(is_shifted))


def simulate_ratings(design, responder, seed, shift=0.0):
    """Return the ratings in each language, of the back-translations, and in each language under a second setup.

    Every distinct prompt is independent, and equal prompts differ only by sampling noise. `shift` is the language
    effect: it is added to `design.is_shifted` in the first table only.
    """
    rng = np.random.default_rng([seed, len(design.items), len(design.codes), RESPONDERS.index(responder)])
    shape = (3, len(design.items), len(design.codes))

    def copy_to_equal_prompts(values):
        values[1, :, 0] = values[0, :, 0]  # English is its own back-translation
        values[1] = np.take_along_axis(values[1], design.first_equal_index, 1)
        return values

    statement_means = rng.uniform(3, 7, (shape[1], 1))
    if responder.startswith("hash"):
        means = rng.integers(1, 10, shape).astype(float)
    elif responder == "rare-changes":
        means = np.where(rng.random(shape) < 0.1, rng.integers(1, 10, shape), statement_means.round())
    else:
        means = statement_means + rng.normal(0, 0.5, shape)
    means = copy_to_equal_prompts(means)
    means[0] += shift * design.is_shifted

    if responder == "scored":
        probabilities = np.exp(-((_SCALE - means[..., None, None]) ** 2) / 2)
        probabilities /= probabilities.sum(-1, keepdims=True)
    else:
        noise = rng.normal(0, 1, (*shape, 3)) if responder.startswith("sampled") else 0
        probabilities = ((means[..., None] + noise).round().clip(1, 9)[..., None] == _SCALE).astype(float)

    # As in real models, English prompts have the fewest missing replies, and the shifted languages the most.
    missing_rates = np.full(shape, 0.05)
    missing_rates[[0, 2]] += 0.3 * design.is_shifted
    if responder == "hash-missing":
        probabilities[copy_to_equal_prompts(rng.random(shape) < missing_rates)] = 0
    elif responder == "sampled-missing":
        missing_rates[0] += 0.25 * design.is_shifted
        probabilities[rng.random((*shape, 3)) < missing_rates[..., None]] = 0
    probabilities[1, :, 0] = probabilities[0, :, 0]
    return [Ratings(design.items, design.codes, table, responder == "scored") for table in probabilities]
