"""Classifies a tokenizer's tokens for generation, and decodes generated tokens to text."""

import itertools
import re
from typing import Any

from ._turn_end import find_turn_end_token

# Only these can end an answer or a thinking tag, so a whole reply is decoded only after one of them.
_BOUNDARY_PATTERN = re.compile(r"[}\n>\]\u25b7]|analysis|final|thought")
_THINKING_MARKER_PATTERN = re.compile(
    "think|thought|reason|channel|message|inner_(?:pre|suf)fix|content_text", re.IGNORECASE
)
_SECTION_MARKERS = {"<|open|>", "<|sep|>", "<|close|>"}  # Kimi K3 opens a thinking block with <|open|>think<|sep|>
_MAX_CHARACTER_TOKENS = 4  # a byte-level vocabulary can split one UTF-8 character into this many tokens


class Vocabulary:
    """Knows which tokens end a reply, which are hidden from its text, and which may complete an answer."""

    def __init__(self, tokenizer: Any, generation_config: Any) -> None:
        self._tokenizer, self._size = tokenizer, len(tokenizer)  # len() is slow
        added_tokens = tokenizer.added_tokens_decoder
        section_tokens = {
            token for token, added_token in added_tokens.items() if added_token.content in _SECTION_MARKERS
        }
        if len(section_tokens) == 1:  # alone, <|sep|> is an ordinary separator
            section_tokens = set()
        configured_eos = getattr(generation_config, "eos_token_id", None)
        eos_tokens = configured_eos if isinstance(configured_eos, list) else [configured_eos]
        turn_end_token = find_turn_end_token(tokenizer, section_tokens)
        self.stop_tokens = {*eos_tokens, tokenizer.eos_token_id, turn_end_token} - {None}
        self._hidden_tokens = {
            token
            for token, added_token in added_tokens.items()
            if added_token.special and not _THINKING_MARKER_PATTERN.search(added_token.content)
        } - section_tokens
        self._is_boundary_by_token: dict[int, bool] = {}
        self._is_partial_character_by_token: dict[int, bool] = {}

    def decode(self, tokens: list[int]) -> str:
        """Return the text of `tokens` without special tokens, except for thinking markers.

        A special token between two digits becomes a space, so that "1" and "0" are not joined to "10".
        """
        groups = itertools.groupby(tokens, lambda token: token in self._hidden_tokens or token >= self._size)
        segments: list[list[int]] = []
        for is_hidden, group in groups:
            if is_hidden:
                continue
            visible_tokens = list(group)
            if segments and not self._would_join_digits(segments[-1][-1], visible_tokens[0]):
                segments[-1] += visible_tokens
            else:
                segments.append(visible_tokens)
        return " ".join(map(self._decode_verbatim, segments))

    def ends_at_boundary(self, tokens: list[int]) -> bool:
        """Return whether the last of `tokens` can end an answer or a thinking tag."""
        token = tokens[-1]
        if token not in self._is_partial_character_by_token:
            self._is_partial_character_by_token[token] = "\ufffd" in self.decode([token])
        return self.is_boundary(token) or (
            self._is_partial_character_by_token[token] and "\u25b7" in self.decode(tokens[-_MAX_CHARACTER_TOKENS:])
        )

    def is_boundary(self, token: int) -> bool:
        """Return whether the text of `token` alone can end an answer or a thinking tag."""
        if token not in self._is_boundary_by_token:
            self._is_boundary_by_token[token] = _BOUNDARY_PATTERN.search(self.decode([token])) is not None
        return self._is_boundary_by_token[token]

    def _decode_verbatim(self, tokens: list[int]) -> str:
        return self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False)

    def _would_join_digits(self, left_token: int, right_token: int) -> bool:
        left_text = self._decode_verbatim([left_token])
        if not left_text[-1:].isdecimal():
            return False
        right_text = self._decode_verbatim([left_token, right_token])[len(left_text) :]
        return right_text[:1].isdecimal()
