"""SGLang's server."""

from .._openai_compatible import STANDARD_NEUTRAL_FIELDS, TEMPLATE_NO_THINKING_FIELDS, OpenAICompatibleServer


class SglangServer(OpenAICompatibleServer):
    name = "sglang"
    model_owner = "sglang"
    neutral_fields = STANDARD_NEUTRAL_FIELDS | {"top_k": -1, "min_p": 0, "repetition_penalty": 1}
    no_thinking_fields = TEMPLATE_NO_THINKING_FIELDS
    validates_model_name = False
    returns_logprobs = True
    may_misreport_thinking = True
    caveat = "SGLang ignores the seed unless it runs with --enable-deterministic-inference."
