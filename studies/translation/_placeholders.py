"""Translates templates with a model that drops or translates their placeholders."""

import re
import unicodedata
from dataclasses import replace

from ...dataset_builder.survey.prompts._frame import PLACEHOLDER, list_placeholders
from ._translator import TranslationOutput, Translator

# Values that a translator copies. Some small models have no token for a brace.
_SAMPLE_VALUES = {
    "low": "23",
    "high": "58",
    "limit": "14",
    "code": "37",
    "item": "Q96",
    "label": "XYZ",
    "from_country": "XYZ",
}


def translate_templates(
    translator: Translator, texts: list[str], source_language: str, target_language: str
) -> list[TranslationOutput]:
    """Translate `texts` as `Translator.translate_texts` does.

    A text whose placeholders are lost is requested again with sample values, which are then replaced by them.
    """
    outputs = translator.translate_texts(texts, source_language, target_language)
    retry_texts = {
        index: masked_text
        for index, (text, output) in enumerate(zip(texts, outputs, strict=True))
        if (masked_text := PLACEHOLDER.sub(lambda match: _SAMPLE_VALUES.get(match[1], match[0]), text)) != text
        and not output.failed
        and list_placeholders(output.text) != list_placeholders(text)
    }
    if not retry_texts:
        return outputs
    retry_outputs = translator.translate_texts(list(retry_texts.values()), source_language, target_language)
    for index, output in zip(retry_texts, retry_outputs, strict=True):
        restored_text = _restore_placeholders(output.text, texts[index])
        is_restored = list_placeholders(restored_text) == list_placeholders(texts[index])
        if is_restored or output.failed or not outputs[index].text:
            outputs[index] = replace(output, text=restored_text)
    return outputs


def _restore_placeholders(text: str, template: str) -> str:
    text = re.sub(r"\d", lambda match: str(unicodedata.decimal(match[0])), text)
    for name in _SAMPLE_VALUES.keys() & PLACEHOLDER.findall(template):
        text = re.sub(rf"(?<!\d){_SAMPLE_VALUES[name]}(?!\d)", f"{{{name}}}", text)
    return text
