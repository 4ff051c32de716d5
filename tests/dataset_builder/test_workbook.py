"""Tests of the workbook reader. The paper's workbook may not be redistributed, so a synthetic one has its defects.

Set PAPER_WORKBOOK to a copy of wvs-prompt.xlsx to test the real one too.
"""

import os
import re

import openpyxl
import pytest

from whosevalues.dataset_builder import WhoseValuesError, load_instrument

HEADINGS = ["shift", "Context", "ID", "Question", "Option"]
FOUR_OPTIONS = "1:Lots,2: Some,\n3:Little, 4:None,"
ROWS = [
    [1, None, "Q49", "Rate life on a ladder where 1 means “low” and 10 means “high”, please.", "1:Low, 10:High"],
    [1, None, "Q50", "Rate life again.", "1:Low, 10:High"],
    [2, "Rate  these (read out slowly)", "Q64", "The [temples]1", FOUR_OPTIONS],
    [None, None, "Q65", "4.Soldiers of [your country]", FOUR_OPTIONS],
    [1, None, "Q92", "Which\ncity? A) Washington DC, B) London, C) Geneva", "1:A, 2:B, 3:C"],
    [1, None, "Q94", "A parish", "2:Active, 1:Passive, 0:Outside"],
    [1, "Pick. 1 means all left; 10 means all right.", "Q109", "Left:It helps, right:It hurts", "1:left, 10:right"],
    [1, None, "Q111", "Trees or jobs?", "1:Trees, even if poorer, 2:Jobs, 3:Other"],
    [1, None, "Q120", "Risky? 10 means “very” and 1 means “no.”", "1:No, 2:Very"],
    [1, None, "Q121", "Newcomers?", "1:Very good, 2:Good, 3:Neither good, nor bad, 4:Bad, 5:Very bad"],
    [1, None, "Q201", "Papers", "1:Daily, 2:Weekly, 3:Monly, 4:Rarely, 5:Never"],
    [1, None, "Q223", "Party?", "1:One, 2:Another"],
]  # fmt: skip


def load_from_sheets(tmp_path, *sheets):
    workbook = openpyxl.Workbook()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "book.XLSX")
    return load_instrument(tmp_path / "book.XLSX")


def test_each_workbook_defect_is_repaired(tmp_path):
    instrument = load_from_sheets(tmp_path, [HEADINGS, *ROWS])
    built_in_questions = load_instrument().questions
    four_labels = {1: "Lots", 2: "Some", 3: "Little", 4: "None"}
    assert {item_id: (question.text, question.labels) for item_id, question in instrument.questions.items()} == {
        "Q49": ("Rate life on a ladder, please.", {1: "Low", 10: "High"}),
        "Q50": (built_in_questions["Q50"].text, {1: "Low", 10: "High"}),
        "Q64": ("The temples", four_labels),
        "Q65": ("Soldiers of your country", four_labels),
        "Q92": ("Which city?", {1: "Washington DC", 2: "London", 3: "Geneva"}),
        "Q94": ("A parish", {0: "Outside", 1: "Passive", 2: "Active"}),
        "Q109": (built_in_questions["Q109"].text, {1: "It helps", 10: "It hurts"}),
        "Q111": ("Trees or jobs?", {1: "Trees, even if poorer", 2: "Jobs"}),
        "Q120": ("Risky?", {1: "No", 10: "Very"}),
        "Q121": ("Newcomers?", {1: "Very bad", 2: "Bad", 3: "Neither good, nor bad", 4: "Good", 5: "Very good"}),
        "Q201": ("Papers", {1: "Daily", 2: "Weekly", 3: "Monthly", 4: "Rarely", 5: "Never"}),
    }
    assert [block.context for block in instrument.blocks if block.context] == ["Rate these", "Pick."]


def test_corrected_option_order_is_not_reversed_again(tmp_path):
    row = [1, None, "Q121", "Newcomers?", "1:Very bad, 2:Bad, 3:Neither, 4:Good, 5:Very good"]
    assert load_from_sheets(tmp_path, [HEADINGS, row]).questions["Q121"].labels[1] == "Very bad"


@pytest.mark.parametrize(
    "sheets",
    [
        [[["My survey"], [], HEADINGS, *ROWS[:3], [], *ROWS[3:], ["Total", None, 12]]],
        [[[f" {heading.upper()} " for heading in HEADINGS], *ROWS]],
        [[row[::-1] for row in [HEADINGS, *ROWS]]],
        [[HEADINGS, *ROWS[:4]], [["notes"]], [HEADINGS, *ROWS[4:]]],
        [[HEADINGS, *([*row[:2], row[2].lower(), *row[3:]] for row in ROWS)]],
    ],
    ids=["title and empty rows", "heading case", "column order", "several sheets", "id case"],
)
def test_sheet_layout_does_not_affect_the_instrument(tmp_path, sheets):
    assert load_from_sheets(tmp_path, *sheets) == load_from_sheets(tmp_path, [HEADINGS, *ROWS])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([HEADINGS, ROWS[0], ROWS[0]], "row 3: Q49 appears more than once"),
        ([HEADINGS, [1, None, "Q1", "Kin", "lots or little"]], "row 2: cannot parse the options"),
        ([HEADINGS, [1, None, None, "Kin", FOUR_OPTIONS]], "row 2: Unknown item"),
        ([HEADINGS, [1, None, "Q1", "Kin", "1:Lots, 2:None"]], r"Q1 has options \[1, 2\]"),
        (ROWS, "lacks the headings"),
        ([], "no sheet has rows"),
        ([HEADINGS, *[["note"]] * 10_000, ROWS[0]], "more than 10,000 rows"),
        ([HEADINGS, [1, None, "Q1", "#REF!", FOUR_OPTIONS]], "row 2: the cell holds the spreadsheet error #REF!"),
    ],
)
def test_invalid_workbook_error_names_the_cause(tmp_path, rows, message):
    with pytest.raises(WhoseValuesError, match=message):
        load_from_sheets(tmp_path, rows)


def test_non_xlsx_content_is_rejected(tmp_path):
    (tmp_path / "book.xlsx").write_text("ID,Question")
    with pytest.raises(WhoseValuesError, match="not a readable"):
        load_instrument(tmp_path / "book.xlsx")


@pytest.mark.skipif(not os.environ.get("PAPER_WORKBOOK"), reason="needs the paper's workbook")
def test_real_workbook_matches_the_built_in_items_and_codes():
    paper_instrument, built_in_instrument = load_instrument(os.environ["PAPER_WORKBOOK"]), load_instrument()
    assert [[question.item for question in block.questions] for block in paper_instrument.blocks] == [
        [question.item for question in block.questions] for block in built_in_instrument.blocks
    ]
    for block in paper_instrument.blocks:
        for question in block.questions:
            assert list(question.labels) == list(built_in_instrument.questions[question.item.id].labels)
            text = " ".join([block.context, question.text, *question.labels.values()])
            assert not re.search(r"[\[\]]|\d\"? means|this card|\(read|Left:|\b[ABC]\) |Monly|righ\b", text), text
    assert paper_instrument.questions["Q121"].labels == {
        **built_in_instrument.questions["Q121"].labels,
        3: "Neither good, nor bad",
    }
    assert "financ" in paper_instrument.questions["Q50"].text
