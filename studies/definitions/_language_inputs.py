"""Loads the inputs of the language study, and finds the languages that a model cannot write."""

from collections.abc import Mapping
from pathlib import Path

from ...dataset_builder._errors import Names
from ...dataset_builder.ratings._prompts import list_english_texts
from ...dataset_builder.ratings._statements import StatementSet, load_statements
from ...dataset_builder.translations._language_inputs import LanguageInputs, load_language_inputs
from ...dataset_builder.translations._languages import Language
from ...runners._runner import Runner

_MAX_UNKNOWN_TOKEN_RATE = 0.01


def load_rating_inputs(
    statements: str | Path, scale: str | None, languages: Names, translations: str | Path | None
) -> tuple[StatementSet, LanguageInputs]:
    """Load the inputs of the language study that the options of the same names select."""
    statement_set = load_statements(statements, scale)

    def list_texts(language: Language) -> list[str]:
        return [] if language.code == "en" else list_english_texts(statement_set, language)

    arguments = ["--statements", str(statements), *(["--scale", scale] if scale else [])]
    return statement_set, load_language_inputs(list_texts, arguments, languages, translations)


def find_unwritable_languages(runner: Runner, texts_by_code: Mapping[str, list[str]]) -> dict[str, float]:
    """Return the rate of unknown tokens, by code, of each language in whose texts it is too high."""
    rates = {code: runner.compute_unknown_token_rate(texts) for code, texts in texts_by_code.items() if texts}
    return {code: rate for code, rate in rates.items() if rate > _MAX_UNKNOWN_TOKEN_RATE}
