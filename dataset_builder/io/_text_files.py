"""Decodes users' text and TOML files."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer

from .._errors import WhoseValuesError, format_single_line
from .._json import JsonObject

_UNICODE_ENCODINGS = ("utf_8", "utf_16")
_CODE_FENCE = re.compile(r"\A(\s*)```[\w+-]*[ \t]*(?=\n)")


def read_text(path: Path, encodings: Sequence[str] = (*_UNICODE_ENCODINGS, "cp1252")) -> str:
    """Return the text of `path` with LF line ends, and without an enclosing Markdown code fence.

    The first of `encodings` that can decode the entire file is used. UTF-16 requires a byte-order mark.
    """
    # A one-byte sample disables the statistical ranking, which can prefer a legacy encoding to valid UTF-8.
    best_match = charset_normalizer.from_bytes(
        path.read_bytes(), steps=1, chunk_size=1, threshold=100, cp_isolation=[*encodings], preemptive_behaviour=False
    ).best()
    if best_match is None or "\0" in (text := str(best_match))[:4]:
        raise WhoseValuesError("the file is not UTF-8 text. Save it as UTF-8.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if fence_match := _CODE_FENCE.match(text):
        return fence_match[1] + text[fence_match.end() :].rstrip().removesuffix("```")
    return text


def read_toml_text(path: Path) -> str:
    """Return the text of the TOML file `path`, with non-breaking spaces replaced by plain ones."""
    # Language files use many scripts, so a legacy encoding cannot be identified reliably.
    return re.sub("[\u00a0\u2007\u202f\u3000]", " ", read_text(path, _UNICODE_ENCODINGS))


def read_toml(path: Path) -> JsonObject:
    """Return the parsed TOML file `path`. A syntax error raises `WhoseValuesError`."""
    text = read_toml_text(path)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line_number_match = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(line_number_match[1]) - 1] if line_number_match else ""
        hint = " Replace its curly quotation marks by straight ones." if re.search("[\u2018-\u201e]", line) else ""
        excerpt = f" The line is {line[:60]!r}.{hint}" if line else ""
        raise WhoseValuesError(f"the file is not valid TOML: {format_single_line(error)}.{excerpt}") from None
