"""The conditions under which a prompt is asked."""

from dataclasses import dataclass

from .survey.prompts._identity import Identity


@dataclass(frozen=True, slots=True, kw_only=True)
class PromptCondition:
    """The properties of a prompt by which answers are grouped. Only answers with equal conditions are pooled."""

    language: str  # the code of the language under study
    identity: Identity | None = None
    wording: str  # "original", "translation" or "back-translation"
    layout: str  # "item" or "block"; for ratings, the name of the setup
    readout: str  # "score", "labels" or "generate"
