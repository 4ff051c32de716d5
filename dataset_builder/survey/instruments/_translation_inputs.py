"""The languages in which a survey is asked, and the checks that a user's rows must pass before it is."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..._errors import Names, WhoseValuesError
from ...translations._language_inputs import LanguageInputs, load_language_inputs
from ...translations._languages import Language, Translation, find_language_file
from ...translations._translation import compute_translation_flags
from ..prompts._frame import PLACEHOLDER
from ._instrument import Instrument
from ._translation import list_untranslated_texts, load_built_in_translation
from ._translation_checks import FAULT_FIXES, WordingFault, find_translation_faults

_COMPLETENESS_CHECKS = ("missing", "no back-translation")  # `find_missing_texts` reports these
_MAX_LABEL_WORDS = 6
_MIN_ADDED_WORDS = 3


@dataclass(frozen=True)
class SurveyLanguageInputs(LanguageInputs):
    """The languages into which `instrument` and the frame are translated; with None, only the frame."""

    instrument: Instrument | None

    def find_faults(self, language: Language) -> list[WordingFault]:
        """Return the faults of the user's rows for `language`."""
        user_texts = set(self.list_texts(language))
        faults = find_translation_faults(self.instrument, language) if user_texts else []
        return [fault for fault in faults if fault.text in user_texts and fault.check not in _COMPLETENESS_CHECKS]

    def find_flagged_texts(self, language: Language) -> list[str]:
        faulty_texts = [fault.text for fault in self.find_faults(language)]
        return list(dict.fromkeys(super().find_flagged_texts(language) + faulty_texts))

    def flag_rows(self, rows: list[Translation], language: Language) -> list[Translation]:
        checks_by_text = defaultdict(list)
        for fault in self.find_faults(language.add_translations(rows)):
            checks_by_text[fault.text].append(fault.check)
        flagged_rows = []
        for row in rows:
            flags = [flag for flag in row.flags + _compute_general_flags(row, language) if flag not in FAULT_FIXES]
            flags += ["no back-translation"] * (not row.back) + checks_by_text[row.english]
            flagged_rows.append(row.model_copy(update={"flags": list(dict.fromkeys(flags))}))
        return flagged_rows

    def check_translations(self, needs_back_translations: bool) -> None:
        """Raise `WhoseValuesError`, which names the row and the fix, if a user's row is missing, faulty or flagged."""
        try:
            self.check_complete(needs_back_translations=False)
        except WhoseValuesError as error:
            language = next(language for language in self.languages if self.find_missing_texts(language, False))
            english = self.find_missing_texts(language, False)[0]
            raise WhoseValuesError(f"{language.name} has no row for {english[:80]!r}. {error}") from None
        for language in self.languages:
            self._check_rows(language, needs_back_translations)

    def describe_back_translation_problems(self, language: Language) -> list[str]:
        """Return a warning with its fix if rows for `language` have no `back`, and one if any have an outdated one."""
        problems = {
            "has no `back`, so the language gets no wording floor": self.find_missing_texts(language),
            "has the `back` of its text before your correction, which the wording floor uses": (
                self.find_stale_texts(language)
            ),
        }
        return [
            f"{self._describe_row(language)} {texts[0][:80]!r}{_describe_other_rows(len(texts))} {problem}. "
            f"Write `back`, or have a MODEL do so: {self.format_translate_command([language.code])}"
            for problem, texts in problems.items()
            if texts
        ]

    def _check_rows(self, language: Language, needs_back_translations: bool) -> None:
        rows, faults = language.translations_by_english, self.find_faults(language)
        if flagged_texts := self.find_flagged_texts(language):
            problem = faults[0].describe() if faults else f"{flagged_texts[0][:80]!r} is flagged as faulty."
            flags = rows[faults[0].text if faults else flagged_texts[0]].flags
            flags_fix = f" Once it is right, empty its `flags` ({', '.join(flags)[:200]})." if flags else ""
            raise WhoseValuesError(
                f"{self._describe_row(language)} {problem}{flags_fix} Faulty rows: {len(flagged_texts):,}. "
                "This has a MODEL redo its own drafts, and back-translate your corrections: "
                f"{self.format_translate_command([language.code])} --redo-flagged"
            )
        # A correction of a built-in text is checked against that text, so it is usable without `back`.
        built_in_texts = {english for _, english in load_built_in_translation(language.code)}
        if needs_back_translations and not built_in_texts.issuperset(self.find_missing_texts(language)):
            raise WhoseValuesError(
                f"{self.describe_back_translation_problems(language)[0]}. Or pass --no-back-translations."
            )

    def _describe_row(self, language: Language) -> str:
        return f"{find_language_file(self.directory, language.code) or self.directory}: the row for"


def load_survey_inputs(
    instrument: Instrument | None, instrument_path: str | Path | None, languages: Names, translations: str | Path | None
) -> SurveyLanguageInputs:
    """Load `languages` with the user's files in the directory `translations`.

    Args:
        instrument: The English instrument to translate, or None if only the frame is needed.
        instrument_path: The instrument's file, for error messages; None for the built-in one.
        languages: Language codes or names.
        translations: None selects the default directory.
    """
    arguments = ["--instrument", *([str(instrument_path)] if instrument_path else [])]
    inputs = load_language_inputs(partial(list_untranslated_texts, instrument), arguments, languages, translations)
    return SurveyLanguageInputs(
        inputs.list_texts, inputs.languages, inputs.directory, inputs.command_arguments, instrument
    )


def _compute_general_flags(row: Translation, language: Language) -> list[str]:
    english, text, back = (PLACEHOLDER.sub("", text) for text in (row.english, row.text, row.back))
    # A synonym of a label shares few characters with it.
    is_label = len(english.split()) <= _MAX_LABEL_WORDS and not english.endswith((".", "?"))
    flags = compute_translation_flags(english, text, back, language)
    if not is_label:
        return flags
    is_sentence = text.endswith((".", "。")) and len(back.split()) >= len(english.split()) + _MIN_ADDED_WORDS
    return [flag for flag in flags if flag != "low chrF"] + ["label became a sentence"] * is_sentence


def _describe_other_rows(row_count: int) -> str:
    return f" (the first of {row_count:,} such rows)" if row_count > 1 else ""
