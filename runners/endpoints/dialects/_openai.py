"""OpenAI's API."""

from .._openai_compatible import HostedAPIServer


class OpenAIServer(HostedAPIServer):
    """Has no `neutral_fields`: the defaults are neutral, and reasoning models refuse even a top_p of 1."""

    name = "openai"
    hosts = ("api.openai.com",)
    key_variable = "OPENAI_API_KEY"
    chat_limit_field = "max_completion_tokens"
    public_fields = ("max_completion_tokens",)
