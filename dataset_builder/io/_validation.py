"""Validates parsed files against pydantic models."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from .._errors import WhoseValuesError
from .._json import JsonObject
from ._limits import MAX_TEXT_CHARACTERS


def _collapse_whitespace(value: object) -> object:
    return " ".join(value.split()) if isinstance(value, str) else value


SingleLineText = Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS), BeforeValidator(_collapse_whitespace)]
NonEmptyText = Annotated[
    str, Field(min_length=1, max_length=MAX_TEXT_CHARACTERS), BeforeValidator(_collapse_whitespace)
]


class FileSchema(BaseModel):
    """The base of file schemas. It rejects unknown keys, and accepts a number for a string field."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


def validate_document[Schema: FileSchema](schema: type[Schema], document: JsonObject, expected_format: int) -> Schema:
    """Return `document` as an instance of `schema`.

    Raises:
        WhoseValuesError: If its `format` is not `expected_format`, or it violates `schema`.
    """
    actual_format = document.get("format")
    if actual_format is None:
        raise WhoseValuesError(f"the line `format = {expected_format}` is missing from the top of the file.")
    if str(actual_format) != str(expected_format):
        raise WhoseValuesError(
            f"the file has format {actual_format!r}, and this release reads format {expected_format}. "
            "Upgrade whosevalues."
        )
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        first_error = error.errors()[0]
        location = " > ".join(f"no. {key + 1}" if isinstance(key, int) else key for key in first_error["loc"])
        raise WhoseValuesError(f"{location}: {first_error['msg'].removeprefix('Value error, ')}.") from None
