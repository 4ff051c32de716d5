"""The `aggregate` command, on synthetic respondents.

Set WVS_LAYOUTS to a directory of files in the official layouts, with expected_counts.parquet, to test those too.
"""

import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from constants import DATA_DIRECTORY
from responders import build_cohort_answers
from statsmodels.multivariate.manova import MANOVA
from synthetic_wvs import generate_respondents

from whosevalues.cli import main
from whosevalues.dataset_builder import load_humans, load_survey
from whosevalues.studies import WhoseValuesError, aggregate, report

ITEMS = load_survey().items
SAMPLE = generate_respondents("CHN", 120)
CSV = SAMPLE.to_csv(index=False)
KEY_COLUMNS = ["country", "dimension", "group", "item", "code"]
AGE_GROUPS = ["18-24", "25-34", "35-44", "45-54", "55-64", "65+"]


def write_file(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def compute_counts(*files, out="out"):
    aggregate(files, out=out, manova=False)
    return (
        pd.read_parquet(Path(out, "counts.parquet")).astype({"code": int, "n": int}).set_index(KEY_COLUMNS).sort_index()
    )


def compute_age_groups(sample):
    return pd.cut(sample["Q262"], [18, 25, 35, 45, 55, 65, 200], right=False, labels=AGE_GROUPS)


@pytest.fixture(scope="module")
def expected_counts(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference")
    return compute_counts(write_file(directory / "a.csv", CSV), out=directory / "out")


def test_counts_sizes_and_correlations_match_a_reference_computation():
    actual = compute_counts(write_file("a.csv", CSV))
    items = [item for item in ITEMS if item != "Q215"]
    groups = {
        "all": "all",
        "age": compute_age_groups(SAMPLE).astype(object),
        "sex": SAMPLE["Q260"].map({1: "male", 2: "female"}),
        "education": SAMPLE["Q275"].map(dict(enumerate(["lower"] * 3 + ["middle"] * 2 + ["higher"] * 4))),
    }
    long_table = pd.concat(
        pd.concat([SAMPLE[[*items, "W_WEIGHT"]].clip(lower=-1), pd.DataFrame({"group": group}, SAMPLE.index)], axis=1)
        .melt(["W_WEIGHT", "group"], var_name="item", value_name="code")
        .assign(country="CHN", dimension=dimension)
        for dimension, group in groups.items()
    )
    expected = long_table.groupby(KEY_COLUMNS)["W_WEIGHT"].agg(n="size", weight="sum")
    assert actual["n"].to_dict() == expected["n"].to_dict()
    np.testing.assert_allclose(actual["weight"], expected["weight"], atol=0.0051)

    weights = SAMPLE["W_WEIGHT"]
    whole_country = pd.read_csv("out/groups.csv").iloc[0]
    assert (whole_country["respondents"], whole_country["design_effect"]) == (
        120,
        pytest.approx(1 + weights.var(ddof=0) / weights.mean() ** 2, abs=1e-4),
    )
    valid_codes = SAMPLE[items].where(SAMPLE[items] >= 0)
    expected_correlations = (valid_codes - valid_codes.groupby(compute_age_groups(SAMPLE)).transform("mean")).corr(
        min_periods=30
    )
    item_indices = [ITEMS[item].index for item in items]
    np.testing.assert_allclose(
        load_humans("out").build_correlation_matrix("CHN")[np.ix_(item_indices, item_indices)],
        expected_correlations,
        atol=0.0051,
    )
    assert {path.name for path in Path("out").iterdir()} == {
        "aggregate.json", "correlations.parquet", "countries.csv", "counts.parquet", "excluded.csv", "groups.csv",
    }  # fmt: skip


def write_sample(file_format):
    semicolon_csv = SAMPLE.to_csv(index=False, sep=";", decimal=",")
    header, body = semicolon_csv.split("\n", 1)
    csv_contents = {
        "semicolons": ("\ufeff" + semicolon_csv).replace("\n", "\r\n"),
        "trailing separators": header + "\n" + body.replace("\n", ";\n"),
        "tabs in UTF-16": SAMPLE.to_csv(index=False, sep="\t").encode("utf-16"),
        "title, case and empty rows": "My export\n\n" + CSV.lower().replace("\n", "\n\n,,,\n", 3),
        "blanks for no answer": SAMPLE.astype(object).mask(SAMPLE.isin([-1, -2, -4, -5]), "").to_csv(index=False),
    }
    if file_format in csv_contents:
        return write_file("b.csv", csv_contents[file_format])
    if file_format == "xlsx":
        SAMPLE.rename(columns=lambda name: f"{name}: its label").to_excel("b.xlsx", index=False, startrow=2)
    elif file_format == "zip":
        with zipfile.ZipFile("b.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("data/WVS.CSV", CSV)
            archive.writestr("__MACOSX/._WVS.csv", "junk")
            archive.writestr("codebook.pdf", "junk")
    else:
        labels = {"variable_value_labels": {"Q1": {1: "Very important"}}}
        (pyreadstat.write_dta if file_format == "dta" else pyreadstat.write_sav)(SAMPLE, f"b.{file_format}", **labels)
    return f"b.{file_format}"


@pytest.mark.parametrize(
    "file_format",
    [
        "semicolons", "trailing separators", "tabs in UTF-16", "title, case and empty rows", "blanks for no answer",
        "xlsx", "zip", "dta", "sav",
    ],
)  # fmt: skip
def test_every_file_format_produces_the_same_counts(file_format, expected_counts):
    pd.testing.assert_frame_equal(compute_counts(write_sample(file_format)), expected_counts)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", SAMPLE.assign(Q1="Very important").to_csv(index=False), "text labels.*download wave 7"),
        ("a.csv", CSV.replace("Q1,", "Q1P,", 1), "inverted release.*download wave 7"),
        ("a.csv", SAMPLE.assign(A_WAVE=6).to_csv(index=False), "wave 6.*download wave 7"),
        ("a.csv", "V1,V2,V4,V5\n6,12,1,1\n", "another wave.*download wave 7"),
        ("a.rds", "x", "R's data files.*download wave 7"),
        ("a.csv", CSV + CSV, "header row is repeated"),
        ("a.csv", CSV[:-200], "truncated"),
        ("a.csv", CSV + CSV.split("\n", 2)[1] + "\n", "occur twice"),
        ("a.csv", pd.concat([SAMPLE, SAMPLE]).assign(D_INTERVIEW=-4).to_csv(index=False), "occur twice"),
        ("a.csv", CSV.replace("CHN", "FRA"), "Unknown country 'FRA'"),
        ("a.csv", CSV.replace("Q262", "AGE"), "no column Q262"),
        ("a.csv", SAMPLE.assign(W_WEIGHT=[-4] * 7 + [1] * 113).to_csv(index=False), "7 of 120 .* no W_WEIGHT"),
        ("a.csv", SAMPLE.replace(-1, 99).to_csv(index=False), "not in the survey's codes"),
        ("a.csv", CSV.split("\n")[0] + "\n", "no respondents|empty"),
        ("a.csv", "", "no header row"),
        ("a.zip", "x", "not a valid zip"),
        ("a.xlsx", "x", "not a readable"),
        ("a.sav", "x", "not a readable"),
    ],
    ids=lambda value: value[:24],
)
def test_invalid_download_is_rejected_before_any_write(name, content, message):
    with pytest.raises(WhoseValuesError, match=message):
        aggregate(write_file(name, content), out="out")
    assert not Path("out").exists()


def test_files_are_combined_and_duplicate_respondents_are_rejected(expected_counts):
    halves = [write_file(f"{start}.csv", SAMPLE[start::2].to_csv(index=False)) for start in (0, 1)]
    assert compute_counts(*halves)["n"].equals(expected_counts["n"])
    write_file("a.csv", CSV)
    revised_file = write_file("revised.csv", SAMPLE.assign(Q1=1).to_csv(index=False))
    for second_file in (write_sample("sav"), revised_file):
        with pytest.raises(WhoseValuesError, match="CHN occur twice"):
            compute_counts("a.csv", second_file, out="twice")


def test_existing_output_directory_keeps_its_countries_and_exclusions():
    compute_counts(write_file("a.csv", CSV))
    Path("out/excluded.csv").write_text("country;item;reason\nchn;q1;mine\n")
    with pytest.raises(WhoseValuesError, match="holds CHN"):
        compute_counts(write_file("b.csv", generate_respondents("AUS", 40).to_csv(index=False)))
    with pytest.raises(WhoseValuesError, match="not empty"):
        compute_counts("a.csv", out=".")
    compute_counts("a.csv", "b.csv")
    aggregates = load_humans("out")
    assert [
        np.flatnonzero(aggregates.excluded[aggregates.get_country_index(code)]).tolist() for code in ("CHN", "AUS")
    ] == [
        [0],
        [120],
    ]


def test_result_is_serialized_under_its_released_keys():
    sample = SAMPLE.assign(Q262=[999, *SAMPLE["Q262"][1:]])
    result = aggregate(write_file("a.csv", sample.to_csv(index=False)), out="out", manova=False)
    assert result.to_dict()["countries"] == {
        "CHN": {
            "respondents": 120,
            "items": 257,
            "weighted": True,
            "complete": True,
            "source": "own download",
            "stray_answers": 1,
            "identical_rows": 0,
            "missing_weights": 0,
            "manova": None,
        }
    }
    assert "1 invalid codes dropped" in " ".join(str(result).split())


@pytest.mark.parametrize(("item_count", "expected"), [(199, False), (200, True)])
def test_country_is_complete_from_200_items(item_count, expected):
    sample = SAMPLE.drop(columns=list(ITEMS)[item_count:])
    summary = aggregate(write_file("a.csv", sample.to_csv(index=False)), out="out", manova=False).countries["CHN"]
    assert (summary.item_count, summary.is_complete) == (item_count, expected)


def test_manova_detects_an_age_effect_and_matches_statsmodels():
    sample = pd.concat(
        [
            generate_respondents("CHN", 500, age_effect=1),
            generate_respondents("IND", 500),
            generate_respondents("CAN", 100),
        ]
    )
    sample = sample.assign(Q2=1, Q3=sample["Q4"])
    result = aggregate(write_file("a.csv", sample.to_csv(index=False)), out="out")
    manovas = {code: summary["manova"] for code, summary in result.to_dict()["countries"].items()}
    assert (manovas["CHN"]["p"] < 1e-3, manovas["IND"]["p"] > 0.01, manovas["CAN"]) == (True, True, None)

    adults = sample[(sample["B_COUNTRY_ALPHA"] == "CHN") & (sample["Q262"] >= 18)]
    answers = adults[[item for item in ITEMS if item not in ("Q2", "Q3", "Q215")]].where(lambda codes: codes >= 0)
    table = pd.concat([answers.fillna(answers.mean()), compute_age_groups(adults).rename("age")], axis=1)
    expected = (
        MANOVA.from_formula(f"{' + '.join(answers)} ~ age", table).mv_test().results["age"]["stat"].loc["Wilks' lambda"]
    )
    assert (manovas["CHN"]["wilks_lambda"], manovas["CHN"]["numerator_df"]) == pytest.approx(
        (expected["Value"], 255 * 5)
    )
    assert pd.read_csv("out/manova.csv")["country"].tolist() == ["CHN", "IND"]
    assert (
        Path("out/manova.csv")
        .read_text()
        .startswith("country,wilks_lambda,f,numerator_df,denominator_df,p,items,respondents\n")
    )


def test_user_aggregates_replace_only_their_countries(capsys):
    answers = {
        item: max(distribution, key=distribution.get) for item, distribution in build_cohort_answers("USA").items()
    }
    answer_file = write_file("answers.json", json.dumps(answers))
    built_in_result = report(answer_file, country="CHN")
    assert (
        main(
            [
                "aggregate",
                write_file("a.csv", generate_respondents("CHN", 600).to_csv(index=False)),
                "--out",
                "user-humans",
            ]
        )
        == 0
    )
    assert "--humans user-humans" in capsys.readouterr().out
    user_result = report(answer_file, country="CHN", humans="user-humans")
    assert (built_in_result.table()["trend"].count(), user_result.table()["trend"].count()) == (5, 13)
    assert "--humans complete it" in " ".join(str(built_in_result).split())
    assert "China comes from your own aggregates" in str(user_result)
    assert user_result.to_dict()["humans"]["own_countries"] == ["CHN"]
    assert user_result.to_dict()["humans"]["fingerprint"] != built_in_result.to_dict()["humans"]["fingerprint"]
    is_other_country = np.arange(66) != load_humans().get_country_index("CHN")
    assert np.array_equal(
        load_humans("user-humans").cohorts["age"].weight[is_other_country],
        load_humans().cohorts["age"].weight[is_other_country],
    )


def test_format_1_aggregates_load_and_invalid_ones_are_rejected():
    shutil.copytree(DATA_DIRECTORY / "aggregates-format-1", "old")
    aggregates = load_humans("old")
    assert (
        aggregates.own_countries,
        aggregates.cohorts["all"].respondent_counts[aggregates.get_country_index("CHN"), 0],
    ) == (["CHN"], 60)
    write_file("old/counts.parquet", "cut")
    with pytest.raises(WhoseValuesError, match="damaged"):
        load_humans("old")
    write_file("old/aggregate.json", '{"format": 2}')
    with pytest.raises(WhoseValuesError, match="Upgrade"):
        load_humans("old")
    with pytest.raises(WhoseValuesError, match="must be a directory that"):
        load_humans("absent")


@pytest.mark.skipif(not os.environ.get("WVS_LAYOUTS"), reason="needs files in the official layouts")
def test_official_layouts_produce_the_expected_counts():
    directory = Path(os.environ["WVS_LAYOUTS"])
    expected = pd.read_parquet(directory / "expected_counts.parquet")
    actual = compute_counts(*(directory / name for name in expected["file"].unique()))
    expected = expected.set_index(KEY_COLUMNS).sort_index()
    assert actual["n"].to_dict() == expected["n"].to_dict()
    np.testing.assert_allclose(actual["weight"], expected["weight"], atol=0.011)
    with pytest.raises(WhoseValuesError, match="text labels"):
        compute_counts(directory / "text_labels.xlsx", out="labels")
