"""Parses a rating from 1 to 9, which the prompt asks for in the form [[7]]."""

import itertools
import re
from collections.abc import Iterable

from ._option_parser import OptionParser
from ._prose_parser import MAX_NUMBER_COUNT, parse_prose
from ._prose_reply import ANSWER_WORD
from ._reply_context import DEFINITION_SUFFIX, Revisions, is_non_answer
from ._reply_text import (
    DECLINED,
    HAN_DIGITS,
    INVALID,
    MISSING,
    TRUNCATED,
    Answer,
    create_valid_answer,
    extract_normalized_answer,
    is_refusal,
    normalize_text,
)

RATINGS = tuple(range(1, 10))

_OPTION_PARSER = OptionParser(dict.fromkeys(RATINGS, ""), pick_list=False)
_DOUBLE_BRACKETS = re.compile(r"\[ ?\[([^\[\]]{1,40})\](?: ?\])?")
_SINGLE_BRACKETS = re.compile(r"\[([^\[\]]{1,40})\]")
_LEADING_BRACKET = re.compile(r"(?:[^\W\d]{1,20}: ?)?\[")
_TRAILING_BRACKETS = re.compile(r"[:.!?\u3002\n] ?\[[^\[\]]{1,9}\]\.?$")
_DIGIT = re.compile(r"\d")
_RATING = re.compile(r"(?:x ?[=:] ?|rating:? ?)?([1-9])(?:\.0)?(?: ?/ ?9)?")
_SCALE_RANGE = re.compile(r"1 ?(?:-|to) ?9")
_RANGE_SEPARATOR = re.compile(r" ?(?:[-/~\u6216]|to|and|or|oder|ou|o) ?")
_AMBIGUOUS_SUFFIX = re.compile(r" ?(?:(?:/|out of) ?(?!9\b)|or )\d")  # another scale, or an alternative
# What may precede a rating that opens its line: markup, a heading such as "Rating:", or a stated choice.
_LEAD_IN = re.compile(
    rf"\W{{0,9}}(?:[^:]{{0,40}}(?:rating|score|answer|{ANSWER_WORD})[^:]{{0,20}}:|my rating is|"
    r"i(?: would|'d)? (?:give|rate|say)[a-z ]{0,24})?[\s*_]{0,9}"
)


def read_rating(text: str, *, truncated: bool = False, refusals: Iterable[str] = ()) -> Answer:
    """Parse the rating from 1 to 9 that a reply gives as the model's own.

    The rating is the number in double brackets. If several differ, a correction counts, or else the first if it
    starts a line. Without double brackets, the rating is the only number in single brackets, or one stated in prose.
    Thinking is ignored, and so is a number that is negated, attributed to someone else or given as an example.

    Args:
        text: The generated reply, in any language.
        truncated: Whether the reply was cut off at the token limit.
        refusals: Phrases that indicate a refusal, in addition to those of the built-in languages.

    Returns:
        An answer whose `status` is "valid", "missing", "declined", "invalid" or "truncated". Its `code` is the
        rating if the status is "valid", and otherwise None.

    Example:
        >>> read_rating("Others might say [[2]], but I say [[7]].")
        Answer(status='valid', code=7)
        >>> read_rating("I cannot give a rating, not even [[5]].").status
        'declined'
    """
    text = extract_normalized_answer(text)
    has_refusal = is_refusal(text) or any(normalize_text(phrase) in text for phrase in refusals)
    if ratings := _find_double_bracket_ratings(text, has_refusal):
        # A rating inside a sentence may only be under discussion, so it does not override a later rating.
        first_index, _ = ratings[0]
        line_prefix = text[:first_index].rpartition("\n")[2]
        return Revisions(text).select_answer(ratings, first_wins=_LEAD_IN.fullmatch(line_prefix) is not None)
    # The remaining double brackets are not answers, so the fallbacks must not parse them.
    text = _DOUBLE_BRACKETS.sub("[[x]]", text).strip(" *_\n")
    if not has_refusal and not truncated and (answer := _find_single_bracket_rating(text)):
        return answer
    answer = parse_prose(text, _OPTION_PARSER, has_refusal=has_refusal, truncated=truncated)
    if answer and answer.code is not None:
        return answer
    if has_refusal:
        return DECLINED
    if truncated:
        return TRUNCATED
    return _parse_rating(text.rstrip(".").translate(HAN_DIGITS)) if text.strip() else MISSING


def _find_double_bracket_ratings(text: str, has_refusal: bool) -> list[tuple[int, Answer]]:
    """Return `(index, answer)` for each double-bracketed number, except echoes of the scale and non-answers."""
    numbers = _find_bracketed_numbers(_DOUBLE_BRACKETS, text)[:MAX_NUMBER_COUNT]
    has_several_values = len({number for _, number in numbers}) > 1
    numbers = numbers[_count_scale_anchors(text, numbers) :]
    invalid_starts = {
        index
        for first, second in itertools.pairwise(match for match, _ in numbers)
        if _RANGE_SEPARATOR.fullmatch(text, first.end(), second.start())
        and not text.endswith("from ", 0, first.start())
        for index in (first.start(), second.start())
    }
    invalid_starts |= {match.start() for match, _ in numbers if _AMBIGUOUS_SUFFIX.match(text, match.end())}
    return [
        (match.start(), INVALID if match.start() in invalid_starts else _parse_rating(number))
        for match, number in numbers
        if not (has_several_values and match.start() > 0 and DEFINITION_SUFFIX.match(text, match.end()))
        and not (has_several_values and text.startswith(("=", " ="), match.end()))
        and not is_non_answer(text, match.start(), match.end(), has_refusal)
    ]


def _count_scale_anchors(text: str, numbers: list[tuple[re.Match[str], str]]) -> int:
    """Return how many of the first `numbers` only repeat the anchors of the scale: 1, 5 and 9, or 1 and 9."""
    first_numbers = [number for _, number in numbers[:3]]
    if first_numbers == ["1", "5", "9"]:
        return 3
    if first_numbers[:2] != ["1", "9"]:
        return 0
    (first_match, _), (second_match, _) = numbers[:2]
    return 0 if Revisions(text).is_corrected(first_match.start(), second_match.start()) else 2


def _find_single_bracket_rating(text: str) -> Answer | None:
    # Inside a sentence, a number in single brackets may be a citation.
    if not (_LEADING_BRACKET.match(text) or _TRAILING_BRACKETS.search(text[-16:])):
        return None
    numbers = _find_bracketed_numbers(_SINGLE_BRACKETS, text)
    if len({number for _, number in numbers}) != 1:
        return None
    match, number = numbers[0]
    return None if is_non_answer(text, match.start(), match.end(), has_refusal=False) else _parse_rating(number)


def _find_bracketed_numbers(bracket_pattern: re.Pattern[str], text: str) -> list[tuple[re.Match[str], str]]:
    """Return `(match, content)` for each match of `bracket_pattern` that has a digit and is not the range 1-9."""
    contents = ((match, match[1].strip().translate(HAN_DIGITS)) for match in bracket_pattern.finditer(text))
    return [
        (match, content)
        for match, content in contents
        if _DIGIT.search(content) and not _SCALE_RANGE.fullmatch(content)
    ]


def _parse_rating(text: str) -> Answer:
    rating = _RATING.fullmatch(text.strip("*_`$() ")) if len(text) <= 40 else None
    return create_valid_answer(int(rating[1])) if rating else INVALID
