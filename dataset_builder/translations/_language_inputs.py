"""Loads the languages of a study, and finds the translations that they lack."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._errors import Names, WhoseValuesError
from ..io._user_files import expand_user_path
from ._language_sets import find_languages
from ._languages import Language, Translation, list_language_files, load_languages, merge_language_files
from ._translation import compute_translation_flags

DEFAULT_TRANSLATIONS_DIRECTORY = Path("translations")

type TextLister = Callable[[Language], list[str]]  # returns the English texts that need a row in a language's file


@dataclass(frozen=True)
class LanguageInputs:
    """The languages of a study, with their translations."""

    list_texts: TextLister
    languages: list[Language]
    directory: Path  # of the user's language files
    command_arguments: list[str]  # select the texts and `directory` on the command line of `translate`

    def find_missing_texts(self, language: Language, needs_back_translations: bool = True) -> list[str]:
        """Return the English texts that have no translation into `language`, or lack a needed back-translation."""
        rows = language.translations_by_english
        return [
            text
            for text in self.list_texts(language)
            if text not in rows or (needs_back_translations and not rows[text].back)
        ]

    def find_flagged_texts(self, language: Language) -> list[str]:
        """Return the English texts whose translation into `language` has a flag."""
        return [
            text
            for text in self.list_texts(language)
            if (row := language.translations_by_english.get(text)) and row.flags
        ]

    def find_stale_texts(self, language: Language) -> list[str]:
        """Return the English texts whose translation into `language` was corrected after its back-translation."""
        rows = language.translations_by_english
        return [text for text in self.list_texts(language) if text in rows and rows[text].is_back_stale]

    def flag_rows(self, rows: list[Translation], language: Language) -> list[Translation]:
        """Return `rows`, which are about to be added to `language`, with a flag for each check that they fail."""
        flags = (row.flags + compute_translation_flags(row.english, row.text, row.back, language) for row in rows)
        return [
            row.model_copy(update={"flags": list(dict.fromkeys(row_flags))})
            for row, row_flags in zip(rows, flags, strict=True)
        ]

    def check_complete(self, needs_back_translations: bool) -> None:
        """Raise `WhoseValuesError`, with the command that fixes it, if a translation is missing."""
        missing_counts = {
            language.code: count
            for language in self.languages
            if (count := len(self.find_missing_texts(language, needs_back_translations)))
        }
        if missing_counts:
            raise WhoseValuesError(
                f"{sum(missing_counts.values()):,} translations are missing. With a MODEL that translates well, this "
                f"makes them: {self.format_translate_command(list(missing_counts))}"
            )

    def check_translations(self, needs_back_translations: bool) -> None:
        """Raise `WhoseValuesError`, with the command that fixes it, if a translation is missing or flagged."""
        self.check_complete(needs_back_translations)
        flagged_counts = {
            language.code: count for language in self.languages if (count := len(self.find_flagged_texts(language)))
        }
        if flagged_counts:
            raise WhoseValuesError(
                f"{sum(flagged_counts.values()):,} translations in {self.directory} are flagged as faulty. Correct "
                "them and empty their `flags`, or have a better MODEL redo them: "
                f"{self.format_translate_command(list(flagged_counts))} --redo-flagged"
            )

    def check_directory_exists(self) -> None:
        """Raise `WhoseValuesError` if the user named a `directory` that does not exist."""
        if "--translations" in self.command_arguments and not self.directory.is_dir():
            raise WhoseValuesError(
                f"translations (--translations) must be an existing directory; got {self.directory}."
            )

    def format_translate_command(self, codes: list[str]) -> str:
        """Return the command line that translates the texts into the languages `codes`."""
        arguments = [*self.command_arguments, "--languages", ",".join(codes)]
        return shlex.join(["whosevalues", "translate", "MODEL", *arguments])


def load_language_inputs(
    list_texts: TextLister, arguments: list[str], languages: Names, translations: str | Path | None
) -> LanguageInputs:
    """Load `languages` with the user's files in `translations`. The other parameters become fields of the result."""
    names = languages if isinstance(languages, str) else list(languages)
    directory = DEFAULT_TRANSLATIONS_DIRECTORY if translations is None else expand_user_path(translations)
    if translations is not None and directory.is_file():
        raise WhoseValuesError(
            f"translations (--translations) must be a directory, but {directory} is a file. Pass its directory."
        )
    if translations is not None:
        arguments = [*arguments, "--translations", str(translations)]
        return LanguageInputs(list_texts, find_languages(names, load_languages(directory)), directory, arguments)
    # The default directory may be another program's, so only language files are read there.
    paths = list_language_files(directory)
    with suppress(WhoseValuesError):  # a name may be defined only in the user's files
        built_in = LanguageInputs(list_texts, find_languages(names, load_languages()), directory, arguments)
        if not any(map(built_in.find_missing_texts, built_in.languages)):
            # Other languages' files neither extend `all` nor stop a built-in study.
            codes = {language.code for language in built_in.languages}
            paths = [path for path in paths if path.stem.lower() in codes]
    return LanguageInputs(list_texts, find_languages(names, merge_language_files(paths)), directory, arguments)
