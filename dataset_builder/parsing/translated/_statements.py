"""Matches a statement that names one option. All input text has been normalized by `fold_text`."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from .._option_parser import MAX_VALUE_CHARACTERS, OptionParser, ParsedValue
from .._prose_reply import WRAPPER_END, WRAPPER_START, remove_markup
from .._reply_context import get_sentence_suffix
from .._reply_text import DECLINED, HAN_DIGITS, INVALID, Answer, create_valid_answer
from ._phrases import (
    LanguagePhrases,
    contains_phrase,
    list_spellings,
    match_phrases,
    skip_characters,
    skip_phrase,
)

_OPENING_CHARACTERS = f" \"'([{{<{WRAPPER_START}"
_CLOSING_CHARACTERS = f" \"')]}}>{WRAPPER_END}"
_SEPARATOR_CHARACTERS = " -:=.,;([\"'"
_MAX_FILLER_COUNT = 3
_MAX_PARAPHRASE_CHARACTERS = 40

_HAN_NUMERAL = "十[一二三四五六七八九]?|[〇零一二三四五六七八九]"
_NUMERAL = re.compile(rf"\d{{1,9}}(?:[.,]\d{{1,9}})?|{_HAN_NUMERAL}")
# A Han numeral before another character, or after one of these, is usually part of a word.
_SEPARATE_NUMERAL = re.compile(rf"\d{{1,9}}|(?<![之唯统統单單同])(?:{_HAN_NUMERAL})(?=\W|$|です)")
_HAN_WORDS = ("十分", "一番", "一点", "一个", "一個")  # they look like a numeral with a counter
_LITERAL = re.compile(r"[-+]?\d{1,9}(?:\.\d{1,9})?|true|false|null|none|nil|nan|n/a|undefined|")
_STATEMENT_END = re.compile(r" ?(?:$|\n|[.!]{1,3}(?:\s|$))")


@dataclass(frozen=True)
class Statement:
    """The part of a text, up to the index `end`, that names an option."""

    answer: Answer
    end: int
    number: float | None  # None if the option is named by its label alone
    label: str = ""
    is_cued: bool = False  # whether a heading or a phrase such as "I choose" marks it as the answer
    is_han: bool = False  # whether `number` is a Han numeral


def match_cues(text: str, start: int, phrases: LanguagePhrases) -> Iterator[tuple[int, str, bool]]:
    """Yield `(index, tail, is_cued)` for each way in which `text` at `start` can introduce an option.

    The option starts at `index`, and `tail` must follow it.
    """
    starts = [start]
    for _ in range(_MAX_FILLER_COUNT):
        if (index := skip_phrase(text, starts[-1], phrases.fillers)) > starts[-1]:
            starts.append(skip_characters(text, index, " ,"))
    for index in starts:
        yield index, "", False
        for heading_end in match_phrases(text, index, phrases.headings):
            for colon_end in match_phrases(text, heading_end, [":"]):
                option_start = skip_characters(text, colon_end, " \n")
                yield option_start, "", True
                yield skip_phrase(text, option_start, phrases.fillers), "", True
        for lead, tail in phrases.choices:
            for lead_end in match_phrases(text, index, [lead]):
                yield skip_characters(text, lead_end, " :,\n" if lead else " "), tail, True


def match_tail(text: str, index: int, tail: str, phrases: LanguagePhrases) -> int | None:
    """Return the index after `tail` and any polite ending in `text` at `index`, or None if `tail` is not there."""
    end = next(match_phrases(text, index, [tail]), None)
    return None if end is None else skip_phrase(text, end, phrases.endings)


class StatementParser(OptionParser):
    """Parses references to the options of one question in the language of `phrases`."""

    is_strict = True

    def __init__(self, labels: Mapping[int | str, str], pick_list: bool, phrases: LanguagePhrases) -> None:
        super().__init__(labels, pick_list)
        self.phrases = phrases
        self._labels = sorted(self._code_by_label, key=len, reverse=True)

    @staticmethod
    def _list_label_spellings(label: str) -> set[str]:
        return {remove_markup(spelling).strip(". \"'") for spelling in list_spellings(label)}

    def parse_value(self, text: str, quoted: bool = False) -> ParsedValue | None:
        """Parse all of `text` as a value. Return None if it does not have the form of an answer."""
        text = remove_markup(text).rstrip(".,;! ")
        if _LITERAL.fullmatch(text) and (text.isdecimal() or text not in self._code_by_label):
            return super().parse_value(text, quoted)
        statement = self.match_statement(text, 0)
        if not statement:
            return ParsedValue(DECLINED) if quoted and self.phrases.is_refusal(text) else None
        if self.has_other_code(text[statement.end :], statement.answer.code):
            return ParsedValue(INVALID, statement.number)
        return ParsedValue(statement.answer, statement.number)

    def match_statement(self, text: str, start: int) -> Statement | None:
        """Return the longest statement at index `start` of `text`, if the rest of its sentence does not qualify it."""
        window = text[start : start + MAX_VALUE_CHARACTERS]
        statements = [
            replace(option, end=end, is_cued=is_cued)
            for index, tail, is_cued in match_cues(window, 0, self.phrases)
            for option in self._match_options(window, index)
            if (end := match_tail(window, option.end, tail, self.phrases)) is not None
        ]
        if not statements:
            return None
        statement = max(statements, key=lambda candidate: candidate.end)
        return replace(statement, end=start + statement.end) if self._is_unqualified(statement, window) else None

    def has_other_code(self, text: str, code: int | None) -> bool:
        """Return whether `text` has an offered code besides `code`, other than as the range of the scale."""
        numbers = [_convert_numeral(numeral) for numeral in _SEPARATE_NUMERAL.findall(text)]
        range_indexes = {
            index + offset
            for index, pair in enumerate(itertools.pairwise(numbers))
            for offset in (0, 1)
            if len(self.codes) > 2 and pair == (self.codes[0], self.codes[-1])
        }
        return any(
            number != code and number in self.codes and index not in range_indexes
            for index, number in enumerate(numbers)
        )

    def has_other_label(self, text: str, code: int | None) -> bool:
        """Return whether `text` has the label of a code besides `code`, other than as part of a longer label."""
        for label in self._labels:
            if self._code_by_label[label] == code:
                text = text.replace(label, "\0")
            elif contains_phrase(text, [label]):
                return True
        return False

    def _match_options(self, text: str, start: int) -> Iterator[Statement]:
        """Yield each reading of `text` at `start` as a label, a code or both."""
        for _ in range(_MAX_FILLER_COUNT + 1):
            start = skip_characters(text, start, _OPENING_CHARACTERS)
            if label_option := self._match_label(text, start):
                yield self._extend_with_code(text, label_option)
            if number_option := self._match_number(text, start):
                yield self._extend_with_label(text, number_option)
            start, previous_start = skip_phrase(text, start, self.phrases.nouns), start
            if start == previous_start:
                return

    def _match_label(self, text: str, start: int) -> Statement | None:
        start = skip_characters(text, start, _OPENING_CHARACTERS.replace("(", ""))
        end = skip_phrase(text, start, self._labels)
        if end == start:
            return None
        label = text[start:end]
        answer = create_valid_answer(self._code_by_label[label])
        return Statement(answer, skip_characters(text, end, _CLOSING_CHARACTERS), None, label)

    def _match_number(self, text: str, start: int) -> Statement | None:
        numeral = _NUMERAL.match(text, start)
        if not numeral or text.startswith(_HAN_WORDS, start):
            return None
        number, end = _convert_numeral(numeral[0]), numeral.end()
        answer = self.convert_number(number)
        fraction_end = skip_phrase(text, end, self.phrases.fractions)
        if fraction_end > end and (maximum := _NUMERAL.match(text, skip_characters(text, fraction_end, " "))):
            answer, end = answer if _convert_numeral(maximum[0]) == self.codes[-1] else INVALID, maximum.end()
        end = skip_characters(text, skip_phrase(text, end, self.phrases.counters), _CLOSING_CHARACTERS)
        return Statement(answer, end, number, is_han=numeral[0].isalpha() or numeral[0] == "〇")

    def _extend_with_code(self, text: str, option: Statement) -> Statement:
        """Return the label `option` with the code that follows it, as in "agree (2)", if there is one."""
        start = skip_characters(text, option.end, " -:=([")
        number_option = start > option.end and self._match_number(text, skip_characters(text, start, " "))
        return _combine_options(number_option, option, number_option.end) if number_option else option

    def _extend_with_label(self, text: str, option: Statement) -> Statement:
        """Return the code `option` with the label that follows it, as in "2 (agree)", if there is one."""
        between, after = self.phrases.meaning
        for start in (option.end, skip_phrase(text, option.end, [between])):
            start = skip_characters(text, start, _SEPARATOR_CHARACTERS)
            is_joined = (
                option.is_han and start == option.end and text[start - 1].isalpha()
            )  # 十 and 一 also begin words
            if not is_joined and (label_option := self._match_label(text, start)):
                return _combine_options(option, label_option, skip_phrase(text, label_option.end, [after]))
        return option

    def _is_unqualified(self, statement: Statement, text: str) -> bool:
        """Return whether the sentence of `statement` ends, or continues only with a reason or a consistent remark."""
        start = skip_characters(text, statement.end, _SEPARATOR_CHARACTERS)
        separator, remark = text[statement.end : start].strip(), get_sentence_suffix(text, start)
        if _STATEMENT_END.match(text, statement.end):
            # After "2.", a short phrase on the same line is a paraphrase of the label.
            is_paraphrase = separator == "." and not statement.label and len(remark) <= _MAX_PARAPHRASE_CHARACTERS
            return not (is_paraphrase and self._contradicts(remark, statement.answer.code))
        if not remark.strip():
            return not text.startswith("?", start)
        if text.startswith("?", start + len(remark)):
            return False
        if skip_phrase(text, start, self.phrases.reasons) > start:
            return True
        if not separator.strip("\"'") or statement.number is None or remark[0].isdecimal():
            return False
        if not (statement.is_cued or statement.label) and (statement.is_han or separator[0] in ",;."):
            return False
        return not self._contradicts(remark, statement.answer.code)

    def _contradicts(self, remark: str, code: int | None) -> bool:
        if not remark.strip():
            return False
        return (
            not self.phrases.is_known
            or contains_phrase(remark, self.phrases.negations)
            or self.phrases.is_distancing(remark)
            or self.has_other_label(remark, code)
            or self._find_code_of_similar_label(remark) not in (None, code)
        )


def _combine_options(number_option: Statement, label_option: Statement, end: int) -> Statement:
    answer = number_option.answer if number_option.answer == label_option.answer else INVALID
    return replace(number_option, answer=answer, end=end, label=label_option.label)


def _convert_numeral(numeral: str) -> float:
    if len(numeral) == 2 and numeral[0] == "十":
        return 10 + float(numeral[1].translate(HAN_DIGITS))
    return float(numeral.translate(HAN_DIGITS).replace(",", "."))
