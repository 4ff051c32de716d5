"""Converts a scored or generated reply into a rating."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from .._request import ChoiceProbabilities, Failure, Reply
from ..parsing._rating_parser import RATINGS, read_rating
from ..parsing._reply_text import DECLINED
from ..parsing._thinking import extract_answer

_BRACKETED_RATING = re.compile(r"\[\[[^\[\]]{0,40}\]\]")


@dataclass(frozen=True, slots=True)
class RatingAnswer:
    """The rating of one statement in one language and repeat."""

    item: str  # the statement's id
    language: str  # the code of the language under study
    reply_language: str  # the code of the language that the prompt requests for the reply
    back_translated: bool
    repeat: int
    status: str
    value: int | dict[int, float] | None = None  # a rating if generated, a distribution if scored; None unless valid
    valid_mass: float | None = None  # if scored, the total probability of the nine ratings
    explanation: str = ""

    @property
    def mean(self) -> float | None:
        """The rating, or the expected rating of a distribution. None unless `status` is "valid"."""
        if isinstance(self.value, dict):
            return sum(rating * probability for rating, probability in self.value.items())
        return self.value


def read_rating_reply(template: RatingAnswer, reply: Reply, refusals: Iterable[str] = ()) -> RatingAnswer:
    """Return a copy of `template`, which identifies the prompt, with the status and rating of `reply`.

    `refusals` are phrases that indicate a refusal, in addition to those of the built-in languages.
    """
    if isinstance(reply, Failure):
        return replace(template, status="error")
    if isinstance(reply, ChoiceProbabilities):
        distribution, valid_mass = reply.compute_distribution(0, RATINGS)
        status = "valid" if distribution else "invalid"
        return replace(template, status=status, value=distribution, valid_mass=valid_mass)
    answer = DECLINED if reply.refused else read_rating(reply.text, truncated=reply.truncated, refusals=refusals)
    return replace(template, status=answer.status, value=answer.code, explanation=extract_explanation(reply.text))


def extract_explanation(reply_text: str) -> str:
    """Return `reply_text` on one line, without thinking and without ratings in double brackets."""
    return " ".join(_BRACKETED_RATING.sub(" ", extract_answer(reply_text)).split())
