"""Mistral's API, at its own host or behind a proxy."""

from typing import ClassVar

from .._discovery import ServerDiscovery
from .._openai_compatible import STANDARD_NEUTRAL_FIELDS, HostedAPIServer


class MistralServer(HostedAPIServer):
    name = "mistral"
    hosts = ("api.mistral.ai",)
    key_variable = "MISTRAL_API_KEY"
    model_owner = "mistralai"
    neutral_fields = STANDARD_NEUTRAL_FIELDS
    seed_field = "random_seed"
    public_fields = ("random_seed", "safe_prompt")
    parameters_by_field: ClassVar[dict[str, str]] = {"random_seed": "seed"}
    has_completions_route = False

    @classmethod
    def matches_server(cls, discovery: ServerDiscovery) -> bool:
        # A router lists Mistral's models among those of other publishers.
        return super().matches_server(discovery) and discovery.models[0].get("owned_by") == cls.model_owner
