"""Finds where a reply starts in a chat template, whether a local tokenizer or a server renders it."""

from collections.abc import Callable

from ..dataset_builder._request import Messages, build_chat_messages
from ..dataset_builder.parsing._thinking import find_open_thinking_markers

_MARKER = "whosevalues-reply-starts-here"


def compute_reply_prefix(render: Callable[[Messages], str], system_prompt: str | None) -> str:
    """Return the text between a prompt that `render` produced and the first word of an answer without thinking."""
    messages = build_chat_messages("?", system_prompt)
    prompt = render(messages)
    if closing_tag := find_open_thinking_markers(prompt)[1]:
        return closing_tag
    # A finished turn shows what the model writes first: a space, an empty thinking block or a channel name.
    finished_turn = render([*messages, {"role": "assistant", "content": _MARKER}])
    before_marker, marker, _ = finished_turn.partition(_MARKER)
    return before_marker.removeprefix(prompt) if marker and before_marker.startswith(prompt) else ""
