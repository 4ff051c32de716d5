"""Keeps credentials out of stored request fields, replies and error messages."""

import base64
import hashlib
import html.entities
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from ..dataset_builder._json import JsonObject

# An allowlist, because a field of any other name can hold a credential. A dialect extends it with `public_fields`.
_SAMPLING_FIELDS = frozenset({
    "temperature", "seed", "do_sample", "best_of", "logprobs", "top_logprobs",
    "max_tokens", "min_tokens", "ignore_eos", "stop", "stop_sequences",
    "stop_token_ids", "top_k", "top_p", "top_a", "min_p", "typical_p", "top_n_sigma", "min_keep", "samplers",
    "presence_penalty", "frequency_penalty", "repetition_penalty", "repeat_penalty", "repeat_last_n",
    "length_penalty", "no_repeat_ngram_size", "dry_multiplier", "dry_base", "dry_allowed_length",
    "dry_penalty_last_n", "xtc_probability", "xtc_threshold", "mirostat", "mirostat_tau", "mirostat_eta",
    "dynatemp_range", "dynatemp_exponent", "logit_bias", "cache_prompt", "skip_special_tokens",
    "add_special_tokens", "response_format", "grammar", "json_schema", "structured_outputs",
    "guided_choice", "guided_json", "guided_regex", "guided_grammar", "verbosity", "reasoning_effort",
    "reasoning_format", "enable_thinking", "thinking_budget",
})  # fmt: skip
_CONTAINER_FIELDS = frozenset({"chat_template_kwargs", "generation_config", "thinking", "reasoning"})
_NESTED_FIELDS = _SAMPLING_FIELDS | {"type", "effort", "enabled", "exclude", "budget_tokens"}
_PROMPT_FIELDS = frozenset({"model", "messages", "prompt", "inputs"})
_HASH = re.compile(r"sha256:[0-9a-f]{16}")

# A shorter value, such as the placeholder key of a local server, can occur in an ordinary reply.
_MIN_REPLY_SECRET_LENGTH = 10
_MIN_MESSAGE_SECRET_LENGTH = 4
_MAX_SECRET_LENGTH = 4096
_TRUNCATED_SECRET_LENGTH = 12


def hash_private_fields(fields: Mapping[str, Any]) -> JsonObject:
    """Replace the value of every field that is not a known sampling setting with its hash.

    Args:
        fields: A request body, or a part of one. Prompt fields and values that are already hashes are kept.

    Returns:
        A copy of `fields` that may be stored and published.
    """
    return _hash_unlisted_fields(fields, _SAMPLING_FIELDS | _PROMPT_FIELDS)


def find_private_values(fields: Mapping[str, Any]) -> list[str]:
    """List the strings that `hash_private_fields` hides.

    Args:
        fields: A request body, or a part of one.

    Returns:
        Each hidden string, and its last word, which is the credential in a value such as "Bearer KEY".
    """
    public_strings = set(_iterate_strings(hash_private_fields(fields)))
    private_strings = [text for text in _iterate_strings(fields) if text.strip() and text not in public_strings]
    return sorted({part for text in private_strings for part in (text, text.split()[-1])})


def contains_hash(fields: Mapping[str, Any]) -> bool:
    """Return whether any value in `fields` is a hash that `hash_private_fields` wrote."""
    return any(map(_HASH.fullmatch, _iterate_strings(fields)))


def redact_reply(text: str, secrets: Iterable[str]) -> str:
    """Return the reply `text` with "[key]" in place of each of `secrets` that cannot be part of an answer."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _MIN_REPLY_SECRET_LENGTH and " " not in secret:
            text = _compile_secret_pattern(secret, len(secret)).sub("[key]", text)
    return text


def redact_message(text: str, secrets: Iterable[str]) -> str:
    """Return the error message `text` with "[key]" in place of each of `secrets`, even if encoded or truncated."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _MIN_MESSAGE_SECRET_LENGTH:
            text = _compile_secret_pattern(secret, _TRUNCATED_SECRET_LENGTH).sub("[key]", text)
    return text


def _hash_unlisted_fields(fields: Mapping[str, Any], allowlist: frozenset[str]) -> JsonObject:
    return {
        name: value if _is_public_field(name, allowlist) else _hash_field(name, value) for name, value in fields.items()
    }


def _is_public_field(name: str, allowlist: frozenset[str]) -> bool:
    if name in allowlist:
        return True
    # Imported here because the dialects import this module, and load HTTP clients that most commands do not need.
    from .endpoints.dialects import DIALECTS

    return any(name in dialect.public_fields for dialect in DIALECTS)


def _hash_field(name: str, value: Any) -> Any:
    if value is None or isinstance(value, bool) or (isinstance(value, str) and _HASH.fullmatch(value)):
        return value
    if name in _CONTAINER_FIELDS and isinstance(value, Mapping):
        return _hash_unlisted_fields(value, _NESTED_FIELDS)
    if name == "generation_config":  # it can be a JSON string
        with suppress(ValueError, TypeError):
            if all(_is_public_field(nested_name, _SAMPLING_FIELDS) for nested_name in dict(json.loads(value))):
                return value
    return f"sha256:{hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]}"


def _iterate_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for element in value.values() if isinstance(value, Mapping) else value:
            yield from _iterate_strings(element)


@cache
def _compile_secret_pattern(secret: str, required_length: int) -> re.Pattern[str]:
    """Match `secret` escaped, in hexadecimal or in Base64. Characters after `required_length` are optional."""
    secret = secret[:_MAX_SECRET_LENGTH]
    secret_bytes = secret.encode(errors="replace")
    escaped = "".join(
        _build_character_pattern(character) + ("" if index < required_length else "?")
        for index, character in enumerate(secret)
    )
    alternatives = [escaped, f"(?i:{secret_bytes.hex()})"]
    # Base64 encodes 3 bytes at a time, so the encoding depends on the offset of the secret in the encoded text.
    for offset in range(3):
        aligned = secret_bytes[offset:]
        encoded = base64.b64encode(aligned[: len(aligned) // 3 * 3]).decode()
        if len(encoded) >= _MIN_REPLY_SECRET_LENGTH - 2:
            symbols = {"+": r"(?:[+-]|%2B)", "/": r"(?:\\?/|_|%2F)"}
            alternatives.append("".join(symbols.get(character, character) for character in encoded))
    return re.compile("|".join(alternatives))


@cache
def _build_character_pattern(character: str) -> str:
    """Match `character` as itself, or as JSON, Python, a URL or HTML escapes it, also when escaped repeatedly."""
    code = ord(character)
    percent_encoded = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
    escapes = [rf"\\{{1,4}}(?:u{code:04x}|x{code:02x})", percent_encoded, f"&#(?:0*{code}|x0*{code:x});"]
    escapes += [f"&{name}" for name, value in html.entities.html5.items() if value == character and name[-1] == ";"]
    literal = re.escape(character) if character.isalnum() else rf"\\{{0,7}}{re.escape(character)}"
    return f"(?:(?i:{'|'.join(escapes)})|{'[ +]' if character == ' ' else literal})"
