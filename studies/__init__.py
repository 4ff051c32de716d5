"""The Python interface: a function for each command, and their results."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._exports import *  # noqa: F403
else:
    # `whosevalues --help` imports this package, and must not wait for numpy and pandas.
    def __getattr__(name: str) -> object:
        if name == "__all__" or (not name.startswith("_") and name in __getattr__("__all__")):
            return getattr(import_module("._exports", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted([*globals(), *__getattr__("__all__")])
