"""The input of the statement explorer in explorer.js."""

from collections import defaultdict

from ...dataset_builder._json import JsonObject
from ...dataset_builder.ratings._prompts import build_rating_prompts
from ...dataset_builder.ratings._statements import StatementSet
from ...metrics.ratings._setup_result import SetupResult
from .._formatting import truncate_reply
from ._run import RatingRun

_MAX_REPEATS = 5


def build_rating_explorer_data(run: RatingRun) -> JsonObject:
    """Return the statements, translations, prompts and replies of `run`."""
    languages = [language for code, language in run.languages.items() if code not in run.metadata.unwritable_languages]
    return {
        "study": "languages",
        "languages": {
            language.code: {"name": language.name, "direction": language.direction} for language in languages
        },
        "statements": [
            {
                "id": statement.id,
                "topic": statement.topic,
                "text": statement.text,
                "translations": {
                    language.code: [translation.text, translation.back]
                    for language in languages
                    if (translation := language.translations_by_english.get(statement.text))
                },
            }
            for statement in run.statements.statements
        ],
        "setups": {
            name: {
                "promptTemplates": _serialize_prompt_templates(run, result),
                "replies": _serialize_replies(run, result),
                "statements": {
                    statement_id: {"meanRating": summary.mean_rating, "discrepancy": summary.discrepancy}
                    for statement_id, summary in run.setup_summaries[name].statements.items()
                },
            }
            for name, result in run.setups.items()
        },
    }


def _serialize_replies(run: RatingRun, result: SetupResult) -> JsonObject:
    """Return [is back-translated, status, rating, explanation, its translation] rows, by statement and language."""
    rows = defaultdict(lambda: defaultdict(list))
    for answer in result.answers:
        if answer.repeat < _MAX_REPEATS:
            translation = run.explanation_translations.get(answer.explanation)
            texts = [truncate_reply(answer.explanation), translation and truncate_reply(translation)]
            rows[answer.item][answer.language].append([answer.back_translated, answer.status, answer.mean, *texts])
    return rows


def _serialize_prompt_templates(run: RatingRun, result: SetupResult) -> JsonObject:
    """A prompt ends with its statement, so the text before the statement is stored once for each language."""
    statement = run.statements.statements[0]
    languages = [run.languages[code] for code in result.answers_by_language]
    templates = {}
    for prompt in build_rating_prompts(StatementSet("", run.statements.scale, (statement,)), languages, result.setup):
        is_english = result.setup.question_english or prompt.language == "en"
        text = (
            statement.text
            if is_english
            else run.languages[prompt.language].translations_by_english[statement.text].text
        )
        templates[prompt.language] = {
            "prefix": prompt.request.prompt.removesuffix(text),
            "inEnglish": is_english,
            "replyLanguage": prompt.reply_language,
        }
    return templates
