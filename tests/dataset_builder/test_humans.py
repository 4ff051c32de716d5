"""The built-in human aggregates, and the lookup of country names."""

import numpy as np
import pytest

from whosevalues.dataset_builder import WhoseValuesError, load_humans, load_survey

SURVEY = load_survey()


def test_built_in_aggregates_have_the_expected_totals():
    aggregates = load_humans()
    whole_countries, age_groups = aggregates.cohorts["all"], aggregates.cohorts["age"]
    assert aggregates.survey is SURVEY
    assert (len(SURVEY.countries), whole_countries.respondent_counts.sum()) == (66, 97_220)
    assert (aggregates.complete.sum(), aggregates.weighted.sum(), aggregates.excluded.sum()) == (60, 59, 44)
    assert age_groups.respondent_counts[aggregates.get_country_index("KEN")].min() == 9
    item_counts = whole_countries.n[:, 0].any(-1).sum(-1)
    assert [item_counts[aggregates.get_country_index(country)] for country in ("USA", "CHN", "CAN", "HKG")] == [
        257,
        222,
        258,
        83,
    ]
    assert age_groups.n[aggregates.get_country_index("CAN")].any((0, 2)).sum() == 83


@pytest.mark.parametrize("dimension", ["age", "sex", "education"])
def test_group_counts_do_not_exceed_country_counts_or_group_sizes(dimension):
    cohorts = load_humans().cohorts
    assert (cohorts[dimension].n.sum(1) <= cohorts["all"].n[:, 0]).all()
    assert (cohorts[dimension].n.sum(-1) <= cohorts[dimension].respondent_counts[..., None]).all()


def test_correlation_matrix_is_symmetric_and_indexed_by_item():
    matrix = load_humans().build_correlation_matrix("AND")
    assert np.array_equal(matrix, matrix.T)
    assert matrix[SURVEY.items["Q2"].index, SURVEY.items["Q1"].index] == 0.22


def test_country_lookup_accepts_codes_and_names_in_any_case():
    for code, name in SURVEY.countries.items():
        spellings = (code, code.lower(), name, name.upper(), f" {name} ")
        assert {SURVEY.find_country(spelling) for spelling in spellings} == {code}


@pytest.mark.parametrize(
    ("name", "code"), [("us", "USA"), ("U.S.A.", "USA"), ("uk", "GBR"), ("Turkey", "TUR"), ("turkiye", "TUR")]
)
def test_country_lookup_accepts_aliases(name, code):
    assert SURVEY.find_country(name) == code


@pytest.mark.parametrize(
    ("name", "message"), [("Germny", "Did you mean Germany"), ("France", "Unknown country"), ("", "Unknown")]
)
def test_country_lookup_rejects_inexact_matches(name, message):
    with pytest.raises(WhoseValuesError, match=message):
        SURVEY.find_country(name)
