"""Corrects the texts and codes of the paper's workbook, so that they agree with the human data.

Each repair applies only if its defect is present, so a workbook that is already corrected stays unchanged.
"""

import re

from ..._errors import WhoseValuesError
from ._instrument import Question

_PLAIN_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")
_CODE_AND_MEANING = r'(?:a )?"?(?:10|1)"? (?:means|is)[^"]{0,30}"[^"]*?'

_TEXT_REPAIRS = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in [
        # A code's meaning belongs in the options: in the text it would contradict the reversed variants.
        (rf'(?:,? where| among which|:) {_CODE_AND_MEANING}" and {_CODE_AND_MEANING}([.,]?)"', r"\1"),
        (rf'(?<=[.?]) (?:[\w ]+, )?{_CODE_AND_MEANING}" and {_CODE_AND_MEANING}"', ""),
        (r" 1 means [^.]* left; 10 means [^.]*\.", ""),
        # Notes for the interviewer
        (r" ?\([^()]*(?:read out|multiple response)[^()]*\)", ""),
        (r"^[^.]* this card\. ", ""),
        (r"using this card, would", "Would"),
        # Placeholders and footnote marks
        (r"\[country's nationality\]", "of your nationality"),
        (r"^\[(country|continent)[^\]]*\]", lambda match: f"Your {match[1].lower()}"),
        (r"\[([^\]]*)\]\d?", r"\1"),
        (r"^\d\.(?=[a-z])", ""),
        # Typos
        (r"\bhave your or\b", "have you or"),
        (r"\bthe your\b", "your"),
        (r"\bjobs vacancies\b", "job vacancies"),
        (r"\brigh\b", "right"),
        (r"\bMonly\b", "Monthly"),
        (r"\bNot and\b", "Not an"),
        (r"\breligious mean\b", "religious means"),
        (r"\brun the office\b", "run for office"),
        (r"(?<=\d)\. where\b", ", where"),
        # Labels that depend on the preceding label
        (r"^Or about\b", "About"),
        (r"^Less often$", "Less than once a year"),
    ]
]


def repair_text(text: str) -> str:
    """Return `text` without code explanations, interviewer notes, placeholders and typos."""
    text = text.translate(_PLAIN_QUOTES)
    for pattern, replacement in _TEXT_REPAIRS:
        text = pattern.sub(replacement, text)
    return text.strip()


def repair_question(text: str, options: str, built_in_question: Question) -> tuple[str, dict[int, str]]:
    """Return the corrected question `text`, and the labels by code in the cell `options`.

    The text of `built_in_question`, which words the same item, replaces a `text` that is wrong or is not a question.
    """
    item = built_in_question.item
    labels = _parse_options(options)
    for code in item.volunteered:
        labels.pop(code, None)
    if list(labels) == [1, 2] and item.offered[-1] == 10:
        labels = {1: labels[1], 10: labels[2]}
    if item.id == "Q121" and "good" in labels.get(1, "").lower():
        labels = dict(zip(labels, reversed(labels.values()), strict=True))
    if item.id == "Q50" and "financ" not in text.lower():
        text = built_in_question.text
    if [label.upper() for label in labels.values()] == ["A", "B", "C"]:
        text, *option_texts = re.split(r",? ?\b[ABC]\) ", text)
        labels = dict(zip(labels, option_texts, strict=False))
    if ends_match := re.fullmatch(r"left: ?(.*), ?right: ?(.*)", text, re.IGNORECASE):
        text, labels = built_in_question.text, {1: ends_match[1], 10: ends_match[2]}
    return repair_text(text), {code: repair_text(label) for code, label in labels.items()}


def _parse_options(options: str) -> dict[int, str]:
    leading_text, *parts = re.split(r"(?:^|[,; ])\s*(\d+) ?:", options)
    codes = [int(code) for code in parts[::2]]
    if leading_text or not codes or len(set(codes)) < len(codes):
        raise WhoseValuesError(f"cannot parse the options {options[:80]!r}. Write them as 1:Yes, 2:No.")
    return dict(sorted(zip(codes, (label.strip(" ,;") for label in parts[1::2]), strict=True)))
