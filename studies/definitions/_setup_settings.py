"""Decides whether the ratings of two setups may be compared."""

from ...dataset_builder._run_metadata import SetupMetadata
from ...dataset_builder.ratings._prompts import ALL_SETUPS

# These follow from the readout and from the other settings.
_DERIVED_SETTINGS = {"readout", "fields", "caveat"}


def are_setups_comparable(first_name: str, first: SetupMetadata, second_name: str, second: SetupMetadata) -> bool:
    """Return whether two setups agree in every shared setting, apart from those that define them.

    Otherwise the effect of a dtype or a token limit would be reported as a difference between the setups.
    """
    shared_names = (first.settings.keys() & second.settings.keys()) - _DERIVED_SETTINGS
    if ALL_SETUPS[first_name].temperature != ALL_SETUPS[second_name].temperature:
        shared_names.discard("temperature")
    return all(first.settings[name] == second.settings[name] for name in shared_names)
