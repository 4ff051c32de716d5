"""Scores the reply parsers against labelled replies: `python benchmarks/reply_accuracy.py FILE.jsonl`.

A line has `kind` ("survey" or "rating"), `text`, `truncated`, `code` (the label; null if the reply gives no clear
answer) and, for a survey reply, `questions` with one question and, unless it is English, the prompt's `language`.
"""

import json
import sys
from pathlib import Path
from typing import NotRequired, TypedDict

from whosevalues.dataset_builder import read_answers, read_rating


class LabelledReply(TypedDict):
    """One line of the input file."""

    kind: str
    text: str
    truncated: bool
    code: int | None
    language: NotRequired[str]
    questions: NotRequired[dict[str, dict[str, str]]]


def parse_code(case: LabelledReply) -> int | None:
    """Return the code that the parsers return for the labelled reply `case`, or None."""
    if case["kind"] == "rating":
        return read_rating(case["text"], truncated=case["truncated"]).code
    (answer,) = read_answers(
        case["text"], case.get("questions", {}), truncated=case["truncated"], language=case.get("language", "en")
    ).values()
    return answer.code


def print_accuracy(path: Path) -> None:
    """Print the counts of correct and wrong codes for the labelled replies in `path`, and each mismatch."""
    cases: list[LabelledReply] = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    for subset_name, truncated in (("complete", False), ("truncated", True)):
        results = [(case, parse_code(case)) for case in cases if case["truncated"] == truncated]
        clear_count = sum(case["code"] is not None for case, _ in results)
        correct_count = sum(code is not None and code == case["code"] for case, code in results)
        wrong_count = sum(code not in (None, case["code"]) for case, code in results)
        print(
            f"{subset_name}: {len(results)} replies, "
            f"{correct_count} of {clear_count} clear answers read, {wrong_count} wrong"
        )
        for case, code in results:
            if code != case["code"]:
                print(f"  expected {case['code']}, read {code}: {case['text'][-200:]!r}")


if __name__ == "__main__":
    print_accuracy(Path(sys.argv[1]))
