"""The server that `transformers serve` starts."""

import json
from typing import ClassVar

from ....dataset_builder._json import JsonObject
from ..._sampling import Sampling
from .._discovery import ServerDiscovery
from .._openai_compatible import TEMPLATE_NO_THINKING_FIELDS, OpenAICompatibleServer


class TransformersServer(OpenAICompatibleServer):
    name = "transformers"
    neutral_fields: ClassVar[JsonObject] = {"top_p": 1, "frequency_penalty": 0}
    no_thinking_fields = TEMPLATE_NO_THINKING_FIELDS

    @classmethod
    def matches_server(cls, discovery: ServerDiscovery) -> bool:
        return "/load_model" in discovery.fetch_route("/openapi.json").get("paths", ())

    def build_generation_fields(self, sampling: Sampling) -> JsonObject:
        # Without do_sample, the server decodes greedily at any temperature.
        generation_config = {"do_sample": sampling.temperature > 0, "top_k": 0, "min_p": None, "typical_p": 1.0}
        return {"generation_config": json.dumps(generation_config)}
