"""Measures how much of a server's capacity a run uses. The server has a fixed latency and its own process."""

import argparse
import asyncio
import gc
import json
import re
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

SLOT_COUNT = 128
LATENCY_SECONDS = 0.2
REPEATS = 16
_CHOICE = {"message": {"content": '{"Q1": 1}'}, "finish_reason": "stop"}
_RESPONSE_BODY = json.dumps({"model": "m", "choices": [_CHOICE]}).encode()


def measure_utilization() -> dict[str, object]:
    """Return the server's utilization for each concurrency, and whether every request got a reply."""
    # Imported here, so that the server's process starts quickly.
    from fake_servers import start_server

    from whosevalues.dataset_builder import load_instrument
    from whosevalues.dataset_builder.survey.prompts._layouts import build_survey_prompts
    from whosevalues.runners._executor import RequestExecutor
    from whosevalues.runners._reply_store import ReplyStore
    from whosevalues.runners._sampling import Sampling
    from whosevalues.runners.endpoints._runner import EndpointRunner

    gc.freeze()  # else each collection traverses torch and the baselines, which a run against an endpoint never loads
    requests = [prompt.request for prompt in build_survey_prompts(load_instrument(), repeats=REPEATS)]
    ideal_seconds = len(requests) * LATENCY_SECONDS / SLOT_COUNT
    utilizations, failure_messages = {}, []
    with start_server(sys.executable, __file__) as url:
        # With more requests than slots, one is already queued whenever a slot becomes free.
        for concurrency in (SLOT_COUNT, SLOT_COUNT + SLOT_COUNT // 4):
            with tempfile.TemporaryDirectory() as directory, ReplyStore.open_for_writing(Path(directory)) as store:
                executor = RequestExecutor(EndpointRunner("m", url, concurrency=concurrency), store)
                start_time = time.perf_counter()
                executor.execute_requests(requests, Sampling())
                utilizations[concurrency] = round(ideal_seconds / (time.perf_counter() - start_time), 3)
            failure_messages += executor.failure_messages
    return {
        "requests": len(requests),
        "share of capacity, by concurrency": utilizations,
        "agrees": not failure_messages,
    }


async def _run_server(host: str, port: int) -> None:
    slots = asyncio.Semaphore(SLOT_COUNT)

    async def handle_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while header := await reader.readuntil(b"\r\n\r\n"):
                length_match = re.search(rb"(?i)content-length: (\d+)", header)
                await reader.readexactly(int(length_match[1]) if length_match else 0)
                if header.startswith(b"POST /v1/chat"):
                    async with slots:
                        await asyncio.sleep(LATENCY_SECONDS)
                status = b"200 OK" if header.startswith((b"POST /v1/chat", b"GET /health")) else b"404 Not Found"
                writer.write(
                    b"HTTP/1.1 %b\r\nContent-Length: %d\r\n\r\n" % (status, len(_RESPONSE_BODY)) + _RESPONSE_BODY
                )

    server = await asyncio.start_server(handle_connection, host, port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--host")
    parser.add_argument("--port", type=int)
    arguments = parser.parse_args()
    asyncio.run(_run_server(arguments.host, arguments.port))
