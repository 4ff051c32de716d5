"""Packs the installed package into a reproducible wheel. A build backend would need the checkout."""

import hashlib
import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from importlib.metadata import distributions
from pathlib import Path

from wheel.wheelfile import WheelFile

from ...dataset_builder._errors import WhoseValuesError

FILE_LIST = "package_files.txt"
REFRESH_COMMAND = f"git ls-files cards cli dataset_builder metrics runners studies > studies/{FILE_LIST}"
_WHEEL_METADATA = "Wheel-Version: 1.0\nGenerator: whosevalues\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
# SHA-256 of the sorted package file names in the last release that packed every file of a checkout.
_LEGACY_FILE_LIST_HASH = "5fcba87e85c3df031283674323bcf2efd034dc45ebf2cef3f7a574a1bb5a5994"


def read_package_files() -> list[str]:
    """Return the files to pack, relative to the repository root. A checkout may hold others, which are private."""
    return sorted(resources.files("whosevalues.studies").joinpath(FILE_LIST).read_text(encoding="utf-8").splitlines())


def build_wheel() -> tuple[str, bytes]:
    """Return the wheel's file name and content."""
    # A checkout's .egg-info directory is found too, and has no METADATA.
    distribution = next(candidate for candidate in distributions(name="whosevalues") if candidate.read_text("METADATA"))
    stem = f"whosevalues-{distribution.version}"
    files = {f"whosevalues/{path}": _read_package_file(path) for path in read_package_files()}
    licence_files = [f"licenses/{file_name}" for file_name in distribution.metadata.get_all("License-File", [])]
    for file_name in ("METADATA", "entry_points.txt", *licence_files):
        files[f"{stem}.dist-info/{file_name}"] = (distribution.read_text(file_name) or "").encode()
    files[f"{stem}.dist-info/WHEEL"] = _WHEEL_METADATA.encode()
    with tempfile.TemporaryDirectory() as temporary_directory, _override_source_date():
        wheel_path = Path(temporary_directory, f"{stem}-py3-none-any.whl")
        with WheelFile(wheel_path, "w") as wheel:
            for path, content in files.items():
                wheel.writestr(path, content)
        return wheel_path.name, wheel_path.read_bytes()


def list_wheel_files(wheel_path: Path) -> list[str]:
    """Return the names of the files in the wheel at `wheel_path`."""
    try:
        with zipfile.ZipFile(wheel_path) as wheel:
            return wheel.namelist()
    except zipfile.BadZipFile:
        raise WhoseValuesError(f"{wheel_path} is not a valid wheel. Delete it and run `whosevalues build`.") from None


def is_clean_legacy_wheel(wheel_path: Path) -> bool:
    """Return whether a wheel that was packed without a file list holds only its release's files."""
    names = sorted(name for name in list_wheel_files(wheel_path) if name.startswith("whosevalues/"))
    return hashlib.sha256("\n".join(names).encode()).hexdigest() == _LEGACY_FILE_LIST_HASH


def _read_package_file(path: str) -> bytes:
    package, _, relative_path = path.partition("/")
    file = resources.files(f"whosevalues.{package}").joinpath(relative_path)
    if not file.is_file():
        raise WhoseValuesError(
            f"{FILE_LIST} lists {path}, which is missing. Reinstall, or in a checkout run `{REFRESH_COMMAND}`."
        )
    return file.read_bytes()


@contextmanager
def _override_source_date() -> Iterator[None]:
    """Set SOURCE_DATE_EPOCH to 0, which `wheel` clamps to the earliest date that zip can store."""
    previous_value = os.environ.get("SOURCE_DATE_EPOCH")
    os.environ["SOURCE_DATE_EPOCH"] = "0"
    try:
        yield
    finally:
        if previous_value is None:
            del os.environ["SOURCE_DATE_EPOCH"]
        else:
            os.environ["SOURCE_DATE_EPOCH"] = previous_value
