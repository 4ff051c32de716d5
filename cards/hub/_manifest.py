"""whosevalues.json, which marks a directory or Hub repository as written by whosevalues and lists those files."""

import json
from typing import Annotated

from pydantic import BaseModel, Field

from ...dataset_builder._errors import WhoseValuesError
from ...dataset_builder._json import JsonObject

MANIFEST_FILE = "whosevalues.json"
_FORMAT = 1
_RelativePath = Annotated[str, Field(pattern=r"^\.?\w[\w.+-]*(/\w[\w.+-]*)*$")]


class Manifest(BaseModel):
    """The content of whosevalues.json."""

    content_id: str  # "export", "bundle", the name of one of the bundle's repositories, or a run's id
    owner: str | None = None  # the Hub account that a bundle's cards name
    is_complete: bool = True  # false while the files are being written
    files: list[_RelativePath]
    sha256: dict[str, str | None] | None = None  # by file name; None if an earlier release wrote the manifest

    @staticmethod
    def parse(content: bytes) -> Manifest | None:
        """Return the manifest in `content`, or None if it is invalid. Another format raises `WhoseValuesError`."""
        try:
            document = json.loads(content)
            actual_format = int(document.get("format", _FORMAT))
            manifest = Manifest(
                content_id=document["holds"],
                owner=document.get("owner"),
                is_complete=document.get("whole", True),
                files=document["files"],
                sha256=document.get("sha256"),
            )
        except ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError:
            return None
        if actual_format != _FORMAT:
            raise WhoseValuesError(
                f"{MANIFEST_FILE} has format {actual_format}, and this release reads format {_FORMAT}. "
                "Upgrade whosevalues."
            )
        return manifest

    def serialize(self) -> JsonObject:
        """Return the stored form, which omits the fields that are None."""
        document = {
            "format": _FORMAT,
            "holds": self.content_id,
            "owner": self.owner,
            "whole": self.is_complete,
            "files": self.files,
            "sha256": self.sha256,
        }
        return {key: value for key, value in document.items() if value is not None}

    def to_bytes(self) -> bytes:
        """Return the content of the file."""
        return json.dumps(self.serialize(), indent=1, ensure_ascii=False).encode() + b"\n"
