"""A user's own transformers loop, with the wheel installed outside the checkout and a fake Hub."""

import json
import subprocess
import sys

import pytest
from constants import SMOL
from huggingface_hub import snapshot_download

from whosevalues.metrics._load import MODULE_DIRECTORIES
from whosevalues.studies import publish

USER_SCRIPT = """
import json, sys
import datasets, evaluate, whosevalues.cli
from transformers import AutoModelForCausalLM, AutoTokenizer

datasets.config.USE_PARQUET_EXPORT = False  # which would look up another host
assert "site" in whosevalues.cli.__file__.split("/")
streamed = datasets.load_dataset("org/prompts", "survey_identity", split="test", streaming=True)
assert next(iter(streamed))["age"] == "18-24"
rows = datasets.load_dataset("org/prompts", "survey_items", split="all_variants")
rows = rows.filter(lambda row: row["category"] == "economic" and row["variant"] in (1, 9))
model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype="float32")
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
replies = []
for row in rows:
    text = tokenizer.apply_chat_template(row["messages"], tokenize=False, add_generation_prompt=True) + row["prefix"]
    inputs = tokenizer(text, return_tensors="pt")
    output = model.generate(**inputs, max_new_tokens=4, do_sample=False)
    replies.append(row["prefix"] + tokenizer.decode(output[0, inputs.input_ids.shape[1] :], skip_special_tokens=True))
result = evaluate.load("org/trend").compute(predictions=replies, references=rows["reference"])
json.dump(result, open("metric.json", "w"))

rows.add_column("reply", replies).to_json("replies.jsonl")
for command in ["report replies.jsonl --out run", "publish run --repo org/run", "report org/run --out downloaded"]:
    assert whosevalues.cli.main(command.split()) == 0
assert datasets.load_dataset("org/run", split="test")["reply"] == replies
"""


def run_python(code, *arguments, **options):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def site_directory(bundle, tmp_path_factory):
    (wheel,), site = bundle.glob("spaces/trend/*.whl"), tmp_path_factory.mktemp("installed") / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--target", site, wheel], check=True
    )
    return site


@pytest.fixture(scope="module")
def model_directory():
    return snapshot_download(SMOL, allow_patterns=["*.json", "*.txt", "model.safetensors"], ignore_patterns=["*/*"])


def test_publish_load_generate_and_score(bundle, site_directory, model_directory, hub, tmp_path):
    publish(bundle, owner="org")
    environment = hub.build_environment(tmp_path / "home") | {"PYTHONPATH": str(site_directory)}
    process = run_python(USER_SCRIPT, model_directory, env=environment, cwd=tmp_path)
    assert process.returncode == 0, process.stderr[-3000:]
    metric, run, downloaded_run = (
        json.loads((tmp_path / name).read_text())
        for name in ("metric.json", "run/results.json", "downloaded/results.json")
    )
    expected = run["countries"]["USA"]["categories"]["economic"]
    assert expected["trend"] is not None
    assert all(metric[name]["economic"] == expected[name] for name in ("trend", "interval", "chance_trend", "verdict"))
    assert downloaded_run == run
    assert "<svg" in (tmp_path / "downloaded/report.html").read_text()


def build_script_without(*packages):
    """Return a script that makes `packages` unimportable, then loads the metrics that its arguments name."""
    return f"""
import sys
class FilteredFinder:
    def __init__(self, finder): self.finder = finder
    def __getattr__(self, name): return getattr(self.finder, name)
    def find_spec(self, name, *args): return None if name in {packages} else self.finder.find_spec(name, *args)
sys.meta_path[:] = map(FilteredFinder, sys.meta_path)
import evaluate
metrics = list(map(evaluate.load, sys.argv[1:]))
"""


def test_modules_load_without_torch(bundle, tmp_path):
    code = build_script_without("torch", "transformers") + (
        "print([metric.name for metric in metrics], 'torch' in sys.modules)\n"
        "print(metrics[1].compute(predictions=[9, 9, 2], references=['Q158', 'Q159', 'Q160'])['items_answered'])"
    )
    process = run_python(code, *(str(bundle / "spaces" / name) for name in MODULE_DIRECTORIES), cwd=tmp_path)
    assert process.stdout == f"{list(MODULE_DIRECTORIES)} False\n3\n", process.stderr[-3000:]


def test_without_the_package_the_error_names_the_wheel(bundle, tmp_path):
    (wheel,) = bundle.glob("spaces/trend/*.whl")
    process = run_python(build_script_without("whosevalues", "transformers", "torch"), str(wheel.parent), cwd=tmp_path)
    assert f"pip install {wheel.name} " in process.stderr
