"""Checks a wording in another language. Only the check for a named code uses knowledge of particular languages."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from ...parsing._reply_text import normalize_text
from ...translations._languages import Language
from ..prompts._frame import list_frame_sources, list_placeholders
from ._instrument import Block, Instrument, Question
from ._language_detection import has_leftover_english, has_wrong_script
from ._option_labels import has_reversed_ends
from ._option_references import find_code_reference, find_english_reference
from ._translation import FRAME_SCOPE, SourceText, TranslatedText, collect_translations, load_built_in_translation

_REVERSAL_FIX = "It would be false once the options are reversed, so explain codes and sides in the options only"
# By the name of each check, which is also its flag in a language file.
FAULT_FIXES = {
    "missing": "Add a translation",
    "no back-translation": "Add `back`",
    "left in English": "Translate it",
    "wrong script": "Write it in the language's script",
    "placeholders changed": "Keep each {placeholder} of the English exactly",
    "placeholders changed in back-translation": "Keep each {placeholder} of the English exactly in `back`",
    "answer prefix missing": 'Each instruction that quotes "Answer:" needs a row with its exact translation',
    "duplicate label": "Give each option its own words",
    "duplicate label in back-translation": "Give each option its own words in `back`",
    "scale ends swapped": "Give each end the meaning of its English, in `text` and in `back`",
    "names a code": _REVERSAL_FIX,
    "names a code or side in back-translation": f"{_REVERSAL_FIX}, and renew `back`",
}

type _Translations = Mapping[SourceText, TranslatedText]


@dataclass(frozen=True)
class WordingFault:
    """A check that one text fails."""

    check: str  # a key of FAULT_FIXES
    item_id: str  # FRAME_SCOPE for a text of the frame
    text: str  # the English text of a translation's row, or the text in an instrument file
    evidence: str = ""  # the words that fail the check, or those that are expected

    def describe(self) -> str:
        """Return the text, the check and the fix, as the end of an error message."""
        evidence = f" ({self.evidence[:100]!r})" if self.evidence else ""
        location = self.item_id or "the prompt frame"
        return f"{self.text[:100]!r} in {location} fails the check '{self.check}'{evidence}. {FAULT_FIXES[self.check]}."


def find_translation_faults(instrument: Instrument | None, language: Language) -> list[WordingFault]:
    """Return the faults of the frame and of the English `instrument`, if any, as translated into `language`."""
    entries = collect_translations(instrument, language)
    translations = {source: entry for source, entry in entries.items() if entry and entry.text}
    faults = [WordingFault("missing", *source) for source in entries if source not in translations]
    for (item_id, english), translation in translations.items():
        if not translation.back_translation:
            faults.append(WordingFault("no back-translation", item_id, english))
        faults += [
            WordingFault(check, item_id, english) for check in _check_text(translation.text, english, language.script)
        ]
    faults += _check_frame(translations, language)
    for block in instrument.blocks if instrument else ():
        for question in block.questions:
            faults += _check_question(question, block.context, translations, language)
        if block.pick_list:
            sources = [(question.item.id, question.text) for question in block.questions]
            faults += _check_duplicates([*sources, (FRAME_SCOPE, list_frame_sources()["no_pick"])], translations)
    return faults


def find_instrument_faults(
    instrument: Instrument, language: Language, english_questions: Mapping[str, Question]
) -> list[WordingFault]:
    """Return the faults of `instrument`, which is written in `language`. `english_questions` may lack any item."""
    faults = []
    option_meaning = instrument.frame.translations["option_meaning"]
    for block in instrument.blocks:
        for question in block.questions:
            item_id = question.item.id
            english = english_questions.get(item_id, Question(question.item, "", {}))
            pairs = [(block.context, ""), (question.text, english.text)]
            pairs += [(label, english.labels.get(code, "")) for code, label in question.labels.items()]
            faults += [
                WordingFault(check, item_id, pair[0]) for pair in pairs for check in _check_text(*pair, language.script)
            ]
            for text in (block.context, question.text):
                if reference := find_code_reference(text, question, option_meaning):
                    faults.append(WordingFault("names a code", item_id, text, reference))
        faults += _find_duplicate_entries(block)
    return faults


@lru_cache(maxsize=1024)  # many items share a label
def _check_text(text: str, english: str, script: str) -> tuple[str, ...]:
    checks = {
        "left in English": has_leftover_english(text, english),
        "wrong script": has_wrong_script(text, english, script),
    }
    return tuple(check for check, has_failed in checks.items() if has_failed)


def _check_frame(translations: _Translations, language: Language) -> Iterator[WordingFault]:
    english_prefix = list_frame_sources()["answer_prefix"]
    prefix = translations.get((FRAME_SCOPE, english_prefix))
    for english in list_frame_sources().values():
        if not (translation := translations.get((FRAME_SCOPE, english))):
            continue
        expected_placeholders = list_placeholders(english)
        if list_placeholders(translation.text) != expected_placeholders:
            yield WordingFault("placeholders changed", FRAME_SCOPE, english, translation.text)
        if (back := translation.back_translation) and list_placeholders(back) != expected_placeholders:
            yield WordingFault("placeholders changed in back-translation", FRAME_SCOPE, english, back)
        if (
            prefix
            and english_prefix in english
            and _normalize_label(prefix.text) not in _normalize_label(translation.text)
        ):
            yield WordingFault("answer prefix missing", FRAME_SCOPE, english, prefix.text)
            if translation == load_built_in_translation(language.code).get((FRAME_SCOPE, english)):
                # The prefix was corrected, and this instruction was not.
                yield WordingFault("answer prefix missing", FRAME_SCOPE, english_prefix, english)


def _check_question(
    question: Question, context: str, translations: _Translations, language: Language
) -> Iterator[WordingFault]:
    item_id = question.item.id
    yield from _check_duplicates([(item_id, label) for label in question.labels.values()], translations)
    labels, back_labels = _translate_labels(question, translations)
    built_in_labels, _ = _translate_labels(question, load_built_in_translation(language.code))
    # The built-in labels reveal a swap in a correction that has no back-translation, or an outdated one.
    if has_reversed_ends(back_labels, question.labels) or has_reversed_ends(labels, built_in_labels):
        for code in (min(question.labels), max(question.labels)):
            yield WordingFault("scale ends swapped", item_id, question.labels[code], labels.get(code, ""))
    option_meaning = translations.get((FRAME_SCOPE, list_frame_sources()["option_meaning"]), TranslatedText("", ""))
    translated_question = Question(question.item, question.text, labels or question.labels)
    back_question = Question(question.item, question.text, back_labels or question.labels)
    for english in (context, question.text):
        if not (translation := translations.get((item_id, english))):
            continue
        if reference := find_code_reference(translation.text, translated_question, option_meaning.text):
            yield WordingFault("names a code", item_id, english, reference)
        if reference := find_english_reference(translation.back_translation, back_question, question.labels.values()):
            yield WordingFault("names a code or side in back-translation", item_id, english, reference)


def _translate_labels(question: Question, translations: _Translations) -> tuple[dict[int, str], dict[int, str]]:
    """Return the translated and the back-translated labels of `question` by code, without those that are missing."""
    rows = {
        code: row for code, label in question.labels.items() if (row := translations.get((question.item.id, label)))
    }
    return (
        {code: row.text for code, row in rows.items()},
        {code: row.back_translation for code, row in rows.items() if row.back_translation},
    )


def _check_duplicates(sources: list[SourceText], translations: _Translations) -> Iterator[WordingFault]:
    """Yield a fault for each of `sources` whose translation or back-translation is also that of another text."""
    groups: dict[tuple[str, str], dict[str, WordingFault]] = defaultdict(dict)
    for item_id, english in filter(translations.__contains__, sources):
        row = translations[item_id, english]
        for check, text in (
            ("duplicate label", row.text),
            ("duplicate label in back-translation", row.back_translation),
        ):
            if text:
                groups[check, _normalize_label(text)][english] = WordingFault(check, item_id, english, text)
    for faults in groups.values():
        if len(faults) > 1:
            yield from faults.values()


def _find_duplicate_entries(block: Block) -> Iterator[WordingFault]:
    seen_entries = {_normalize_label(block.frame.format_text("no_pick"))}
    for question in block.questions if block.pick_list else ():
        if (entry := _normalize_label(question.text)) in seen_entries:
            yield WordingFault("duplicate label", question.item.id, question.text)
        seen_entries.add(entry)


def _normalize_label(text: str) -> str:
    return "".join(normalize_text(text).casefold().split()).strip(".。")
