"""Size limits that keep a user's file from exhausting memory."""

from .._errors import WhoseValuesError

MAX_TEXT_CHARACTERS = 2000
MAX_TABLE_ROWS = 2_000_000
MAX_TABLE_COLUMNS = 5_000
MAX_TABLE_CELLS = 20_000_000
MAX_EXPANDED_BYTES = 500_000_000  # of text, once each reference to a shared string is replaced by a copy


def check_limit(count: int, limit: int, unit: str) -> None:
    """Raise `WhoseValuesError` if `count` exceeds `limit`. `unit` names what was counted, such as "rows"."""
    if count > limit:
        raise WhoseValuesError(f"the file has more than {limit:,} {unit}, which is the limit.")
