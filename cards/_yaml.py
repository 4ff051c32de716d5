"""Reads and writes YAML as the Hub interprets it. In YAML 1.2, `no` is a string and `1e-06` is a number."""

import re
from typing import Any

import ruamel.yaml
import yaml

YAML_ERRORS = (ruamel.yaml.YAMLError, yaml.YAMLError)
_YAML_1_2_NUMBER = re.compile(r"[-+]?(?:0o[0-7_]+|(?:\.[0-9_]+|[0-9][0-9_]*(?:\.[0-9_]*)?)(?:[eE][-+]?[0-9]+)?)$")


class _Dumper(yaml.SafeDumper):
    """Also quotes strings that are numbers only in YAML 1.2, so that parsers of both versions read the same values."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _YAML_1_2_NUMBER, list("-+.0123456789"))


def parse_yaml(text: str) -> Any:
    """Return the value of the YAML document `text`."""
    return _create_parser().load(text)


def format_yaml(value: Any) -> str:
    """Return `value` as a YAML document in block style, with its keys in their order."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=120)


def find_key_offsets(text: str) -> dict[str, int]:
    """Return the character offset of each top-level key in `text`, which is a YAML mapping or empty."""
    root = _create_parser().compose(text)
    return {key.value: key.start_mark.index for key, _ in (root.value if root else [])}


def _create_parser() -> ruamel.yaml.YAML:
    # The C extension implements YAML 1.1. The round-trip mode is not used, because it reformats unrelated lines.
    return ruamel.yaml.YAML(typ="safe", pure=True)
