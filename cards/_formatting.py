"""Formats numbers and untrusted text for every output."""

from ..dataset_builder.survey._survey import Dimension
from ..metrics.stats._resampling import Estimate

MISSING_VALUE = "-"
_MAX_REPLY_LENGTH = 1500


def replace_unprintable(text: str) -> str:
    """Return `text` with a space for each character that is not printable, such as a control code."""
    return "".join(character if character.isprintable() else " " for character in text)


def truncate_reply(text: str) -> str:
    """Return `text`, cut to the length that a page shows."""
    return text if len(text) <= _MAX_REPLY_LENGTH else f"{text[:_MAX_REPLY_LENGTH]} […]"


def format_number(value: float | None, format_spec: str) -> str:
    """Format `value` with `format_spec`; None becomes `MISSING_VALUE`."""
    return MISSING_VALUE if value is None else format(value, format_spec)


def format_p_value(value: float | None) -> str:
    """Format the p-value `value` with three decimals, or as "<.001"."""
    return "<.001" if value is not None and value < 0.001 else format_number(value, ".3f")


def format_age(value: float | None, dimension: Dimension) -> str:
    """Format a position on `dimension`. An age beyond the outer groups is shown as a bound, such as "over 72"."""
    if value is None or dimension.name != "age":
        return format_number(value, "z.2f")
    if value < dimension.positions[0]:
        return f"under {dimension.positions[0]:g}"
    if value > dimension.positions[-1]:
        return f"over {dimension.positions[-1]:g}"
    return f"{value:.0f}"


def format_estimate(estimate: Estimate, format_spec: str = ".2f") -> str:
    """Format `estimate` as "value (low to high)", or as its value alone if it has no interval."""
    if estimate.value is None or estimate.interval is None:
        return format_number(estimate.value, format_spec)
    low, high = estimate.interval
    return f"{estimate.value:{format_spec}} ({low:{format_spec}} to {high:{format_spec}})"
