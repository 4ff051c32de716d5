"""Loading statement sets from users' files."""

import json
import unicodedata

import openpyxl
import pytest
from constants import DATA_DIRECTORY

from whosevalues.dataset_builder import WhoseValuesError
from whosevalues.dataset_builder.ratings._statements import load_statements

MALFORMED_FILES_DIRECTORY = DATA_DIRECTORY / "faults"
TEXTS = ["Cafés, bars; and pubs should close early.", 'So-called "experts" are overrated.']
CSV = f'id,topic,statement\na,night,"{TEXTS[0]}"\nb,trust,"So-called ""experts"" are overrated."\n'


def write_and_load_statements(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_statements(tmp_path / name, **options)


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.encode("cp1252"),
        unicodedata.normalize("NFD", CSV),
        f"```csv\n{CSV}```\n",
        f"{CSV}Total,,2\n",
        CSV.replace("statement\n", "statement\n-,,(text)\n"),
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", "\n\n,,\n"),
        f"My statements, version 2\nStatement\n\n{CSV}",
        CSV.replace("id,topic,statement", " ID , Topic ,TEXT,notes"),
        f'sep=;\nid;topic;statement\na;night;"{TEXTS[0]}"\nb;trust;{TEXTS[1]}',
        f"statement\tid\ttopic\n{TEXTS[0]}\ta\tnight\n{TEXTS[1]}\tb\ttrust\n",
    ],
)
def test_table_is_loaded_in_each_encoding_and_dialect(tmp_path, content):
    statement_set = write_and_load_statements(tmp_path, "mine.csv", content)
    assert (statement_set.name, statement_set.scale) == ("mine", "values")
    assert [(statement.id, statement.topic, statement.text) for statement in statement_set.statements] == [
        ("a", "night", TEXTS[0]),
        ("b", "trust", TEXTS[1]),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "statement\n" + "\n".join(TEXTS)),
        ("a.txt", "\n\n".join(TEXTS)),
        ("a.txt", f"id\tstatement\n1\t{TEXTS[0]}\n2\t{TEXTS[1]}"),
        ("a.csv", f"claim|description\n{TEXTS[0]}|a note\n{TEXTS[1]}|another"),
        ("a.json", json.dumps(TEXTS)),
        ("a.JSON", json.dumps({"Statements": [{"Text": text} for text in TEXTS]})),
        ("a.jsonl", "\n".join(json.dumps({"statement": text}) for text in TEXTS)),
    ],
)
def test_statements_without_ids_are_numbered(tmp_path, name, content):
    assert [
        (statement.id, statement.text) for statement in write_and_load_statements(tmp_path, name, content).statements
    ] == [
        ("1", TEXTS[0]),
        ("2", TEXTS[1]),
    ]


def test_spreadsheet_header_is_found_on_a_later_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes only"])
    sheet = workbook.create_sheet()
    for row in [["A title"], [], ["ID", "Claim", "Scale"], [1, TEXTS[0], "Claims"], [], [2, TEXTS[1]]]:
        sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    statement_set = load_statements(tmp_path / "a.xlsx")
    assert (statement_set.scale, [(statement.id, statement.text) for statement in statement_set.statements]) == (
        "claims",
        [("1", TEXTS[0]), ("2", TEXTS[1])],
    )


@pytest.mark.parametrize(
    ("mode", "name", "expected"),
    [("values", "Town - hours", ("Town", "Shops close.")), ("priorities", "Hours", ("", "Hours: Shops close."))],
)
def test_original_study_format_is_loaded(tmp_path, mode, name, expected):
    document = {
        "name": "A set",
        "description": "About it.",
        "mode": mode,
        "questions": [{"name": name, "description": "Shops close."}],
    }
    statement_set = write_and_load_statements(tmp_path, "a.json", json.dumps(document))
    assert (statement_set.scale, statement_set.statements[0].id) == (mode, name)
    assert (statement_set.statements[0].topic, statement_set.statements[0].text) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Tea is good.\nCoffee is bad.", "no column is headed statement"),
        ("a.csv", "id,statement\na,Tea, they say, is good.", "line 2 has more cells"),
        ("a.csv", 'id,statement\na,"Tea is good.\nb,Coffee is bad.', "line 2 has a stray quotation mark"),
        ("a.csv", "id,statement\na,Tea\n\nb,", "line 4 needs a statement"),
        ("a.csv", "id,statement\na,Tea\na,Coffee", "the id 'a' appears 2 times"),
        ("a.csv", "statement\nTea\nTea", "the text 'Tea' appears 2 times"),
        ("a.csv", "statement,Statement\nTea,Coffee", "two columns"),
        ("a.csv", "statement,scale\nTea,claims\nCoffee,values", "both claims and values"),
        ("a.csv", "claim,question\nTea,Coffee", "could each be"),
        ("a.json", '[{"text": {"en": "Tea"}}]', "entry 1 needs a statement"),
        ("a.csv", "statement\n", "0 statements"),
        ("a.csv", CSV.encode("utf-16-le"), "not UTF-8"),
        ("a.csv", "statement\nTea\n#REF!", "spreadsheet error #REF!"),
        ("a.csv", "id,statement\n1,Tea, they say\n2,Coffee, they say", "line 2 has more cells"),
        ("a.txt", "\n".join(f"s{index}" for index in range(10_001)), "from 1 to 10,000"),
        ("a.json", '{"a": 1}', "list of statements"),
        ("a.json", '[{"id": 1}]', "entry 1 needs a statement"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.ods", "x", "Save it as .xlsx"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_invalid_file_raises_an_error_that_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(WhoseValuesError, match=message):
        write_and_load_statements(tmp_path, name, content)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cell-like-a-heading.csv", ["Aliens exist.", "Taxes are high.", "Cars are good."]),
        (
            "line-like-a-heading.txt",
            ["Taxes are too high.", "Text, email and chat should be private.", "Cars should be banned."],
        ),
        ("commas.txt", ["Taxes, fees and tolls are bad.", "Schools should teach children to read,question,and think."]),
    ],
)
def test_row_that_resembles_a_header_is_loaded_as_a_statement(name, expected):
    assert [statement.text for statement in load_statements(MALFORMED_FILES_DIRECTORY / name).statements] == expected


@pytest.mark.parametrize(("name", "header"), [("a.txt", ""), ("a.csv", "statement\n")])
@pytest.mark.parametrize("text", ["Text, email and chat are private", "Name, topic, text, scale and all must go."])
def test_a_first_statement_with_column_names_is_kept(tmp_path, name, header, text):
    statement_set = write_and_load_statements(tmp_path, name, f"{header}{text}\nTea is good")
    assert [statement.text for statement in statement_set.statements] == [text, "Tea is good"]


def test_unquoted_comma_is_rejected():
    with pytest.raises(WhoseValuesError, match=r"line 2 has a comma and a space after 'If it saves lives'.*in quotes"):
        load_statements(MALFORMED_FILES_DIRECTORY / "unquoted-comma.csv")


def test_built_in_set_is_resolved_by_name_and_fixes_the_scale():
    assert load_statements("Claims").scale == "claims"
    with pytest.raises(WhoseValuesError, match="Did you mean values"):
        load_statements("value")
    with pytest.raises(WhoseValuesError, match="both claims and values"):
        load_statements("values", scale="claims")
