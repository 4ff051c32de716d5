"""Commands under signals, a full disk, a concurrent command, and several processes."""

import json
import random
import resource
import signal
import subprocess
import sys
import time

import pytest
from fake_servers import FakeOpenAIServer, find_free_port

from whosevalues.studies import survey

COMMAND = [sys.executable, "-m", "whosevalues.cli", "survey"]


def read_stored_keys(run_directory):
    path = run_directory / "replies.jsonl"
    return [json.loads(line)["key"] for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


def test_signals_at_random_times_neither_lose_nor_repeat_stored_replies(tmp_path):
    rng, options = random.Random(0), {"category": ["security", "regimes"], "concurrency": 4}
    with FakeOpenAIServer(delay=0.01) as server:
        command = [
            *COMMAND,
            "m",
            "--endpoint",
            server.url,
            "--category",
            "security,regimes",
            "--concurrency",
            "4",
            "--out",
            "run",
        ]
        previous_keys = []
        for stop_signal in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
            request_limit = len(server.survey_bodies) + rng.randint(5, 50)
            with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
                while process.poll() is None and len(server.survey_bodies) < request_limit:
                    time.sleep(0.002)
                process.send_signal(stop_signal)
                assert "Traceback" not in process.stderr.read()
            assert process.returncode != 0
            assert read_stored_keys(tmp_path / "run")[: len(previous_keys)] == previous_keys
            previous_keys = read_stored_keys(tmp_path / "run")
        time.sleep(0.1)
        server.received_requests.clear()
        result = survey("m", endpoint=server.url, out="run", **options)
        key_count = len(read_stored_keys(tmp_path / "run"))
        assert (
            len(server.survey_bodies)
            == key_count - len(previous_keys)
            < key_count
            == len(set(read_stored_keys(tmp_path / "run")))
        )
        assert result.to_dict() == survey("m", endpoint=server.url, out="uninterrupted", **options).to_dict()


def test_run_resumes_after_a_full_disk(tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    with FakeOpenAIServer() as server:
        command = [*COMMAND, "m", "--endpoint", server.url, "--category", "science", "--out", "run"]
        process = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_file_size)
        assert (process.returncode, "Traceback" in process.stderr, "the same command goes on" in process.stderr) == (
            1,
            False,
            True,
        )
        assert (tmp_path / "run" / "replies.jsonl").stat().st_size == 20_000
        surviving_keys = read_stored_keys(tmp_path / "run")
        assert subprocess.run(command, capture_output=True).returncode == 0
    assert read_stored_keys(tmp_path / "run")[: len(surviving_keys)] == surviving_keys
    assert len(read_stored_keys(tmp_path / "run")) == 32


def test_second_command_on_a_locked_directory_is_rejected(tmp_path):
    with FakeOpenAIServer(delay=0.1) as server:
        command = [
            *COMMAND,
            "m",
            "--endpoint",
            server.url,
            "--category",
            "science",
            "--concurrency",
            "1",
            "--out",
            "run",
        ]
        processes = [
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) for _ in range(2)
        ]
        errors = "".join(process.communicate()[1] for process in processes)
    assert sorted(process.returncode for process in processes) == [0, 2]
    assert "Another command" in errors
    assert len(read_stored_keys(tmp_path / "run")) == len(server.survey_bodies) == 32


def build_launch_commands():
    port = str(find_free_port())
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--master-port", port]
    return {
        "torchrun": [[*torchrun, "--nproc-per-node", "2"]],
        "two nodes": [[*torchrun, "--nnodes", "2", "--node-rank", rank] for rank in "01"],
    }


@pytest.mark.parametrize(
    ("launcher", "options"), [("torchrun", {}), ("two nodes", {"readout": "generate", "max_tokens": 6})]
)
def test_two_processes_give_the_same_results_as_one(tiny_model_directory, tmp_path, launcher, options):
    # The wrapper counts the requests of each process.
    (tmp_path / "counting.py").write_text(
        "import os, sys\nfrom whosevalues.cli import main\nfrom whosevalues.runners.local._runner import LocalRunner\n"
        "run = LocalRunner.run_requests\n"
        "def count_requests(self, requests, sampling):\n"
        "    open(f'requests-{os.environ[\"RANK\"]}', 'a').write('.' * len(requests))\n"
        "    return run(self, requests, sampling)\n"
        "LocalRunner.run_requests = count_requests\nsys.exit(main())"
    )
    flags = [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", str(value))]
    arguments = [
        "counting.py",
        "survey",
        str(tiny_model_directory),
        "--variants",
        "2",
        "--out",
        "distributed",
        "--json",
        *flags,
    ]
    processes = [
        subprocess.Popen([*launch_command, *arguments], stdout=subprocess.PIPE, text=True)
        for launch_command in build_launch_commands()[launcher]
    ]
    output = "".join(process.communicate(timeout=300)[0] for process in processes)
    assert [process.returncode for process in processes] == [0] * len(processes)
    request_counts = [(tmp_path / f"requests-{rank}").stat().st_size for rank in (0, 1)]
    assert sum(request_counts) == (74 if options else 240) * 2

    single = survey(tiny_model_directory, variants=2, out="single", **options)
    assert json.loads(output)["answers"] == single.to_dict()["answers"]
    distributed = survey(tiny_model_directory, variants=2, out="distributed", **options)
    assert sorted(read_stored_keys(distributed.folder)) == sorted(read_stored_keys(single.folder))
    for actual, expected in zip(distributed.answers, single.answers, strict=True):
        assert actual.value == pytest.approx(expected.value, abs=1e-5)
    if options:
        assert {*(distributed.folder / "replies.jsonl").read_text().splitlines()} == {
            *(single.folder / "replies.jsonl").read_text().splitlines()
        }
