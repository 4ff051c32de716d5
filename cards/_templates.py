"""Renders the Jinja templates. In Markdown as in HTML, every value is escaped unless it is a `Markup`."""

import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

from ..dataset_builder._json import JsonObject
from ._formatting import replace_unprintable
from ._yaml import format_yaml

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$#!]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.|@|^[-+](?=\s)", re.IGNORECASE)
_RTL_CHARACTER = r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
# A Latin letter or a quotation mark ends a span, so that two quotations in an English sentence keep their order.
_RTL_SPAN = re.compile(rf'({_RTL_CHARACTER}(?:[^A-Za-z"“”«»]*{_RTL_CHARACTER})?)')


def render_template(name: str, /, **values: Any) -> str:
    """Render the template file `name` with `values`. Lone surrogates, which UTF-8 cannot encode, are replaced."""
    template = _create_environment(is_html=name.endswith(".html")).get_template(name)
    return template.render(values).encode(errors="replace").decode()


def format_card(metadata: JsonObject, body: str) -> str:
    """Return the Markdown `body` with `metadata` as its YAML front matter."""
    return f"---\n{format_yaml(metadata)}---\n\n{body}"


def _escape_markdown(value: Any) -> str:
    if isinstance(value, Markup):
        return value
    text = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", replace_unprintable(str(value)))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _isolate_rtl(text: str) -> Markup:
    """Escape `text`, and isolate its right-to-left spans, which would otherwise reorder the numbers beside them."""
    return Markup().join(
        Markup('<bdi dir="rtl">{}</bdi>').format(part) if index % 2 else escape(part)
        for index, part in enumerate(_RTL_SPAN.split(text))
    )


def _format_code_block(lines: list[str]) -> Markup:
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(backticks) + 1 for backticks in re.findall("`+", text))])
    return Markup(f"{fence}sh\n{text}\n{fence}")


@cache
def _create_environment(is_html: bool) -> Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=is_html,
        finalize=None if is_html else _escape_markdown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["code_block"] = _format_code_block
    environment.filters["isolate_rtl"] = _isolate_rtl
    environment.globals["zip"] = zip
    return environment
