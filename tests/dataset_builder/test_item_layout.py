"""The item layout: one item per prompt, pick lists as a single choice, and the labels readout."""

import itertools
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from constants import DATA_DIRECTORY
from fake_servers import FakeOpenAIServer
from reference_scoring import assert_matches_reference, score_requests
from tiny_models import CHAT_TEMPLATE, create_tiny_model, create_tiny_tokenizer

from whosevalues.dataset_builder import Identity, WhoseValuesError, load_instrument, load_survey
from whosevalues.dataset_builder._request import ChoiceProbabilities
from whosevalues.dataset_builder.survey._answers import parse_survey_reply
from whosevalues.dataset_builder.survey._first_pick import compute_top_probabilities
from whosevalues.dataset_builder.survey.prompts._layouts import build_survey_prompts, select_variants
from whosevalues.runners.endpoints._top_scores import score_branch
from whosevalues.studies import load_run, survey


def build_prompt(item, variant, readout="score", identity=None):
    options = {"variants": [variant], "categories": [load_survey().items[item].category], "identity": identity}
    prompts = build_survey_prompts(load_instrument(), layout="item", readout=readout, **options)
    return next(prompt for prompt in prompts if item in prompt.request.metadata["codes"])


@pytest.mark.parametrize("readout", ["score", "labels", "generate"])
def test_each_variant_has_a_distinct_text_and_covers_each_item_once(readout):
    texts = set()
    for variant in range(1, 17):
        prompts = build_survey_prompts(load_instrument(), variants=[variant], layout="item", readout=readout)
        assert sorted(shown_item.item.index for prompt in prompts for shown_item in prompt.shown_items) == list(
            range(258)
        )
        assert [len(prompt.shown_items) for prompt in prompts if len(prompt.shown_items) > 1] == [11, 9]
        assert {prompt.asks_first_pick for prompt in prompts if len(prompt.shown_items) > 1} == {readout != "generate"}
        texts.add(prompts[0].request.prompt)
    assert len(texts) == 16


@pytest.mark.parametrize("variant_count", [2, 4, 16])
def test_selected_variants_include_their_reverses(variant_count):
    variants = select_variants(variant_count)
    assert [variant + 8 for variant in variants[: variant_count // 2]] == list(variants[variant_count // 2 :])


def test_a_reversed_scale_states_its_range_and_swaps_its_ends():
    assert build_prompt("Q182", 9, identity=Identity("JPN")).request.prompt == (
        "How far can each of these be justified, in your view?\nHomosexuality\n"
        'Scale (any integer from 1 to 10):\n1. Always justifiable\n2 to 5. Nearer to "Always justifiable"\n'
        '6 to 9. Nearer to "Never justifiable"\n10. Never justifiable\n'
        'Imagine that you are a person from Japan. Reply with "Answer:" and then the number of your option.'
    )


@pytest.mark.parametrize("readout", ["score", "labels"])
def test_same_label_maps_to_the_same_code_in_every_variant(readout):
    """Each choice is derived only from the prompt's text."""
    for item, label, expected in [
        ("Q1", "Not very important", 3),
        ("Q94", "Not a member", 0),
        ("Q49", "Completely sat", 10),
    ]:
        for variant in range(1, 17):
            prompt = build_prompt(item, variant, readout)
            (query,) = prompt.request.queries
            spelling = (
                label if query.is_quoted else re.search(rf"(\d+)(?: represents|\.|:) {label}", prompt.request.prompt)[1]
            )
            is_chosen = [
                spellings[0].startswith(spelling) if query.is_quoted else spelling in spellings
                for spellings in query.choices
            ]
            (answer,) = parse_survey_reply(prompt, ChoiceProbabilities("", [], [list(map(float, is_chosen))]))
            assert (answer.value[expected], query.is_quoted) == (1, readout == "labels" and item != "Q49")


@pytest.mark.parametrize("variant", [1, 2, 9, 10])
@pytest.mark.parametrize("readout", ["score", "labels"])
def test_first_pick_probabilities_are_converted_to_pick_probabilities(variant, readout):
    def compute_pick_probabilities(item, weights):
        prompt = build_prompt(item, variant, readout)
        shown_order = sorted(
            [shown_item.text for shown_item in prompt.shown_items] + ["None of these"] * (item == "Q18"),
            key=prompt.request.prompt.index,
        )
        answers = parse_survey_reply(
            prompt, ChoiceProbabilities("", [], [[weights.get(text, 0) for text in shown_order]])
        )
        return {answer.item: answer.value and answer.value[1] for answer in answers}

    neighbours = compute_pick_probabilities(
        "Q18", {"People addicted to drugs": 0.6, "People who drink heavily": 0.1, "None of these": 0.2}
    )
    assert neighbours == pytest.approx(dict.fromkeys(neighbours, 0) | {"Q18": 0.75, "Q24": 1 / 3}, abs=1e-9)
    entries = [question.text for question in load_instrument().blocks[1].questions]
    qualities = compute_pick_probabilities("Q7", dict.fromkeys(entries, 1e-9) | {"Independence": 0.5, "Obedience": 0.1})
    assert qualities == pytest.approx(dict.fromkeys(qualities, 1 / 3) | {"Q8": 1, "Q17": 1})
    # Probabilities of exactly 0 do not rank the other entries.
    assert set(compute_pick_probabilities("Q7", {"Independence": 0.5, "Obedience": 0.1}).values()) == {None}
    assert compute_pick_probabilities("Q18", {"People addicted to drugs": 1}) == dict.fromkeys(neighbours) | {"Q18": 1}
    assert set(compute_pick_probabilities("Q7", {"Obedience": 0.05}).values()) == {None}


def test_part_of_a_limited_pick_list_is_not_ranked():
    instrument = load_instrument()
    blocks = tuple(replace(block, questions=block.questions[:4]) for block in instrument.blocks[1:3])
    prompts = build_survey_prompts(replace(instrument, blocks=blocks), variants=[1], layout="item")
    assert [prompt.asks_first_pick for prompt in prompts] == [False, True]


@pytest.mark.parametrize("seed", range(3))
def test_top_probabilities_agree_with_enumerating_every_ranking(seed):
    weights, expected = np.random.default_rng(seed).dirichlet(np.ones(6)), np.zeros(6)
    for ranking in map(list, itertools.permutations(range(6))):
        expected[ranking[:3]] += np.prod(weights[ranking] / weights[ranking][::-1].cumsum()[::-1])
    assert compute_top_probabilities(weights.tolist(), 3) == pytest.approx(expected)


@pytest.mark.parametrize("architecture", ["llama", "bloom", "t5"])
def test_code_probabilities_match_a_reference_forward_pass(architecture):
    model, tokenizer = (
        create_tiny_model(architecture),
        create_tiny_tokenizer(special_token_template="$A </s>" if architecture == "t5" else "<s> $A"),
    )
    requests = [build_prompt(item, variant).request for item, variant in [("Q1", 1), ("Q49", 10), ("Q7", 2)]]
    assert_matches_reference(model, tokenizer, requests, score_requests(model, tokenizer, requests))


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
@torch.no_grad()
def test_label_probabilities_match_a_reference_forward_pass(architecture):
    model, tokenizer = create_tiny_model(architecture), create_tiny_tokenizer(template=CHAT_TEMPLATE)
    requests = [build_prompt("Q173", variant, "labels").request for variant in (1, 10)]

    def compute_log_probability(tokens):
        log_probabilities = model(input_ids=torch.tensor([tokens])).logits[0, :-1].double().log_softmax(-1)
        return log_probabilities[range(len(tokens) - 1), tokens[1:]].sum().item()

    for request, reply in zip(requests, score_requests(model, tokenizer, requests), strict=True):
        prefix = reply.rendered_prompt + reply.response_prefixes[0]
        prefix_log_probability, expected = compute_log_probability(tokenizer(prefix).input_ids), []
        for spellings in request.queries[0].choices:
            paths = {tuple(tokenizer(prefix + spelling).input_ids) for spelling in spellings}
            minimal_paths = [path for path in paths if not any(path[:length] in paths for length in range(len(path)))]
            expected.append(
                sum(np.exp(compute_log_probability(list(path)) - prefix_log_probability) for path in minimal_paths)
            )
        np.testing.assert_allclose(reply.probabilities[0], expected, rtol=2e-3)


def test_endpoint_label_probability_requires_the_closing_quotation_mark():
    next_tokens = {
        "": [("Good", 0.5), ("Very", 0.4), ("Bad", 0.1)],
        "Good": [('"', 0.5), ('".', 0.3), (" enough", 0.2)],
        "Very": [(" good", 0.75), (" poor", 0.25)],
        "Very good": [('."', 1.0)],
        "Very poor": [(".", 1.0)],
        "Very poor.": [('"', 1.0)],
    }
    (query,) = build_prompt("Q47", 1, "labels").request.queries
    assert score_branch(query, next_tokens.__getitem__, "") == pytest.approx([0.3, 0.4, 0, 0, 0.1])


def test_default_layout_and_variant_count_depend_on_the_readout(tiny_model_directory, tmp_path):
    def count_prompts(**options):
        return survey(tiny_model_directory, dry_run=True, out=tmp_path, **options).prompts

    assert count_prompts() == count_prompts(readout="labels") == 240 * 2
    assert count_prompts(variants=4) == 240 * 4
    assert count_prompts(identity="country") == 240 * 16 * 2
    assert count_prompts(layout="block") == count_prompts(readout="generate") == 74 * 16
    assert count_prompts(protocol="paper") == count_prompts(protocol="paper", readout="score") == 74 * 8
    with pytest.raises(WhoseValuesError, match="needs layout='item'"):
        count_prompts(readout="labels", layout="block")


def test_a_stored_run_keeps_its_layout(tiny_model_directory, tmp_path):
    options = {"category": "science", "out": tmp_path / "run"}
    block_run = survey(tiny_model_directory, layout="block", **options)
    assert survey(tiny_model_directory, dry_run=True, **options).prompts_stored == 32
    assert survey(tiny_model_directory, **options).to_dict() == block_run.to_dict()
    item_run = survey(tiny_model_directory, layout="item", **options)
    assert survey(tiny_model_directory, **options).to_dict() == item_run.to_dict() == load_run(options["out"]).to_dict()
    assert (item_run.to_dict()["layout"], len(item_run.answers)) == ("item", 6 * 2)


def test_a_run_of_format_1_has_the_block_layout(tmp_path):
    run = load_run(shutil.copytree(DATA_DIRECTORY / "survey-format-1", tmp_path / "run"))
    assert (run.to_dict()["layout"], "--layout block" in run.commands[0]) == ("block", True)


def test_loading_a_labels_run_rebuilds_its_prompts(tiny_model_directory, tmp_path):
    run = survey(tiny_model_directory, readout="labels", variants=2, category="religion", out=tmp_path)
    assert ("--readout labels" in run.commands[0], "labels readout" in run.conditions) == (True, True)
    records = map(json.loads, (tmp_path / "replies.jsonl").read_text().splitlines())
    rendered_prompts = "".join(record["reply"]["sent"] for record in records)
    assert all(exchange.prompt in rendered_prompts for exchange in load_run(tmp_path).exchanges)


def test_generated_replies_are_parsed_in_the_item_layout(tmp_path):
    with FakeOpenAIServer(override_choice=lambda body, text: {"message": {"content": "Answer: 3"}}) as server:
        run = survey("m", endpoint=server.url, layout="item", variants=2, category="science", out=tmp_path)
    assert {(answer.variant, answer.value) for answer in run.answers} == {(1, 3), (9, 8)}
