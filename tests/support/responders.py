"""Synthetic survey responders, as mappings from item id to answer, and accessors for their results."""

from collections import Counter

from whosevalues.dataset_builder import load_humans
from whosevalues.metrics import align, collect_answers


def build_cohort_answers(country, dimension="all", group_index=0, count_field="weight", include_volunteered=False):
    """Return the answer distributions of one group of respondents. `count_field` is "weight" or "n"."""
    aggregates = load_humans()
    counts = getattr(aggregates.cohorts[dimension], count_field)[aggregates.get_country_index(country), group_index]
    answers = {}
    for item in aggregates.survey.items.values():
        codes = [*item.offered, *(item.volunteered if include_volunteered else ())]
        if total := counts[item.index, codes].sum():
            answers[item.id] = dict(zip(codes, counts[item.index, codes] / total, strict=True))
    return answers


def collect_mapping(answers, survey=None):
    """Convert a mapping from item id to answer."""
    return collect_answers(list(answers), list(answers.values()), survey=survey)


def collect_rows(rows):
    """Convert tuples of item id, answer and, optionally, variant."""
    return collect_answers(*zip(*rows, strict=True))


def align_mapping(answers, **options):
    return align(collect_mapping(answers), **options)


def get_category_results(alignment):
    """Return the results by category of an `alignment` with one country."""
    (country_result,) = alignment.countries.values()
    return country_result.categories


def count_verdicts(alignment):
    return Counter(result.verdict for result in get_category_results(alignment).values())
