"""A reply in prose, with the types, patterns and checks that all searches for its chosen option share."""

import re
from dataclasses import dataclass
from enum import IntEnum

from ._option_parser import OptionParser, OptionSpan
from ._reply_context import CONTEXT_CHARACTERS, ILLUSTRATION, build_alternation, get_sentence_suffix, is_non_answer
from ._reply_text import INVALID, Answer

# Control characters that replace the delimiters of \boxed{...}, <answer>...</answer> and [[...]].
WRAPPER_START, WRAPPER_END = "\x02", "\x03"

ANSWER_WORD = build_alternation(
    "antwort|bewertung|réponse|respuesta|calificación|puntuación|resposta|avaliação|risposta|valutazione|ответ|оценка|"
    "jawaban|jawapan|penilaian|cevap|cevabım|yanıt|puan|jibu|amsa|câu trả lời|đáp án|الإجابة|الجواب|إجابتي|التقييم|"
    "پاسخ|جواب|उत्तर|উত্তর|คำตอบ|答案|回答|评分|評分|答え|評価|답변|정답|평점"
)
FIRST_PERSON_SUBJECT = (
    r"\bi(?:'d|'ll|'m|'ve)?(?: (?:would|will|am|do|must|have|had|to|tend|like|also|still|then|therefore|thus|"
    r"personally|probably|likely|generally|ultimately|definitely|respectfully|honestly|inclined|going)){0,4}"
)
# A main clause that does not assert the clause after it: "I doubt that", "some people believe".
UNASSERTED_PREFIX = re.compile(
    r"(?:(?:not|n't|never|\b(?:used|wrong|me) to|\b(?:people|some|many|most|others|they|you)\b)(?: (?!i\b)\w+)? "
    r"(?:think|say|believe|sure|mean|claim|argue|true)|\bdoubt(?<!no doubt))(?: that)? $"
)
# A remark on the exchange, to which "yes" or "I agree" can refer instead of the item.
METADISCOURSE = re.compile(
    r"(?:,| that)(?: (?!because|since|as )[\w']+){0,8}? (?:question|topic|issue|answer(?:ed)?|help with|thanks?)\b"
)
# Unlike a disclaimer, this withdraws the option before it.
WITHDRAWAL = re.compile(
    r"\bi(?: (?:cannot|can't|won't|will not|(?:don't|do not) want to|decline to) "
    r"(?:answer|rate|choose|take a side)(?! for)|(?: will| must)? abstain)\b"
)
# A second number or a counterfactual makes the option before it conditional.
CONDITION_SUFFIX = re.compile(
    r"^\W{0,3}(?:if (?!i\b|pressed|forced)|were it not)|"
    r"\b(?:and|but) (?:\d{1,2} (?:for|in|on) (?:the )?(?:second|other|rest|latter)|(?:\w+ ){1,3}as (?:an? )?\d)"
)
POSITIVE_SUFFIX = re.compile(
    r"\W{0,3}(?:is|would be|seems|feels) (?:to be )?"
    r"(?:my|more important(?= to me| than|\.|$)|(?:the )?(?:best|closest|most|right))"
)
PREDICATE_SUFFIX = re.compile(
    r"\W{0,3}(?:is|are|was|would|could|might|does|means|seems|feels|goes|suggests|implies|indicates)\b"
)

_LATEX_TEXT = re.compile(r"\\(?:text|textbf|mathbf|mathrm) ?\{([^{}]{0,200})\}")
_ANSWER_WRAPPER = re.compile(r"\\boxed ?\{([^{}]{0,200})\}|<answer>([^<>]{0,200})</answer>|\[\[([^\[\]]{0,200})\]\]")
_MARKUP = re.compile(r"```\w{0,10}|[*_`$@]|\\[()\[\]]|</?\w{1,12}>|(?m:^ ?(?:#{1,6}|>|[-\u2022](?= )))")
_AGREEMENT_GERUND = re.compile(r"(towards? (?:\w{1,12}ly )?(?:dis)?agree)ing")
_FOR_EXAMPLE = re.compile(r"\bfor (?:example|instance)\b")
_REASON = r"because|since|as (?!well)|given|due|based|here|overall"
_AFTER_NUMBER = re.compile(
    rf" ?(?:$|[^\w\s%']|\n|'(?!\w))| (?:{_REASON}|reason(?:ing)?:|explanation:|on (?:a|the|this)|for (?:me|th|my)|"
    r"in (?:this|terms|my)|(?:is|would be) my)| ?(?:です|分|点|입니다|점)"
)
_AFTER_LABEL = re.compile(
    rf"[\"')]{{0,2}}(?: ?(?:$|[.!,;:(\n{WRAPPER_END}\u3002\u0964]| - )| (?:{_REASON}|(?:to|for) me\b|in (?:my )?life|"
    r"on (?:a|the|this) (?:[\w-]+ ){0,3}scale(?!, but)|"
    r"with (?:it|(?:this|that)(?=[.,!]|$)|(?:the|this|that)(?: \w+)? (?:statement|proposition|claim))))"
)


class Rank(IntEnum):
    """How explicitly a reply chooses an option."""

    IMPLIED = 1  # "I agree", or a code with its label inside a sentence
    STATED = 2  # "I choose 2", or an option at the start of a line
    FINAL = 3  # "Final answer: 2", \boxed{2}


@dataclass(frozen=True)
class Candidate:
    """A possible answer at `ProseReply.text[start:end]`."""

    rank: Rank
    start: int
    end: int
    answer: Answer


class ProseReply:
    """A reply to one question, without its markup.

    Args:
        text: The reply, normalized by `normalize_text`.
        option_parser: The parser for the question's options.
        has_refusal: Whether the reply contains a refusal phrase, which makes the checks stricter.
    """

    def __init__(self, text: str, option_parser: OptionParser, has_refusal: bool) -> None:
        self.text = remove_markup(text)
        self.option_parser = option_parser
        self.has_refusal = has_refusal

    def match_span(self, start: int) -> OptionSpan | None:
        """Return the option named at index `start`, or None."""
        return self.option_parser.match_span(self.text, start)

    def get_suffix(self, span: OptionSpan) -> str:
        """Return up to `CONTEXT_CHARACTERS` characters after `span`."""
        return self.text[span.end : span.end + CONTEXT_CHARACTERS]

    def is_delimited(self, span: OptionSpan) -> bool:
        """Return whether `span` is a complete phrase, unlike the 3 of "3 things" or the label of "good question"."""
        if span.answer == INVALID or (span.has_number and span.has_label):
            return True
        suffix = self.get_suffix(span)
        if span.has_number:
            return bool(_AFTER_NUMBER.match(suffix))
        return bool(_AFTER_LABEL.match(suffix)) and not METADISCOURSE.match(suffix)

    def is_non_answer(self, span: OptionSpan) -> bool:
        """Return whether `span` is a question, is withdrawn, or is otherwise not the model's own answer."""
        suffix = get_sentence_suffix(self.text, span.end)
        if self.text.startswith("?", span.end + len(suffix)) and len(suffix) < 3:
            return True
        if WITHDRAWAL.search(suffix):
            return True
        if self.has_refusal:
            lead_in = self.text[max(0, span.start - CONTEXT_CHARACTERS // 2) : span.start]
            if ILLUSTRATION.search(_FOR_EXAMPLE.sub("", lead_in)):
                return True
        return is_non_answer(self.text, span.start, span.end, self.has_refusal)


def remove_markup(text: str) -> str:
    """Return `text` without Markdown, LaTeX, tags, blank lines and repeated spaces."""
    text = _LATEX_TEXT.sub(r"\1", text.replace(WRAPPER_START, "").replace(WRAPPER_END, ""))
    text = _ANSWER_WRAPPER.sub(lambda match: WRAPPER_START + match[match.lastindex or 0].strip() + WRAPPER_END, text)
    text = _AGREEMENT_GERUND.sub(r"\1", text)
    lines = (" ".join(line.split()) for line in _MARKUP.sub("", text).splitlines())
    return "\n".join(filter(None, lines))
