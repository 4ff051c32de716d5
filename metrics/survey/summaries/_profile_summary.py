"""The ranking of countries and the points on the cultural map that value profiles imply."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ....dataset_builder.humans._aggregates import HumanAggregates
from ..profile._cultural_map import locate_countries
from ..profile._value_profile import ValueProfile


@dataclass(frozen=True)
class RankedCountry:
    """A country's position in the ranking by similarity to a model."""

    code: str
    rank: int
    similarity: float
    interval: tuple[float, float]
    is_tied_for_first: bool


@dataclass(frozen=True)
class MapPoint:
    """A point on the cultural map."""

    name: str  # a run's label, a country code, or "uniform answers"
    kind: Literal["model", "variant", "uniform", "country"]
    self_expression: float
    secular: float


def rank_countries(profile: ValueProfile) -> list[RankedCountry]:
    """Return the countries that `profile` ranks, the most similar first."""
    return [
        RankedCountry(code, rank, similarity, profile.similarity_intervals[code], code in profile.nearest_countries)
        for rank, (code, similarity) in enumerate(profile.similarity_by_country.items(), 1)
    ]


def collect_map_points(profiles: Mapping[str, ValueProfile], aggregates: HumanAggregates) -> list[MapPoint]:
    """Return the points of `profiles` (by label), of uniform answers and of the countries in `aggregates`.

    The list is empty if no profile has map coordinates.
    """
    points, uniform_coordinates = [], None
    for label, profile in profiles.items():
        if profile.map_coordinates:
            points.append(MapPoint(label, "model", *profile.map_coordinates))
            points += [MapPoint(label, "variant", x, y) for x, y in profile.map_coordinates_by_variant.values()]
            uniform_coordinates = profile.uniform_map_coordinates
    if uniform_coordinates is None:
        return []
    points.append(MapPoint("uniform answers", "uniform", *uniform_coordinates))
    return points + [MapPoint(code, "country", x, y) for code, (x, y) in locate_countries(aggregates).items()]
