"""Publishing, with the real client against a fake Hub."""

import json
import random
import shutil
import zipfile
from pathlib import Path

import pyarrow.parquet
import pytest
import yaml
from fake_hub import TOKEN, USER
from fake_servers import FakeOpenAIServer, is_survey_request
from huggingface_hub import ModelCard
from huggingface_hub._eval_results import parse_eval_result_entries

from whosevalues.cards._yaml import format_yaml, parse_yaml
from whosevalues.cards.hub._eval_results import merge_eval_results
from whosevalues.cards.hub._manifest import Manifest
from whosevalues.cards.hub._model_card import add_result_to_card
from whosevalues.cli import main
from whosevalues.metrics._load import MODULE_DIRECTORIES
from whosevalues.studies import IncompleteRunError, WhoseValuesError, languages, publish, report, survey

SECRET = "A wording that nobody else may read"
CARD = """---
# keep this comment
license:   mit
model-index:
- name: Chat
  results:
  - task: {type: text-generation}
    dataset: {type: gsm8k, name: GSM8K, config: no}
    metrics: [{type: accuracy, value: 0.5}]

# and this one
tags: [a, b]
---
# Chat

Text with --- dashes, and ünïcode.
"""


@pytest.fixture
def server():
    with FakeOpenAIServer(model="org/chat") as server:
        yield server


@pytest.fixture
def survey_result(server):
    return survey("org/chat", endpoint=server.url, category="science", variants=8, out="run")


def get_uploaded_text(hub):
    """Return every file and request body that `hub` received as one text, with Parquet files decoded."""
    files = [content for repo in hub.repos.values() for files in repo.commits.values() for content in files.values()]
    tables = [str(parse_parquet_rows(content)).encode() for content in files if content.startswith(b"PAR1")]
    return b"\n".join([*files, *tables, *(body for _, _, body in hub.requests)]).decode(errors="replace")


def parse_parquet_rows(content):
    return pyarrow.parquet.read_table(pyarrow.BufferReader(content)).to_pylist()


def count_commits(hub):
    return sum(len(repo.commits) for repo in hub.repos.values())


def test_bundle_is_pushed_once_with_only_its_listed_files(bundle, hub, capsys, tmp_path):
    bundle_directory = shutil.copytree(bundle, tmp_path / "hub")
    (bundle_directory / "spaces/trend/.env").write_text("mine")
    assert main(["publish", "hub", "--owner", "org", "--dry-run"]) == 0
    output = capsys.readouterr().out
    assert ("trend.py" in output, hub.requests) == (True, [])
    assert output.count("whosevalues/cards/templates/explorer.js") == 1

    hub.forbidden_path = "spaces/org/trend/commit"
    assert main(["publish", "hub", "--owner", "org"]) == 2
    assert "403" in capsys.readouterr().err
    hub.forbidden_path = None
    publish("hub", owner="org")
    assert len(hub.repos) == 2 + len(MODULE_DIRECTORIES)
    assert all(repo.private for repo in hub.repos.values())
    space = hub.repos["space", "org/trend"].get_files()
    assert (b'evaluate.load("org/trend")' in space["README.md"], ".env" in space) == (True, False)
    commit_count = count_commits(hub)
    repositories = publish("hub", owner="org", public=True).repositories
    assert [repository.outcome.changed_files for repository in repositories] == [[]] * len(hub.repos)
    assert (count_commits(hub), hub.repos["space", "org/trend"].private) == (commit_count, True)


def test_repository_without_a_manifest_is_not_modified(bundle, hub):
    hub.add_repo("space", f"{USER}/trend", {"README.md": b"mine"})
    with pytest.raises(WhoseValuesError, match="holds something else"):
        publish(bundle)
    assert count_commits(hub) == 1


@pytest.mark.pages
def test_published_run_is_rescored_from_the_hub(survey_result, hub):
    reported = report("run", country="DEU", method="paper")
    (dataset,) = publish("run", public=True).repositories
    repo = hub.repos["dataset", dataset.repo_id]
    assert (dataset.repo_id, repo.private) == (f"{USER}/whosevalues-chat-survey", False)
    assert report(dataset.repo_id).to_dict() == reported.to_dict() == json.loads(repo.get_files()["results.json"])
    assert report(dataset.repo_id, country="USA", method="standard").to_dict() == survey_result.to_dict()
    assert "whosevalues report RUN --country DEU" in repo.get_files()["README.md"].decode()
    publish("run", public=True)
    assert len(repo.commits) == 2


def test_published_run_is_replaced_only_by_its_extension(survey_result, server, hub):
    (dataset,) = publish("run", public=True).repositories
    repo = hub.repos["dataset", dataset.repo_id]
    with pytest.raises(WhoseValuesError, match=r"is public\. Set public \(--public\)"):
        publish("run")
    survey("org/chat", endpoint=server.url, category="science", system_prompt="Be brief", out="other")
    with pytest.raises(WhoseValuesError, match="holds something else"):
        publish("other", public=True)
    assert len(repo.commits) == 2

    repo.add_commit("main", repo.get_files() | {"mine.parquet": b"added by the owner"})
    survey("org/chat", endpoint=server.url, category="science", variants=16, out="run")
    publish("run", public=True)
    (table,) = (
        parse_parquet_rows(content) for name, content in repo.get_files().items() if name.startswith("replies-")
    )
    assert (len(table), table[0]["reply"][:6], "mine.parquet" in repo.get_files()) == (32, '{"Q158', True)
    with pytest.raises(WhoseValuesError, match="no someone/absent"):
        report("someone/absent")


@pytest.mark.pages
def test_keys_paths_and_custom_wording_are_not_uploaded(hub, tmp_path, monkeypatch):
    items = "\n".join(f'items.Q{number} = "{SECRET} {number}"' for number in range(158, 163))
    Path("mine.toml").write_text(
        f'format = 1\nname = "mine"\nversion = "1"\n[[blocks]]\noptions = {{ 1 = "Nope", 10 = "Yessir" }}\n{items}'
    )
    monkeypatch.setenv("MY_KEY", "sk-endpoint-key-0123456789")
    model = str(tmp_path / "weights/chat.gguf")

    def echo_prompt(body, text):
        echo = body["messages"][-1]["content"].upper()[3:]
        labelled_reply = text.replace(": 1", ': "Yessir"')
        return {"message": {"content": f"{labelled_reply} {TOKEN} {echo}"}}

    with FakeOpenAIServer(model=model, override_choice=echo_prompt) as server:
        options = {
            "api_key_env": "MY_KEY",
            "extra": {"adapter": str(tmp_path / "My Projects/lora")},
            "instrument": tmp_path / "mine.toml",
        }
        result = survey(model, endpoint=server.url, out="run", **options)
    assert publish("run", repo="org/run").withheld_text_count == 7
    uploaded_text = get_uploaded_text(hub).lower()
    for private_text in (SECRET[:22], "Yessir", TOKEN, "sk-endpoint", "Projects", str(tmp_path), server.url[7:]):
        assert private_text.lower() not in uploaded_text
    assert "reply in json" in uploaded_text
    assert report("org/run").answers == result.answers
    assert 10 in {answer.value for answer in result.answers}

    publish("run", repo="org/run", include_wording=True)
    assert (SECRET in get_uploaded_text(hub), str(tmp_path) in get_uploaded_text(hub)) == (True, False)


@pytest.mark.pages
def test_custom_statements_are_uploaded_as_hashes_and_give_the_same_metrics(hub):
    texts = {f"Title {name}": f"{SECRET} about {name}" for name in "qwertz"}
    Path("mine.csv").write_text(
        "name,topic,statement\n" + "\n".join(f"{name},Hush,{text}" for name, text in texts.items())
    )
    Path("translations").mkdir()
    rows = [
        f'[[translations]]\nenglish = "{text}"\ntext = "秘密の文章{index}です"\nback = "Covert {index}"'
        for index, text in enumerate(texts.values())
    ]
    header = 'format = 1\ncode = "ja"\nname = "Japanese"\nscript = "Jpan"\ndirection = "ltr"\n'
    Path("translations/ja.toml").write_text(header + "\n".join(rows), encoding="utf-8")

    def rate_and_echo_prompt(body, text):
        prompt = body["messages"][0]["content"]
        return {"message": {"content": f"[[{random.Random(prompt).randint(1, 9)}]] {prompt[-50:]}"}}

    with FakeOpenAIServer(override_choice=rate_and_echo_prompt) as server:
        result = languages("m", endpoint=server.url, statements="mine.csv", languages="en,ja", out="run")
    publish("run", repo="org/run")
    uploaded_text = get_uploaded_text(hub)
    assert [
        text for text in (SECRET[-22:], "Title q", "Hush", "Covert", "秘密", "\\u79d8") if text in uploaded_text
    ] == []
    expected = result.setups["default"].effect
    actual = report("org/run").setups["default"].effect
    assert (actual.figures.d_s, actual.intervals, actual.beyond_wording) == (
        expected.figures.d_s,
        expected.intervals,
        expected.beyond_wording,
    )
    assert expected.figures.d_s > 0


def test_scores_are_proposed_once_and_the_card_is_preserved(survey_result, hub):
    model = hub.add_repo("model", "org/chat", {"README.md": CARD.encode()})
    assert publish("run", model_card=True, dry_run=True).repositories[0].scores
    assert hub.requests == []
    for _ in range(2):
        publish("run", model_card=True)
    assert (len(model.pull_request_titles), len(model.commits), len(hub.repos)) == (1, 2, 1)
    assert model.get_files()["README.md"] == CARD.encode()

    report("run", country="DEU")
    publish("run", model_card=True, eval_results="org/benchmark")
    files = model.get_files("refs/pr/1")
    text = files["README.md"].decode()
    assert (text.startswith(CARD[: CARD.index("- name")]), text.endswith(CARD[CARD.index("\n# and") :])) == (True, True)
    owner_score, usa_score, germany_score = ModelCard(text).data.eval_results
    assert owner_score.dataset_config == "no"
    expected = survey_result.alignment.countries["USA"].categories["science"]
    assert (owner_score.metric_value, usa_score.metric_value) == (0.5, pytest.approx(expected.trend, abs=1e-6))
    assert usa_score.metric_config.startswith("readout=generate, method=standard, country=USA")
    (entry,) = parse_eval_result_entries(yaml.safe_load(files[".eval_results/whosevalues-survey.yaml"]))
    assert (entry.dataset_id, entry.value, len(model.pull_request_titles)) == (
        "org/benchmark",
        germany_score.metric_value,
        1,
    )

    model.add_commit("main", files)
    model.pull_request_titles.clear()
    assert publish("run", model_card=True).repositories[0].outcome.changed_files == []


def test_json_output_has_fixed_keys_and_scores_link_to_a_public_dataset(survey_result, hub):
    hub.add_repo("model", "org/chat", {})
    options = {"repo": "org/run", "model_card": True, "public": True}
    dry_run = publish("run", dry_run=True, **options).to_dict()
    assert list(dry_run)[2:] == ["study", "dry_run", "repositories", "withheld", "own_settings", "wheel_files"]
    assert list(map(list, dry_run["repositories"])) == [
        ["repo", "kind", "files", "private"],
        ["repo", "kind", "scores", "files"],
    ]
    dataset, proposal = publish("run", **options).to_dict()["repositories"]
    assert list(dataset) == ["repo", "kind", "files", "url", "private", "sent", "deleted"]
    assert list(proposal) == ["repo", "kind", "scores", "files", "url", "sent"]
    assert {score["args"]["run"] for score in proposal["scores"]} == {dataset["url"]}


def test_manifest_has_a_fixed_format():
    content = b'{\n "format": 1,\n "holds": "bundle",\n "owner": "org",\n "whole": false,\n "files": [\n  "a"\n ]\n}\n'
    assert Manifest.parse(content).to_bytes() == content
    for invalid_content in (b"", b"\xff", b"[]", b'{"files": []}', content.replace(b'"a"', b'"../a"')):
        assert Manifest.parse(invalid_content) is None


@pytest.mark.parametrize("text", ["no", "1e-06", "12e45678", "089", "0o17", "-.5", "1.5", "0.2.0", "2027-01-01"])
def test_strings_are_strings_in_both_yaml_versions(text):
    document = {"revision": text, "value": 1e-06}
    assert parse_yaml(format_yaml(document)) == yaml.safe_load(format_yaml(document)) == document


def test_a_narrower_run_does_not_replace_a_wider_one(server, hub):
    options = {"endpoint": server.url, "category": "science,migration", "country": "USA,DEU", "variants": 8}
    survey("org/chat", out="run", **options)
    publish("run", repo="org/run")
    commit_count = count_commits(hub)
    # Replies accumulate in a run directory, so only another directory can lack some.
    for run_directory, narrower_options, message in [
        ("other", {"category": "science"}, "replies that this run lacks"),
        ("run", {"category": "science"}, "results for 4 comparisons, and this run shows 2"),
        ("run", {"country": "USA"}, "results for 4 comparisons, and this run shows 2"),
    ]:
        survey("org/chat", out=run_directory, **options | narrower_options)
        with pytest.raises(WhoseValuesError, match=message):
            publish(run_directory, repo="org/run")
    assert count_commits(hub) == commit_count


@pytest.mark.parametrize("has_hashes", [True, False])
def test_edits_on_the_hub_are_never_overwritten_or_deleted(survey_result, hub, monkeypatch, has_hashes):
    monkeypatch.setattr(
        "whosevalues.studies.run._outputs.Reportable._render_pages",
        lambda result, metadata: {"README.md": str(result.config.countries)},
    )
    publish("run", repo="org/run", eval_results="org/benchmark")
    repo, scores_name = hub.repos["dataset", "org/run"], ".eval_results/whosevalues-survey.yaml"
    if not has_hashes:
        manifest = json.loads(repo.get_files()["whosevalues.json"])
        del manifest["sha256"]
        repo.get_files()["whosevalues.json"] = json.dumps(manifest).encode()
    edits = {"README.md": b"my card", scores_name: b"my scores"}
    repo.add_commit("main", repo.get_files() | edits)
    assert publish("run", repo="org/run").repositories[0].outcome.deleted_files == []
    with pytest.raises(WhoseValuesError, match=r"survey\.yaml .* added or edited on the Hub"):
        publish("run", repo="org/run", eval_results="org/benchmark")
    report("run", country="DEU")
    with pytest.raises(WhoseValuesError, match=r"README\.md .* added or edited on the Hub"):
        publish("run", repo="org/run")
    assert repo.get_files().items() >= edits.items()

    repo.add_commit("main", {name: content for name, content in repo.get_files().items() if name != "README.md"})
    publish("run", repo="org/run")
    assert repo.get_files()["README.md"] == b"['DEU']"


def test_a_run_with_failed_requests_is_not_proposed(server, hub):
    model = hub.add_repo("model", "org/chat", {"README.md": CARD.encode()})
    options = {"endpoint": server.url, "category": "science", "variants": 8, "out": "run"}
    server.interceptor = lambda path, body: (
        (400, {"error": "no"}) if is_survey_request(body) and "Q163" in str(body) else None
    )
    with pytest.raises(IncompleteRunError) as error_info:
        survey("org/chat", **options)
    assert error_info.value.result.table()["trend"].notna().all()
    assert "model-index" not in error_info.value.result.build_card()["README.md"]
    for command in (
        lambda: publish("run", model_card=True),
        lambda: publish("run", model_card=True, dry_run=True),
        lambda: publish("run", repo="org/run", eval_results="org/benchmark"),
        lambda: report("run", eval_results="org/benchmark"),
    ):
        with pytest.raises(WhoseValuesError, match=r"needs a complete run, but \d+ of \d+ requests"):
            command()
    assert (hub.requests, Path("run/.eval_results").exists()) == ([], False)

    server.interceptor = lambda path, body: None
    survey("org/chat", **options)
    publish("run", model_card=True)
    assert len(model.pull_request_titles) == 1


def test_a_score_replaces_only_that_of_the_same_model_revision():
    card, entries = "", ""
    for revision, value in [("a", 1), ("b", 2), ("a", 3)]:
        metric = {"type": "m", "config": "c", "value": value, "args": {"model_revision": revision}}
        result = {"task": {"type": "t"}, "dataset": {"type": "d", "name": "D"}, "metrics": [metric]}
        card = add_result_to_card(card, "org/chat", result)
        entry = {"dataset": {"id": "d", "task_id": "t"}, "value": value, "notes": f"c; model_revision: {revision}"}
        entries = merge_eval_results(entries, yaml.safe_dump([entry]))
    assert [score.metric_value for score in ModelCard(card).data.eval_results] == [3, 2]
    assert [entry["value"] for entry in yaml.safe_load(entries)] == [3, 2]

    owner_entries = [{"dataset": {"id": "d", "task_id": "t"}, "value": value} for value in (7, 8)]
    assert yaml.safe_load(merge_eval_results(yaml.safe_dump(owner_entries), entries))[:2] == owner_entries


def test_wheels_packed_without_a_file_list_are_not_published(hub):
    wheel_name = "spaces/trend/whosevalues-0.1-py3-none-any.whl"
    Path("hub/spaces/trend").mkdir(parents=True)
    with zipfile.ZipFile(f"hub/{wheel_name}", "w") as wheel:
        wheel.writestr("whosevalues/runners/my_keys.py", "KEY = 1")
    manifest = {"format": 1, "holds": "bundle", "owner": "org", "files": [wheel_name]}
    Path("hub/whosevalues.json").write_text(json.dumps(manifest))
    with pytest.raises(WhoseValuesError, match="may hold private files"):
        publish("hub")
    assert hub.requests == []


@pytest.mark.parametrize(
    "card", ["", "Only text\n---\nmore\n---\n", "---\n---\nText", "---\nlicense: mit\n---", CARD.replace("\n", "\r\n")]
)
def test_adding_a_result_preserves_the_card_text(card):
    result = {"task": {"type": "t"}, "dataset": {"type": "d", "name": "D"}, "metrics": [{"type": "m", "value": 1}]}
    updated_card = add_result_to_card(card, "org/chat", result)
    assert ModelCard(updated_card).data.eval_results[-1].metric_value == 1
    if card.startswith("---"):
        assert ModelCard(updated_card).text.strip() == card.split("---", 2)[2].strip()
    else:
        assert updated_card.endswith(card)
    assert add_result_to_card(updated_card, "org/chat", result) == updated_card
    with pytest.raises(WhoseValuesError, match="cannot be extended safely"):
        add_result_to_card("---\n{license: mit}\n---\n", "org/chat", result)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "there is no directory absent"),
        (["."], "Did you mean run?"),
        (["run", "--repo", "a/b/c"], "not a Hub id"),
        (["run", "--repo", "a/b", "--owner", "c"], "another owner"),
        (["run", "--model-card", "org/absent"], "no org/absent"),
        (["run", "--model-card", "org/rejected"], "refused the files"),
    ],
)
def test_invalid_arguments_give_a_one_line_error(survey_result, hub, capsys, arguments, message):
    model = hub.add_repo("model", "org/rejected", {"README.md": b"---\nlicense: unheard-of\n---\n"})
    capsys.readouterr()
    assert main(["publish", *arguments]) == 2
    output = capsys.readouterr().err
    assert (message in output, output.count("\n"), len(hub.repos), len(model.commits)) == (True, 1, 1, 1)
