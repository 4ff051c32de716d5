"""The location of the data files that are installed with the package."""

from pathlib import Path

PACKAGE_DATA_DIRECTORY = Path(__file__).parent / "data"
