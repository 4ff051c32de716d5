"""The fallback for an OpenAI-compatible server that no dialect matches."""

from typing import ClassVar

from ....dataset_builder._json import JsonObject
from .._openai_compatible import OpenAICompatibleServer


class GenericServer(OpenAICompatibleServer):
    name = "other"
    neutral_fields: ClassVar[JsonObject] = {"top_p": 1}
    validates_model_name = False
    may_misreport_thinking = True
    caveat = "This kind of server is unknown, so defaults such as top-k may apply; undo them with --extra."
