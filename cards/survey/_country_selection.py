"""Selects the countries that a report shows in detail."""

MAX_DETAILED_COUNTRIES = 4
_PREFERRED_COUNTRY = "USA"


def select_detailed_countries(country_codes: list[str]) -> list[str]:
    """Return all of `country_codes`, or a single one if there are more than `MAX_DETAILED_COUNTRIES`."""
    if len(country_codes) <= MAX_DETAILED_COUNTRIES:
        return country_codes
    return [_PREFERRED_COUNTRY if _PREFERRED_COUNTRY in country_codes else country_codes[0]]
