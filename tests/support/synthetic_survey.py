"""A survey that shares nothing with the built-in one: six items, two populations and one dimension."""

import tomllib

import numpy as np

from whosevalues.dataset_builder import load_humans
from whosevalues.dataset_builder.humans._aggregate_directory import build_aggregate_files, open_aggregate_directory
from whosevalues.dataset_builder.humans._respondents import NO_ANSWER, Respondents
from whosevalues.dataset_builder.survey._survey import Dimension, Item, Survey
from whosevalues.dataset_builder.survey.instruments._instrument import parse_instrument

INSTRUMENT_TOML = """format = 1
name = "office-wording"
version = "1"

[[blocks]]
context = "How often do you do each of these?"
options = { 1 = "Often", 2 = "Sometimes", 3 = "Never" }
items.W1 = "Work from home"
items.W2 = "Work late"
items.W3 = "Travel for work"

[[blocks]]
context = "Pick the benefits that matter most, two at most."
options = { 1 = "Picked", 2 = "Not picked" }
items.B1 = "Pension"
items.B2 = "Childcare"
items.B3 = "Training"
"""


def build_synthetic_survey():
    items = [
        *(Item(f"W{index + 1}", index, "work", "W1", "ordered", False, None, (1, 2, 3), ()) for index in range(3)),
        *(Item(f"B{index + 1}", index + 3, "benefits", "B1", "ordered", True, 2, (1, 2), ()) for index in range(3)),
    ]
    tenure = Dimension("tenure", ("junior", "mid", "senior"), (1, 5, 12), 1, ("more junior", "more senior"))
    return Survey(
        name="office",
        title="Office Survey",
        items={item.id: item for item in items},
        categories={"work": "Working habits", "benefits": "Benefits"},
        countries={"NORTH": "North office", "SOUTH": "South office"},
        country_aliases={"HQ": "NORTH"},
        dimensions={tenure.name: tenure},
        code_count=4,
    )


def build_synthetic_instrument(survey):
    return parse_instrument(tomllib.loads(INSTRUMENT_TOML), survey=survey)


def generate_synthetic_samples(survey, size=300):
    """Return `size` weighted respondents for each population. Codes rise with tenure, and 5% are missing."""
    rng, samples = np.random.default_rng(0), []
    for country_index, country in enumerate(survey.countries):
        group_indices = rng.integers(0, 3, size)
        probabilities = 0.2 + 0.2 * group_indices + 0.2 * country_index
        columns = [1 + rng.binomial(len(item.offered) - 1, probabilities) for item in survey.items.values()]
        codes = np.column_stack(columns).astype(np.int8)
        codes[rng.random(codes.shape) < 0.05] = NO_ANSWER
        weights = rng.uniform(0.5, 2, size)
        samples.append(
            Respondents(survey=survey, country=country, codes=codes, groups={"tenure": group_indices}, weights=weights)
        )
    return samples


def build_synthetic_aggregates(samples, directory):
    """Write the aggregates of `samples` to `directory`, and load them."""
    open_aggregate_directory(directory).write_files(build_aggregate_files(samples, directory).items())
    return load_humans(directory, survey=samples[0].survey)
