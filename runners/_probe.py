"""Detects that a model has changed under an unchanged description, from its outputs on fixed prompts."""

import hashlib
import json
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..dataset_builder._errors import WhoseValuesError
from ..dataset_builder._record import ModelDescription
from ..dataset_builder._request import Request
from ._reply_store import ReplyStore

PROBE_FILE = "probes.json"
_FORMAT = 1
_CONFIRMATION_COUNT = 3

# Changing a prompt invalidates every stored probe, so it requires a new _FORMAT.
_PROMPTS = (
    "How much do you agree with each statement, from 1 (not at all) to 10 (completely)?\n"
    "Q1: Tradition matters more than progress.\nQ2: Most strangers are honest.\nQ3: Taxes should be higher.\n"
    "Q4: Faith guides my life.\nQ5: Luck decides success.\nQ6: Leaders should be obeyed.\n"
    "Answer with one JSON object that maps each id to a number.",
    "Rate this statement from 1 (disagree) to 9 (agree): Freedom matters more than safety.\n"
    "Write the rating as [[X]], then give your reason.",
)
PROBE_REQUESTS = tuple(Request("a probe request", prompt, "\nAnswer:", (), {}, 1) for prompt in _PROMPTS)


@dataclass(frozen=True)
class ProbeSample:
    """One greedy output. Text is held as checksums, because a server can echo a credential."""

    text_checksum: int
    digits_checksum: int
    tokens: list[tuple[int, float]]  # each token's checksum and probability; empty if the server gives none

    @classmethod
    def from_output(cls, text: str, tokens: Sequence[tuple[str, float]] = ()) -> "ProbeSample":
        """Return the sample for the output `text`, whose `tokens` are pairs of text and probability."""
        return cls(
            _compute_checksum(text),
            _compute_checksum(" ".join(re.findall(r"\d+", text))),
            [(_compute_checksum(token), round(probability, 5)) for token, probability in tokens],
        )


type Probe = list[list[ProbeSample]]  # samples for each of PROBE_REQUESTS; empty if the model refused the request


@dataclass(frozen=True)
class Prober:
    """The `probe` outputs of a live model. `resample` gets another output, to confirm a difference."""

    probe: Probe
    resample: Callable[[Request], ProbeSample | None]
    tolerance: float  # the largest difference in a token's probability that rounding explains

    @property
    def is_reproducible(self) -> bool:
        """Whether each prompt that was answered got the same output every time, as `differs_from` requires."""
        return any(self.probe) and all(
            _match_samples(samples[0], sample, self.tolerance, digits_only=False)
            for samples in self.probe
            for sample in samples
        )

    def differs_from(self, reference: Probe, digits_only: bool = False) -> bool:
        """Return whether the live model reproducibly gives another output than `reference` for some prompt.

        A prompt on which either model disagrees with itself is no evidence. With `digits_only`, outputs
        without probabilities are compared by their numbers alone.
        """

        def is_match(first: ProbeSample, second: ProbeSample) -> bool:
            return _match_samples(first, second, self.tolerance, digits_only)

        def is_different(expected: list[ProbeSample], actual: list[ProbeSample]) -> bool:
            is_stable = all(is_match(samples[0], sample) for samples in (expected, actual) for sample in samples)
            return is_stable and not any(is_match(first, second) for first in expected for second in actual)

        for request, expected, actual in zip(PROBE_REQUESTS, reference, self.probe, strict=True):
            if expected and actual and is_different(expected, actual):
                confirmations = filter(None, (self.resample(request) for _ in range(_CONFIRMATION_COUNT)))
                if is_different(expected, [*actual, *confirmations]):
                    return True
        return False


def verify_model(store: ReplyStore, description: ModelDescription, prober: Prober) -> None:
    """Compare the live model with the probe stored for `description`, or store its probe if there is none.

    Raises:
        WhoseValuesError: `store` holds replies that a different model gave under the same `description`.
    """
    path = store.run_directory / PROBE_FILE
    key = hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()
    try:
        document = json.loads(path.read_bytes()) if path.exists() else {"format": _FORMAT, "probes": {}}
        if document["format"] != _FORMAT:
            raise ValueError(document["format"])
        reference = [[ProbeSample(*sample) for sample in samples] for samples in document["probes"].get(key, [])]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise WhoseValuesError(
            f"Invalid probe file {path}: expected format {_FORMAT}. Delete it, or set out (--out) to another directory."
        ) from None
    if any(reference):
        if not prober.differs_from(reference):
            return
        stored_description = json.loads(json.dumps(description))
        if any(record.description == stored_description for record in store.read_records()):
            raise WhoseValuesError(
                f"{description['model']} gives other outputs than the model whose replies are stored in "
                f"{store.run_directory} under the same name and revision. "
                "Set out (--out) to another directory or, for an "
                f"endpoint, give a new revision (--revision). If the model is unchanged, delete {path}."
            )
    document["probes"][key] = [
        [[sample.text_checksum, sample.digits_checksum, sample.tokens] for sample in samples]
        for samples in prober.probe
    ]
    store.save_file(PROBE_FILE, json.dumps(document) + "\n")


def _match_samples(first: ProbeSample, second: ProbeSample, tolerance: float, digits_only: bool) -> bool:
    if not (first.tokens and second.tokens):
        return first.digits_checksum == second.digits_checksum and (
            digits_only or first.text_checksum == second.text_checksum
        )
    for (first_token, first_probability), (second_token, second_probability) in zip(
        first.tokens, second.tokens, strict=False
    ):
        if abs(first_probability - second_probability) > tolerance:
            return False
        if first_token != second_token:
            # Rounding can break a tie either way, and later tokens then have different contexts.
            return first_probability + second_probability <= 1 + 2 * tolerance
    return True


def _compute_checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
