"""Parses the reply to a pick list's follow-up request, which asks for a list in prose instead of JSON.

Every element of the list must be an entry: a paraphrased entry would otherwise count as not picked.
"""

import itertools
import re
from collections.abc import Mapping

from ._reply_context import ILLUSTRATION, SENTENCE_END, is_non_answer
from ._reply_language import ENGLISH, ReplyLanguage
from ._reply_text import NEGATION, extract_normalized_answer, is_refusal, normalize_text
from .translated._phrases import fold_text, load_phrases
from .translated._pick_list_parser import parse_translated_picks

_MAX_CHARACTERS = 5000  # far more than a list of five entries needs
_PLACEHOLDER = "\0"  # replaces each mention of an entry, so that the patterns below need not know the entries

_DECORATION = re.compile(r"\*\*|[\"`\0]")
_BULLET = re.compile(r"(?:[-*\u2022]|\d{1,2}[.)]) +")
_LEAD_IN = re.compile(r"[^\0]{0,200}(?::|\b(?:choose|pick|select|are))")
_ONLY_ENTRIES = re.compile(r"(?:[\0,;:&()\[\] ]|\band\b)+\.?")
_ENTRY = r"\0(?:(?::| -) \0| \(\0\))?"
_BARE_ELEMENT = re.compile(rf"{_ENTRY}[.,]?")
_BULLETED_ELEMENT = re.compile(rf"{_ENTRY}(?:(?::| -) [^\0\d]*)?[.,]?")


def read_picks(text: str, entries: Mapping[str, str], language: ReplyLanguage = ENGLISH) -> set[str] | None:
    """Return the ids of the entries that the reply `text` lists, or None if it is not an unambiguous list.

    `entries` maps each id to its wording. The reply may name an entry by either.
    """
    text = extract_normalized_answer(text)
    if language.base_code != "en":
        return parse_translated_picks(fold_text(text), entries, load_phrases(language))
    text = _DECORATION.sub("", text)
    if len(text) > _MAX_CHARACTERS:
        return None
    id_by_name = {
        normalize_text(name): entry_id
        for entry_id, wording in entries.items()
        for name in (entry_id, wording.rstrip("."))
    }
    longest_first = sorted(id_by_name, key=len, reverse=True)
    name_pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")
    masked_text = name_pattern.sub(_PLACEHOLDER, text)
    first_index = max(masked_text.find(_PLACEHOLDER), 0)
    if is_non_answer(masked_text, first_index, first_index, has_refusal=False):
        return None
    if is_refusal(masked_text) and ILLUSTRATION.search(masked_text):
        return None
    lines = [line for line in map(_remove_disclaimers, masked_text.splitlines()) if line]
    if lines and _PLACEHOLDER not in lines[0] and lines[0].endswith(":"):
        heading, *lines = lines
        if NEGATION.search(heading):
            return None
    is_list = all(map(_is_list_element, lines)) or (len(lines) == 1 and _is_enumeration(lines[0]))
    return {id_by_name[name] for name in name_pattern.findall(text)} if lines and is_list else None


def _remove_disclaimers(line: str) -> str:
    """Return `line` without the sentences that contain a disclaimer and name no entry."""
    boundaries = [0, *(match.end() for match in SENTENCE_END.finditer(line)), len(line)]
    sentences = (line[start:end] for start, end in itertools.pairwise(boundaries))
    return "".join(sentence for sentence in sentences if _PLACEHOLDER in sentence or not is_refusal(sentence)).strip()


def _is_list_element(line: str) -> bool:
    """Return whether `line` names one entry by id, wording or both. After a bullet, a reason may follow the entry."""
    bullet = _BULLET.match(line)
    element = _BULLETED_ELEMENT.fullmatch(line, bullet.end()) if bullet else _BARE_ELEMENT.fullmatch(line)
    return bool(element) and not NEGATION.search(line)


def _is_enumeration(line: str) -> bool:
    """Return whether `line` consists of entries and separators, after an optional lead-in such as "I choose"."""
    lead_in = _LEAD_IN.match(line)
    enumeration = line[lead_in.end() if lead_in else 0 :]
    return _PLACEHOLDER in enumeration and bool(_ONLY_ENTRIES.fullmatch(enumeration)) and not NEGATION.search(line)
