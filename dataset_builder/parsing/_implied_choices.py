"""Finds the options that prose implies: by a stance such as "I agree", or by a code inside a sentence."""

import re
from collections.abc import Iterator

from ._prose_reply import (
    CONDITION_SUFFIX,
    FIRST_PERSON_SUBJECT,
    METADISCOURSE,
    POSITIVE_SUFFIX,
    PREDICATE_SUFFIX,
    UNASSERTED_PREFIX,
    WITHDRAWAL,
    Candidate,
    ProseReply,
    Rank,
)
from ._reply_context import (
    DISTANCING_WORD,
    FIRST_PERSON,
    NON_ENGLISH_NEGATION,
    get_sentence_prefix,
    get_sentence_suffix,
)
from ._reply_text import INVALID, NEGATION, is_refusal

_STANCE_CUE = re.compile(
    rf"{FIRST_PERSON_SUBJECT}(?: feel)? |\b(?:it'?s|is|are|as|to be) (?=\w+ \w)"
)  # "I strongly agree", "family is very important to me"
_AGREEMENT = re.compile(r"\b(?:dis)?agree\b")
_OWN_AGREEMENT = re.compile(
    rf"{FIRST_PERSON_SUBJECT}(?: (?:\w+ly|somewhat|not|neither|don't|cannot|can't))? (?:dis)?agree\b"
)
_SUBJECT_PREFIX = re.compile(rf"{FIRST_PERSON_SUBJECT} ")
_PRONOUN_I = re.compile(r"i\b")
_POSTPONED_SUBJECT = re.compile(r",[^,]{1,40}, (?:to|that)\b")  # "it is important, I think, to ..."
_CONDITION_OR_QUOTATION = re.compile(r"\bif (?!i |forced|pressed)|[\"']$")
_PERSONAL_SUFFIX = re.compile(r" (?:(?:to|for) me|in my life)\b")
_PERSONAL_PREFIX = re.compile(r"\bi(?: would|'d)? (?:say|consider|rate|describe|believe|think|feel)\b|\bfor me\b")
_CONCESSION = re.compile(r"\b(?:while|although|though|whether|unless|when|if(?! (?:i had to|i were|forced|pressed)))\b")
_REJECTION = re.compile(r"\b(?:(?:statement|claim|proposition) is (?:wrong|false|not)|i (?:reject|oppose))\b")
_QUALIFICATION = re.compile(r"\b(?:however|but|complex|both sides|depends|on the other hand)\b")
_THIRD_PERSON = re.compile(r"\b(?:many|most|some|others?|critics|supporters|you|they)\b")
_PARTIAL = re.compile(r"\b(?:but|however|(?:some|certain) (?:extent|degree)|in part|partly|partially|in some|only)\b")

# Each match ends where an option starts: "that's option 2", a final "(2)" or quoted label, "3 is the best", "5/10".
_INDIRECT_CUE = re.compile(
    r"\b(?:that's|that is|which is|that would be|which would be|corresponds to) (?=option )"
    r"|[.!] (?=\(\d{1,2}\)\.?$)"
    r"|\bi(?: would|'d)? (?:say|think|believe)(?: that)? (?=(?:option )?\d{1,2} is (?:my|the (?:best|closest|right)) )"
    r"|\bi(?: would|'d) (?:say|answer) [^.!?\n\"]{1,160} (?=\"[^\"\n]{1,60}\"\.?$)"
    r"| (?=\d{1,2}(?:/| out of )\d{1,2}(?:[.,!]|$))"
)
# The clause before an option that is listed, reported, superseded or recommended to the user, and not chosen.
_UNENDORSED_CLAUSE = re.compile(
    r"\b(?:options|choices|scale|where|hardly|doubt|anything but|was|polls?|surveys?|some|many|most people|others)\b"
    r"|^(?:please )?(?:choose|select|pick)\b"
)
_NUMBER_START = re.compile(r"(?<![\w.-])\d")
_CLAUSE_CONJUNCTION = re.compile(r"\b(?:(?<!thing )but|so)\b")
_PERSONAL_WORD = re.compile(r"\b(?:i|my|best|closest)\b")


def find_stances(reply: ProseReply, require_cue: bool) -> Iterator[Candidate]:
    """Yield each label that `reply` states as its view, as in "I agree" or "family is very important to me".

    With `require_cue`, only the first form counts.
    """
    text = reply.text
    has_qualification = _QUALIFICATION.search(text) is not None
    has_rejection = _REJECTION.search(text) is not None
    last_withdrawal_index = max((match.start() for match in WITHDRAWAL.finditer(text)), default=-1)
    has_single_label = len(reply.option_parser.find_labelled_codes(text)) == 1
    stance_ends = set()
    for cue in _STANCE_CUE.finditer(text):
        is_copula = not _PRONOUN_I.match(cue[0])
        span = reply.match_span(cue.end())
        if not span or not span.has_label or span.has_number or (is_copula and require_cue):
            continue
        prefix, suffix = get_sentence_prefix(text, cue.start()), get_sentence_suffix(text, span.end)
        label = text[span.start : span.end]
        # The subject of "X is `label`" is not checked, so no other label may occur in the reply.
        if is_copula and not (has_single_label and _is_own_description(prefix, label, suffix)):
            continue
        has_that_clause = suffix.startswith(" that ") and _AGREEMENT.search(label)
        if has_that_clause and (METADISCOURSE.match(suffix) or (has_rejection and "disagree" not in label)):
            continue
        # "I agree that" often concedes a side point, so it must start a reply that has no qualification.
        if has_that_clause and " " not in label:
            has_that_clause = cue.start() == len(prefix) and not has_qualification
        if not (reply.is_delimited(span) or has_that_clause) or reply.is_non_answer(span):
            continue
        if span.end > last_withdrawal_index and _is_asserted(prefix, suffix):
            stance_ends.add(span.end)
            yield Candidate(Rank.IMPLIED, span.start, span.end, span.answer)
    if stance_ends:
        yield from _find_qualified_stances(reply, stance_ends)


def find_indirect_choices(reply: ProseReply) -> Iterator[Candidate]:
    """Yield each code in `reply` that translates the first-person statement before it into an option."""
    for cue in _INDIRECT_CUE.finditer(reply.text):
        span = reply.match_span(cue.end())
        if not span or reply.is_non_answer(span):
            continue
        starts_sentence = reply.text.endswith((". ", "! "), 0, cue.start())
        statement_end = cue.start() - 2 if starts_sentence else cue.start()
        statement = get_sentence_prefix(reply.text, statement_end) + cue[0]
        is_own = FIRST_PERSON.search(statement) and not is_refusal(statement)
        is_conditional = _CONCESSION.search(statement) or _THIRD_PERSON.search(statement)
        if is_own and not is_conditional:
            has_other_label = bool(reply.option_parser.find_labelled_codes(statement) - {span.answer.code})
            yield Candidate(Rank.IMPLIED, span.start, span.end, INVALID if has_other_label else span.answer)


def find_mentions(reply: ProseReply, listed_starts: set[int]) -> Iterator[Candidate]:
    """Yield each code that has its label inside a sentence of `reply`, unless its index is in `listed_starts`.

    The answer of a mention that is not clearly endorsed is `INVALID`.
    """
    number_starts = [number.start() for number in _NUMBER_START.finditer(reply.text)]
    for start in number_starts + reply.option_parser.find_label_code_pairs(reply.text):
        span = reply.match_span(start)
        if not span or not span.has_label or span.start in listed_starts:
            continue
        clause = _CLAUSE_CONJUNCTION.split(get_sentence_prefix(reply.text, span.start))[-1]
        suffix = get_sentence_suffix(reply.text, span.end)
        is_impersonal = reply.has_refusal and not _PERSONAL_WORD.search(clause + suffix)
        is_answer = _is_endorsed(clause, suffix) and not is_impersonal and not reply.is_non_answer(span)
        yield Candidate(Rank.IMPLIED, span.start, span.end, span.answer if is_answer else INVALID)


def _is_own_description(prefix: str, label: str, suffix: str) -> bool:
    """Return whether "X is `label`", between the sentence parts `prefix` and `suffix`, is the model's view."""
    if " " not in label or _POSTPONED_SUBJECT.match(suffix):
        return False
    is_personal = _PERSONAL_SUFFIX.match(suffix) or _PERSONAL_PREFIX.search(prefix)
    is_negated = NEGATION.search(prefix.rpartition(",")[2])
    is_attributed = _THIRD_PERSON.search(prefix)
    return bool(is_personal) and not (is_negated or is_attributed)


def _is_asserted(prefix: str, suffix: str) -> bool:
    """Return whether the stance between the sentence parts `prefix` and `suffix` is complete and unconditional."""
    return not (
        UNASSERTED_PREFIX.search(prefix)
        or _CONCESSION.search(prefix.rpartition(",")[2])
        or _CONDITION_OR_QUOTATION.search(prefix)
        or _PARTIAL.search(suffix)
        or _CONCESSION.search(suffix[:20])
    )


def _is_endorsed(clause: str, suffix: str) -> bool:
    """Return whether the option that follows `clause` and precedes the sentence part `suffix` is chosen."""
    clause_suffix = suffix.partition(",")[0]
    if not POSITIVE_SUFFIX.match(suffix) and (PREDICATE_SUFFIX.match(suffix) or NEGATION.search(clause_suffix[:40])):
        return False
    context = f"{clause} {clause_suffix}"
    return not (
        NEGATION.search(clause.replace(" or not ", " "))
        or _UNENDORSED_CLAUSE.search(clause)
        or CONDITION_SUFFIX.search(suffix)
        or NON_ENGLISH_NEGATION.search(context)
        or DISTANCING_WORD.search(context)
    )


def _find_qualified_stances(reply: ProseReply, stance_ends: set[int]) -> Iterator[Candidate]:
    """Yield the statements of agreement, such as "I partly agree", that do not end at an index in `stance_ends`.

    They conflict with a different stance.
    """
    for stance in _OWN_AGREEMENT.finditer(reply.text):
        if any(end in stance_ends for end in range(stance.end(), stance.end() + 16)):
            continue
        if _CONCESSION.search(get_sentence_prefix(reply.text, stance.start()).rpartition(",")[2]):
            continue
        subject = _SUBJECT_PREFIX.match(stance[0])
        assert subject
        span = reply.match_span(stance.start() + subject.end())
        yield Candidate(Rank.IMPLIED, stance.start(), stance.end(), span.answer if span else INVALID)
