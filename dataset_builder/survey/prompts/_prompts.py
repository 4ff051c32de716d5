"""What the prompts of both layouts share: their types, the variant numbers, and the assembly of their text."""

from dataclasses import dataclass, replace

from ..._errors import WhoseValuesError
from ..._json import JsonObject
from ..._request import Request
from ...translations._languages import ASCII_DIGITS
from .._survey import Item
from ..instruments._instrument import Block, Question
from ._frame import PromptFrame
from ._identity import Identity, serialize_identity

FORWARD_VARIANT_COUNT = 8  # the paper's variants; variant n + 8 is variant n reversed
TOTAL_VARIANT_COUNT = 2 * FORWARD_VARIANT_COUNT


@dataclass(frozen=True)
class ShownItem:
    """An item as one variant of a prompt shows it."""

    item: Item
    shown_id: str
    text: str
    labels: dict[int, str]  # by shown code; empty for an unlabelled point of a scale
    survey_codes: tuple[int, ...]  # the survey's code for each shown code, in ascending order of the shown codes

    def get_survey_code(self, shown_code: int) -> int:
        """Return the survey's code for the option that the prompt numbers `shown_code`."""
        return self.survey_codes[self.item.offered.index(shown_code)]


@dataclass(frozen=True, slots=True)
class SurveyPrompt:
    """A request, with the information needed to convert its reply to answers."""

    request: Request
    shown_items: tuple[ShownItem, ...]  # in the order shown, which in the block layout is that of the request's queries
    identity: Identity | None
    block: Block
    is_follow_up: bool = False  # the prompt asks for a list of ids instead of JSON
    asks_first_pick: bool = False  # the request's only query chooses among the entries of a pick list

    @property
    def questions(self) -> dict[str, dict[int, str]]:
        """The option labels by shown id and shown code: the `questions` argument of `read_answers`."""
        return collect_labels(self.shown_items)

    def get_shown_item(self, item: Item) -> ShownItem:
        """Return `item`, which must be in this prompt, as it is shown."""
        return next(shown_item for shown_item in self.shown_items if shown_item.item is item)

    def build_follow_up(self) -> "SurveyPrompt":
        """Return the prompt that asks this pick list again, without codes or JSON, after a reply exceeded its limit."""
        frame = self.block.frame
        lines = [f"{entry.shown_id}: {entry.text}" for entry in self.shown_items]
        instruction = frame.format_text("follow_up_instruction", limit=self.shown_items[0].item.pick_limit)
        request = replace(
            self.request,
            name=f"{self.request.name}, second ask",
            prompt=join_prompt(self.block, lines, self.identity, instruction),
            completion_suffix="\n" + frame.format_text("follow_up_completion_suffix"),
            metadata={**self.request.metadata, "second_ask": True},
            is_complete=None,
        )
        return replace(self, request=request, is_follow_up=True)


def split_variant(variant: int) -> tuple[int, bool]:
    """Return the index (0 to 7) of the forward variant that `variant` is based on, and whether it is reversed."""
    if not 1 <= variant <= TOTAL_VARIANT_COUNT:
        raise WhoseValuesError(f"variant must be from 1 to {TOTAL_VARIANT_COUNT}; got {variant}.")
    return (variant - 1) % FORWARD_VARIANT_COUNT, variant > FORWARD_VARIANT_COUNT


def build_prompt_metadata(shown_items: tuple[ShownItem, ...], identity: Identity | None) -> JsonObject:
    """Return the metadata that is stored with a reply: the meaning of each item's codes, and the identity."""
    return {
        "codes": {shown_item.item.id: shown_item.survey_codes for shown_item in shown_items},
        "identity": serialize_identity(identity),
    }


def join_prompt(block: Block, body: list[str], identity: Identity | None, instruction: str) -> str:
    """Return a prompt's text. `identity` is in the last line, so that all identities share the tokens before it."""
    last_line = f"{block.frame.format_identity(identity)} {instruction}".lstrip()
    return "\n".join(filter(None, [block.context, *body, last_line]))


def build_shown_item(question: Question, shown_id: str, reverse_codes: bool) -> ShownItem:
    """Return `question` as a prompt shows it. `reverse_codes` gives the i-th code the meaning of the i-th from last."""
    shown_codes = question.item.offered
    survey_codes = shown_codes[::-1] if reverse_codes else shown_codes
    labels = {
        shown_code: question.labels.get(survey_code, "")
        for shown_code, survey_code in zip(shown_codes, survey_codes, strict=True)
    }
    return ShownItem(question.item, shown_id, question.text, labels, survey_codes)


def collect_labels(shown_items: tuple[ShownItem, ...]) -> dict[str, dict[int, str]]:
    """Return the option labels of `shown_items`, by shown id and shown code."""
    return {shown_item.shown_id: shown_item.labels for shown_item in shown_items}


def select_digits(labels: dict[int, str], frame: PromptFrame) -> str:
    """Return the digits, besides ASCII, in which a reply to the options `labels` is scored.

    Han numerals also begin words, such as 十分 (very). If a label begins with one, it cannot be counted as a code.
    """
    is_ambiguous = not frame.digits.isdecimal() and any(label[:1] in {*frame.digits, "十"} for label in labels.values())
    return ASCII_DIGITS if is_ambiguous else frame.digits
