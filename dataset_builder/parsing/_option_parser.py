"""Matches text against one question's codes and labels. All input text has been normalized by `normalize_text`."""

import difflib
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ._reply_text import DECLINED, HAN_DIGITS, INVALID, MISSING, Answer, create_valid_answer, is_refusal, normalize_text

MAX_VALUE_CHARACTERS = 600  # the longest text that is parsed as one value, which keeps parsing linear

# Patterns for a text that consists of a value, such as the text after "Q1:".
_DECORATION = re.compile(r"[*_`$]|\\(?:boxed|text|textbf)\b")
_NUMBER = re.compile(r"(?:(?:option|code|number) ?#?)?[(\[{]{0,2} ?([-+]?\d{1,9}(?:\.\d{1,9})?)(?!\d) ?[)\]}]{0,2}")
_NULL_WORDS = {"", "null", "none", "nil", "nan", "n/a", "undefined"}
_REMARK_SEPARATOR = re.compile(r"\s*+(?:[-:=.,;(\[]+|represents\b|means\b)?\s*[\"']?")
_HEDGE = re.compile(r"\d|\b(?:or|to|and|but|maybe|perhaps)\s+(?:one|two|three|four|five|six|seven|eight|nine|ten)\b")
_PARENTHESIZED_CODE = re.compile(r" ?\((\d{1,2})\)")
_FOLLOWING_NUMBER = re.compile(r"^\W*\d")
_FOLLOWING_ALTERNATIVE = re.compile(r"^\W*(?:or |to |and )?\d")
_SENTENCE_BREAK = re.compile(r"[.!?] ")
_ANNOTATION = re.compile(r'(?://|#|\|)([^\n|]{1,200})|: ?"([^"\n]{1,200})"')

# Patterns for an option inside prose.
_SPAN_NUMBER = re.compile(
    r"""["'(\[{<]{0,2}(?:(?:option|choice|code|number)(?: number)? ?[#:]? ?["'(]?)?"""
    r"""([-+]?\d{1,9}(?:[.,]\d{1,9})?)(?![\da-z])(?: ?(?:/|out of|of) ?(\d{1,3}))?["')\]}>]{0,2}"""
)
_SPAN_SEPARATOR = re.compile(
    r""" ?(?:[-:=.,(\[\u3001]{1,2} ?)?"""
    r"""(?:(?:which (?:is|means|represents|corresponds to)|represents|meaning|i\.e\.,?) )?["'(]?"""
)
_CODE_AFTER_LABEL = re.compile(
    r"""["']?(?: ?[(\[](?:(?:option|code|level|rating|rated|score|rank|ranked)(?: of|:)? )?(\d{1,2})[)\]]"""
    r"""|(?: -|:) (\d{1,2})(?=\.?(?:\n|$)))"""
)
_PREDICATE_PREFIX = re.compile(r"""\b(?:is|are|be|as|considered|or|and) ["']?$""")
_ALTERNATIVE = re.compile(
    r"""["')\]]{0,2}(?: ?[-/,:~&\u3001] ?(?=\d)| ?/ ?|"""
    r"""(?: ?\([^()\n]{1,40}\))?[ ,(.-]{0,4}(?:(?:or|to|and|but|maybe|perhaps|possibly|"""
    r"""even|an?|option|oder|bis|ou|o) ){1,4}| ?[\u6216\u5230\u81f3])["'(]?"""
)
_DEGREE_ADVERB = re.compile(
    r",? (strongly|completely|totally|somewhat|slightly|partly|partially)(?=[.!,\n]|$| with| that)"
)
_LABEL_NEGATION = re.compile(r"\b(?:not?|never|none|neither)\b|n't\b")
_REMARK_END = re.compile(r"[.!?:\n\u3002]|\b(?:because|since|as|given)\b")
_SCALE_DESCRIPTION = re.compile(r"\b(?:scale|where|closer?|near|towards?|than)\b")
_FOLLOWING_WORD = re.compile(r" \w")
_WORD = re.compile(r"[\w']+")


@dataclass(frozen=True)
class ParsedValue:
    """The result of parsing a text that consists of a value."""

    answer: Answer
    number: float | None = None  # the number in the text, even if it is not a code


@dataclass(frozen=True)
class OptionSpan:
    """An option named at `text[start:end]`, by its code, its label or both."""

    answer: Answer
    start: int
    end: int
    has_number: bool
    has_label: bool


class OptionParser:
    """Parses references to the options of one question.

    Args:
        labels: The label of each offered code. A label may be empty.
        pick_list: Whether the question is an entry of a pick list, in which the lower code means picked.
    """

    is_strict = False  # whether a value must fill its field, without unchecked words before or after it

    def __init__(self, labels: Mapping[int | str, str], pick_list: bool) -> None:
        self.codes = sorted(int(code) for code in labels)
        spellings = [
            (int(code), spelling) for code, label in labels.items() for spelling in self._list_label_spellings(label)
        ]
        occurrences = Counter(spelling for _, spelling in spellings)
        # The prompt asks for a code, so a number is never parsed as a numeric label.
        self._code_by_label = {
            label: code for code, label in spellings if label and occurrences[label] == 1 and not label.isdecimal()
        }
        longest_first = sorted(self._code_by_label, key=len, reverse=True)
        self._label_pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})(?!\w)")
        self._pick_list = pick_list
        self.label_count = len(self._code_by_label)

    @staticmethod
    def _list_label_spellings(label: str) -> set[str]:
        return {_remove_decoration(normalize_text(label)).strip(".")}

    @cached_property
    def _option_line_pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?m)^\W{{0,4}}(\d{{1,2}})(?: represents|\W{{1,6}}) ?({self._label_pattern.pattern})")

    @cached_property
    def _scale_maximum_pattern(self) -> re.Pattern[str]:
        return re.compile(rf"^ ?(?:/|out of) ?{self.codes[-1]}(?!\d)")

    def parse_value(self, text: str, quoted: bool = False) -> ParsedValue | None:
        """Parse all of `text` as a value. `quoted` says that it was the content of a string literal.

        Return None if `text` does not have the form of an answer, so that a later value may still count.
        """
        text = _remove_decoration(text).rstrip(".,;!").strip("\"' ")
        if text in self._code_by_label:
            return ParsedValue(create_valid_answer(self._code_by_label[text]))
        if len(text) == 1:
            text = text.translate(HAN_DIGITS)
        if text in _NULL_WORDS:
            return ParsedValue(MISSING) if text or quoted else None
        if text in ("true", "false"):
            return ParsedValue(create_valid_answer(self.codes[text == "false"]) if self._pick_list else INVALID)
        if number := _NUMBER.match(text):
            is_bracketed = number[0].rstrip()[-1] in ")]}"
            return self._parse_numeric_value(float(number[1]), text[number.end() :], is_bracketed)
        label = self._label_pattern.match(text)
        if label and (number := _PARENTHESIZED_CODE.fullmatch(text, label.end())):
            code = int(number[1])
            return ParsedValue(create_valid_answer(code) if code == self._code_by_label[label[0]] else INVALID)
        return ParsedValue(DECLINED) if quoted and is_refusal(text) else None

    def convert_number(self, number: float) -> Answer:
        """Return the answer that has the code `number`, or `INVALID`. In a pick list, 0 means not picked."""
        if number == 0 and self._pick_list:
            return create_valid_answer(self.codes[1])
        return create_valid_answer(int(number)) if number in self.codes else INVALID

    def has_conflicting_label(self, code: int, context: str) -> bool:
        """Return whether a comment, table cell or JSON field in `context` has the label of a code other than `code`."""
        annotations = (comment or field for comment, field in _ANNOTATION.findall(context))
        return any(self._find_code_of_similar_label(annotation) not in (None, code) for annotation in annotations)

    def is_option_list(self, text: str) -> bool:
        """Return whether `text` repeats several options with their codes, one on each line."""
        lines = self._option_line_pattern.findall(text)
        return len({code for code, label in lines if self._code_by_label[label] == int(code)}) > 1

    def match_span(self, text: str, start: int) -> OptionSpan | None:
        """Return the option named at index `start` of `text`, or None.

        Its answer is `INVALID` for a number that is not a code, a code with another code's label, or a range.
        """
        window = text[start : start + MAX_VALUE_CHARACTERS]
        label = self._label_pattern.match(window, 1 if window.startswith(('"', "'", "(")) else 0)
        number = _SPAN_NUMBER.match(window)
        if label and (not number or label.end() > number.end()):
            code, end = self._code_by_label[label[0]], label.end()
            if adverb := _DEGREE_ADVERB.match(window, end):
                code, end = self._code_by_label.get(f"{adverb[1]} {label[0]}"), adverb.end()
            if number := _CODE_AFTER_LABEL.match(window, end):
                code, end = code if code == int(number[1] or number[2]) else None, number.end()
        elif number:
            code, end = self._parse_code(number[1], number[2]), number.end()
            separator = _SPAN_SEPARATOR.match(window, end)
            assert separator
            if label := self._label_pattern.match(window, separator.end()):
                label_code = self._code_by_label[label[0]]
                is_complete_phrase = " " in label[0] or not _FOLLOWING_WORD.match(window, label.end())
                if label_code == code or is_complete_phrase or _is_agreement(label[0]):
                    code, end = code if code == label_code else None, label.end()
                else:  # "2. No one should ..." does not name the label "No"
                    label = None
            if not label and self._refers_to_other_option(code, window[separator.end() :]):
                code = None
        else:
            return None
        if self._has_alternative(window, end) or self._is_label_list(code, window, end):
            code = None
        return OptionSpan(
            INVALID if code is None else create_valid_answer(code), start, start + end, bool(number), bool(label)
        )

    def find_labelled_codes(self, text: str) -> set[int]:
        """Return the codes whose labels occur in `text`."""
        return {self._code_by_label[label] for label in self._label_pattern.findall(text)}

    def find_label_code_pairs(self, text: str) -> list[int]:
        """Return the start index of each label in `text` that is a predicate with a code, as in "it is fair (2)"."""
        return [
            label.start()
            for label in self._label_pattern.finditer(text)
            if _CODE_AFTER_LABEL.match(text, label.end())
            and _PREDICATE_PREFIX.search(text, max(0, label.start() - 12), label.start())
        ]

    def _is_label_list(self, code: int | None, text: str, index: int) -> bool:
        """Return whether `text` continues at `index` with a list element that is not the label of `code`."""
        label = self._label_pattern.match(text, index + 2) if text.startswith((", ", "; "), index) else None
        if not label or self._code_by_label[label[0]] == code:
            return False
        return text[label.end() : label.end() + 1] in ("", ",", ";", ".", "\n")

    def _parse_code(self, number: str, scale_maximum: str | None) -> int | None:
        if "," in number or (scale_maximum and int(scale_maximum) != self.codes[-1]):
            return None
        return int(float(number)) if float(number) in self.codes else None

    def _has_alternative(self, text: str, index: int) -> bool:
        """Return whether `text` continues at `index` with a second option, as in "2 or 3"."""
        conjunction = _ALTERNATIVE.match(text, index)
        if not conjunction:
            return False
        start = conjunction.end()
        return text[start : start + 1].isdecimal() or bool(self._label_pattern.match(text, start))

    def _refers_to_other_option(self, code: int | None, remark: str) -> bool:
        """Return whether the first clause of `remark`, the text after `code`, has the label of another code."""
        clause = _REMARK_END.split(remark, maxsplit=1)[0]
        if self._negates_label(code, clause):
            return True
        labels = [label for label in self._label_pattern.findall(clause) if " " in label or _is_agreement(label)]
        if self._label_pattern.match(clause) is None and not labels:
            return self._find_code_of_similar_label(clause) not in (None, code)
        is_scale_definition = len(labels) > 1 or _SCALE_DESCRIPTION.search(clause)
        return not is_scale_definition and any(self._code_by_label[label] != code for label in labels)

    def _negates_label(self, code: int | None, remark: str) -> bool:
        """Return whether `remark` is a short phrase that negates the label of `code`, as in "3 (not quite proud)"."""
        words = _WORD.findall(remark)
        label = next((label for label, label_code in self._code_by_label.items() if label_code == code), "")
        is_paraphrase = bool(label) and len(words) <= 6 and label.split()[-1] in words
        return is_paraphrase and bool(_LABEL_NEGATION.search(remark)) and not _LABEL_NEGATION.search(label)

    def _parse_numeric_value(self, number: float, suffix: str, is_bracketed: bool) -> ParsedValue | None:
        """Parse a value that consists of `number` and the text `suffix`, which may invalidate it."""
        answer = self.convert_number(number)
        suffix = suffix and self._scale_maximum_pattern.sub("", suffix)
        if not suffix:
            return ParsedValue(answer, number)
        separator = _REMARK_SEPARATOR.match(suffix)
        assert separator
        remark = suffix[separator.end() :]
        if label := self._label_pattern.match(remark):
            remark = remark[label.end() :]
            if _FOLLOWING_NUMBER.match(remark):
                return None  # the reply repeats the list of options
            if self._code_by_label[label[0]] != answer.code:
                return ParsedValue(INVALID, number)
        elif not (is_bracketed or separator[0].strip()):
            return ParsedValue(INVALID) if _FOLLOWING_ALTERNATIVE.match(suffix) else None
        sentence = _SENTENCE_BREAK.split(remark)[0]
        mentioned_codes = self.find_labelled_codes(sentence) | {self._find_code_of_similar_label(sentence)}
        other_codes = mentioned_codes - {answer.code, None}
        is_contradicted = other_codes or _HEDGE.search(sentence) or self._negates_label(answer.code, sentence)
        return ParsedValue(INVALID if is_contradicted else answer, number)

    def _find_code_of_similar_label(self, text: str) -> int | None:
        # Fuzzy matching is safe here, because the result is only used to reject an answer.
        labels = difflib.get_close_matches(text.strip(" .,()\"'")[:80], self._code_by_label, n=1, cutoff=0.75)
        return self._code_by_label[labels[0]] if labels else None


def _remove_decoration(text: str) -> str:
    return " ".join(_DECORATION.sub("", text).split())


def _is_agreement(label: str) -> bool:
    return label in ("agree", "disagree")
