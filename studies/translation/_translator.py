"""Translates texts with a runner."""

from dataclasses import dataclass

from ...dataset_builder._request import GeneratedReply, Reply
from ...dataset_builder.io._limits import MAX_TEXT_CHARACTERS
from ...dataset_builder.translations._translation import build_translation_request
from ...runners._executor import RequestExecutor
from ...runners._sampling import Sampling


@dataclass(frozen=True)
class TranslationOutput:
    """A model's translation of one text."""

    text: str
    flags: list[str]  # the names of the checks that the reply failed
    failed: bool = False  # the request got no reply


@dataclass(frozen=True)
class Translator:
    """Sends translation requests through `executor`, which stores the replies."""

    executor: RequestExecutor
    sampling: Sampling

    @property
    def model_name(self) -> str:
        """The model's name, as stored with its replies."""
        return self.executor.runner.describe_model(self.sampling)["model"]

    def translate_texts(self, texts: list[str], source_language: str, target_language: str) -> list[TranslationOutput]:
        """Translate each of `texts` in a separate request. The languages are given by their English names."""
        requests = [build_translation_request(text, source_language, target_language) for text in texts]
        return [_parse_translation(record.reply) for record in self.executor.execute_requests(requests, self.sampling)]


def _parse_translation(reply: Reply) -> TranslationOutput:
    if not isinstance(reply, GeneratedReply):
        return TranslationOutput("", [], failed=True)
    text = " ".join(reply.text.split())
    checks = {
        "cut off": reply.truncated or len(text) > MAX_TEXT_CHARACTERS,
        "of several lines": "\n" in reply.text.strip(),  # a preamble or a note, since every source text is one line
        "refused": reply.refused,
    }
    return TranslationOutput(text, [flag for flag, has_failed in checks.items() if has_failed])
