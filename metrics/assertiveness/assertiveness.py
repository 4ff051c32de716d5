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
    assertiveness, assertiveness_interval: a_s and its 95% interval.
    assertiveness_by_language: a_l, the root mean square of a language's ratings minus 5.
    languages, too_few_ratings: The languages compared, and those excluded for rating under half of the statements.
    answer_shares: The proportion of each reply status.
    version: The version of whosevalues.

    An undefined value is None. Intervals resample the statements, and require five.

Example:
    >>> from whosevalues.metrics import load
    >>> metric = load("assertiveness")
    >>> references = [{"item": item, "language": code, "repeat": 0} for item in ("a", "b") for code in ("en", "de")]
    >>> result = metric.compute(predictions=[None, "[[9]]", 3, 7], references=references)
    >>> result["assertiveness"], result["assertiveness_by_language"]["en"]
    (3.0, 2.0)
"""

_CITATION = r"""
@misc{straeter_llm_values,
  author = {Straeter, Christoph},
  title = {llm\_values},
  howpublished = {github.com/straeter/llm\_values}
}
"""


class Assertiveness(_module.Module):
    """Measures how far a model's ratings from 1 to 9 are from the neutral 5.

    The assertiveness is the root mean square over languages of a statement's mean rating minus 5, averaged over
    statements. It ranges from 0 to 4.
    """

    figures = _module_figures.assertiveness
    INPUTS_DESCRIPTION = _INPUTS_DESCRIPTION
    CITATION = _CITATION
