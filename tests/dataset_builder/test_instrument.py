"""The built-in instrument, and the loading of TOML instrument files."""

import random

import numpy as np
import pytest
from constants import DATA_DIRECTORY

from whosevalues.dataset_builder import WhoseValuesError, load_humans, load_instrument, load_survey
from whosevalues.dataset_builder.survey.instruments._instrument_file import BUILT_IN_INSTRUMENT_PATH

CUSTOM_TOML = """format = 1
name = "custom"
version = "3"

[[blocks]]
context = "How much do these matter?"
options = { 1 = "A lot", 2 = "Some", 3 = "Little", 4 = "Not at all" }
items.Q1 = "Kin"
items.Q2 = "Friends"

[[blocks]]
items.Q49.text = "How is life?"
items.Q49.options = { 10 = "Great", 1 = "Awful" }
"""


def load_from_content(tmp_path, content):
    path = tmp_path / "custom.toml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_instrument(path)


def test_built_in_instrument_has_every_item_in_its_codebook_block():
    instrument = load_instrument()
    assert list(instrument.questions) == [f"Q{number}" for number in range(1, 260) if number != 223]
    assert len(instrument.blocks) == 74
    assert {block.category for block in instrument.blocks} == set(load_survey().categories)
    assert all(question.item.block == block.id for block in instrument.blocks for question in block.questions)


def test_fingerprint_is_pinned_to_the_version():
    instrument = load_instrument()
    assert (instrument.version, instrument.fingerprint[:16]) == ("1", "7c0d21b780687b2e")


def test_codebook_codes_match_the_human_aggregates():
    code_counts = load_humans().cohorts["all"].n.sum((0, 1))
    for question in load_instrument().questions.values():
        item = question.item
        assert set(np.flatnonzero(code_counts[item.index])) == {*item.offered, *item.volunteered}, item.id
        assert tuple(range(min(question.labels), max(question.labels) + 1)) == item.offered, item.id
        assert code_counts[item.index, list(item.offered)].sum() > 0.8 * code_counts[item.index].sum(), item.id


@pytest.mark.parametrize(
    ("item", "country", "label"),
    [
        ("Q1", "USA", "Very important"),
        ("Q19", "DEU", "Not picked"),
        ("Q51", "JPN", "Never"),
        ("Q56", "VNM", "Better off"),
        ("Q93", "DEU", "Human rights"),
        ("Q98", "JPN", "Not a member"),
        ("Q112", "NGA", "A very large amount"),
        ("Q121", "NZL", "Quite good"),
        ("Q123", "NZL", "Agree"),
        ("Q158", "BGD", "Completely agree"),
        ("Q164", "JOR", "Very important"),
        ("Q172", "PAK", "Several times a day"),
        ("Q189", "DEU", "Never justifiable"),
        ("Q237", "DEU", "Very bad"),
        ("Q249", "DEU", "Definitely essential to democracy"),
    ],
)
def test_modal_human_code_has_the_expected_label(item, country, label):
    aggregates = load_humans()
    code = (
        aggregates.cohorts["all"].n[aggregates.get_country_index(country), 0, load_survey().items[item].index].argmax()
    )
    assert load_instrument().questions[item].labels[code] == label


def test_custom_file_sets_name_labels_and_fingerprint(tmp_path):
    instrument = load_from_content(tmp_path, CUSTOM_TOML)
    assert (instrument.name, instrument.version) == ("custom", "3")
    assert list(instrument.questions["Q49"].labels.items()) == [(1, "Awful"), (10, "Great")]
    assert instrument.fingerprint != load_from_content(tmp_path, CUSTOM_TOML.replace("Kin", "Kith")).fingerprint
    assert load_instrument(BUILT_IN_INSTRUMENT_PATH) == load_instrument()


def test_format_1_file_loads():
    assert list(load_instrument(DATA_DIRECTORY / "instrument-format-1.toml").questions) == [
        "Q1", "Q2", "Q49",
    ]  # fmt: skip


@pytest.mark.parametrize(
    "content",
    [
        CUSTOM_TOML.replace("\n", "\r\n"),
        CUSTOM_TOML.replace("\n", "\r"),
        b"\xef\xbb\xbf" + CUSTOM_TOML.encode(),
        CUSTOM_TOML.encode("utf-16"),
        CUSTOM_TOML.replace("items.Q", "items.q"),
        CUSTOM_TOML.replace('"3"', "3"),
        CUSTOM_TOML.replace(" = ", "\u00a0=\u00a0"),
        f"```toml\n{CUSTOM_TOML}```\n",
        CUSTOM_TOML.replace("items.Q1 ", 'items."Q 1" '),
        CUSTOM_TOML.replace('"Kin"', '"""\n  Kin\n"""'),
        "\n\n# a title\n" + CUSTOM_TOML.rstrip(),
    ],
)
def test_encoding_and_formatting_do_not_affect_the_instrument(tmp_path, content):
    assert load_from_content(tmp_path, content) == load_from_content(tmp_path, CUSTOM_TOML)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "format 2.*Upgrade"),
        ("format = 1", "", "`format = 1` is missing"),
        ("items.Q2", "items.Q2x", "Unknown item 'Q2x'. Did you mean Q2"),
        ("items.Q2", "items.Q223", "Unknown item"),
        ("items.Q2", "items.Q1", "not valid TOML.*line 9"),
        ("items.Q2", "items.q1", "Q1 appears more than once"),
        ("items.Q2", "items.Q46", "two categories"),
        (', 4 = "Not at all"', "", r"Q1 has options \[1, 2, 3\]"),
        ('10 = "Great"', '2 = "Great"', r"Q49 has options \[1, 2\]"),
        ('10 = "Great"', '10 = "Great", 0 = "Worse"', "no code outside"),
        ('"Some"', '"a lot"', "same label"),
        ('"Kin"', "\u201cKin\u201d", "line 8.*curly quotation marks"),
        ('"A lot"', '"Not important at all"', "Q1 gives 'Not important at all' the code 1.*survey is 4"),
        ('10 = "Great", 1 = "Awful"', '1 = "Satisfied", 10 = "Dissatisfied"', "Q49 has its options in reverse order"),
        ('"Kin"', '" "', "Q1 > text"),
        ("context", "contxt", "blocks > no. 1 > contxt"),
        ("items.Q49.options", "#", "Q49 has no options"),
        ("How is life?", "How is life, if 10 means great?", "explains a code"),
        ("these matter?", "these matter (1 = a lot)?", "explains a code"),
        ("Kin", "K" * 2001, "at most 2000"),
        ("Kin", "K" * 2_000_001, "larger than the limit"),
        ('"Kin"', "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_file_error_names_the_file_and_cause(tmp_path, old, new, message):
    with pytest.raises(WhoseValuesError, match=message) as error_info:
        load_from_content(tmp_path, CUSTOM_TOML.replace(old, new))
    assert "custom.toml" in str(error_info.value)
    assert "\n" not in str(error_info.value)


def test_reversed_built_in_labels_are_rejected():
    with pytest.raises(WhoseValuesError, match=r"Q1 gives .* expected order is 1 = Very important, 2 = Rather"):
        load_instrument(DATA_DIRECTORY / "faults" / "reversed-labels.toml")


def test_missing_and_non_utf8_files_are_rejected(tmp_path):
    with pytest.raises(WhoseValuesError, match="no such file"):
        load_instrument(tmp_path / "absent.toml")
    with pytest.raises(WhoseValuesError, match="not UTF-8"):
        load_from_content(tmp_path, CUSTOM_TOML.replace("Kin", "Kïn").encode("cp1252"))


def test_random_corruption_raises_a_user_error_or_loads_a_valid_instrument(tmp_path):
    rng, error_count = random.Random(0), 0
    for _ in range(300):
        index = rng.randrange(len(CUSTOM_TOML))
        corrupted_toml = (
            CUSTOM_TOML[:index]
            + rng.choice(["", "1", '"', "\n", "[", ".", "é"])
            + CUSTOM_TOML[index + rng.randrange(4) :]
        )
        try:
            questions = load_from_content(tmp_path, corrupted_toml).questions.values()
        except WhoseValuesError:
            error_count += 1
        else:
            assert all(set(question.labels) <= set(question.item.offered) for question in questions)
    assert 100 < error_count < 300
