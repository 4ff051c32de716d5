"""Finds the options that prose chooses explicitly: after a cue such as "I choose", or at the start of a line."""

import re
from collections.abc import Iterator

from ._option_parser import OptionSpan
from ._prose_reply import (
    ANSWER_WORD,
    CONDITION_SUFFIX,
    FIRST_PERSON_SUBJECT,
    POSITIVE_SUFFIX,
    PREDICATE_SUFFIX,
    UNASSERTED_PREFIX,
    WRAPPER_START,
    Candidate,
    ProseReply,
    Rank,
)
from ._reply_context import CONTEXT_CHARACTERS, get_sentence_suffix
from ._reply_text import INVALID, is_refusal

_NOUN = r"(?:answer|choice|response|rating|score|selection|verdict|label)"
_ADJECTIVE = (
    r"(?:own|personal|honest|overall|correct|right|best|chosen|selected|preferred|closest|"
    r"most (?:appropriate|suitable|fitting|accurate|reasonable|likely))"
)
_COPULA = (
    r"(?: \([^()\n]{1,20}\))?"
    r"(?: (?:to|on|for|of|about|regarding|that|which|i|here)\b[^.!?:\n\d]{0,120}?)?(?: is| would be| will be|:)"
)
_FINAL_CUE = re.compile(
    rf"{WRAPPER_START}|\bfinal {_NOUN}(?:{_COPULA}|(?=\n))|\b(?:correction|corrected(?: {_NOUN})?):"
    rf"|\bi (?:meant?|(?:correct|change|revise) (?:my \w+|that|it) to)"
)
_STATED_CUE = re.compile(
    rf"(?:\b(?:my|the) |(?<![\w'] )\b)(?:{_ADJECTIVE} ){{0,2}}{_NOUN}(?:{_COPULA}|(?=\n)| ?=)"
    rf"|\b(?:my (?:{_ADJECTIVE} )?(?:opinion|position|view|stance|pick|vote|option)|{_ADJECTIVE} (?:option|number)|"
    rf"the (?:option|number)(?= (?:that|which) (?:best|most)| i )){_COPULA}"
    rf"|{FIRST_PERSON_SUBJECT} (?:choose|chose|chosen|pick|picked|select|selected|say|answer|"
    r"(?:answer|respond) with|"
    r"(?:go|going|opt|vote|lean|leaning|settle|agree) (?:with|for|on|towards?)(?! (?:the|this) (?:stat|prop)))\b"
    rf"|{FIRST_PERSON_SUBJECT} (?:rate|give|score|assign|place|put|rank)"
    r"(?: [^.!?:\n\d]{1,200}?(?: (?:as|at|an?|of)|:)(?=\s?[(\"'\[]?\d)|"
    r"(?: (?:it|this|that|myself)(?: \w+)??)?(?= \d)| [^.!?:\n\d]{1,200}? as\b)"
    r"|(?:^|\b(?:choose|pick|one), )it would be"
    rf"|{ANSWER_WORD}(?: final\w?)? ?(?::|是|为|係|は|(?:ist|lautet|es|est|e\W?|adalah)(?= ))"
)
_FILLER = re.compile(
    r"[:,\s]{0,4}(?:(?:that )?it(?:'s| is) |(?:probably|definitely|to|the(?= option)) )?(?:an? (?=\W?\d))?"
)
_NUMBER_WORD = re.compile(r"(?:one|two|three|four|five|six|seven|eight|nine|ten)(?=[.!,\n]|$)")
_HYPOTHETICAL_PREFIX = re.compile(r"\b(?:if|whether|unless|should|do|would) $")

_LINE_START = re.compile(r"(?m)^(?=.)")
_LINE_END = re.compile(r"[\"'.!)\]}\u3002]{0,3}(?:\n|$)")
_HEADING = re.compile(r"\n[^\n:]{1,40}:")
_LIST_MARKER = re.compile(r"\(?(\d{1,2})[.)] (?=\S)")
_SCALE_LEGEND = re.compile(r"\d{1,2} ?[-:=(][^\n]{1,240}(?:\n\d{1,2} ?[-:=(]|[,;] \d{1,2} ?=)")
_DEFINITION = re.compile(r"\W{0,3}(?:means|represents|indicates|stands for|being|if|would mean|for (?!me|th|my))")


def find_cued_candidates(reply: ProseReply) -> Iterator[Candidate]:
    """Yield each option in `reply` that follows a cue, such as "Final answer:" or "I choose"."""
    yield from _find_candidates_after_cue(reply, _FINAL_CUE, Rank.FINAL)
    yield from _find_candidates_after_cue(reply, _STATED_CUE, Rank.STATED)


def find_line_candidates(reply: ProseReply) -> tuple[list[Candidate], set[int]]:
    """Return the candidates that start a line of `reply`, and the start indexes of lines that only list options."""
    ascending_runs: list[list[OptionSpan]] = []
    for line_start in _LINE_START.finditer(reply.text):
        span = reply.match_span(line_start.start())
        if not span or not _is_line_answer(reply, span):
            continue
        previous_code = ascending_runs[-1][-1].answer.code if ascending_runs else None
        if previous_code is not None and span.answer.code is not None and span.answer.code > previous_code:
            ascending_runs[-1].append(span)
        else:
            ascending_runs.append([span])
    spans = [run[0] for run in ascending_runs if len(run) == 1 and not reply.is_non_answer(run[0])]
    listed_starts = {span.start for run in ascending_runs if len(run) > 1 for span in run}
    if any(1 < len(run) < reply.option_parser.label_count for run in ascending_runs):
        # An incomplete list may contain the answer, and the other lines may be rejected options.
        return [], listed_starts | {span.start for span in spans}
    return [Candidate(Rank.STATED, span.start, span.end, span.answer) for span in spans], listed_starts


def _find_candidates_after_cue(reply: ProseReply, cue_pattern: re.Pattern[str], rank: Rank) -> Iterator[Candidate]:
    text = reply.text
    for cue in cue_pattern.finditer(text):
        filler = _FILLER.match(text, cue.end())
        assert filler
        prefix = text[max(0, cue.start() - 48) : cue.start()]
        if _HYPOTHETICAL_PREFIX.search(prefix) or UNASSERTED_PREFIX.search(prefix):
            continue
        span = reply.match_span(filler.end())
        if not span:
            if word := _NUMBER_WORD.match(text, filler.end()):
                yield Candidate(rank, word.start(), word.end(), INVALID)
        elif reply.is_delimited(span) and not reply.is_non_answer(span):
            if "\n" in filler[0] and _is_list_item(text, span):
                continue
            if not CONDITION_SUFFIX.search(get_sentence_suffix(text, span.end)):
                yield Candidate(rank, span.start, span.end, span.answer)


def _is_line_answer(reply: ProseReply, span: OptionSpan) -> bool:
    """Return whether `span`, which starts a line, can be an answer."""
    suffix = reply.get_suffix(span)
    line_suffix = suffix.partition("\n")[0]
    if _LINE_END.match(suffix):
        return span.has_label or not _continues_list(reply.text, span)
    if span.has_number and span.has_label:
        return not PREDICATE_SUFFIX.match(line_suffix) or bool(POSITIVE_SUFFIX.match(suffix))
    if span.start > 0 or _is_list_item(reply.text, span) or not reply.is_delimited(span):
        return False
    if span.has_number:
        return not _DEFINITION.match(line_suffix)
    if suffix.startswith(":") and _HEADING.search(reply.text):
        return False  # the label is one of several headings
    # "No, I cannot answer" does not choose the label "No".
    return not is_refusal(get_sentence_suffix(reply.text, span.end))


def _is_list_item(text: str, span: OptionSpan) -> bool:
    """Return whether the number of `span` is the marker of an item in a numbered list or a legend of the scale."""
    if span.has_label:
        return False
    if _SCALE_LEGEND.match(text, span.start):
        return True
    marker = _LIST_MARKER.match(text, span.start)
    if not marker:
        return False
    if marker[1] == "1":
        return True
    next_marker_pattern = re.compile(rf"(?:\n|[.;] )\(?{int(marker[1]) + 1}[.)] ")
    return bool(next_marker_pattern.search(text, marker.end(), marker.end() + 8 * CONTEXT_CHARACTERS))


def _continues_list(text: str, span: OptionSpan) -> bool:
    """Return whether the bare number of `span` is the next marker of a numbered list that was cut off."""
    if span.start == 0 or span.answer.code is None:
        return False
    previous_line_start = text.rfind("\n", 0, span.start - 1) + 1
    return text.startswith((f"{span.answer.code - 1}. ", f"{span.answer.code - 1}) "), previous_line_start)
