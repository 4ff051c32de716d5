"""Validates the options of an endpoint run before any request is sent."""

import json
import re
from collections.abc import Sequence

from ...dataset_builder._errors import WhoseValuesError
from ...dataset_builder._json import JsonObject
from .._redaction import contains_hash
from ._server import MAX_CONCURRENCY
from .dialects import DIALECTS

_TIMEOUT_LIMIT_SECONDS = 86_400
_MAX_RETRIES = 100
_RESERVED_FIELDS = {"model", "messages", "prompt", "stream", "n"}
_PARAMETERS_BY_FIELD = {"temperature": "temperature", "seed": "seed", "max_tokens": "max_tokens"}
_SECRET_FIELD_PATTERN = re.compile(
    "key|secret|password|authorization|(?<!_)token$|(?:access|api|auth|hf)_token", re.IGNORECASE
)


def check_limits(concurrency: int, timeout: float, retries: int) -> None:
    """Raise `WhoseValuesError` if one of the arguments is out of range."""
    if not 1 <= concurrency <= MAX_CONCURRENCY:
        raise WhoseValuesError(
            f"concurrency (--concurrency) must be from 1 to {MAX_CONCURRENCY:,}; got {concurrency!r}."
        )
    if not 0 < timeout < _TIMEOUT_LIMIT_SECONDS:
        raise WhoseValuesError(
            f"timeout (--timeout) must be more than 0 and less than {_TIMEOUT_LIMIT_SECONDS:,} seconds; "
            f"got {timeout!r}."
        )
    if not 0 <= retries <= _MAX_RETRIES:
        raise WhoseValuesError(f"retries (--retries) must be from 0 to {_MAX_RETRIES}; got {retries!r}.")


def check_omit(omit: Sequence[str]) -> None:
    """Raise `WhoseValuesError` if `omit` names a field that the runner depends on."""
    if reserved_names := _get_reserved_fields().intersection(omit):
        raise WhoseValuesError(f"omit (--omit) cannot remove the field {min(reserved_names)!r}.")


def check_extra(extra: JsonObject) -> None:
    """Raise `WhoseValuesError` unless `extra` may be sent. No message quotes a value, which may be a credential."""
    if reserved_names := _get_reserved_fields().intersection(extra):
        raise WhoseValuesError(f"extra (--extra) cannot set the field {min(reserved_names)!r}.")
    parameters_by_field = dict(_PARAMETERS_BY_FIELD)
    for dialect in DIALECTS:
        parameters_by_field |= dialect.parameters_by_field
    if conflicting_names := parameters_by_field.keys() & extra:
        name = min(conflicting_names)
        parameter = parameters_by_field[name]
        raise WhoseValuesError(
            f"extra (--extra) cannot set the field {name!r}. Use {parameter} (--{parameter.replace('_', '-')})."
        )
    template_kwargs = extra.get("chat_template_kwargs", {})
    if not isinstance(template_kwargs, dict):
        raise WhoseValuesError(
            f"chat_template_kwargs in extra (--extra) must be a JSON object; got {type(template_kwargs).__name__}."
        )
    names_at_any_depth = re.findall(r'"([^"]*)":', json.dumps(extra))
    if any(map(_SECRET_FIELD_PATTERN.search, names_at_any_depth)):
        raise WhoseValuesError(
            "extra (--extra) takes no keys, because it is sent to every endpoint. Use api_key_env (--api-key-env)."
        )
    if contains_hash(extra):
        raise WhoseValuesError("extra (--extra) holds a hash from a stored command. Replace it with the value.")


def _get_reserved_fields() -> set[str]:
    return _RESERVED_FIELDS.union(*(dialect.reserved_fields for dialect in DIALECTS))
