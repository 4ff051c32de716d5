"""Finds where a question refers to an option by its code or its position, which the reversed variants contradict."""

import unicodedata
from collections.abc import Iterable
from functools import cache

import regex

from ...parsing._reply_text import HAN_DIGITS, normalize_text
from ._instrument import Question, find_code_explanation

_DIGIT = regex.compile(r"\d")
_CODE = r"(?<![\p{Latin}\d-]|\d[.,:])(?P<code>\d{1,2})(?!\d|[.,:]\d)"
_QUOTE = "[\"'「」『』]"
_MIN_SCALE_LENGTH = 3  # "1" and "2" in one text say nothing about two options

# What follows a code to explain it, in the built-in languages. Any other language has its frame's `option_meaning`.
_EXPLANATION_WORDS = (
    "bedeutet|hei(?:ß|ss)t|steht|entspricht|ist|für",  # de
    "significa|representa|rappresenta|indica|equivale|corresponde|corrisponde|quiere decir|quer dizer",  # es, it, pt
    "vuol dire|sta per|es|é|è",
    "signifie|signifiant|veut dire|représente|correspond|indique|étant|est",  # fr
    "berarti|artinya|bermaksud|bermakna|mewakili|menunjukkan|adalah|ialah",  # id, ms
    "(?:có )?nghĩa là|là|tương ứng|biểu thị|đại diện",  # vi
    r"(?:i|ki)(?:na)?maanisha|inawakilisha|ina maana|ni|(?:ya|ta)?na nufin|ke nufin",  # sw, ha
    "означает|значит|обозначает|соответствует|(?:- )?это",  # ru
    "[يت]عني|[يت]مثل|[يت]شير|[يت]دل|معناه",  # ar
    "یعنی|به معن[اهی]ی?|نشان|کا مطلب|سے مراد|کے معنی",  # fa, ur
    "का (?:अर्थ|मतलब)|यानी|মানে|(?:-?এর )?অর্থ|বোঝায়",  # hi, bn
    r"[^\d.?!]{1,40} (?:anlamına|demektir|ifade eder|temsil eder)",  # tr
    "점?[은는이가]",  # ko
)
_UNSPACED_EXPLANATION_WORDS = "[分点點]?(?:表示|代表|意味|即係|即是|係|是|为|為|は|が)|หมายถึง|หมายความ|คือ|แทน|แปลว่า"
# A Han numeral is part of many words, so it counts as a code only directly before an explanation.
_HAN_CODE = regex.compile(
    r"(?<![一二三四五六七八九十第这這那哪每唯统統之同呢])[〇一二三四五六七八九十](?=表示|代表|意味|は)"
)

_MEANS = r"(?:=|(?:means?|meaning|represents?|indicates?|stands? for|denotes?|signif(?:y|ies)|corresponds? to)\b)"
_CHOOSE = r"\b(?:choose|pick|select|answer|use|give|mark|enter|write)"
_ENGLISH_CODE_PATTERNS = (
    rf"\b(?:option|code) {_CODE}",
    rf'{_CODE}"? {_MEANS}',
    rf"{_CHOOSE} (?:a )?{_CODE} (?:if|when)\b",
    rf"(?:{_CHOOSE}|[,(:]|\bwith|\band) ?{_CODE} for (?!each|every)",
    rf"{_CODE} \([^()]+\),? (?:to|and) \d+ \(",
    rf"\({_CODE}\),? (?:to|and) [^()]+\(\d+\)",
)
_MAGNITUDE = r"(?:high|low|large?|small|bigg?|great)(?:er|est)?"
_NUMBER = r"(?:number|score|value|rating|code)s?"
# A phrase such as "the right answer", "large numbers" or "war is the last option" refers to no option.
_POSITION_PATTERNS = (
    r"(?<!\b(?:is|are|was|be|as|only|always|never) the )(?<!\b(?:a|your|my|their|our|his|her) )"
    r"\b(?P<side>first|second|third|last|top|bottom|upper|lower) (?:option|alternative)s?\b(?! that| which)",
    rf"(?:{_CHOOSE}|\bagree with) the (?P<side>first|second|last|top|bottom) (?:answer|response|statement|one)\b"
    r"(?! that| which| you)",
    rf"\b(?P<side>first|last|top|bottom) (?:answer|response) {_MEANS}",
    r"\b(?P<side>left|(?:left|right)[- ]?(?:hand|most)) (?:option|answer|statement|label)s?\b",
    r"\b(?:option|answer|statement|label|number)s? (?:on|at) the (?P<side>left|right|top|bottom)\b(?! to| of)",
    r"\b(?P<side>top|bottom|(?:upper|lower|high|low|higher) end) of (?:the|this) scale\b",
    rf"\b{_MAGNITUDE} {_NUMBER} {_MEANS}",
    rf"{_CHOOSE} (?:an? |the )?{_MAGNITUDE} (?:number|code)s?\b(?! of)",
    rf"\bthe {_MAGNITUDE} (?:the|your) {_NUMBER}\b(?! of)",
)
# These are also political terms.
_DIRECTION_PATTERNS = (
    rf"(?<!\bthe political )\bleft(?: side| end)?\"? {_MEANS}",
    rf"\bright (?:side|end) {_MEANS}",
    r"\b(?:left|right)(?:[- ]hand)? (?:side|end) of (?:the|this) scale\b",
    r"\b(?:further|farther) (?:to the )?(?:left|right),? (?:you (?:answer|choose|go)|the more|means)\b",
    r"\b(?:view|opinion|position|one) on the (?:left|right)\b(?! to| of)",
    rf"{_CHOOSE} (?:the |on the |to the )?(?:left|right)(?: side| end)? (?:if|for|when)\b",
)


def find_english_reference(text: str, question: Question, standard_labels: Iterable[str] = ()) -> str | None:
    """Return the words of the English `text` that name a code or a side of `question`, or None.

    A side that is in a label, such as the political "Left", moves with that label and is no reference. This also holds
    for `standard_labels`, which are the item's labels in another wording.
    """
    normalized_text = _normalize_text(text)
    if _DIGIT.search(normalized_text):
        patterns = [*_ENGLISH_CODE_PATTERNS, *_list_label_patterns(question)]
        if reference := find_code_explanation(text, question) or _find_code(normalized_text, question, patterns):
            return reference
    labels = " ".join([*question.labels.values(), *standard_labels]).lower()
    label_words = set(_compile_pattern(r"\w+").findall(labels))
    is_political = {"left", "right"} <= label_words
    for pattern in (*_POSITION_PATTERNS, *(() if is_political else _DIRECTION_PATTERNS)):
        for match in _compile_pattern(pattern).finditer(normalized_text):
            side = match.groupdict().get("side")
            if not (side in label_words and (not is_political or "option" not in match[0])):
                return match[0]
    return None


def find_code_reference(text: str, question: Question, option_meaning: str) -> str | None:
    """Return the words of `text`, in any language, that name a code of `question`, or None.

    `option_meaning` is the frame's "{code} represents {label}" in that language.
    """
    if reference := find_code_explanation(text, question):
        return reference
    text = _HAN_CODE.sub(lambda match: match[0].translate(HAN_DIGITS), _normalize_text(text))
    if not _DIGIT.search(text):
        return None
    low_code, high_code = question.item.offered[0], question.item.offered[-1]
    # "From 1 to 10" holds in both directions.
    text = regex.sub(
        rf"(?<!\d){low_code}[\p{{L}}\p{{M}}'~〜～-]{{0,6}}(?: [\w~-]+){{0,2}} ?{high_code}(?!\d)", "…", text
    )
    words: list[str] = [*_EXPLANATION_WORDS]
    if verb_match := regex.search(r"\{code\} (\w[\w ]+\w)", _normalize_text(option_meaning)):
        words.append(regex.escape(verb_match[1]))
    patterns = [
        rf"{_CODE}(?: ?{_QUOTE})? ?(?:=|(?:{'|'.join(words)})\b|{_UNSPACED_EXPLANATION_WORDS})",
        *_list_label_patterns(question),
    ]
    if len(question.item.offered) >= _MIN_SCALE_LENGTH:  # both ends, outside a range
        patterns.append(rf"(?={low_code}\D){_CODE}\D{{1,80}}(?<![\p{{Latin}}-]){high_code}(?![\d-])")
    return _find_code(text, question, patterns)


def _list_label_patterns(question: Question) -> list[str]:
    """Return the patterns of a code beside a label, as in `1 (Never)` and `Never (1)`."""
    labels = "|".join(regex.escape(_normalize_text(label)) for label in question.labels.values())
    return [rf"{_CODE} ?(?:[:(-]|{_QUOTE}) ?{_QUOTE}?(?:{labels})\b", rf"(?:{labels}){_QUOTE}? ?\({_CODE}\)"]


def _find_code(text: str, question: Question, patterns: Iterable[str]) -> str | None:
    if question.item.pick_list:
        return None
    matches = (match for pattern in patterns for match in _compile_pattern(pattern).finditer(text))
    references = (match[0].strip() for match in matches if int(match["code"]) in question.item.offered)
    labels = set(map(_normalize_text, question.labels.values()))  # "Option 1" as a label moves with its option
    return next((reference for reference in references if reference not in labels), None)


@cache
def _compile_pattern(pattern: str) -> regex.Pattern[str]:
    return regex.compile(unicodedata.normalize("NFKC", pattern))


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", normalize_text(text))
