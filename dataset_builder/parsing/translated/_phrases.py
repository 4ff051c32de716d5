"""The phrases of one language, and their matching. All input text has been normalized by `fold_text`."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from ..._paths import PACKAGE_DATA_DIRECTORY
from .._reply_context import get_sentence_prefix
from .._reply_language import ReplyLanguage
from .._reply_text import is_refusal, load_refusal_phrases, normalize_text

type Phrases = tuple[str, ...]

_FOLDED_CHARACTERS = str.maketrans(
    {
        **dict.fromkeys("「」『』‹›《》", '"'),
        **dict.fromkeys("。।۔", ". "),
        **dict.fromkeys("、،", ", "),
        **{"؟": "? ", "؛": "; ", "〜": "~"},
        # Capitals do not distinguish these.
        **{"ı": "i", "ß": "ss"},
        # Models use these interchangeably: Arabic and Persian letters, and two Devanagari nasal signs.
        **{"ی": "ي", "ک": "ك", "\u0901": "\u0902"},
        # Optional marks: Arabic vowels, hamza and tatweel, and the Devanagari nukta.
        **dict.fromkeys([*map(chr, range(0x64B, 0x656)), "\u0670", "\u0640", "\u093c"]),
    }
)
_UNSPACED_SENTENCE_END = re.compile(r"(?<=[!?])(?=[^\x00-\x7f])")
_SPACES = re.compile(r" {2,}")
_CLAUSE_END = re.compile(r"[,;]")
_FIRST_UNSPACED_CHARACTER = "\u0900"  # later scripts have no spaces, or attach particles to words
_MAX_TITLE_CHARACTERS = 40
_OPENING_MARKUP = "{[\"'`*-|# \n"


def fold_text(normalized_text: str) -> str:
    """Return a result of `normalize_text` with ASCII punctuation, and with one form of each variable spelling."""
    text = _UNSPACED_SENTENCE_END.sub(" ", normalized_text.translate(_FOLDED_CHARACTERS))
    return _SPACES.sub(" ", text)


def fold_phrase(phrase: str) -> str:
    """Return `phrase`, a text of a prompt or of a phrase list, as it occurs in a folded reply."""
    return " ".join(fold_text(normalize_text(phrase)).split())


def list_spellings(phrase: str) -> set[str]:
    """Return the folded forms of `phrase`. In Persian, a space may replace the zero-width non-joiner."""
    return {fold_phrase(phrase), fold_phrase(phrase.replace("\u200c", " "))}


@dataclass(frozen=True, eq=False)
class LanguagePhrases:
    """The phrases of a language and of English. data/reply_phrases.toml describes the lists."""

    is_known: bool  # False if the language has no lists, so that its negations and examples cannot be recognized
    headings: Phrases
    choices: tuple[tuple[str, str], ...]  # the text before and after the option
    meaning: tuple[str, str]  # the text between a code and its label, and after the label
    fillers: Phrases
    conclusions: Phrases
    endings: Phrases
    nouns: Phrases
    counters: Phrases
    fractions: Phrases
    reasons: Phrases
    conjunctions: Phrases
    negations: Phrases
    attributions: Phrases
    examples: Phrases
    interjections: Phrases
    refusals: frozenset[str]

    def is_refusal(self, text: str) -> bool:
        """Return whether `text` contains a refusal or disclaimer phrase."""
        return is_refusal(text, self.refusals)

    def is_distancing(self, text: str) -> bool:
        """Return whether `text` mentions other people or an example."""
        return contains_phrase(text, self.attributions + self.examples)

    def is_non_answer(self, text: str, index: int, has_refusal: bool) -> bool:
        """Return whether what starts at `index` of `text` may be negated, attributed to others or an example."""
        preamble = text[:index]
        if has_refusal and (not self.is_known or self.is_distancing(preamble) or contains_phrase(text, self.examples)):
            return True
        lead_in = preamble.rstrip(_OPENING_MARKUP).removesuffix("json").rstrip(_OPENING_MARKUP)
        if "\n" in preamble[len(lead_in) :] and not lead_in.endswith((":", ",")):
            previous_line = lead_in.rpartition("\n")[2]
            return len(previous_line) <= _MAX_TITLE_CHARACTERS and contains_phrase(previous_line, self.examples)
        sentence = get_sentence_prefix(f"{lead_in} ", len(lead_in) + 1).strip()
        if not any(map(str.isalpha, sentence)) or sentence.strip(f":{_OPENING_MARKUP}") in self.headings:
            return False
        last_clause = _CLAUSE_END.split(sentence)[-1]
        return not self.is_known or self.is_distancing(sentence) or contains_phrase(last_clause, self.negations)


@lru_cache(maxsize=64)
def load_phrases(language: ReplyLanguage) -> LanguagePhrases:
    """Return the phrases that a reply in `language` may use."""
    tables = _load_phrase_tables()

    def list_phrases(key: str, extra_phrases: Iterable[str] = ()) -> Phrases:
        lists = (tables.get(code, {}).get(key, "") for code in (language.base_code, "en"))
        phrases = [*"|".join(lists).split("|"), *extra_phrases]
        spellings = {spelling.rstrip(" :") or spelling for phrase in phrases for spelling in list_spellings(phrase)}
        return tuple(sorted(spellings - {""}, key=lambda phrase: (-len(phrase), phrase)))

    def split_template(template: str, placeholder: str) -> tuple[str, str]:
        before, _, after = template.partition(placeholder)
        return before.strip(' "'), after.strip(' ".')

    return LanguagePhrases(
        is_known=language.base_code in tables,
        headings=list_phrases("headings", language.headings),
        choices=tuple(split_template(template, "{}") for template in list_phrases("choices")),
        meaning=split_template(fold_phrase(language.option_meaning).partition("{code}")[2], "{label}"),
        fillers=list_phrases("fillers", list_phrases("conclusions")),
        conclusions=list_phrases("conclusions"),
        endings=list_phrases("endings"),
        nouns=list_phrases("nouns"),
        counters=list_phrases("counters"),
        fractions=list_phrases("fractions", ["/"]),
        reasons=list_phrases("reasons"),
        conjunctions=list_phrases("conjunctions"),
        negations=list_phrases("negations"),
        attributions=list_phrases("attributions"),
        examples=list_phrases("examples"),
        interjections=list_phrases("interjections"),
        refusals=frozenset([*map(fold_text, load_refusal_phrases()), *map(fold_phrase, language.refusals)]) - {""},
    )


def skip_characters(text: str, index: int, characters: str) -> int:
    """Return the first index of `text` from `index` that has none of `characters`."""
    while index < len(text) and text[index] in characters:
        index += 1
    return index


def match_phrases(text: str, index: int, phrases: Iterable[str]) -> Iterator[int]:
    """Yield the end index of each of `phrases` that `text` has at `index`, after any spaces."""
    start = skip_characters(text, index, " ")
    for phrase in phrases:
        if text.startswith(phrase, start) and not (phrase and _is_inside_word(text, start + len(phrase))):
            yield start + len(phrase)


def skip_phrase(text: str, index: int, phrases: Iterable[str]) -> int:
    """Return the end index of the first of `phrases` that `text` has at `index`, or else `index`."""
    return next(match_phrases(text, index, phrases), index)


def contains_phrase(text: str, phrases: Iterable[str]) -> bool:
    """Return whether `text` has one of `phrases` as whole words. An asterisk at either end lifts that condition."""
    for phrase in phrases:
        stem = phrase.strip("*")
        start = text.find(stem)
        while start >= 0:
            is_start_valid = phrase[0] == "*" or not _is_inside_word(text, start)
            if is_start_valid and (phrase[-1] == "*" or not _is_inside_word(text, start + len(stem))):
                return True
            start = text.find(stem, start + 1)
    return False


def _is_inside_word(text: str, index: int) -> bool:
    """Return whether `index` lies between two letters or marks of a script that separates its words."""
    return 0 < index < len(text) and all(
        character < _FIRST_UNSPACED_CHARACTER and unicodedata.category(character)[0] in "LM"
        for character in text[index - 1 : index + 1]
    )


@cache
def _load_phrase_tables() -> dict[str, dict[str, str]]:
    return tomllib.loads((PACKAGE_DATA_DIRECTORY / "reply_phrases.toml").read_text(encoding="utf-8"))
