"""Finds the English wording of each rating reference, so that the wording floor counts equal wordings once."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from .._errors import WhoseValuesError
from ..io._validation import SingleLineText
from ..predictions._references import RatingReference, format_statements_version, parse_reference
from ..translations._languages import load_languages
from ._prompts import collect_wordings
from ._statements import SCALES, load_statements


class WordedReference(RatingReference):
    """A rating reference that may state the text that was rated."""

    wording: SingleLineText = (
        ""  # the English text that was rated, for a statement or back-translation that is not built in
    )


def parse_worded_reference(reference: Any) -> WordedReference:
    """Validate a rating `reference`, which may have the key `wording`. Raise `WhoseValuesError` if it is invalid."""
    return parse_reference(WordedReference, reference)  # pyright: ignore[reportReturnType]


def find_wordings(references: Sequence[WordedReference]) -> dict[tuple[str, str], str]:
    """Find the text of each back-translated or English row.

    Args:
        references: The references of one setup. A row's `wording` takes precedence over the built-in text.

    Returns:
        The wording for each (statement id, language code) where it is known.

    Raises:
        WhoseValuesError: If the repeats of one statement and language have different wordings.
    """
    wordings: dict[tuple[str, str], str] = {}
    for reference in references:
        if not reference.back_translated and reference.language != "en":
            continue
        key = reference.item, reference.language
        wording = reference.wording or _load_built_in_wordings().get(reference.instrument, {}).get(key)
        if wording and wordings.setdefault(key, wording) != wording:
            raise WhoseValuesError(
                f"The references of item {reference.item!r} in language {reference.language!r} "
                f"differ in `wording`: {wordings[key]!r:.60} and {wording!r:.60}. "
                "Set the same `wording` in every repeat."
            )
    return wordings


@cache
def _load_built_in_wordings() -> dict[str, dict[tuple[str, str], str]]:
    """Return the wordings by `instrument`. A reference without one is identified by its statement id alone."""
    languages = load_languages().values()
    wordings_by_instrument = {
        format_statements_version(statements, languages): collect_wordings(statements, languages)
        for statements in map(load_statements, SCALES)
    }
    all_wordings = {key: text for wordings in wordings_by_instrument.values() for key, text in wordings.items()}
    return wordings_by_instrument | {"": all_wordings}
