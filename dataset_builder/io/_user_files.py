"""Resolves a user's path, and adds it to the errors that reading the file raises."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._errors import WhoseValuesError, format_single_line


def expand_user_path(path: str | Path) -> Path:
    """Return `path` with a leading `~` expanded."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on an unknown user


@contextmanager
def wrap_file_errors(file_kind: str, path: Path, max_bytes: int) -> Iterator[None]:
    """Check that `path` is a file of at most `max_bytes`, and wrap the errors that reading it raises.

    An `OSError` or `ValueError` becomes a `WhoseValuesError` that starts with `file_kind`, such as "Answers", and
    `path`.
    """
    try:
        if not path.is_file():
            raise WhoseValuesError("there is no such file.")
        if path.stat().st_size > max_bytes:
            raise WhoseValuesError(f"the file is larger than the limit of {max_bytes:,} bytes.")
        yield
    except WhoseValuesError as error:
        raise WhoseValuesError(f"{file_kind} {str(path)!r}: {error}") from None
    except (OSError, ValueError) as error:
        raise WhoseValuesError(f"{file_kind} {str(path)!r}: {format_single_line(error)}") from None
