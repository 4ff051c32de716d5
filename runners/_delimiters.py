"""Decides whether a token ends the numeral before it, for local models and endpoints alike."""

import unicodedata


def is_partial_character(token_text: str) -> bool:
    """Return whether `token_text`, a decoded token, has bytes that are only part of a character."""
    return "\ufffd" in token_text or token_text.startswith("bytes:")


def starts_with_delimiter(token_text: str) -> bool:
    """Return whether `token_text`, a decoded token, cannot continue a word or a number. An empty one ends the reply."""
    if not token_text:
        return True
    return token_text[0] != "\ufffd" and unicodedata.category(token_text[0])[0] not in "LMN"
