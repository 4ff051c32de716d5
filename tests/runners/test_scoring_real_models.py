"""The score readout matches the reference forward pass on pretrained models."""

from dataclasses import replace

import pytest
from constants import SMOL
from reference_scoring import assert_matches_reference, build_sample_requests
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from whosevalues.runners.local._runner import LocalRunner


@pytest.mark.parametrize(
    ("model_id", "model_class", "expected_prompt_suffix", "expected_response_prefix"),
    [
        (SMOL, AutoModelForCausalLM, "<|im_end|>\n<|im_start|>assistant\n", '{"Q1":'),
        ("openai-community/gpt2", AutoModelForCausalLM, "numbers are:", ' {"Q1":'),
        ("google/flan-t5-small", AutoModelForSeq2SeqLM, "numbers are:", "Q1:"),
    ],
)
def test_scores_match_the_reference(model_id, model_class, expected_prompt_suffix, expected_response_prefix):
    # The reference needs a forward pass for every spelling, so only the first request keeps all its branches.
    requests = build_sample_requests()
    requests[1:] = [replace(request, queries=request.queries[-1:]) for request in requests[1:]]
    runner = LocalRunner(model_id, device="cpu")
    replies_by_index = dict(runner.run_requests(requests))
    replies = [replies_by_index[index] for index in range(len(requests))]
    assert runner.describe_model(None)["settings"]["dtype"] == "float32"
    assert len(runner.describe_model(None)["revision"]) == 40
    assert replies[0].rendered_prompt.endswith(expected_prompt_suffix)
    assert replies[0].response_prefixes[0] == expected_response_prefix
    model = model_class.from_pretrained(model_id, dtype="float32")
    assert_matches_reference(model, AutoTokenizer.from_pretrained(model_id), requests, replies)
