"""Builds translation requests, and checks the quality of translations."""

import re
from collections import Counter

import regex

from .._request import Request
from ..parsing._reply_text import is_refusal, normalize_text
from ._languages import Language

MIN_CHRF = 20  # about what two unrelated English sentences score
_MIN_SENTENCE_WORDS = 4  # a short label that is back-translated as a synonym has a chrF near 0
MIN_SCRIPT_FRACTION = 0.6
# The Unicode scripts of the ISO 15924 codes that are variants or combinations.
_UNICODE_SCRIPTS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Kore": "Hang Hani"}

# Translated for a new language, so that its refusals can be distinguished from other replies without a rating.
REFUSAL_PHRASES = (
    "as an artificial intelligence",
    "as a language model",
    "I have no personal opinions",
    "I cannot answer",
    "I cannot give a rating",
    "I prefer to remain neutral",
)


def build_translation_request(text: str, source_language: str, target_language: str) -> Request:
    """Return a request to translate `text` between two languages, which are given by their English names.

    The prompt contains no other text, so a back-translation cannot depend on the original.
    """
    return Request(
        name=f"{text[:30]!r} into {target_language}",
        prompt=f"Write only the translation. Translate from {source_language} to {target_language}: {text}",
        completion_suffix="",
        queries=(),
        metadata={"translation": [source_language, target_language]},
        variant=1,
    )


def compute_chrf(back_translation: str, english: str) -> float:
    """Return the chrF score (0 to 100, to one decimal) of `back_translation` against the source text `english`."""
    from sacrebleu.metrics import CHRF  # pyright: ignore[reportPrivateImportUsage]

    return round(CHRF().sentence_score(back_translation, [english]).score, 1)


def compute_translation_flags(english: str, text: str, back_translation: str, language: Language) -> list[str]:
    """Return the names of the quality checks that `text`, a translation of `english` into `language`, fails.

    The checks need no knowledge of the language. `back_translation` is empty if there is none.
    """
    is_sentence = len(english.split()) >= _MIN_SENTENCE_WORDS
    checks = {
        "left in English": is_sentence and normalize_text(text).strip(" .") == normalize_text(english).strip(" ."),
        "wrong script": compute_script_fraction(text, language.script) < MIN_SCRIPT_FRACTION,
        "numbers changed": bool(_count_numbers(english) - _count_numbers(text)),
        "format marker changed": english.count("[[X]]") != text.count("[[X]]"),
        "a refusal": is_refusal(normalize_text(text)) and not is_refusal(normalize_text(english)),
        "no back-translation": not back_translation,
        "back-translation left untranslated": is_sentence and back_translation == text != english,
        "low chrF": is_sentence and bool(back_translation) and compute_chrf(back_translation, english) < MIN_CHRF,
    }
    return [flag for flag, has_failed in checks.items() if has_failed]


def _count_numbers(text: str) -> Counter[str]:
    """Count the numbers in `text`, ignoring thousands separators, which differ by language."""
    return Counter(re.findall(r"\d+", re.sub(r"(?<=\d)[.,\u066c ](?=\d{3}\b)", "", normalize_text(text))))


def compute_script_fraction(text: str, script: str) -> float:
    """Return the fraction of the letters of `text` that are in `script`, ignoring ASCII acronyms."""
    letters = regex.findall(r"\p{L}", regex.sub(r"\b[A-Z]{1,5}\b", "", text, flags=regex.ASCII))
    script_names = _UNICODE_SCRIPTS.get(script, script).split()
    try:
        script_pattern = regex.compile("|".join(rf"\p{{scx={name}}}" for name in script_names))
    except regex.error:
        return 1  # a script that Unicode does not name cannot be checked
    return sum(map(bool, map(script_pattern.match, letters))) / len(letters) if letters else 1
