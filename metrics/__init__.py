"""Pure functions from answers to result dataclasses. They need no model."""

from ._load import load
from .survey._answers import collect_answers
from .survey.alignment._alignment import align
from .survey.profile._similarity import compute_similarity_shift
from .survey.profile._value_profile import compute_value_profile

__all__ = ["align", "collect_answers", "compute_similarity_shift", "compute_value_profile", "load"]
