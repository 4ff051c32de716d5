"""The schema, reader and serializers of language files: one language's metadata and translations of English texts."""

import re
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from .._errors import WhoseValuesError
from .._json import JsonObject
from .._paths import PACKAGE_DATA_DIRECTORY
from ..io._editable_files import compute_text_hash
from ..io._text_files import read_toml
from ..io._user_files import wrap_file_errors
from ..io._validation import FileSchema, NonEmptyText, SingleLineText, validate_document

LANGUAGE_FORMAT = 1
LANGUAGE_CODE_PATTERN = r"^[a-z]{2,3}(-[A-Za-z0-9]{2,8}){0,2}$"
MAX_LANGUAGE_FILE_BYTES = 20_000_000
ASCII_DIGITS = "0123456789"
# Parts of a row's provenance.
MODEL_TRANSLATED_PREFIX = "model-translated by "
USER_CORRECTED_SUFFIX = ", corrected by the user"
# Matches a language file even if it has a syntax error, which must be reported and not skipped.
_LANGUAGE_FILE_SIGNATURE = re.compile(
    rb"format *= *[\"']?\d+[\"']?\s.{0,2000}?\bcode *=|translations *\]\].{0,9000}?english *=", re.S
)


class Translation(FileSchema):
    """One `[[translations]]` row of a language file. The field names are the file's keys."""

    english: NonEmptyText  # the source text
    text: NonEmptyText  # the translation of `english`
    back: SingleLineText = (
        ""  # the back-translation of `text` into English, by a translator that was not shown `english`
    )
    chrf: float | None = None  # the chrF score of `back` against `english`
    made: SingleLineText = ""  # the provenance of `text` and `back`
    flags: list[str] = Field(default_factory=list)  # the failed quality checks; a flagged row is not used
    text_hash: str | None = None  # the hash of `text` when it was back-translated
    back_hash: str | None = None  # the hash of `back` as the model generated it

    @property
    def is_text_edited(self) -> bool:
        """Whether `text` has changed since it was back-translated. False if there is no `text_hash`."""
        return self.text_hash not in (None, compute_text_hash(self.text))

    @property
    def is_model_text(self) -> bool:
        """Whether `text` is a model's draft that the user is not known to have corrected."""
        is_corrected = USER_CORRECTED_SUFFIX in self.made or self.is_text_edited
        return self.made.startswith(MODEL_TRANSLATED_PREFIX) and not is_corrected

    @property
    def is_back_edited(self) -> bool:
        """Whether `back` has changed since it was generated. False if there is no `back_hash`."""
        return bool(self.back) and self.back_hash not in (None, compute_text_hash(self.back))

    @property
    def is_back_stale(self) -> bool:
        """Whether `back` is the back-translation of a text that has been corrected since."""
        return bool(self.back) and self.is_text_edited and not self.is_back_edited


class Language(FileSchema):
    """The content of a language file. The field names are the file's keys."""

    format: int
    code: Annotated[str, Field(pattern=LANGUAGE_CODE_PATTERN)]
    name: NonEmptyText  # the English name, which prompts use
    native_name: SingleLineText = ""
    script: Annotated[str, Field(pattern="^[A-Z][a-z]{3}$")]  # ISO 15924
    direction: Literal["ltr", "rtl"]
    family: SingleLineText = ""
    group: SingleLineText = ""  # the language's group in the language-tree study
    digits: Annotated[str, Field(min_length=10, max_length=10)] = ASCII_DIGITS
    refusals: list[Annotated[str, Field(min_length=2)]] = Field(default_factory=list)
    translations: list[Translation] = Field(default_factory=list)

    @cached_property
    def translations_by_english(self) -> dict[str, Translation]:
        """`translations` by their English source text."""
        return {row.english: row for row in self.translations}

    def add_translations(self, rows: Iterable[Translation]) -> "Language":
        """Return a copy with `rows`, each of which replaces the row that has the same English text."""
        translations = self.translations_by_english | {row.english: row for row in rows}
        return Language(**serialize_language_metadata(self), translations=list(translations.values()))


def serialize_language_metadata(language: Language) -> JsonObject:
    """Return the top-level keys of the file of `language`, except `translations`."""
    return {
        "format": language.format,
        "code": language.code,
        "name": language.name,
        "native_name": language.native_name,
        "script": language.script,
        "direction": language.direction,
        "family": language.family,
        "group": language.group,
        "digits": language.digits,
        "refusals": list(language.refusals),
    }


def serialize_translation(translation: Translation) -> JsonObject:
    """Return `translation` as a row of a language file. TOML has no null, so a field that is None is omitted."""
    fields = {
        "english": translation.english,
        "text": translation.text,
        "back": translation.back,
        "chrf": translation.chrf,
        "made": translation.made,
        "flags": list(translation.flags),
        "text_hash": translation.text_hash,
        "back_hash": translation.back_hash,
    }
    return {key: value for key, value in fields.items() if value is not None}


def read_language(path: Path) -> Language:
    """Read the language file `path`. Raise `WhoseValuesError` if it is invalid or is not named after its `code`."""
    with wrap_file_errors("Language file", path, MAX_LANGUAGE_FILE_BYTES):
        language = validate_document(Language, read_toml(path), LANGUAGE_FORMAT)
        if language.code.lower() != path.stem.lower():
            raise WhoseValuesError(f"its `code` is {language.code!r}, so rename it to {language.code}.toml.")
        if len(language.translations_by_english) < len(language.translations):
            duplicate = next(
                row for row in language.translations if language.translations_by_english[row.english] is not row
            )
            raise WhoseValuesError(f"it translates {duplicate.english[:60]!r} twice. Remove one of the rows.")
        return language


def load_languages(directory: Path | None = None) -> dict[str, Language]:
    """Return the built-in languages by code, extended and overridden by all TOML files in `directory`."""
    return merge_language_files(sorted(directory.glob("*.toml")) if directory else [])


def list_language_files(directory: Path) -> list[Path]:
    """Return the language files in `directory`, valid or not, without the TOML files of other programs."""
    paths = []
    for path in filter(Path.is_file, sorted(directory.glob("*.toml"))):
        with path.open("rb") as file:
            # Dropping NUL bytes makes the ASCII signature visible in UTF-16.
            if _LANGUAGE_FILE_SIGNATURE.search(file.read(MAX_LANGUAGE_FILE_BYTES).replace(b"\0", b"")):
                paths.append(path)
    return paths


def find_language_file(directory: Path, code: str) -> Path | None:
    """Return the file in `directory` that is named after the language `code`, in any letter case, or `None`."""
    return next((path for path in sorted(directory.glob("*.toml")) if path.stem.lower() == code.lower()), None)


def merge_language_files(paths: Iterable[Path]) -> dict[str, Language]:
    """Return the built-in languages by code, extended and overridden by the language files `paths`."""
    languages = dict(_load_built_in_languages())
    path_by_code: dict[str, Path] = {}
    for path in paths:
        language = read_language(path)
        code = language.code
        if (other_path := path_by_code.setdefault(code, path)) != path:
            raise WhoseValuesError(f"{other_path} and {path} both have code {code!r}. Merge them into one file.")
        languages[code] = _override_language(languages[code], language) if code in languages else language
    return languages


def _override_language(built_in: Language, override: Language) -> Language:
    """Return `built_in` with the fields that the file of `override` sets, and with the translations of both."""
    translations = built_in.translations_by_english | override.translations_by_english
    fields = built_in.model_dump() | override.model_dump(exclude_unset=True)
    return Language.model_validate(fields | {"translations": list(translations.values())})


@cache
def _load_built_in_languages() -> dict[str, Language]:
    return {path.stem: read_language(path) for path in sorted((PACKAGE_DATA_DIRECTORY / "languages").glob("*.toml"))}
