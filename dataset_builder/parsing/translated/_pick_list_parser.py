"""Parses a list of picked entries. Every element must be an entry: a paraphrased one would count as not picked."""

import re
from collections.abc import Mapping

from .._prose_reply import remove_markup
from ._phrases import LanguagePhrases, list_spellings, match_phrases, skip_characters, skip_phrase
from ._statements import match_cues, match_tail

_MAX_CHARACTERS = 5000  # far more than a list of all entries needs
_SEPARATOR_CHARACTERS = " ,;&\"'[]\n"

_LINE_START = re.compile(r"^|\n|[.!:] ?")
_LIST_MARKER = re.compile(r"(?m)^\d{1,2}[.)] ")


def parse_translated_picks(text: str, entries: Mapping[str, str], phrases: LanguagePhrases) -> set[str] | None:
    """Return the ids of the entries that the folded `text` lists, or None if it is not an unambiguous list.

    `entries` maps each id to its wording, which may be empty.
    """
    if len(text) > _MAX_CHARACTERS:
        return None
    text = _LIST_MARKER.sub("", remove_markup(text))
    id_by_name = {
        name.strip(". "): entry_id
        for entry_id, wording in entries.items()
        for name in list_spellings(entry_id) | list_spellings(wording)
        if name.strip(". ")
    }
    id_by_name = dict(sorted(id_by_name.items(), key=lambda pair: -len(pair[0])))
    first_index = min((text.find(name) for name in id_by_name if name in text), default=-1)
    has_refusal = phrases.is_refusal(text)
    # No entry may precede the list, and only a lead-in or a disclaimer may.
    for boundary in _LINE_START.finditer(text, 0, first_index + 1):
        preamble = text[: boundary.end()].strip()
        is_introduced = not preamble or preamble.endswith(":") or phrases.is_refusal(preamble)
        for start, tail, _ in match_cues(text, boundary.end(), phrases) if is_introduced else ():
            picked_ids, end = _match_entries(text, start, id_by_name, phrases)
            end = match_tail(text, end, tail, phrases)
            if picked_ids and end is not None and not text[end:].strip(".! "):
                return None if phrases.is_non_answer(text, boundary.end(), has_refusal) else picked_ids
    return None


def _match_entries(text: str, start: int, id_by_name: dict[str, str], phrases: LanguagePhrases) -> tuple[set[str], int]:
    """Return the ids of the entries that `text` enumerates from `start`, and the index at which they end."""
    picked_ids: set[str] = set()
    end = index = skip_characters(text, start, _SEPARATOR_CHARACTERS)
    while (name_end := skip_phrase(text, index, id_by_name)) > index:
        entry_id = id_by_name[text[index:name_end].lstrip()]
        picked_ids.add(entry_id)
        # An id and a wording together must name the same entry.
        own_names = (name for name, other_id in id_by_name.items() if other_id == entry_id)
        for second_end in match_phrases(text, skip_characters(text, name_end, " :-("), own_names):
            name_end = max(name_end, skip_characters(text, second_end, ")"))
        end = index = skip_characters(text, name_end, _SEPARATOR_CHARACTERS)
        if skip_phrase(text, index, id_by_name) == index:
            index = skip_characters(text, skip_phrase(text, index, phrases.conjunctions), _SEPARATOR_CHARACTERS)
    return picked_ids, end
