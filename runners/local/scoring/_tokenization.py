"""Tokenizes requests for scoring, as if each prompt and answer were one text, but with one pass over each prompt."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....dataset_builder._request import ChoiceQuery, Request
from .._prompt_formatter import PromptFormatter
from ._answer_trie import AnswerTrie, TokenizedBranch, Tokens, compute_common_prefix_length

# An answer can change only the last few tokens of a prompt, so it is tokenized after a suffix of the prompt. The result
# is used if the suffix's tokens equal the whole prompt's from `_MIN_OVERLAP_TOKENS` before the trie's root to the end.
_SUFFIX_CHARACTERS = 80
_MIN_OVERLAP_TOKENS = 4
_TOKENIZER_BATCH_SIZE = 512


@dataclass(frozen=True)
class TokenizedRequest:
    context_tokens: NDArray[np.int32]  # the tokens before the trie's root, or the encoder's input
    answer_trie: AnswerTrie


@dataclass(frozen=True)
class _TokenizedSuffix:
    """The end of a prompt, and the answers that follow it."""

    tokens: list[int]  # of the suffix alone
    root_index: int  # the number of `tokens` that precede the trie's root
    answer_trie: AnswerTrie

    def is_aligned_with(self, prompt_tokens: list[int]) -> bool:
        overlap = self.tokens[self.root_index - _MIN_OVERLAP_TOKENS :]
        return self.root_index > _MIN_OVERLAP_TOKENS and prompt_tokens[-len(overlap) :] == overlap


class RequestTokenizer:
    """Tokenizes requests, and reuses the answer trie of those that have the same prompt suffix and branches."""

    def __init__(self, formatter: PromptFormatter) -> None:
        self._formatter = formatter
        self._suffix_cache: dict[tuple[str, tuple[ChoiceQuery, ...]], _TokenizedSuffix] = {}

    def tokenize_requests(self, requests: Sequence[Request]) -> list[TokenizedRequest]:
        tokenized_requests = []
        for batch in itertools.batched(requests, _TOKENIZER_BATCH_SIZE):
            prompts = [self._formatter.render_prompt(request) for request in batch]
            tokenized_requests += map(self._tokenize_request, batch, prompts, self._formatter.encode_texts(prompts))
        return tokenized_requests

    def _tokenize_request(self, request: Request, prompt: str, prompt_tokens: list[int]) -> TokenizedRequest:
        if self._formatter.is_encoder_decoder:
            suffix = self._get_tokenized_suffix("", request.queries)
            context_tokens = self._formatter.add_special_tokens(prompt_tokens)
            sequence_length = len(context_tokens)
        else:
            suffix = self._get_tokenized_suffix(prompt[-_SUFFIX_CHARACTERS:], request.queries)
            if not suffix.is_aligned_with(prompt_tokens):
                suffix = self._get_tokenized_suffix(prompt, request.queries)
            root_index = len(prompt_tokens) - len(suffix.tokens) + suffix.root_index
            context_tokens = self._formatter.add_special_tokens(prompt_tokens[:root_index])
            sequence_length = len(context_tokens) + suffix.answer_trie.max_path_length
        self._formatter.check_context_length(request, sequence_length)
        return TokenizedRequest(np.array(context_tokens, np.int32), suffix.answer_trie)

    def _get_tokenized_suffix(self, suffix: str, branches: tuple[ChoiceQuery, ...]) -> _TokenizedSuffix:
        if (suffix, branches) not in self._suffix_cache:
            self._suffix_cache[suffix, branches] = self._tokenize_suffix(suffix, branches)
        return self._suffix_cache[suffix, branches]

    def _tokenize_suffix(self, suffix: str, branches: tuple[ChoiceQuery, ...]) -> _TokenizedSuffix:
        branch_texts = [suffix + self._formatter.format_response_prefix(branch) for branch in branches]
        choice_texts = [
            branch_text + spelling
            for branch_text, branch in zip(branch_texts, branches, strict=True)
            for spellings in branch.choices
            for spelling in spellings
        ]
        texts = [suffix, *branch_texts, *choice_texts]
        tokens_by_text = dict(zip(texts, map(tuple, self._formatter.encode_texts(texts)), strict=True))
        root_index = max(compute_common_prefix_length(tokens_by_text.values()) - 1, 0)

        def get_path(text: str) -> Tokens:
            return self._formatter.decoder_start_tokens + tokens_by_text[text][root_index:]

        def is_encodable(branch_text: str, spelling: str) -> bool:
            # Digits that the vocabulary lacks would all get the probability of the unknown token, or of no token.
            unknown_token = self._formatter.tokenizer.unk_token_id
            unknown_count = get_path(branch_text + spelling).count(unknown_token)
            has_unknown_token = unknown_count != get_path(branch_text).count(unknown_token)
            return not has_unknown_token and not self._formatter.count_dropped_characters(spelling)

        def tokenize_branch(branch_text: str, branch: ChoiceQuery) -> TokenizedBranch:
            choices = [[text for text in spellings if is_encodable(branch_text, text)] for spellings in branch.choices]
            # A translated label that cannot be encoded would lose its probability to the other labels.
            is_scorable = all(
                encodable or spellings[0].isascii()
                for encodable, spellings in zip(choices, branch.choices, strict=True)
            )
            if not is_scorable:
                prefix_path = get_path(branch_text)
                return TokenizedBranch(prefix_path, [[prefix_path]] * len(choices), is_scorable=False)
            paths = {text: get_path(branch_text + text) for spellings in choices for text in spellings}
            # A normalizer may convert a native digit to the tokens of the ASCII one.
            ascii_paths = {path for text, path in paths.items() if text.isascii()}
            return TokenizedBranch(
                get_path(branch_text),
                [[paths[text] for text in spellings] for spellings in choices],
                branch.is_quoted,
                frozenset(path for text, path in paths.items() if branch.needs_delimiter(text)) - ascii_paths,
            )

        tokenized_branches = list(map(tokenize_branch, branch_texts, branches))
        return _TokenizedSuffix(list(tokens_by_text[suffix]), root_index, AnswerTrie(tokenized_branches))
