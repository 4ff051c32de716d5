"""The declarations that the command line and the Python functions share."""

import inspect
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from constants import REPOSITORY_ROOT

from whosevalues import studies
from whosevalues.runners._sampling import Sampling
from whosevalues.studies._options import DEFAULT_SEED
from whosevalues.studies._registry import COMMANDS

VALID_CODE = """
from typing import assert_type
from whosevalues.studies import LanguagesResult, Plan, SurveyResult, languages, load_run, report, survey, translate
assert_type(survey("m", country=["USA"], identity=True, endpoint="u", progress=False), SurveyResult)
assert_type(survey("m", dry_run=True, variants=8), Plan)
assert_type(survey("m", dry_run=bool(input())), SurveyResult | Plan)
assert_type(languages("m", setup="all"), LanguagesResult)
assert_type(languages("m", dry_run=True), Plan)
translate("m", languages="de")
report(["a", "b"], select=[1, 2])
load_run("a", country="DEU")
"""
INVALID_LINES = [
    'survey("m", contry="USA")',
    'survey("m", variants="8")',
    'survey("m", dry_run=True, timeout="long")',
    'languages("m", country="USA")',
    'translate("m", dry_run=True)',
    'report("a", exprt="b")',
    'load_run("a", seed="1")',
    "from whosevalues.studies import surveys",
]


@pytest.mark.parametrize("name", ["survey", "languages", "translate", "report", "load_run"])
def test_unknown_keyword_is_rejected_with_a_suggestion(name):
    with pytest.raises(studies.WhoseValuesError, match=r"Unknown option 'sed'\. Did you mean seed\?"):
        getattr(studies, name)("never-opened", sed=1)


@pytest.mark.parametrize("name", ["survey", "languages", "translate", "report"])
def test_docstring_lists_every_option(name):
    docstring = inspect.getdoc(COMMANDS[name].load_function())
    assert all(f"\n    {keyword}: " in docstring for keyword in COMMANDS[name].load_declarations())
    assert all(f"\n{section}:\n" in docstring for section in ("Args", "Returns", "Example"))


@pytest.mark.parametrize("name", ["aggregate", "build", "publish"])
def test_declared_options_match_the_signature(name):
    _, *keywords = inspect.signature(COMMANDS[name].load_function()).parameters
    assert set(keywords) == set(COMMANDS[name].load_declarations())


def test_documented_defaults_are_those_of_sampling():
    _, thinking_option = COMMANDS["survey"].load_declarations()["thinking_tokens"]
    assert f"(default: {Sampling().thinking_tokens})" in thinking_option.help
    assert Sampling().seed == DEFAULT_SEED


def test_lazy_package_exposes_its_exports():
    assert set(studies.__all__) <= set(dir(studies))
    assert not hasattr(studies, "surveys")


@pytest.mark.skipif(not shutil.which("pyright"), reason="pyright is not installed")
def test_type_checker_sees_keywords_and_overloads():
    Path("whosevalues").mkdir()
    for package in ("cards", "dataset_builder", "metrics", "runners", "studies"):
        shutil.copytree(REPOSITORY_ROOT / package, Path("whosevalues", package), ignore=shutil.ignore_patterns("data"))
    Path("usage.py").write_text(VALID_CODE + "\n".join(INVALID_LINES))
    command = ["pyright", "--outputjson", "--pythonpath", sys.executable, "usage.py"]
    diagnostics = json.loads(subprocess.run(command, capture_output=True).stdout)["generalDiagnostics"]
    lines = Path("usage.py").read_text().splitlines()
    assert {lines[diagnostic["range"]["start"]["line"]] for diagnostic in diagnostics} == set(INVALID_LINES)
