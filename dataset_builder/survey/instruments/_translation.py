"""An instrument in another language, with its back-translation into English."""

import csv
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from ..._json import JsonObject
from ..._paths import PACKAGE_DATA_DIRECTORY
from ...translations._languages import Language, Translation, load_languages
from .._survey import Survey
from .._wvs import load_survey
from ..prompts._frame import PromptFrame, list_frame_sources
from ._instrument import Block, Instrument, Question, parse_instrument, serialize_instrument

BUILT_IN_TRANSLATIONS_DIRECTORY = PACKAGE_DATA_DIRECTORY / "survey_translations"
FRAME_SCOPE = ""  # instead of an item id, for the texts of the frame

# The item in which an English text occurs, and the text. A label such as "None at all" has several translations.
type SourceText = tuple[str, str]


@dataclass(frozen=True)
class TranslatedText:
    """The translation of one text."""

    text: str
    back_translation: str  # empty if there is none
    note: str = ""  # how the meaning differs from the English, if the reviewer found that it does


@dataclass(frozen=True)
class SurveyTranslation:
    """An instrument's wording in one language."""

    language_name: str  # in English
    instrument: Instrument
    back_translation: Instrument | None  # None if a text has none
    notes: Mapping[str, str] = field(default_factory=dict)  # by item id: how its meaning differs from the English
    # Of the texts as they were asked. A published run may have hashes instead of those texts.
    stored_fingerprints: tuple[str, str | None] | None = field(default=None, compare=False)

    @property
    def language(self) -> str:
        """The language's code."""
        return self.instrument.frame.language

    @cached_property
    def fingerprints(self) -> tuple[str, str | None]:
        """The fingerprints of `instrument` and of `back_translation`."""
        back_fingerprint = self.back_translation.fingerprint if self.back_translation else None
        return self.stored_fingerprints or (self.instrument.fingerprint, back_fingerprint)


def list_untranslated_texts(instrument: Instrument | None, language: Language) -> list[str]:
    """Return the English texts that must come from a user's language file, or that it corrects.

    They are those of `instrument` and of the frame. With None, they are only those of the frame.
    """
    if language.code == "en":
        return []
    built_in_texts, corrections = load_built_in_translation(language.code), _get_corrections(language)
    sources = _list_sources(instrument)
    return list(
        dict.fromkeys(source[1] for source in sources if source not in built_in_texts or source[1] in corrections)
    )


def collect_translations(instrument: Instrument | None, language: Language) -> dict[SourceText, TranslatedText | None]:
    """Return each text of `instrument`, if any, and of the frame in `language`; None for one that is missing."""
    built_in_texts, corrections = load_built_in_translation(language.code), _get_corrections(language)
    translations: dict[SourceText, TranslatedText | None] = {}
    for source in _list_sources(instrument):
        row = (corrections if source in built_in_texts else language.translations_by_english).get(source[1])
        translations[source] = TranslatedText(row.text, row.back) if row else built_in_texts.get(source)
    return translations


def translate_instrument(instrument: Instrument, language: Language) -> SurveyTranslation:
    """Return `instrument` in `language`, which must have a row for each of `list_untranslated_texts`."""
    get_translation = _create_lookup(instrument, language)
    sources = list(_list_item_sources(instrument))
    back_translation = None
    if all(get_translation(source).back_translation for source in [*sources, *_list_frame_sources()]):
        back_texts = {
            key: get_translation((FRAME_SCOPE, text)).back_translation for key, text in list_frame_sources().items()
        }
        back_translation = _replace_texts(
            instrument, PromptFrame(translations=back_texts), lambda source: get_translation(source).back_translation
        )
    notes: dict[str, str] = {}
    for source in sources:
        if (note := get_translation(source).note) and note not in notes.get(source[0], ""):
            notes[source[0]] = f"{notes.get(source[0], '')} {note}".lstrip()
    translated = _replace_texts(instrument, translate_frame(language), lambda source: get_translation(source).text)
    return SurveyTranslation(language.name, translated, back_translation, notes)


def translate_frame(language: Language) -> PromptFrame:
    """Return the prompt frame in `language`, which must have a row for each of `list_untranslated_texts`."""
    get_translation = _create_lookup(None, language)
    texts = {key: get_translation((FRAME_SCOPE, text)).text for key, text in list_frame_sources().items()}
    built_in_language = load_languages().get(language.code)
    built_in_refusals = built_in_language.refusals if built_in_language else []
    refusals = tuple(phrase for phrase in language.refusals if phrase not in built_in_refusals)
    return PromptFrame(language.code, language.digits, texts, refusals)


def serialize_survey_translation(translation: SurveyTranslation) -> JsonObject:
    """Return `translation` as study.json stores it."""
    return {
        "name": translation.language_name,
        "instrument": serialize_instrument(translation.instrument),
        "back_translation": translation.back_translation and serialize_instrument(translation.back_translation),
        "notes": dict(translation.notes),
        "fingerprints": list(translation.fingerprints),
    }


def deserialize_survey_translation(document: JsonObject, survey: Survey) -> SurveyTranslation:
    """Invert `serialize_survey_translation`."""
    back_translation = document["back_translation"] and parse_instrument(document["back_translation"], survey=survey)
    instrument = parse_instrument(document["instrument"], survey=survey)
    fingerprint, back_fingerprint = document["fingerprints"]
    return SurveyTranslation(
        document["name"], instrument, back_translation, document["notes"], (fingerprint, back_fingerprint)
    )


@cache
def load_built_in_translation(language_code: str) -> Mapping[SourceText, TranslatedText]:
    """Return the translations that ship for the built-in instrument and the frame; none for another language."""
    if language_code == "en" or language_code not in load_languages():
        return {}
    with (BUILT_IN_TRANSLATIONS_DIRECTORY / f"{language_code}.csv").open(encoding="utf-8", newline="") as file:
        return {
            (item_id, row["english"]): TranslatedText(row["text"], row["back"], row["note"])
            for row in csv.DictReader(file)
            for item_id in _expand_item_range(row["items"])
        }


def _expand_item_range(item_range: str) -> list[str]:
    """Return the item ids of a range such as "Q1-Q6", or of a single id."""
    first_id, _, last_id = item_range.partition("-")
    if not last_id:
        return [first_id]
    items = load_survey().items
    return list(items)[items[first_id].index : items[last_id].index + 1]


def _get_corrections(language: Language) -> dict[str, Translation]:
    """Return the rows of `language` that replace a built-in survey text, by English text.

    The built-in rows belong to the rating study, and an unedited draft was made for another instrument or study.
    """
    built_in_language = load_languages().get(language.code)
    built_in_rows = built_in_language.translations_by_english if built_in_language else {}
    return {
        row.english: row
        for row in language.translations
        if row != built_in_rows.get(row.english) and not (row.text_hash and row.is_model_text)
    }


def _create_lookup(instrument: Instrument | None, language: Language) -> Callable[[SourceText], TranslatedText]:
    return {source: text for source, text in collect_translations(instrument, language).items() if text}.__getitem__


def _list_sources(instrument: Instrument | None) -> list[SourceText]:
    return [*(_list_item_sources(instrument) if instrument else ()), *_list_frame_sources()]


def _list_frame_sources() -> list[SourceText]:
    return [(FRAME_SCOPE, text) for text in list_frame_sources().values()]


def _list_item_sources(instrument: Instrument) -> Iterator[SourceText]:
    for block in instrument.blocks:
        for question in block.questions:
            yield from ((question.item.id, text) for text in (block.context, question.text) if text)
            yield from ((question.item.id, label) for label in question.labels.values())


def _replace_texts(instrument: Instrument, frame: PromptFrame, get_text: Callable[[SourceText], str]) -> Instrument:
    def replace_question(question: Question) -> Question:
        labels = {code: get_text((question.item.id, label)) for code, label in question.labels.items()}
        return Question(question.item, get_text((question.item.id, question.text)), labels)

    blocks = tuple(
        Block(
            block.context and get_text((block.id, block.context)), tuple(map(replace_question, block.questions)), frame
        )
        for block in instrument.blocks
    )
    return replace(instrument, blocks=blocks)
