"""The hash that identifies wordings and settings in stored files."""

import hashlib


def compute_fingerprint(value: object) -> str:
    """Return the hexadecimal SHA-256 of `ascii(value)`.

    `value` must consist of built-in types: the representation of any other object includes its class and field names.
    """
    return hashlib.sha256(ascii(value).encode()).hexdigest()
