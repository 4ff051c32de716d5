"""The reader of respondent files, on synthetic respondents."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from synthetic_wvs import generate_respondents

from whosevalues.dataset_builder import WhoseValuesError
from whosevalues.dataset_builder.humans._wvs_respondents import read_respondents

COLUMNS = ["D_INTERVIEW", "B_COUNTRY_ALPHA", "W_WEIGHT", "Q1", "Q2", "Q7", "Q49", "Q241", "Q260", "Q262", "Q275"]
SAMPLE = generate_respondents("DEU", 400)[COLUMNS]
CSV = SAMPLE.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)


def read_sample(name):
    (sample,) = read_respondents([Path(name)])
    return sample


def parse_sample(content):
    Path("a.csv").write_text(content)
    return read_sample("a.csv")


def assert_equals_original(actual):
    np.testing.assert_equal(vars(actual), vars(parse_sample(CSV)))


def shift_codes(name, offset):
    return SAMPLE[name].mask(SAMPLE[name] >= 0, SAMPLE[name] + offset)


@pytest.mark.parametrize(
    "content",
    [
        f"```csv\n{CSV}```\n",
        f"{CSV}Total,,400.5,900,900,600,2000,2000,3,20000,1400\n",
        f"{CSV},Mean,1.6,2.4,2,1.5,5.5,5.5,1.5,50.1,4\n",
        f"{CSV}Total\n",
        f"{HEADER}\n,(ISO),-,(1-4),(1-4),,,,,years,\n{BODY}",
        SAMPLE.to_csv(index_label=False),
        SAMPLE.to_csv(),
        SAMPLE.astype(object).replace({-1: ".a", -2: ".b", -5: "."}).to_csv(index=False),
        HEADER.replace("_", " ") + "\n" + BODY,
    ],
    ids=["fence", "totals", "means", "short totals", "units", "R row names", "index", "Stata missing", "spaced names"],
)
def test_csv_layouts_produce_the_same_respondents(content):
    assert_equals_original(parse_sample(content))


def test_a_labelled_country_column_is_decoded():
    SAMPLE.astype({"B_COUNTRY_ALPHA": "category"}).to_stata("a.dta", write_index=False)
    assert_equals_original(read_sample("a.dta"))


def test_every_sheet_of_respondents_is_read():
    with pd.ExcelWriter("a.xlsx") as writer:
        pd.DataFrame({"variable": COLUMNS}).to_excel(writer, sheet_name="variables")
        SAMPLE[:150].to_excel(writer, sheet_name="first", startrow=2, startcol=1)
        SAMPLE[150:].to_excel(writer, sheet_name="second")
    assert_equals_original(read_sample("a.xlsx"))


def test_a_blank_weight_is_zero():
    sample = parse_sample(SAMPLE.assign(W_WEIGHT=SAMPLE["W_WEIGHT"][1:]).to_csv(index=False))
    assert (sample.missing_weight_count, sample.weights.tolist()) == (1, [0, *SAMPLE["W_WEIGHT"][1:]])


def test_a_rare_invalid_age_is_in_no_group():
    sample = parse_sample(SAMPLE.assign(Q262=[999, 1980, *[30] * 398]).to_csv(index=False))
    assert (sample.groups["age"][:3].tolist(), sample.invalid_code_count) == ([-1, -1, 1], 2)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Q260", shift_codes("Q260", -1)),
        ("Q262", 2018 - SAMPLE["Q262"]),
        ("Q262", 999),
        ("Q262", SAMPLE["Q262"] // 15),
        ("Q262", SAMPLE["Q262"].mask(SAMPLE.index < 20, 99)),
        ("Q275", shift_codes("Q275", 1)),
        ("Q275", SAMPLE["Q275"] // 3 + 1),
        ("Q1", shift_codes("Q1", -1)),
        ("Q1", [5, *[2] * 399]),
        ("Q1", [0, 1, 4, 5, *[2] * 396]),
        ("Q7", SAMPLE["Q7"].replace(2, 0)),
        ("Q49", SAMPLE["Q49"] * 10),
        ("Q241", shift_codes("Q241", -1)),
    ],
)
def test_renumbered_column_error_names_the_column(name, values):
    with pytest.raises(WhoseValuesError, match=f"{name} in DEU is not in the survey's codes"):
        parse_sample(SAMPLE.assign(**{name: values}).to_csv(index=False))


def test_a_correct_file_does_not_hide_a_renumbered_one():
    Path("a.csv").write_text(CSV)
    SAMPLE[:3].assign(D_INTERVIEW=-4, Q260=[0, 1, 1]).to_csv("b.csv")
    with pytest.raises(WhoseValuesError, match=r"b\.csv.*Q260"):
        list(read_respondents([Path("a.csv"), Path("b.csv")]))


def test_categories_renumbered_by_pandas_are_rejected():
    sex = pd.Categorical(SAMPLE["Q260"].map({1: "Male", 2: "Female"}), ["Male", "Female"])
    SAMPLE.assign(Q260=sex).to_stata("a.dta")
    with pytest.raises(WhoseValuesError, match=r"Q260 has the value label 0 = 'Male'.*1 = male and 2 = female"):
        read_sample("a.dta")


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("Q260", {1: "Female", 2: "Male"}),
        ("Q262", {20: "38"}),
        ("Q275", {0: "Primary education", 1: "Lower secondary education"}),
        ("Q1", {1: "Not at all important", 4: "Very important"}),
        ("Q1", {4: "Don't know"}),
        ("Q7", {1: "Not mentioned", 2: "Mentioned"}),
        ("Q49", {2: "1", 3: "2"}),
    ],
)
def test_contradicting_value_label_error_names_the_column(name, labels):
    pyreadstat.write_sav(SAMPLE, "a.sav", variable_value_labels={name: labels})
    with pytest.raises(WhoseValuesError, match=f": {name} "):
        read_sample("a.sav")


def test_a_code_labelled_as_missing_is_no_answer():
    labels = {"Q275": {9: "Other"}, "Q260": {1: "Male", 2: "Female"}}
    pyreadstat.write_sav(SAMPLE.assign(Q275=SAMPLE["Q275"].replace(-1, 9)), "a.sav", variable_value_labels=labels)
    assert_equals_original(read_sample("a.sav"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("DEU", "276"), "B_COUNTRY_ALPHA holds the number 276"),
        (CSV.replace("DEU", "", 1), "a respondent has no B_COUNTRY_ALPHA"),
        (SAMPLE.assign(Q1="1,000").to_csv(), "Q1: the comma in '1,000'"),
        ("B_COUNTRY_ALPHA,Q262,Q1\n" + "DEU,30,1\n" * 100_001, "more than 100,000 rows for one country"),
    ],
    ids=lambda value: value[:24],
)
def test_errors_name_their_cause(content, message):
    with pytest.raises(WhoseValuesError, match=message):
        parse_sample(content)
