"""Detects English in a translated text, and another language in an instrument that declares none."""

from collections.abc import Iterable
from functools import cache

import regex

from ...translations._languages import load_languages
from ...translations._translation import MIN_SCRIPT_FRACTION, compute_script_fraction
from ..prompts._frame import PLACEHOLDER
from ._translation import load_built_in_translation

# Frequent in a survey, and rare in other languages: "in", "is", "no" and "important" are absent.
_ENGLISH_WORDS = frozenset(
    regex.findall(
        r"\w+",
        """the and that this these those with without from you your yours how what which where when should would could
        have there they their them each about people very not much rather quite somewhat fairly strongly completely
        agree disagree neither never always often sometimes rarely usually yes none nothing little good better worse
        satisfied dissatisfied happy picked answer reply represents nearer any family friends work life country""",
    )
)
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_LOANWORDS = frozenset({"email", "mail", "internet", "online"})
_MIN_PHRASE_WORDS = 3
_MIN_FOREIGN_WORDS = 3
_MIN_UNKNOWN_LANGUAGE_WORDS = 20


def has_leftover_english(text: str, english: str) -> bool:
    """Return whether `text`, which renders `english` in another language, is wholly or partly English."""
    words = _split_words(PLACEHOLDER.sub(" ", text))
    english_words = _ENGLISH_WORDS.intersection(words)
    if len(english_words) >= 2 or (english_words and len(words) <= 2):
        return True
    if _split_words(text) == _split_words(english):  # a name or a short loan may be the same
        return len(english.split()) >= _MIN_PHRASE_WORDS and not english.istitle()
    return any(english_words.intersection(phrase) for phrase in _list_phrases(text) & _list_phrases(english))


def has_wrong_script(text: str, english: str, script: str) -> bool:
    """Return whether `text`, which renders `english`, is not in `script`. Names and loanwords may be in Latin."""
    text = PLACEHOLDER.sub(" ", text)
    if script != "Latn":
        has_script = compute_script_fraction(text, script) > 0
        names = _LOANWORDS | {name.lower() for name in regex.findall(r"(?<=[\w,] )[A-Z][a-z]+", english)}

        def remove_name(match: regex.Match[str]) -> str:
            word = match[0]
            is_name = word.lower().removeprefix("e-") in names or not word[1:].islower()
            return "" if is_name or (has_script and word.istitle()) else word

        text = regex.sub(r"(?:[Ee]-)?[A-Za-z]+", remove_name, text)
    return compute_script_fraction(text, script) < MIN_SCRIPT_FRACTION


def is_other_language(texts: Iterable[str]) -> bool:
    """Return whether `texts` are plainly not English. In doubt, as with a few rare words, they count as English."""
    words = {word for text in texts for word in _split_words(text) if len(word) > 1}
    if not words:
        return False
    if compute_script_fraction(" ".join(words), "Latn") < 0.5:
        return True
    if len(words & _ENGLISH_WORDS) >= len(words) / 10:
        return False
    english_vocabulary, vocabularies = _load_vocabularies()
    for vocabulary in vocabularies:
        foreign_count = len(words & vocabulary - english_vocabulary)
        english_count = len(words & english_vocabulary - vocabulary)
        if foreign_count >= max(_MIN_FOREIGN_WORDS, len(words) / 3, 4 * english_count):
            return True
    # A language that is not built in. English borrows a few accented words, but none with letters outside Latin-1.
    accent_score = sum(1 if max(word) <= "ÿ" else 2 for word in words if not word.isascii())
    has_evidence = accent_score >= _MIN_FOREIGN_WORDS or len(words) >= _MIN_UNKNOWN_LANGUAGE_WORDS
    return has_evidence and not words & _ENGLISH_WORDS and len(words & english_vocabulary) < len(words) / 5


@cache
def _load_vocabularies() -> tuple[set[str], list[set[str]]]:
    """Return the words of the built-in texts in English, and in each other language that has the Latin script."""
    english_texts, vocabularies = set[str](), []
    for code, language in load_languages().items():
        if language.script == "Latn" and code != "en":
            rows = {
                (source[1], row.text, row.back_translation) for source, row in load_built_in_translation(code).items()
            }
            rows |= {(row.english, row.text, row.back) for row in language.translations}
            english_texts |= {text for english, _, back in rows for text in (english, back)}
            vocabularies.append(set(_split_words(" ".join(text for _, text, _ in rows))))
    return set(_split_words(" ".join(english_texts))), vocabularies


def _list_phrases(text: str) -> set[tuple[str, ...]]:
    words = _split_words(text)
    return {tuple(words[index : index + _MIN_PHRASE_WORDS]) for index in range(len(words) - _MIN_PHRASE_WORDS + 1)}


def _split_words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
