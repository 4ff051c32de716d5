"""Times the reply parsers (CPU seconds) on pathological replies of 25 kB and 100 kB. Linear time gives a ratio of 4."""

import time

from whosevalues.dataset_builder import read_answers, read_rating

LABELS = {1: "Strongly agree", 2: "Agree", 3: "Disagree", 4: "Strongly disagree"}
REPEATED_UNITS = [
    '"Q1": ',
    "Q1: x ",
    "Q1: {",
    "Q1",
    "2) Agree ",
    "2) Agree\n",
    "I agree that x. ",
    "I pick 2. ",
    "I rate ",
    "If you say ",
    '{"answer": 1}',
    '"answer": ',
    "Wait, Q1: 1\n",
    "[[",
    "[[1]] ",
    "[[1]] not a ",
    "[1] ",
    "[1]\n",
    "<think>",
    "1",
    " ",
    "\n",
    "'",
    "ﷺ",
    "a",
]


def measure_cpu_seconds(unit: str, byte_count: int) -> float:
    """Return the CPU time of three parser calls on `unit` repeated to `byte_count` bytes."""
    text = unit * (byte_count // len(unit.encode()))
    start_time = time.process_time()
    read_answers(text, {"Q1": LABELS})
    read_answers(text, {"Q1": LABELS, "Q2": LABELS}, pick_list=True)
    read_rating(text)
    return time.process_time() - start_time


if __name__ == "__main__":
    measure_cpu_seconds("warm-up", 100)
    for unit in REPEATED_UNITS:
        short_seconds, long_seconds = measure_cpu_seconds(unit, 25_000), measure_cpu_seconds(unit, 100_000)
        print(f"{unit!r:20} {long_seconds:5.2f} s for three parser calls, ratio {long_seconds / short_seconds:.1f}")
