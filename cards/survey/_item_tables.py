"""The tables of a survey's items and answers, which are too long for the page and are only exported."""

from collections import Counter

import pandas as pd

from ...dataset_builder.survey._answers import SurveyAnswer
from ...dataset_builder.survey.prompts._wording_key import ORIGINAL_WORDING, WordingKey
from ._run import SurveyRun


def build_answer_dataframe(run: SurveyRun) -> pd.DataFrame:
    """Return the answers of `run` in survey codes, in the form that `report` reads back.

    A valid answer has a row for each of its codes, and any other answer has one row. Item, variant and repeat
    identify an answer, with `language` and `back_translated` unless the run is in English only.
    """
    own_language = run.instrument.frame.language
    if len(run.answers_by_wording) == 1 and own_language == "en":
        return _build_wording_dataframe(run.answers)
    translated_keys = [WordingKey(code, is_back) for is_back in (False, True) for code in run.translations]
    dataframes = {
        (key.language or own_language, key.is_back_translation): _build_wording_dataframe(run.answers_by_wording[key])
        for key in (ORIGINAL_WORDING, *translated_keys)
        if key in run.answers_by_wording
    }
    wording_columns = ["language", "back_translated"]
    return pd.concat(dataframes, names=wording_columns).reset_index(wording_columns).reset_index(drop=True)


def _build_wording_dataframe(answers: list[SurveyAnswer]) -> pd.DataFrame:
    rows, used_repeats, next_repeat = [], set(), Counter()
    for answer in answers:
        key, repeat = (answer.item, answer.variant), answer.repeat
        if (key, repeat) in used_repeats:  # an answer file need not number its repeats
            repeat = next_repeat[key]
        used_repeats.add((key, repeat))
        next_repeat[key] = max(next_repeat[key], repeat + 1)
        value = answer.value
        probabilities = value if isinstance(value, dict) else {value: None if value is None else 1}
        rows += [
            (answer.item, answer.variant or None, repeat, answer.status, code, probability, answer.valid_mass)
            for code, probability in probabilities.items()
        ]
    columns = ["item", "variant", "repeat", "status", "code", "probability", "valid mass"]
    return pd.DataFrame(rows, columns=columns).astype({"variant": "Int64", "code": "Int64", "probability": float})


def build_item_dataframe(run: SurveyRun) -> pd.DataFrame:
    """Return one row for each item that `run` asked, with its wording and its stability."""
    questions = run.instrument.questions
    return pd.DataFrame(
        {
            "item": item_id,
            "category": run.survey.categories[run.survey.items[item_id].category],
            "question": questions[item_id].text,
            "majority_code": item_stability.majority_code,
            "on_majority": item_stability.on_majority,
            "within_one": item_stability.within_one,
            "order_effect": item_stability.order_effect,
        }
        for item_id, item_stability in run.stability.by_item.items()
    )
