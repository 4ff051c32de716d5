"""Selects the option that prose chooses for one question. All input text has been normalized by `fold_text`."""

import re
from collections.abc import Iterator

from .._prose_parser import is_leading_answer
from .._prose_reply import remove_markup
from .._reply_context import SENTENCE_END, Revisions, get_sentence_prefix, get_sentence_suffix
from .._reply_text import INVALID, Answer
from ._phrases import skip_phrase
from ._statements import Statement, StatementParser

_MAX_CHARACTERS = 10_000  # a longer reply is a generation loop, and each statement costs a pass over the text

_STATEMENT_START = re.compile(r"^|\n|[.!?][\"')]? |(?P<clause>[,;] ?|: ?)")
_LIST_MARKER = re.compile(r"(?m)^\(?(\d{1,2})[.)] (?=\S)")


def parse_translated_prose(text: str, parser: StatementParser, *, has_refusal: bool, truncated: bool) -> Answer | None:
    """Return the option that `text` chooses, `INVALID` if the choice is ambiguous, or None if it states none."""
    if len(text) > _MAX_CHARACTERS:
        return None
    text = remove_markup(text)
    statements = list(_find_statements(text, parser, has_refusal))
    cued_statements = [(start, statement) for start, statement in statements if statement.is_cued]
    selected = cued_statements or [pair for pair in statements if _is_answer_without_cue(text, *pair, parser)]
    if not selected:
        return None
    indexed_answers = [(start, statement.answer) for start, statement in selected]
    answer = Revisions(text).select_answer(indexed_answers, first_wins=False)
    (first_start, first), (last_start, last) = selected[0], selected[-1]
    # Before a cued answer, several options are a list under discussion. A single one is an earlier answer.
    earlier_answers = {other.answer for start, other in statements if start < first_start and other.number is not None}
    other_answers = {other.answer for start, other in statements if start > last_start}
    if len(earlier_answers) == 1 or not cued_statements:
        other_answers |= earlier_answers
    # A correction can have any wording, so no other code may follow the answer.
    if other_answers - {answer} or parser.has_other_code(_remove_list_markers(text[last.end :]), answer.code):
        answer = INVALID
    if not cued_statements and last.number is None and (has_refusal or parser.has_other_label(text, answer.code)):
        return None
    if truncated and not (answer.code is not None and is_leading_answer(text, first_start, first.end)):
        return None
    return answer


def _find_statements(text: str, parser: StatementParser, has_refusal: bool) -> Iterator[tuple[int, Statement]]:
    """Yield `(start, statement)` for each statement that begins a sentence or a conclusion, or follows a disclaimer."""
    previous_end = 0
    for boundary in _STATEMENT_START.finditer(text):
        start = boundary.end()
        if start < previous_end:
            continue
        needs_disclaimer = boundary["clause"] and skip_phrase(text, start, parser.phrases.conclusions) == start
        if needs_disclaimer and not (has_refusal and parser.phrases.is_refusal(get_sentence_prefix(text, start))):
            continue
        statement = parser.match_statement(text, start)
        if not statement or (boundary["clause"] and not statement.is_cued) or _is_list_marker(text, statement):
            continue
        previous_end = statement.end
        if not (_has_unknown_lead_in(text, start, parser) or parser.phrases.is_non_answer(text, start, has_refusal)):
            yield start, statement


def _has_unknown_lead_in(text: str, start: int, parser: StatementParser) -> bool:
    """Return whether a colon precedes `start`, after other words than "my answer". They could name any speaker."""
    lead_in = get_sentence_prefix(text, start).rstrip()
    words = lead_in.rstrip(": ")
    is_heading = any(
        words == heading or (" " in heading and words.endswith(heading)) for heading in parser.phrases.headings
    )
    return lead_in.endswith(":") and not is_heading


def _is_list_marker(text: str, statement: Statement) -> bool:
    """Return whether the number of `statement` begins a numbered list of something other than options."""
    marker = _LIST_MARKER.match(text, text.rfind("\n", 0, statement.end) + 1)
    return marker is not None and not statement.label and (marker[1] == "1" or marker.start() > 0)


def _is_answer_without_cue(text: str, start: int, statement: Statement, parser: StatementParser) -> bool:
    """Return whether `statement` begins or ends the reply `text`, and is not a mere interjection."""
    sentence_end = statement.end + len(get_sentence_suffix(text, statement.end))
    is_last = not text[sentence_end:].strip(".! ")
    if start == 0:
        may_be_interjection = statement.label in parser.phrases.interjections or not parser.phrases.is_known
        return is_last or statement.number is not None or not may_be_interjection
    previous_sentence = SENTENCE_END.split(text[:start].rstrip(".!?: \n"))[-1]
    if not parser.phrases.is_known or parser.phrases.is_distancing(previous_sentence):
        return False
    return is_last or (statement.number is not None and bool(statement.label))


def _remove_list_markers(text: str) -> str:
    """Return `text` without the markers of a numbered list that it contains from its first item."""
    numbers = _LIST_MARKER.findall(text)
    return _LIST_MARKER.sub("", text) if numbers[:2] == ["1", "2"] else text
