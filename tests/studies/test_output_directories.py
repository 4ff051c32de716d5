"""No command overwrites or deletes a file that it did not write, or that was edited since."""

import json
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from constants import DATA_DIRECTORY
from fake_servers import FakeOpenAIServer, is_survey_request
from synthetic_wvs import generate_respondents

from whosevalues.dataset_builder import load_humans
from whosevalues.dataset_builder.io._output_directory import OutputDirectory
from whosevalues.studies import IncompleteRunError, WhoseValuesError, aggregate, load_run, report, survey
from whosevalues.studies.run._directories import write_directory
from whosevalues.studies.run._store import write_run


@pytest.fixture
def server(monkeypatch):
    """A fake endpoint. Pages are replaced by the results' JSON, which depends on them too but needs no rendering."""
    monkeypatch.setattr(
        "whosevalues.studies.run._outputs.Reportable._render_pages",
        lambda result, metadata: dict.fromkeys(["README.md", "card-1.png", "report.html"], result.to_json()),
    )
    with FakeOpenAIServer() as server:
        yield server


def run_survey(server, **options):
    return survey("m", endpoint=server.url, **{"category": "science", "variants": 8, "out": "run"} | options)


def reject_prompts(server, text):
    server.interceptor = lambda path, body: (
        (400, {"error": "no"}) if is_survey_request(body) and text in str(body) else None
    )


def read_files(directory):
    paths = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def write_csv(table):
    table.to_csv("respondents.csv", index=False)
    return "respondents.csv"


@pytest.mark.parametrize("seed", range(10))
def test_random_writes_edits_and_interruptions_lose_no_user_file(seed, monkeypatch):
    rng, names, user_files = random.Random(seed), ["a.csv", "b.md", "sub/c.md", "sub/d.png"], {}
    Path("out/sub").mkdir(parents=True)
    original_replace = Path.replace

    def replace_or_interrupt(source, target):
        if rng.random() < 0.15:
            raise KeyboardInterrupt
        return original_replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_or_interrupt)
    for step in range(60):
        name, action = rng.choice(names), rng.choice(["edit", "delete", "delete", "write", "write", "write"])
        if action == "edit":
            user_files[name] = b"user %d" % step
            Path("out", name).write_bytes(user_files[name])
        elif action == "delete":
            user_files.pop(name, None)
            Path("out", name).unlink(missing_ok=True)
        else:
            files = {name: b"version %d" % rng.randrange(3) for name in rng.sample(names, rng.randint(1, 4))}
            original_files = read_files("out")
            with suppress(KeyboardInterrupt):
                try:
                    write_directory(Path("out"), "export", files.items())
                except WhoseValuesError:
                    assert files.keys() & user_files.keys()
                    assert read_files("out") == original_files
                else:
                    actual = read_files("out")
                    del actual["whosevalues.json"]
                    assert actual == files | user_files
        assert read_files("out").items() >= user_files.items()


def test_an_export_without_hashes_is_backed_up_before_it_changes(caplog):
    Path("out").mkdir()
    old_files = {"changed.csv": b"edited", "obsolete.csv": b"edited too", "same.csv": b"same"}
    for name, content in old_files.items():
        Path("out", name).write_bytes(content)
    Path("out/whosevalues.json").write_text(json.dumps({"format": 1, "holds": "export", "files": list(old_files)}))
    for content in (b"new", b"newer"):
        write_directory(Path("out"), "export", [("changed.csv", content), ("same.csv", b"same")])
    actual = read_files("out")
    assert json.loads(actual.pop("whosevalues.json"))["files"] == ["changed.csv", "same.csv"]
    assert actual == {
        "changed.csv": b"newer", "same.csv": b"same",
        "backup-1/changed.csv": b"edited", "backup-1/obsolete.csv": b"edited too",
    }  # fmt: skip
    assert "backup-1" in caplog.text


@pytest.mark.parametrize(
    ("create_conflict", "message"),
    [
        (lambda: Path("sub/a.csv").mkdir(parents=True), "not from whosevalues"),
        (lambda: Path("sub").write_text("mine"), "not a directory"),
        (lambda: Path("sub").mkdir() or Path("sub/a.csv").symlink_to("absent"), "not from whosevalues"),
        (lambda: Path("manifest.json").write_text('{"sha256": {"../a.csv": null}}'), "Invalid manifest"),
        (lambda: Path("manifest.json").write_text('{"sha256": 1}'), "Invalid manifest"),
    ],
)
def test_a_conflicting_path_is_reported_and_nothing_is_written(create_conflict, message):
    create_conflict()
    original_files = read_files(".")
    with pytest.raises(WhoseValuesError, match=message):
        OutputDirectory(Path(), "manifest.json", {}).write_files([("first.csv", b""), ("sub/a.csv", b"")])
    assert read_files(".") == original_files


def test_a_newer_manifest_format_is_refused():
    Path("whosevalues.json").write_text('{"format": 2, "holds": "export", "files": []}')
    with pytest.raises(WhoseValuesError, match="Upgrade"):
        write_directory(Path(), "export", [])


@pytest.mark.parametrize("name", ["README.md", "card-1.png", "report.html"])
def test_an_edited_file_stops_a_run_before_its_prompts_are_sent(server, name):
    run_survey(server)
    Path("run", name).write_text("edited")
    original_files, request_count = read_files("run"), len(server.survey_bodies)
    run_survey(server)
    for command in (lambda: run_survey(server, category="migration"), lambda: report("run", country="DEU")):
        with pytest.raises(WhoseValuesError, match=f"{name} was edited"):
            command()
    assert (read_files("run"), len(server.survey_bodies)) == (original_files, request_count)

    Path("run", name).rename("run/mine")
    assert run_survey(server, category="migration").to_json() == Path("run", name).read_text()


def test_save_backs_up_the_edits_that_its_caller_merged():
    with write_run(Path("run")) as store:
        store.save_file("notes.jsonl", "first")
        store.save_file("notes.jsonl", "second")
        Path("run/notes.jsonl").write_text("edited")
        store.save_file("notes.jsonl", "merged")
    notes = {name: content for name, content in read_files("run").items() if "notes" in name}
    assert notes == {"notes.jsonl": b"merged", "backup-1/notes.jsonl": b"edited"}


def test_a_run_without_hashes_is_reported_on_without_loss(server):
    shutil.copytree(DATA_DIRECTORY / "survey-format-1", "run")
    Path("run/README.md").write_text("edited")
    original_files = read_files("run")
    with write_run(Path("run")) as store:
        store.save_file(
            "study.json", original_files["study.json"]
        )  # migrates the manifest, which must not hash README.md
    for country in ("USA", "DEU"):
        assert report("run", country=country).to_json() == Path("run/README.md").read_text()
    assert read_files("run/backup-1") == {"README.md": b"edited"}
    assert not Path("run/backup-2").exists()
    assert all(Path("run", name).read_bytes() == original_files[name] for name in ("study.json", "replies.jsonl"))


def test_eval_results_are_deleted_when_the_results_change(server):
    run_survey(server)
    report("run", eval_results="org/benchmark")
    assert len(read_files("run/.eval_results")) == 1
    run_survey(server, seed=1)
    assert read_files("run/.eval_results") == {}


@pytest.mark.parametrize(
    ("options", "rejected_text"), [({"seed": 1}, "Q"), ({"category": "science,migration"}, "Q121")]
)
def test_a_rerun_with_failed_requests_keeps_complete_results(server, options, rejected_text):
    complete_result = run_survey(server)
    original_files = read_files("run")
    reject_prompts(server, rejected_text)
    with pytest.raises(IncompleteRunError, match="the results in run are unchanged") as error_info:
        run_survey(server, **options)
    for appended_file in ("replies.jsonl", "probes.json", ".whosevalues-additions.json"):
        del original_files[appended_file]
    assert read_files("run").items() >= original_files.items()
    assert load_run("run").to_dict() == complete_result.to_dict()
    assert error_info.value.result.folder == Path("run/incomplete")
    assert load_run("run/incomplete").to_dict() == error_info.value.result.to_dict()

    reject_prompts(server, "no prompt has this text")
    assert run_survey(server, **options).to_json() == Path("run/results.json").read_text()


def test_incomplete_results_are_replaced_only_by_less_incomplete_ones(server):
    error_counts = []
    for rejected_text, seed in [("Q", 1), ("Q163", 1), ("Q", 2)]:
        reject_prompts(server, rejected_text)
        with pytest.raises(IncompleteRunError):
            run_survey(server, seed=seed)
        error_counts.append(load_run("run").status_counts["error"])
    assert error_counts[0] > error_counts[1] == error_counts[2] > 0


@pytest.mark.parametrize(
    ("select_subset", "message"),
    [
        (lambda table: table.drop(columns=[f"Q{number}" for number in range(3, 100)]), "97 items or groupings"),
        (lambda table: table[:40], "60 respondents for CHN"),
        (lambda table: table.drop(columns="W_WEIGHT"), "weights for CHN"),
        (lambda table: table.assign(Q275=-1), "such as education"),
    ],
)
def test_a_subset_of_the_data_does_not_replace_full_aggregates(select_subset, message):
    table = generate_respondents("CHN", 60)
    aggregate(write_csv(table), out="out", manova=False)
    original_files = read_files("out")
    with pytest.raises(WhoseValuesError, match=message):
        aggregate(write_csv(select_subset(table)), out="out", manova=False)
    assert read_files("out") == original_files


def test_manova_is_never_deleted_and_always_describes_the_counts():
    table = generate_respondents("CHN", 120).drop(columns=[f"Q{number}" for number in range(20, 260)], errors="ignore")
    aggregate(write_csv(table[:100]), out="out")
    exclusions = b"My exclusions\r\n\r\ncountry;item;reason\r\nchn;q1;mine\r\n"
    Path("out/excluded.csv").write_bytes(exclusions)
    original_files = read_files("out")
    aggregate("respondents.csv", out="out", manova=False)
    assert read_files("out") == original_files

    aggregate(write_csv(table), out="out", manova=False)
    aggregate("respondents.csv", out="fresh")
    assert original_files["manova.csv"] != Path("out/manova.csv").read_bytes() == Path("fresh/manova.csv").read_bytes()
    assert Path("out/excluded.csv").read_bytes() == exclusions

    Path("out/manova.csv").write_text("edited")
    with pytest.raises(WhoseValuesError, match=r"manova\.csv was edited"):
        aggregate("not read.csv", out="out")


def test_aggregates_without_hashes_are_extended_without_loss():
    shutil.copytree(DATA_DIRECTORY / "aggregates-format-1", "out")
    original_files = read_files("out")
    aggregate(
        write_csv(pd.concat([generate_respondents("CHN", 60), generate_respondents("AUS", 40)])),
        out="out",
        manova=False,
    )
    del original_files["aggregate.json"]
    assert read_files("out/backup-1") == original_files
    assert sorted(load_humans("out").own_countries) == ["AUS", "CHN"]
