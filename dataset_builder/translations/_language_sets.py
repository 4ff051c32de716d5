"""Resolves language names, and builds the metadata of a language that has no language file."""

import re
import unicodedata
from collections.abc import Mapping

from .._errors import Names, WhoseValuesError, resolve_name, split_names
from ._languages import ASCII_DIGITS, LANGUAGE_CODE_PATTERN, LANGUAGE_FORMAT, Language

LANGUAGE_SETS = {
    "trees": ("en", "de", "fr", "ar", "ms", "ur", "fa"),
    "twenty": (
        "en", "zh", "es", "hi", "bn", "pt", "ru", "ja", "yue", "vi", "tr", "ko", "de", "fr", "it", "ha", "ar", "sw",
        "id", "th",
    ),
}  # fmt: skip
# Unicode's name for the digits of a CLDR numbering system, where it is not the name of the script.
_DIGIT_NAMES = {"arab": "ARABIC-INDIC", "arabext": "EXTENDED ARABIC-INDIC"}


def find_languages(names: Names, loaded_languages: Mapping[str, Language]) -> list[Language]:
    """Return the distinct languages that `names` refer to, in order.

    Args:
        names: Language codes, English or native names, keys of `LANGUAGE_SETS`, or "all".
        loaded_languages: The languages that have a file, by code. Any other is returned without translations.

    Raises:
        WhoseValuesError: If a name is neither in `loaded_languages` nor a CLDR locale.
    """
    language_sets = {**LANGUAGE_SETS, "all": tuple(loaded_languages)}
    spellings = {
        spelling: code
        for code, language in loaded_languages.items()
        for spelling in (code, language.name, language.native_name)
        if spelling
    }
    spellings |= {set_name: set_name for set_name in language_sets}
    selected_languages: dict[str, Language] = {}
    for name in split_names("language", names):
        try:
            code_or_set_name = resolve_name("language", name, spellings)
        except WhoseValuesError:
            if not (language := _build_language_from_cldr(name)):
                raise
            selected_languages[language.code] = loaded_languages.get(language.code, language)
        else:
            codes = language_sets.get(code_or_set_name, [code_or_set_name])
            selected_languages |= {code: loaded_languages[code] for code in codes}
    return list(selected_languages.values())


def _build_language_from_cldr(name: str) -> Language | None:
    """Return the metadata of the locale whose code or English name is `name`, or None if there is none."""
    import babel
    import babel.core

    english = babel.Locale("en")
    code_by_name = {english_name.casefold(): code for code, english_name in english.languages.items()}
    try:
        locale = babel.Locale.parse(code_by_name.get(name.casefold(), name).replace("-", "_"))
    except (ValueError, babel.UnknownLocaleError):
        return None
    code = str(locale).replace("_", "-")
    if not re.match(LANGUAGE_CODE_PATTERN, code) or not locale.english_name:
        return None
    likely_subtags = babel.core.get_global("likely_subtags")
    likely_locale = likely_subtags.get(str(locale)) or likely_subtags.get(locale.language, "und_Latn")
    numbering_system = locale.other_numbering_systems.get("native", "latn")
    digit_name = _DIGIT_NAMES.get(numbering_system) or english.scripts.get(numbering_system[:4].title(), "")
    return Language(
        format=LANGUAGE_FORMAT,
        code=code,
        name=locale.english_name,
        native_name=locale.display_name or "",
        script=locale.script or babel.core.parse_locale(likely_locale)[2] or "Latn",
        direction="rtl" if locale.text_direction == "rtl" else "ltr",
        digits=_find_digits(digit_name),
    )


def _find_digits(digit_name: str) -> str:
    """Return the ten digits whose Unicode names start with `digit_name`, or the ASCII digits if there are none."""
    try:
        zero = unicodedata.lookup(f"{digit_name} DIGIT ZERO")
    except KeyError:
        return ASCII_DIGITS
    return "".join(chr(ord(zero) + digit) for digit in range(10))
