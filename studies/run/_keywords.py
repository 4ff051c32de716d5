"""Applies the option declarations to the keywords of a Python function."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, cast

from ...dataset_builder._errors import WhoseValuesError, find_similar_names
from ...runners._option_declaration import get_defaults, read_declarations

_OPTIONS_PLACEHOLDER = "    **options:"
_DOCSTRING_WIDTH = 100


def resolve_options[Options: Mapping[str, object]](options_type: type[Options], options: Options) -> Options:
    """Return every option of the TypedDict `options_type`: its value in `options`, or else its default."""
    return cast(Options, get_defaults(options_type) | select_explicit_options(options_type, options))


def select_explicit_options(options_type: type, options: Mapping[str, object]) -> dict[str, Any]:
    """Return `options` without those that are None. A name that `options_type` does not declare is an error."""
    declared_names = read_declarations(options_type).keys()
    if unknown_names := options.keys() - declared_names:
        name = min(unknown_names)
        suggestions = find_similar_names(name, declared_names)
        hint = f"Did you mean {suggestions[0]}?" if suggestions else f"Choose from: {', '.join(declared_names)}."
        raise WhoseValuesError(f"Unknown option {name!r}. {hint}")
    return {name: value for name, value in options.items() if value is not None}


def document_options[Function: Callable[..., Any]](*options_types: type) -> Callable[[Function], Function]:
    """Return a decorator that replaces the line `**options:` of a docstring by the options of `options_types`."""
    entries = [
        textwrap.fill(
            f"{name}: {option.describe_keyword()}", _DOCSTRING_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for options_type in options_types
        for name, (_, option) in read_declarations(options_type).items()
    ]

    def decorate(function: Function) -> Function:
        lines = (inspect.getdoc(function) or "").splitlines()
        function.__doc__ = "\n".join(
            "\n".join(entries) if line.startswith(_OPTIONS_PLACEHOLDER) else line for line in lines
        )
        return function

    return decorate
