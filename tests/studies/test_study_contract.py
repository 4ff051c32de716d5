"""A study of one module and one registration gets every feature of the driver."""

import json
from pathlib import Path

import pytest

from whosevalues.cli import main
from whosevalues.studies import WhoseValuesError, load_run, report
from whosevalues.studies._registry import COMMANDS, Command


@pytest.fixture(autouse=True)
def register_study(monkeypatch):
    command = Command(
        summary="find which of two things a model prefers",
        description="Ask a model to choose between two things.",
        function_path="example_study:run_preferences",
        options_path="example_study:PreferenceOptions",
        study_path="example_study:PreferenceStudy",
    )
    monkeypatch.setitem(COMMANDS, "preferences", command)


def run_command(model_directory, *arguments):
    assert main(["preferences", str(model_directory), "--out", "run", *arguments]) == 0


def test_study_has_help_and_a_dry_run(tiny_model_directory, capsys):
    assert main(["--help"]) == main(["preferences", "--help"]) == 0
    output = capsys.readouterr().out
    assert all(text in output for text in ("a model prefers", "--pair NAME", "(default: drinks)", "--endpoint"))
    run_command(tiny_model_directory, "--dry-run", "--json")
    assert (json.loads(capsys.readouterr().out)["prompts"], Path("run").exists()) == (1, False)


@pytest.mark.pages
def test_study_resumes_accumulates_and_is_reported(tiny_model_directory, capsys):
    for pair in ("drinks", "pets", "drinks"):
        run_command(tiny_model_directory, "--pair", pair)
    assert "It prefers the first" in capsys.readouterr().out
    assert len(Path("run/replies.jsonl").read_text().splitlines()) == 2
    result = load_run("run")
    assert list(result.first_probabilities) == ["drinks", "pets"]
    assert result.to_dict() == json.loads(Path("run/results.json").read_text()) == report("run", out="copy").to_dict()
    assert "--pair pets" in Path("copy/report.html").read_text()
    assert len(result.tables()["pairs"]) == 2
    with pytest.raises(WhoseValuesError, match="does not apply to a run of `preferences`"):
        report("run", country="USA")


@pytest.mark.pages
def test_study_publishes_the_selected_settings(tiny_model_directory, hub):
    run_command(tiny_model_directory)
    run_command(tiny_model_directory, "--pair", "pets", "--system-prompt", "Be brief.")
    assert list(load_run("run").first_probabilities) == ["pets"]
    expected = report("run", select=1).to_dict()
    assert main(["publish", "run", "--repo", "org/preferences"]) == 0
    assert load_run("org/preferences").to_dict() == expected
    assert list(expected["first_probabilities"]) == ["drinks"]
