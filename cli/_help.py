"""Prints `--help` as two plain columns."""

import textwrap
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cyclopts.help import HelpPanel
    from rich.console import Console, ConsoleOptions

_MAX_WIDTH, _MIN_WIDTH = 80, 50
_HELP_COLUMN = 24


def print_help_panel(console: Console, options: ConsoleOptions, panel: HelpPanel) -> None:
    """Print one group of commands or options. cyclopts calls this for each `panel`."""
    if not panel.entries:
        return
    indent = " " * _HELP_COLUMN
    width = max(_MIN_WIDTH, min(options.max_width, _MAX_WIDTH))
    lines = [f"{panel.title}:"]
    for entry in panel.entries:
        label = f"  {', '.join(entry.display_labels_with_metavar)}  "
        if len(label) > _HELP_COLUMN:
            lines.append(label.rstrip())
            label = indent
        text = entry.description.primary_renderable.plain + (" (required)" if entry.required and entry.names else "")
        lines += textwrap.wrap(
            text, width, initial_indent=label.ljust(_HELP_COLUMN), subsequent_indent=indent, break_on_hyphens=False
        )
    console.out("\n".join(lines), end="\n\n", highlight=False)
