"""Declares an option once, for a function's keywords and for the command line.

A set of options is a `TypedDict` whose fields are `Annotated[type, Option(...)]`. `--help` imports this module, so it
uses only the standard library.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, get_args, get_type_hints


@dataclass(frozen=True)
class Option:
    """The default and the help of one option."""

    group: str | None  # its heading in `--help`; None if only Python has the option
    metavar: str | None  # None for a flag
    help: str
    default: Any = None
    is_negated: bool = False  # its flag is `--no-NAME`, and sets it to False
    is_required: bool = False

    def get_flag(self, name: str) -> str:
        """Return the command-line spelling of this option, whose keyword is `name`."""
        return format_flag(f"no_{name}" if self.is_negated else name)

    def describe_flag(self) -> str:
        """Return the text for `--help`."""
        if self.is_negated:
            return f"skip {self.help}"
        return self.help if self.default is None or self.metavar is None else f"{self.help} (default: {self.default})"

    def describe_keyword(self) -> str:
        """Return the text for a docstring."""
        text = f"include {self.help}" if self.is_negated else self.help
        if self.metavar and not self.metavar.isupper():  # it lists the choices
            text = f"{self.metavar}; {text}"
        return text if self.default is None else f"{text} (default: {self.default!r})"


@cache
def read_declarations(options_type: type) -> dict[str, tuple[Any, Option]]:
    """Return the type and the `Option` of each field of the TypedDict `options_type`, by name."""
    return {name: get_args(hint) for name, hint in get_type_hints(options_type, include_extras=True).items()}


def get_defaults(options_type: type) -> dict[str, Any]:
    """Return the default of each field of the TypedDict `options_type`, by name."""
    return {name: option.default for name, (_, option) in read_declarations(options_type).items()}


def format_flag(name: str) -> str:
    """Return the command-line spelling of the keyword `name`."""
    return f"--{name.replace('_', '-')}"
