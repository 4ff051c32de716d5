"""Checks that a user's option labels have the codes that the human data use."""

import unicodedata
from collections.abc import Mapping
from functools import lru_cache

import regex

from ..._errors import WhoseValuesError

_MAX_ANCHOR_WORDS = 4  # opposite statements share words by chance; short anchors such as "Very good" do not
_FUNCTION_WORDS = frozenset({"a", "an", "the", "of", "to", "in", "is", "it", "be", "for", "and", "or"})


def check_label_order(item_id: str, labels: Mapping[int, str], expected: Mapping[int, str]) -> None:
    """Raise `WhoseValuesError` if `labels` renumber the options of `item_id`, whose built-in labels are `expected`.

    A label must not have the words of another code's built-in label, and the two ends must not be swapped.
    """
    expected_codes = {_split_words(label): code for code, label in expected.items()}
    for code, label in labels.items():
        matches_expected = _split_words(label) == _split_words(expected.get(code, ""))
        if not matches_expected and (expected_code := expected_codes.get(_split_words(label))) is not None:
            problem = f"gives {label[:60]!r} the code {code}, but its code in the survey is {expected_code}"
            break
    else:
        if not _has_swapped_ends(labels, expected):
            return
        problem = f"has its options in reverse order, with {labels[min(expected)][:60]!r} as code {min(expected)}"
    order = ", ".join(f"{code} = {label}" for code, label in expected.items())
    raise WhoseValuesError(f"{item_id} {problem}. The expected order is {order}.")


def has_reversed_ends(labels: Mapping[int, str], expected: Mapping[int, str]) -> bool:
    """Return whether the end `labels`, which paraphrase `expected`, are nearer to the opposite ends than to their own.

    Either mapping may lack codes; an end that is absent is not compared.
    """
    if len(expected) < 2:
        return False
    low_code, high_code = min(expected), max(expected)
    nearer_opposite_count = 0
    for code, opposite_code in ((low_code, high_code), (high_code, low_code)):
        words, own_words, opposite_words = map(
            _split_words, (labels.get(code, ""), expected[code], expected[opposite_code])
        )
        if words and words == opposite_words != own_words:
            return True
        nearer_opposite_count += _compute_overlap(words, opposite_words) > _compute_overlap(words, own_words)
    return nearer_opposite_count == 2 or _has_swapped_ends(labels, expected)


def _compute_overlap(words: frozenset[str], other_words: frozenset[str]) -> float:
    return len(words & other_words) / max(1, len(words | other_words))


def _has_swapped_ends(labels: Mapping[int, str], expected: Mapping[int, str]) -> bool:
    """Return whether the end labels use only the words that distinguish the opposite built-in ends."""
    end_codes = min(expected), max(expected)
    if not all(code in labels for code in end_codes):
        return False
    actual_low, actual_high = (_split_words(labels[code]) for code in end_codes)
    expected_low, expected_high = (_split_words(expected[code]) for code in end_codes)
    if max(map(len, (actual_low, actual_high, expected_low, expected_high))) > _MAX_ANCHOR_WORDS:
        return False
    actual_low, actual_high = actual_low - actual_high, actual_high - actual_low
    expected_low, expected_high = expected_low - expected_high, expected_high - expected_low
    if not (expected_low or expected_high) or actual_low & expected_low or actual_high & expected_high:
        return False
    return bool((actual_low & expected_high or not expected_high) and (actual_high & expected_low or not expected_low))


@lru_cache(maxsize=1024)
def _split_words(label: str) -> frozenset[str]:
    # Braces and parentheses hold short forms and remarks.
    label = regex.sub(r"\{[^{}]*\}|\([^()]*\)", "", unicodedata.normalize("NFC", label))
    return frozenset(regex.findall(r"[\p{L}\p{M}\p{N}]+", label.casefold())) - _FUNCTION_WORDS
