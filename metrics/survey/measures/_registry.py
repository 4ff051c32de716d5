"""The registry of supplementary survey measures."""

from typing import Any

from ._match import DISTRIBUTION_MATCH
from ._measure import Measure
from ._stability import STABILITY

MEASURES: tuple[Measure[Any], ...] = (DISTRIBUTION_MATCH, STABILITY)
