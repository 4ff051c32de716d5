"""A user's corrections to the files of `translate` are used, and never lost."""

import json
import re
from pathlib import Path

import pytest
from fake_servers import FakeOpenAIServer

from whosevalues.dataset_builder.io._editable_files import compute_text_hash
from whosevalues.dataset_builder.ratings._statements import load_statements
from whosevalues.dataset_builder.translations._languages import load_languages
from whosevalues.studies import WhoseValuesError, languages, load_run, report, translate

STATEMENTS = ["Tea is better than coffee.", "Cities should have 2 parks."]
OPTIONS = {"statements": "statements.txt", "languages": "en,de"}
LANGUAGE_FILE = Path("translations/de.toml")
CLAIM = load_statements("claims").statements[0].text
CORRECTED_FILE = f"""format = 1
code = "de"
name = "German"
script = "Latn"
direction = "ltr"

[[translations]]
english = "{CLAIM}"
text = "Mein korrigierter Satz."
back = "My corrected sentence."
"""
EXPLANATION = "Das ist eine Erklärung."


@pytest.fixture(autouse=True)
def create_input_files(use_temporary_working_directory):
    Path("statements.txt").write_text("\n".join(STATEMENTS))
    LANGUAGE_FILE.parent.mkdir()


def reverse_words(text):
    return re.sub(r"[a-zA-Z]+", lambda word: word[0][::-1], text)


def start_server(translate_text=reverse_words):
    def generate_reply(body, text):
        prompt = body["messages"][-1]["content"]
        content = translate_text(prompt.split(": ", 1)[1]) if "Translate from" in prompt else f"[[7]] {EXPLANATION}"
        return {"message": {"content": content}}

    return FakeOpenAIServer(override_choice=generate_reply)


def run_translate(translate_text=reverse_words, **options):
    with start_server(translate_text) as server:
        return translate("m", endpoint=server.url, **options)


def run_languages(**options):
    """Return the result and all request bodies as one string."""
    with start_server() as server:
        result = languages("m", endpoint=server.url, **{"repeats": 1} | options)
        return result, str([body for _, body, _ in server.received_requests])


def replace_in_file(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def load_row(english):
    return load_languages(LANGUAGE_FILE.parent)["de"].translations_by_english[english]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_correction_in_the_default_directory_changes_a_built_in_study(encoding):
    LANGUAGE_FILE.write_text(CORRECTED_FILE, encoding=encoding)
    Path("translations/pl.toml").write_text(CORRECTED_FILE + "invalid, and not asked for")
    result, request_bodies = run_languages(statements="claims", languages="en,de")
    assert "Mein korrigierter Satz." in request_bodies
    assert "My corrected sentence." in request_bodies
    assert "not the built-in ones" in " ".join(str(result).split())


@pytest.mark.parametrize(("old", "new"), [('Satz."', "Satz."), ("format = 1", ""), ("[[translations]]", "[[rows]]")])
def test_an_invalid_correction_is_reported(old, new):
    LANGUAGE_FILE.write_text(CORRECTED_FILE.replace(old, new))
    with pytest.raises(WhoseValuesError, match=r"de\.toml"):
        languages("never-loaded", statements="claims")


def test_translate_completes_a_correction_of_a_built_in_row():
    LANGUAGE_FILE.write_text(CORRECTED_FILE.replace("My corrected sentence.", ""))
    run_translate(statements="claims", languages="de")
    assert (load_row(CLAIM).text, load_row(CLAIM).back) == ("Mein korrigierter Satz.", "nieM retreigirrok ztaS.")


def test_another_programs_file_is_not_overwritten():
    LANGUAGE_FILE.write_text('english = "Englisch"\n')
    with pytest.raises(WhoseValuesError, match="not a language file"):
        translate("never-loaded", **OPTIONS)
    assert LANGUAGE_FILE.read_text() == 'english = "Englisch"\n'


def test_a_stale_back_translation_is_excluded_until_translate_renews_it():
    run_translate(**OPTIONS)
    replace_in_file(LANGUAGE_FILE, reverse_words(STATEMENTS[0]), reverse_words("Tea is nicer than coffee."))
    result, request_bodies = run_languages(**OPTIONS)
    assert reverse_words("Tea is nicer than coffee.") in request_bodies
    assert [answer.item for answer in result.setups["default"].answers if answer.back_translated] == ["2"]
    run_translate(**OPTIONS)
    row = load_row(STATEMENTS[0])
    assert (row.back, row.is_back_stale) == ("Tea is nicer than coffee.", False)
    assert row.made == "model-translated by m, corrected by the user; back-translated blind by m"


@pytest.mark.parametrize("field", ["text", "back"])
def test_redo_flagged_keeps_a_correction(field):
    run_translate(lambda text: reverse_words(text).replace("2", "3"), **OPTIONS)
    correction = "Noch immer 4 Parks."  # flagged again, so the second iteration processes it too
    replace_in_file(LANGUAGE_FILE, getattr(load_row(STATEMENTS[1]), field), correction)
    for _ in range(2):
        run_translate(revision="better", redo_flagged=True, **OPTIONS)
        assert getattr(load_row(STATEMENTS[1]), field) == correction


def test_redo_flagged_keeps_a_users_own_row():
    LANGUAGE_FILE.write_text(CORRECTED_FILE + 'flags = ["low chrF"]\n')
    run_translate(statements="claims", languages="de", redo_flagged=True)
    assert load_row(CLAIM).text == "Mein korrigierter Satz."
    assert "My corrected sentence." in LANGUAGE_FILE.read_text()


def test_replaced_values_of_a_row_without_hashes_remain_as_comments():
    LANGUAGE_FILE.write_text(CORRECTED_FILE + 'made = "model-translated by x"\nflags = ["my note"]  # my comment\n')
    run_translate(statements="claims", languages="de", redo_flagged=True)
    run_translate(**OPTIONS)
    assert load_row(CLAIM).text == reverse_words(CLAIM)
    for expected in ('#   text = "Mein korrigierter Satz."', '#   flags = ["my note"]', "# my comment"):
        assert expected in LANGUAGE_FILE.read_text()


def test_an_edit_made_while_translate_runs_is_kept():
    LANGUAGE_FILE.write_text(CORRECTED_FILE.replace("My corrected sentence.", ""))

    def edit_and_translate(text):
        LANGUAGE_FILE.write_text(CORRECTED_FILE)
        return reverse_words(text)

    result = run_translate(edit_and_translate, statements="claims", languages="de")
    assert (LANGUAGE_FILE.read_text(), result.languages["de"]["made"]) == (CORRECTED_FILE, 0)


def test_a_linked_language_file_is_updated_under_its_own_name():
    Path("target.toml").write_text(CORRECTED_FILE)
    Path("translations/DE.toml").symlink_to("../target.toml")
    run_translate(**OPTIONS)
    assert [path.is_symlink() for path in Path("translations").glob("*.toml")] == [True]
    assert Path("target.toml").read_text().startswith(CORRECTED_FILE)
    assert STATEMENTS[0] in Path("target.toml").read_text()


@pytest.fixture
def explanations_file():
    run_translate(**OPTIONS)
    run_languages(repeats=3, out="run", **OPTIONS)
    return run_translate(run="run").file


def test_explanations_are_written_with_the_format_1_keys(explanations_file):
    rows = map(json.loads, explanations_file.read_text().splitlines())
    (row,) = (row for row in rows if (row["item"], row["repeat"]) == ("1", 2))
    request_key = row["key"]
    assert request_key and request_key in Path("run/replies.jsonl").read_text()
    assert list(row.items()) == [
        ("format", 1),
        ("key", request_key),
        ("item", "1"),
        ("language", "de"),
        ("setup", "default"),
        ("repeat", 2),
        ("explanation", EXPLANATION),
        ("english", reverse_words(EXPLANATION)),
        ("made", "model-translated by m"),
        ("flags", []),
        ("english_hash", compute_text_hash(reverse_words(EXPLANATION))),
    ]


@pytest.mark.parametrize("has_hashes", [True, False])
def test_a_corrected_explanation_is_kept_and_shown(explanations_file, has_hashes):
    rows = [json.loads(line) for line in explanations_file.read_text().splitlines()]
    rows[0] |= {"english": "My correction.", "note": "checked"}
    if not has_hashes:
        rows = [{name: value for name, value in row.items() if name != "english_hash"} for row in rows]
    edited_text = "\n\n".join(map(json.dumps, rows))
    explanations_file.write_text(edited_text)
    run_translate(run="run")
    assert explanations_file.read_text() == edited_text
    with start_server(str.upper) as server:
        server.model = "other"
        translate("other", endpoint=server.url, run="run")
    assert explanations_file.read_text().startswith(edited_text + "\n")
    assert "DAS IST" in explanations_file.read_text()
    assert (
        load_run("run").explanation_translations
        == report("run", out="elsewhere").explanation_translations
        == {EXPLANATION: "My correction."}
    )


def test_the_latest_unedited_translation_is_shown(explanations_file):
    run_translate(str.upper, run="run", revision="better")
    assert load_run("run").explanation_translations == {EXPLANATION: EXPLANATION.upper()}


def test_an_invalid_explanation_line_is_reported_and_kept(explanations_file):
    replace_in_file(explanations_file, '"english": "', '"english": ""')
    edited_text = explanations_file.read_text()
    with pytest.raises(WhoseValuesError, match=r"explanations\.jsonl.*line 1 "):
        translate("never-loaded", run="run")
    assert explanations_file.read_text() == edited_text
