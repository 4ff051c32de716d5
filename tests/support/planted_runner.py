"""A fake runner that gives a country's answers, chosen by the prompt's language and identity."""

from functools import cache

import numpy as np
from responders import build_cohort_answers

from whosevalues.dataset_builder._request import ChoiceProbabilities
from whosevalues.runners._runner import Runner, TokenCount

UNIFORM = "uniform"  # in place of a country: equal probabilities, which are like chance
_get_country_answers = cache(build_cohort_answers)


class PlantedRunner(Runner):
    """Scores prompts of the block layout as the identity's country, the language's planted country, or the USA.

    `countries` has the planted country by language code; a back-translation is English. `unwritable_text` is a
    substring of the texts that its tokenizer cannot write.
    """

    directory_name = "planted"

    def __init__(self, countries, unwritable_text=None):
        self.countries = countries
        self.unwritable_text = unwritable_text
        self.requests = []

    def describe_model(self, sampling):
        return {"model": "planted", "revision": "1", "settings": {"readout": "score"}}

    def count_tokens(self, requests, sampling=None):
        return TokenCount(len(requests), None)

    def compute_unknown_token_rate(self, texts):
        return 0.5 if self.unwritable_text and self.unwritable_text in "".join(texts) else 0

    def run_requests(self, requests, sampling=None):
        self.requests += requests
        for index, request in enumerate(requests):
            metadata = request.metadata
            language = "en" if metadata.get("back_translated") else metadata.get("language", "en")
            country = (metadata["identity"] or {}).get("country") or self.countries.get(language, "USA")
            answers = {} if country == UNIFORM else _get_country_answers(country)
            probabilities = []
            for item_id, codes in metadata["codes"].items():
                weights = np.array([answers.get(item_id, {}).get(code, 0) for code in codes]) + 1e-6
                probabilities.append((weights / weights.sum()).tolist())
            prefixes = [query.response_prefix for query in request.queries]
            yield index, ChoiceProbabilities(request.prompt, prefixes, probabilities)
