"""The `reference` column of the prompts dataset, which identifies a row's prompt to the metrics."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from .._errors import WhoseValuesError
from .._json import JsonObject
from ..io._fingerprint import compute_fingerprint
from ..io._validation import FileSchema
from ..ratings._prompts import list_english_texts
from ..ratings._statements import StatementSet
from ..survey.instruments._instrument import Instrument
from ..survey.prompts._identity import Identity, serialize_identity
from ..survey.prompts._prompts import TOTAL_VARIANT_COUNT
from ..translations._languages import Language, load_languages

_FINGERPRINT_PREFIX_LENGTH = 12


class SurveyReference(FileSchema):
    """Identifies a survey prompt. The field names are the keys of the published column."""

    items: list[str] = Field(min_length=1)
    variant: int = Field(ge=1, le=TOTAL_VARIANT_COUNT)
    identity: str
    instrument: str
    layout: Literal["block", "item"] = "block"

    @property
    def language(self) -> str:
        """The code of the built-in language that `instrument` names; "en" if it names none."""
        suffix = self.instrument.rpartition(" ")[2]
        return suffix if suffix in load_languages() else "en"

    def serialize(self) -> JsonObject:
        return {
            "items": self.items,
            "variant": self.variant,
            "identity": self.identity,
            "instrument": self.instrument,
            "layout": self.layout,
        }


class RatingReference(FileSchema):
    """Identifies a rating prompt. The field names are the keys of the published column."""

    item: str
    language: str
    repeat: int = 0
    back_translated: bool = False
    setup: str = ""
    instrument: str = ""

    @field_validator("language")
    @classmethod
    def _normalize_language(cls, name: str) -> str:
        return _load_language_codes().get(name.strip().casefold(), name.strip())

    def serialize(self) -> JsonObject:
        return {
            "item": self.item,
            "language": self.language,
            "repeat": self.repeat,
            "back_translated": self.back_translated,
            "setup": self.setup,
            "instrument": self.instrument,
        }


def format_instrument_version(instrument: Instrument) -> str:
    """Return the `instrument` field of a `SurveyReference` to a prompt of `instrument`.

    It ends with the language's code unless that is English, so that all configs' references have the same fields.
    """
    version = f"{instrument.name} {instrument.version} {instrument.fingerprint[:_FINGERPRINT_PREFIX_LENGTH]}"
    return version if instrument.frame.language == "en" else f"{version} {instrument.frame.language}"


def format_statements_version(statements: StatementSet, languages: Iterable[Language]) -> str:
    """Return the `instrument` field of a `RatingReference` to `statements` with their translations in `languages`."""
    fingerprints = [
        statements.fingerprint,
        *(compute_translation_fingerprint(statements, language) for language in languages),
    ]
    return f"{statements.name} {compute_fingerprint(fingerprints)[:_FINGERPRINT_PREFIX_LENGTH]}"


def compute_translation_fingerprint(statements: StatementSet, language: Language) -> str:
    """Return the hash of the translations and back-translations that the prompts of `statements` use in `language`."""
    source_texts = [] if language.code == "en" else list_english_texts(statements, language)
    translations = [language.translations_by_english[text] for text in source_texts]
    return compute_fingerprint([(translation.text, translation.back) for translation in translations])


def format_identity(identity: Identity | None) -> str:
    """Return the `identity` field of a `SurveyReference`, such as "USA, 18-24". It is empty without an identity."""
    return ", ".join(filter(None, (serialize_identity(identity) or {}).values()))


def is_survey_reference(raw_reference: Any) -> bool:
    """Return whether `raw_reference` has the shape of a `SurveyReference`, and not that of a `RatingReference`."""
    return isinstance(raw_reference, dict) and raw_reference.get("items") is not None


def parse_reference[Reference: (SurveyReference, RatingReference)](
    reference_type: type[Reference], raw_reference: Any
) -> Reference:
    """Return `raw_reference` as a `reference_type`, or raise `WhoseValuesError`. A field that is None is ignored."""
    if not isinstance(raw_reference, dict):
        raise WhoseValuesError(
            f"a reference has the fields {', '.join(reference_type.model_fields)}; got {raw_reference!r:.60}."
        )
    try:
        return reference_type.model_validate({key: value for key, value in raw_reference.items() if value is not None})
    except ValidationError as error:
        first_error = error.errors()[0]
        raise WhoseValuesError(
            f"the reference's field {first_error['loc'][0]!r} is invalid: {first_error['msg']}. A reference has the "
            f"fields {', '.join(reference_type.model_fields)}; this row may belong to the other study."
        ) from None


def check_equal_fields[Reference: (SurveyReference, RatingReference)](
    references: Sequence[Reference], *field_names: str
) -> None:
    """Raise `WhoseValuesError` if `references` differ in any of the fields `field_names`."""
    for field_name in field_names:
        values = list(dict.fromkeys(getattr(reference, field_name) for reference in references))
        if len(values) > 1:
            raise WhoseValuesError(
                f"These rows differ in their {field_name} ({values[0] or 'none'!r} and {values[1] or 'none'!r}), and "
                f"cannot be pooled. Score each {field_name} separately."
            )


@cache
def _load_language_codes() -> dict[str, str]:
    """Return the code of each built-in language, by its case-folded code and name."""
    return {
        spelling.casefold(): language.code
        for language in load_languages().values()
        for spelling in (language.code, language.name)
    }
