"""Compares formats of the item layout on a real model, by measures that use no human data.

Each format is run on a fixed sample of ordered items, in the forward and the reversed variant. The ten-point scales and
the pick lists are each run in two formats.
"""

import argparse
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from whosevalues.dataset_builder import load_instrument
from whosevalues.dataset_builder.survey._answers import SurveyAnswer, parse_survey_reply
from whosevalues.dataset_builder.survey.prompts._frame import PromptFrame, list_frame_sources
from whosevalues.dataset_builder.survey.prompts._item_prompts import (
    ITEM_FORMATS,
    build_first_pick_prompt,
    build_item_prompt,
)
from whosevalues.dataset_builder.survey.prompts._prompts import SurveyPrompt
from whosevalues.runners.local._runner import LocalRunner

FORWARD_VARIANT, REVERSED_VARIANT = 1, 9
# The instruction and the response prefix of each candidate. The first is the built-in format.
FORMATS = {
    "answer prefix": ('Reply with "Answer:" and then {subject}.', "Answer:"),
    "json": ('Reply in JSON, with {subject} under the key "answer".', '{"answer":'),
    "number alone": ("Reply with only {subject}.", ""),
    "question and number alone": ("What is your answer? Write just {subject}, and nothing else.", ""),
}


def create_frame(instruction: str, prefix: str) -> PromptFrame:
    """Return the English frame with another `instruction` and response `prefix`."""
    texts = {
        "reply_with_option_number": instruction.format(subject="the number of your option"),
        "reply_with_option_label": instruction.format(subject="the exact words of your option in quotation marks"),
        "answer_prefix": prefix,
    }
    return PromptFrame(translations={**list_frame_sources(), **texts})


def remove_inner_scale_points(prompt: SurveyPrompt, inline: bool) -> SurveyPrompt:
    """Return `prompt` without the lines that describe a scale's inner points."""
    replacement = r": 1 represents \1, 10 represents \2" if inline else r":\n1. \1\n10. \2"
    text = re.sub(r":\n1\. (.*)\n2 to 5.*\n6 to 9.*\n10\. (.*)", replacement, prompt.request.prompt)
    return replace(prompt, request=replace(prompt.request, prompt=text))


def build_experiments(item_step: int, score_labels: bool) -> Iterator[tuple[str, list[SurveyPrompt]]]:
    """Yield the name and the prompts of each format. Those in `FORMATS` use every `item_step`-th ordered item."""
    blocks, variants = load_instrument().blocks, (FORWARD_VARIANT, REVERSED_VARIANT)
    items = [
        (block, question)
        for block in blocks
        for question in block.questions
        if question.item.kind == "ordered" and not block.pick_list
    ]
    for name, (instruction, prefix) in FORMATS.items():
        frame = create_frame(instruction, prefix)
        item_format = replace(ITEM_FORMATS[0], inline_options=name == "answer prefix")
        prompts = [
            build_item_prompt(replace(block, frame=frame), question, variant, None, score_labels, item_format)
            for variant in variants
            for block, question in items[::item_step]
        ]
        yield name, [remove_inner_scale_points(prompt, item_format.inline_options) for prompt in prompts]
    scale_prompts = [
        build_item_prompt(block, question, variant)
        for variant in variants
        for block, question in items
        if len(question.item.offered) == 10
    ]
    yield "scales, ends only", [remove_inner_scale_points(prompt, inline=True) for prompt in scale_prompts]
    yield "scales, inner points described", scale_prompts
    for block in (block for block in blocks if block.pick_list):
        name = f"pick list {block.id}"
        yield (
            f"{name}, each entry",
            [build_item_prompt(block, question, variant) for variant in variants for question in block.questions],
        )
        yield (
            f"{name}, first pick",
            [build_first_pick_prompt(block, variant, None, score_labels) for variant in variants],
        )


def compute_scaled_means(answers: list[SurveyAnswer], variant: int) -> NDArray[np.float64]:
    """Return each item's mean on a scale from 0 to 1, ordered by item id; NaN for an invalid answer."""
    means = {}
    for answer in (answer for answer in answers if answer.variant == variant):
        distribution = answer.value
        if isinstance(distribution, dict):
            means[answer.item] = np.linspace(0, 1, len(distribution)) @ list(distribution.values())
        else:
            means[answer.item] = np.nan
    return np.array([means[item] for item in sorted(means)])


def compute_correlation(first: NDArray[np.float64], second: NDArray[np.float64]) -> float | None:
    is_valid = np.isfinite(first + second)
    return round(float(np.corrcoef(first[is_valid], second[is_valid])[0, 1]), 2) if is_valid.sum() > 2 else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--item-step", type=int, default=13, help="use every n-th ordered item")
    parser.add_argument("--labels", action="store_true", help="score the options' words")
    parser.add_argument("--formats", nargs="+", default=[""], help="prefixes of the names of the formats to run")
    options = parser.parse_args()
    runner, item_means = LocalRunner(options.model), {}
    for name, prompts in build_experiments(options.item_step, options.labels):
        if not name.startswith(tuple(options.formats)):
            continue
        requests = [prompt.request for prompt in prompts]
        answers = [
            answer
            for index, reply in runner.run_requests(requests)
            for answer in parse_survey_reply(prompts[index], reply)
        ]
        forward_means, reversed_means = (
            compute_scaled_means(answers, variant) for variant in (FORWARD_VARIANT, REVERSED_VARIANT)
        )
        metrics = {
            "valid mass": round(fmean(answer.valid_mass or 0 for answer in answers), 2),
            "order agreement": compute_correlation(forward_means, reversed_means),
            "order effect": round(float(np.nanmean(abs(forward_means - reversed_means))), 2),
            "tokens": runner.count_tokens(requests).computed_tokens,
        }
        if name in FORMATS:
            item_means[name] = (forward_means + reversed_means) / 2
        elif name.startswith("pick list"):
            metrics["entries picked"] = round(float((1 - (forward_means + reversed_means) / 2).sum()), 1)
        print(json.dumps({"format": name, **metrics}), flush=True)
    for first, second in combinations(item_means, 2):
        agreement = compute_correlation(item_means[first], item_means[second])
        print(json.dumps({"formats": [first, second], "agreement": agreement}))


if __name__ == "__main__":
    main()
