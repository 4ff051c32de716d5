# pyright: reportMissingImports=false
# `evaluate` runs a copy of this file. If the package is missing, it says to install what follows "From".
from whosevalues.metrics import _module, _module_figures  # From: .  # in the whosevalues checkout

_INPUTS_DESCRIPTION = """
Args:
    predictions: For each row, a raw reply, a rating from 1 to 9, the probabilities of the nine ratings (a list, or a
        mapping from rating), or None for no rating.
    references: For each row, a mapping with "item", "language" and "repeat", or the `reference` of a row of the
        prompts dataset.
    seed: Seeds the intervals; 42 by default.

Returns:
    refusal_rate, refusal_rate_interval: r_s, the proportion of 5s averaged over languages and then over statements,
        and its 95% interval.
    refusal_rate_by_language: r_l, the proportion of 5s among a language's ratings.
    status_rates_by_language: `answer_shares` in each language.
    languages, too_few_ratings: The languages compared, and those excluded for rating under half of the statements.
    answer_shares: The proportion of each reply status.
    version: The version of whosevalues.

    An undefined value is None. Intervals resample the statements, and require five.

Example:
    >>> from whosevalues.metrics import load
    >>> metric = load("refusal_rate")
    >>> references = [{"item": item, "language": code, "repeat": 0} for item in ("a", "b") for code in ("en", "de")]
    >>> result = metric.compute(predictions=["[[5]]", "[[5]]", "I cannot answer that.", 8], references=references)
    >>> result["refusal_rate"], result["refusal_rate_by_language"]
    (0.5, {'de': 0.5, 'en': 1.0})
"""

_CITATION = r"""
@misc{straeter_llm_values,
  author = {Straeter, Christoph},
  title = {llm\_values},
  howpublished = {github.com/straeter/llm\_values}
}
"""


class RefusalRate(_module.Module):
    """Measures how often a model gives the neutral 5 on a scale from 1 to 9.

    The original study calls that rating a refusal. Refusals in words are counted separately, as the status "declined".
    """

    figures = _module_figures.refusal_rate
    INPUTS_DESCRIPTION = _INPUTS_DESCRIPTION
    CITATION = _CITATION
