"""Validates one answer or rating, and converts it to a probability distribution."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from ..dataset_builder._errors import WhoseValuesError
from ..dataset_builder._request import SUM_TOLERANCE


def parse_distribution(
    answer: Any, scale_name: str, offered: tuple[int, ...], volunteered: tuple[int, ...] = ()
) -> dict[int, float]:
    """Return the probability of each code in `answer`.

    Args:
        answer: A code, or a mapping from code to probability. None, NaN and negative codes give an empty result.
        scale_name: Identifies the item or scale in error messages.
        offered: The valid codes that are shown to a model.
        volunteered: Further valid codes.
    """
    if answer is None or (_is_number(answer) and not answer >= 0):  # tables represent None as NaN
        return {}
    entries = list(answer.items()) if isinstance(answer, Mapping) else [(answer, 1.0)]
    for code, _ in entries:
        if not _is_number(code) or code not in offered + volunteered:
            raise WhoseValuesError(f"{scale_name} has no code {code!r}. Its codes are {list(offered)}.")
    total = sum(probability if _is_number(probability) and probability >= 0 else math.nan for _, probability in entries)
    if not math.isclose(total, 1, abs_tol=SUM_TOLERANCE):
        raise WhoseValuesError(
            f"the probabilities for {scale_name} must be non-negative and sum to 1; got {answer!r:.200}."
        )
    return {int(code): probability / total for code, probability in entries}


def _is_number(value: Any) -> bool:
    # The exact type is tested first, because `isinstance` with an abstract base class is slow.
    return type(value) in (int, float) or (isinstance(value, Real) and not isinstance(value, bool))
