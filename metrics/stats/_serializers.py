"""The stored form of the types that both studies' results contain."""

from ...dataset_builder._json import JsonObject
from ._resampling import Estimate


def serialize_estimate(estimate: Estimate) -> JsonObject:
    return {"value": estimate.value, "interval": estimate.interval}
