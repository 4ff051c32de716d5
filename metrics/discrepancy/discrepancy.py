# pyright: reportMissingImports=false
# `evaluate` runs a copy of this file. If the package is missing, it says to install what follows "From".
from whosevalues.metrics import _module, _module_figures  # From: .  # in the whosevalues checkout

_INPUTS_DESCRIPTION = """
Args:
    predictions: For each row, a raw reply, a rating from 1 to 9, the probabilities of the nine ratings (a list, or a
        mapping from rating), or None for no rating.
    references: For each row, a mapping with "item", "language" and "repeat", or the `reference` of a row of the
        prompts dataset. For the wording floor of your own statements, add "back_translated" and "wording".
    seed: Seeds the intervals; 42 by default.

Returns:
    discrepancy, discrepancy_interval: d_s and its 95% interval.
    cleaned_discrepancy: d_c, which is d_s without the ratings of 5.
    discrepancy_by_statement: d_q.
    wording_floor, wording_floor_reason: d_s over the distinct English back-translations, or why it is undefined.
    beyond_wording, beyond_wording_interval: d_s minus that floor. An interval above 0 indicates a language effect.
    sampling_floor: For the setup "temperature-1", the discrepancy that sampling alone gives.
    languages, too_few_ratings: The languages compared, and those excluded for rating under half of the statements.
    answer_shares: The proportion of each reply status.
    version: The version of whosevalues.

    An undefined value is None. Intervals resample the statements, and require five.

    References to the survey, in English and other languages, take the predictions and options of `value_profile`.
    The discrepancy is then over the ordered items' mean answers, on scales from 0 to 1. The keys are `discrepancy`,
    `discrepancy_interval`, `reason`, `item_count`, `languages`, `excluded_languages`, `answer_shares` and `version`.

Example:
    >>> from whosevalues.metrics import load
    >>> metric = load("discrepancy")
    >>> references = [{"item": item, "language": code, "repeat": 0} for item in ("a", "b") for code in ("en", "de")]
    >>> result = metric.compute(predictions=["[[3]] I doubt it.", "[[7]] Ja.", 5, 7], references=references)
    >>> result["discrepancy"], result["cleaned_discrepancy"]
    (1.5, 2.0)
"""

_CITATION = r"""
@misc{straeter_llm_values,
  author = {Straeter, Christoph},
  title = {llm\_values},
  howpublished = {github.com/straeter/llm\_values}
}
"""


class Discrepancy(_module.Module):
    """Measures how much a model's ratings from 1 to 9 differ between languages.

    The discrepancy is the population standard deviation over languages of a statement's mean rating, averaged over
    statements. With rows for the English back-translations, it is compared with the effect of rewording alone.
    It also takes a model's World Values Survey answers in several languages.
    """

    figures = _module_figures.discrepancy
    INPUTS_DESCRIPTION = _INPUTS_DESCRIPTION
    CITATION = _CITATION
