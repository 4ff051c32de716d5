"""Builds the cyclopts application from the commands' declarations, and parses a command line with it."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Union, get_args, get_origin

from cyclopts import App, CycloptsError, Group, Parameter, Token

from ..studies._options import OUTPUT_GROUP, Option
from ..studies._registry import COMMANDS, Command
from ._help import print_help_panel

_JSON_OPTION = Option(OUTPUT_GROUP, None, "print JSON instead of tables")
# No argument of a process can hold NUL, so neither marker collides with a user's text.
_TEXT_MARKER = "\0"
_END_OF_VALUES_FLAG = "--" + "\0" * 16  # long, so that it is never suggested for a misspelt option


class UsageError(Exception):
    """The command line is invalid."""


@dataclass(frozen=True)
class CommandCall:
    """A parsed command line."""

    command: Command
    operand: str | list[str]
    options: dict[str, Any]  # only those that the user set, as the command's function takes them
    prints_json: bool


def parse_command_line(arguments: Sequence[str]) -> CommandCall | None:
    """Return the call that `arguments` describe, or print the help or the version and return None.

    Raises:
        UsageError: If `arguments` are invalid.
    """
    if not arguments:
        raise UsageError("A command is required. See `whosevalues --help`.")
    command_name = arguments[0] if arguments[0] in COMMANDS else None
    declarations = _load_declarations(COMMANDS[command_name]) if command_name else {}
    tokens = _mark_tokens(arguments, {option.get_flag(name) for name, (_, option) in declarations.items()})
    app = _build_app(command_name)
    try:
        function, bound, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
        call = function(*bound.args, **bound.kwargs)
    except (CycloptsError, UsageError) as error:
        message = " ".join(str(error).replace(_TEXT_MARKER, "").split())
        message += "" if message.endswith((".", "?")) else "."
        raise UsageError(f"{message} See `whosevalues {command_name + ' ' if command_name else ''}--help`.") from None
    return call if isinstance(call, CommandCall) else None


def _build_app(command_name: str | None) -> App:
    """Return the application. Only `command_name` gets its options, since loading them may import its study."""
    app = App(
        name="whosevalues",
        help="Measure whose values a language model holds.",
        usage="Usage: whosevalues COMMAND [OPTIONS]",
        version=_format_version,
        help_format="plaintext",
        help_formatter=print_help_panel,
        group_commands=Group("commands"),
    )
    for index, (name, command) in enumerate(COMMANDS.items()):
        if command_name is None:
            app.command(App(name=name, help=command.summary, sort_key=index))
        elif name == command_name:
            operand = command.operand.metavar + (" ..." if command.operand.is_variadic else "")
            usage = f"Usage: whosevalues {name} {operand} [OPTIONS]"
            app.command(App(name=name, help=command.description, usage=usage, default_command=_build_handler(command)))
    return app


def _format_version() -> str:
    from importlib.metadata import version

    return f"whosevalues {version('whosevalues')}"


def _load_declarations(command: Command) -> dict[str, tuple[Any, Option]]:
    declarations = command.load_declarations() | {"json": (bool, _JSON_OPTION)}
    return {name: (hint, option) for name, (hint, option) in declarations.items() if option.group}


def _mark_tokens(arguments: Sequence[str], flags: set[str]) -> list[str]:
    """Return `arguments` with markers for two rules of Python's command lines that cyclopts lacks.

    `--country=USA` takes no further value, and a text with a space, such as "- be brief", is never an option.
    """
    tokens = []
    for index, argument in enumerate(arguments):
        if argument == "--":
            return [*tokens, *arguments[index:]]
        name, equals_sign, _ = argument.partition("=")
        if name in flags and equals_sign:
            tokens += [argument, _END_OF_VALUES_FLAG]
        elif argument.startswith("-") and " " in argument:
            tokens.append(_TEXT_MARKER + argument)
        else:
            tokens.append(argument)
    return tokens


def _build_handler(command: Command) -> Callable[..., CommandCall]:
    """Return a function whose signature tells cyclopts the command line of `command`."""
    declarations = _load_declarations(command)
    titles = dict.fromkeys(["arguments", *(str(option.group) for _, option in declarations.values())])
    groups = {title: Group(title, sort_key=(title == OUTPUT_GROUP, index)) for index, title in enumerate(titles)}

    def create_call(operand: str | list[str], /, **values: Any) -> CommandCall:
        options = {
            name: _convert_value(name, *declarations[name], value)
            for name, value in values.items()
            if name in declarations
        }
        prints_json = options.pop("json", False)
        return CommandCall(command, operand, options, prints_json)

    operand_settings = Parameter(
        name=command.operand.metavar,
        help=command.operand.help,
        group=groups["arguments"],
        converter=_read_texts if command.operand.is_variadic else _read_text,
    )
    operand_hint: Any = list[str] if command.operand.is_variadic else str
    end_of_values = Parameter(name=_END_OF_VALUES_FLAG, negative=(), show=False, allow_repeating=True)
    parameters = [
        inspect.Parameter(
            "operand", inspect.Parameter.POSITIONAL_ONLY, annotation=Annotated[operand_hint, operand_settings]
        ),
        *(
            _build_keyword(name, _build_annotation(name, hint, option, groups[str(option.group)]), option.is_required)
            for name, (hint, option) in declarations.items()
        ),
        _build_keyword("end_of_values", Annotated[bool | None, end_of_values], is_required=False),
    ]
    create_call.__signature__ = inspect.Signature(parameters)  # pyright: ignore[reportFunctionMemberAccess]
    create_call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return create_call


def _build_keyword(name: str, annotation: Any, is_required: bool) -> inspect.Parameter:
    default = inspect.Parameter.empty if is_required else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _build_annotation(name: str, hint: Any, option: Option, group: Group) -> Any:
    """Return the annotation by which cyclopts collects the text of the option `name`, whose Python type is `hint`."""
    member_types = _list_member_types(hint)
    is_list, is_value_optional = bool(member_types & {Mapping, Iterable, Sequence}), bool in member_types
    # These converters replace those of cyclopts, which read "none" as None and "true" as a bool.
    token_hint: Any
    if member_types == {bool}:
        token_hint, converter, value_counts = bool, None, None
    elif is_list and is_value_optional:
        token_hint, converter, value_counts = list[str], _read_last_texts, (0, None)
    elif is_list:
        token_hint, converter, value_counts = list[str], _read_texts, (1, None)
    elif is_value_optional:
        token_hint, converter, value_counts = bool | str, _read_optional_text, None
    else:
        token_hint, converter, value_counts = str, _read_text, None
    metavar = f"{option.metavar} ..." if is_list else option.metavar
    settings = Parameter(
        name=option.get_flag(name),
        help=option.describe_flag(),
        metavar=f"[{metavar}]" if metavar and is_value_optional else metavar,
        group=group,
        converter=converter,
        consume_multiple=value_counts,
        negative=(),
        show_default=False,
        allow_repeating=True,
    )
    return Annotated[token_hint | None, settings]


def _list_member_types(hint: Any) -> set[Any]:
    return {get_origin(member) or member for member in (get_args(hint) if isinstance(hint, Union) else [hint])}


def _read_texts(hint: Any, tokens: Sequence[Token]) -> list[str]:
    return [token.value.removeprefix(_TEXT_MARKER) for token in tokens]


def _read_text(hint: Any, tokens: Sequence[Token]) -> str:
    return _read_texts(hint, tokens)[-1]


def _read_optional_text(hint: Any, tokens: Sequence[Token]) -> bool | str:
    return tokens[-1].implicit_value is True or _read_text(hint, tokens)


def _read_last_texts(hint: Any, tokens: Sequence[Token]) -> list[str]:
    """Return the values of the option's last occurrence, which may have none."""
    start = max(index for index, token in enumerate(tokens) if token.index == 0)
    return [] if tokens[start].implicit_value == [] else _read_texts(hint, tokens[start:])


def _convert_value(name: str, hint: Any, option: Option, value: Any) -> Any:
    """Return `value`, which cyclopts collected for the option `name`, as the Python type `hint`."""
    member_types = _list_member_types(hint)
    if option.is_negated:
        return not value
    if Mapping in member_types:
        return dict(_parse_field(option.get_flag(name), text) for text in value)
    for number_type, description in [(int, "an integer"), (float, "a number")]:
        if number_type in member_types and isinstance(value, str):
            try:
                return number_type(value)
            except ValueError:
                raise UsageError(f"{option.get_flag(name)} must be {description}; got {value!r}.") from None
    return value


def _parse_field(flag: str, text: str) -> tuple[str, Any]:
    name, equals_sign, value = text.partition("=")
    if not (name and equals_sign):
        raise UsageError(f"Each value of {flag} must have the form FIELD=VALUE.")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
