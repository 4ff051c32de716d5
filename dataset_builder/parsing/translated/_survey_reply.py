"""A reply to a translated survey prompt. Its ids and JSON are parsed as in English, and its words are not."""

import re
from collections.abc import Mapping
from functools import lru_cache

from .._option_parser import OptionParser
from .._reply_text import INVALID, Answer
from .._survey_reply import Questions, SurveyReply
from ._phrases import LanguagePhrases, fold_phrase, fold_text, skip_characters
from ._pick_list_parser import parse_translated_picks
from ._prose_parser import parse_translated_prose
from ._statements import StatementParser

_QUOTED_KEY = re.compile(r'(?<=")[^\n:"]{1,40}(?=" ?:)')
_ID_SEPARATOR_CHARACTERS = " \n:*-.|)"


class TranslatedSurveyReply(SurveyReply):
    """A reply in the language of `phrases`. `question_texts` are the wordings, by id, that it may repeat."""

    _allows_conflicts = False

    def __init__(
        self,
        normalized_text: str,
        questions: Questions,
        pick_list: bool,
        truncated: bool,
        phrases: LanguagePhrases,
        question_texts: Mapping[str, str],
    ) -> None:
        self._phrases = phrases
        self._question_texts = question_texts
        text = _QUOTED_KEY.sub(
            lambda key: "answer" if key[0] in phrases.headings else key[0], fold_text(normalized_text)
        )
        super().__init__(text, questions, pick_list, truncated)

    def has_all_values(self) -> bool:
        # The model's own answers may follow an example.
        return super().has_all_values() and not self._is_illustration(self._first_value_index)

    def parse_answers(self) -> dict[str, Answer]:
        if self._values and not self._has_refusal and self._is_illustration(self._first_value_index):
            return dict.fromkeys(self._parsers, INVALID)
        return super().parse_answers()

    def _create_parser(self, labels: tuple[tuple[int | str, str], ...]) -> OptionParser:
        return _create_statement_parser(labels, self._pick_list, self._phrases)

    def _detect_refusal(self) -> bool:
        return self._phrases.is_refusal(self._text)

    def _remove_question(self, question_id: str, suffix: str) -> str:
        wording = fold_phrase(self._question_texts.get(question_id, "")).rstrip(".? ")
        start = skip_characters(suffix, 0, _ID_SEPARATOR_CHARACTERS)
        if not wording or not suffix.startswith(wording, start):
            return suffix
        value_start = skip_characters(suffix, start + len(wording), f"?{_ID_SEPARATOR_CHARACTERS}")
        return f": {suffix[value_start:]}"

    def _parse_prose(self, text: str, parser: OptionParser, truncated: bool, require_cue: bool) -> Answer | None:
        assert isinstance(parser, StatementParser)
        if require_cue:  # a statement after an id has been parsed as its value
            return None
        return parse_translated_prose(text, parser, has_refusal=self._has_refusal, truncated=truncated)

    def _is_id_list(self) -> bool:
        return parse_translated_picks(self._text, dict.fromkeys(self._parsers, ""), self._phrases) is not None

    def _is_illustration(self, index: int) -> bool:
        return self._phrases.is_non_answer(self._text, index, self._has_refusal)

    def _is_non_answer(self, start: int, end: int) -> bool:
        return self._is_illustration(start)


@lru_cache(maxsize=1024)
def _create_statement_parser(
    labels: tuple[tuple[int | str, str], ...], pick_list: bool, phrases: LanguagePhrases
) -> StatementParser:
    return StatementParser(dict(labels), pick_list, phrases)
