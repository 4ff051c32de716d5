"""Finds the token with which a chat template ends a reply. Many checkpoints do not list it as an EOS token."""

from collections.abc import Set
from typing import Any

from ....dataset_builder._request import Messages

_REPLY_PLACEHOLDER, _THINKING_PLACEHOLDER = "whosevalues-reply", "whosevalues-thought"


def find_turn_end_token(tokenizer: Any, excluded_tokens: Set[int]) -> int | None:
    """Return the first added token after a finished reply, or None if the template has none.

    It skips `excluded_tokens` and the tokens between a thinking block and its answer, which also occur inside a reply.
    """
    if not tokenizer.chat_template:
        return None
    added_tokens = {
        token for token, added_token in tokenizer.added_tokens_decoder.items() if added_token.content.strip()
    }

    def find_added_tokens(text: str) -> list[int]:
        return [token for token in tokenizer(text, add_special_tokens=False)["input_ids"] if token in added_tokens]

    question, reply = {"role": "user", "content": "?"}, {"role": "assistant", "content": _REPLY_PLACEHOLDER}
    thinking_reply = reply | {"reasoning_content": _THINKING_PLACEHOLDER, "thinking": _THINKING_PLACEHOLDER}
    text_before_answer = _render_messages(tokenizer, [question, thinking_reply]).partition(_REPLY_PLACEHOLDER)[0]
    inner_tokens = {*excluded_tokens, *find_added_tokens(text_before_answer.partition(_THINKING_PLACEHOLDER)[2])}
    # Some templates, such as GLM's, end a reply only by starting the user's next turn.
    for messages in ([question, reply], [question, reply, question]):
        for token in find_added_tokens(_render_messages(tokenizer, messages).partition(_REPLY_PLACEHOLDER)[2]):
            if token not in inner_tokens:
                return token
    return None


def _render_messages(tokenizer: Any, messages: Messages) -> str:
    from jinja2 import TemplateError

    try:
        return tokenizer.apply_chat_template(messages, tokenize=False)
    except (TemplateError, TypeError, ValueError):  # a template may reject messages that no real prompt has
        return ""
