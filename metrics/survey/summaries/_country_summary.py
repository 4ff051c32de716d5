"""The results for one country that only the page and the export show."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....dataset_builder.humans._aggregates import HumanAggregates
from .._answers import Answers
from .._config import AlignmentConfig
from .._method import METHOD_NAMES
from ..alignment._alignment import align
from ..alignment._results import Alignment, CountryResult
from ._plot_data import PcaCoordinates, compute_pca_coordinates


@dataclass(frozen=True)
class CountryDetails:
    """A country's results under every method, and the coordinates from which its distances are computed."""

    results_by_method: dict[str, CountryResult]  # in the order of `METHOD_NAMES`
    coordinates_by_category: dict[str, PcaCoordinates]


def compute_country_details(
    answers: Answers,
    alignment: Alignment,
    config: AlignmentConfig,
    aggregates: HumanAggregates,
    country_codes: Sequence[str],
) -> dict[str, CountryDetails]:
    """Return the details of each of `country_codes`. `alignment` must be that of `answers` under `config`."""
    alignments = {alignment.method: alignment}
    for method in METHOD_NAMES:
        if method not in alignments:
            options = config.options | {"method": method, "country": list(country_codes)}
            alignments[method] = align(answers, **options, humans=aggregates)
    return {
        code: CountryDetails(
            results_by_method={method: alignments[method].countries[code] for method in METHOD_NAMES},
            coordinates_by_category=compute_pca_coordinates(answers, code, config, aggregates),
        )
        for code in country_codes
    }
