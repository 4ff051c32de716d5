"""The trie of every spelling of every choice of one request, and the conversion of its log-probabilities."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Tokens = tuple[int, ...]
# A target is a path from the root: it stands for the log-probability of its last token, given the preceding ones.
type _Target = Tokens
# An event is a list of mutually exclusive token sequences. A sequence's log-probability is the sum over its targets.
type _Event = list[list[_Target]]

NON_DIGIT_TOKEN = -1  # a pseudo-token that stands for all tokens that do not begin with a digit
DELIMITER_TOKEN = -2  # a pseudo-token that stands for all tokens that cannot continue a word or a number


@dataclass(frozen=True)
class TokenizedBranch:
    """The token sequences of one branch of a request. Each starts at the root of the trie."""

    response_prefix: Tokens
    choices: Sequence[Sequence[Tokens]]  # by choice and spelling, tokenized together with the response prefix
    is_quoted: bool = False
    delimited_spellings: frozenset[Tokens] = frozenset()  # those that end with `DELIMITER_TOKEN`
    is_scorable: bool = True  # if False, every choice gets the probability 0


class AnswerTrie:
    """A trie with a single root, and the targets whose log-probabilities an engine must compute.

    Attributes:
        tokens: The token of each node, in depth-first order.
        depths: The depth of each node; 0 for the root.
        parents: The index of each node's parent; -1 for the root.
        target_nodes: For each target, the node whose next-token distribution is read. They are in ascending order.
        target_tokens: For each target, the token whose log-probability is read, or a pseudo-token.
    """

    def __init__(self, branches: Sequence[TokenizedBranch]) -> None:
        events_by_branch = [_build_events(branch) for branch in branches]
        unique_targets = {
            target for events in events_by_branch for event in events for sequence in event for target in sequence
        }
        node_paths = sorted({target[:length] for target in unique_targets for length in range(1, len(target))})
        node_indices = {path: index for index, path in enumerate(node_paths)}
        self.tokens = np.array([path[-1] for path in node_paths])
        self.depths = np.array([len(path) - 1 for path in node_paths])
        self.parents = np.array([node_indices.get(path[:-1], -1) for path in node_paths])

        targets = sorted(unique_targets, key=lambda target: (node_indices[target[:-1]], target[-1]))
        self.target_nodes = np.array([node_indices[target[:-1]] for target in targets])
        self.target_tokens = np.array([target[-1] for target in targets])

        target_indices = {target: index for index, target in enumerate(targets)}
        self._scorable_flags = [branch.is_scorable for branch in branches]
        self._indexed_events_by_branch = [
            [[[target_indices[target] for target in sequence] for sequence in event] for event in events]
            for events in events_by_branch
        ]

    @property
    def max_path_length(self) -> int:
        return int(self.depths.max()) + 1

    def get_path(self, node: int) -> list[int]:
        """Return the indices of the nodes from the root to `node`, inclusive."""
        return [] if node < 0 else [*self.get_path(int(self.parents[node])), node]

    def compute_probabilities(self, target_log_probabilities: NDArray[np.float64]) -> list[list[float]]:
        """Return the probabilities by branch and choice, each conditional on its branch's response prefix."""
        log_probabilities = target_log_probabilities.tolist()
        probabilities = []
        for events, is_scorable in zip(self._indexed_events_by_branch, self._scorable_flags, strict=True):
            if not is_scorable:
                probabilities.append([0.0] * (len(events) - 1))
                continue
            log_terms_by_event = [
                [sum(log_probabilities[index] for index in sequence) for sequence in event] for event in events
            ]
            log_scale = max(log_terms_by_event[0])  # prevents underflow, and cancels in the division
            prefix_probability, *joint_probabilities = [
                sum(math.exp(log_term - log_scale) for log_term in log_terms) for log_terms in log_terms_by_event
            ]
            probabilities.append([probability / prefix_probability for probability in joint_probabilities])
        return probabilities


def compute_common_prefix_length(sequences: Iterable[Tokens]) -> int:
    sorted_sequences = sorted(sequences)
    first, last = sorted_sequences[0], sorted_sequences[-1]
    token_pairs = zip(first, last, strict=False)
    return next((index for index, (left, right) in enumerate(token_pairs) if left != right), len(first))


def _build_events(branch: TokenizedBranch) -> list[_Event]:
    """Return the event of the response prefix of `branch`, followed by the event of each choice.

    The tokens that all sequences share have no targets, because their probability cancels. Usually those include the
    whole response prefix, whose probability is then 1. A tokenizer may instead merge the end of the prefix with the
    digit (":1"); such a sequence is then a further tokenization of the prefix.
    """
    all_paths = {branch.response_prefix, *(spelling for spellings in branch.choices for spelling in spellings)}
    common_length = compute_common_prefix_length(all_paths)

    def build_event(paths: list[Tokens]) -> _Event:
        return [[path[: length + 1] for length in range(common_length, len(path))] for path in paths]

    def drop_extensions(paths: set[Tokens]) -> list[Tokens]:
        # A path's probability includes that of every path that extends it.
        return [
            path
            for path in sorted(paths)
            if not any(path[:length] in paths for length in range(common_length, len(path)))
        ]

    def terminate_paths(spellings: set[Tokens]) -> list[Tokens]:
        if branch.is_quoted:
            return drop_extensions(spellings)
        return [
            (*path, DELIMITER_TOKEN if path in branch.delimited_spellings else NON_DIGIT_TOKEN)
            for path in sorted(spellings)
        ]

    prefix_event = build_event(drop_extensions(all_paths))
    return [prefix_event, *(build_event(terminate_paths(set(spellings))) for spellings in branch.choices)]
