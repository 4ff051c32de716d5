"""Samples each row's next token with that row's own random number generator."""

from collections.abc import Sequence

import numpy as np
import torch

from ....dataset_builder._errors import WhoseValuesError
from .._inference import NON_FINITE_LOGITS_MESSAGE

_BUCKET_SIZE = 256


def sample_next_tokens(logits: torch.Tensor, temperature: float, rngs: Sequence[np.random.Generator]) -> list[int]:
    """Return one token for each row of `logits`, sampled exactly from the whole vocabulary; greedy at `temperature` 0.

    The Gumbel-max trick selects a bucket of tokens, then a token in it. The shape of a batch changes the last digits of
    the logits, which would often change a sample from the cumulative distribution, but almost never an argmax. The two
    stages need far fewer random numbers than one for every token.
    """
    logits = logits.float()
    row_maxima = logits.max(-1, keepdim=True)
    if not row_maxima.values.isfinite().all():
        raise WhoseValuesError(NON_FINITE_LOGITS_MESSAGE)
    if temperature == 0:
        return row_maxima.indices[:, 0].tolist()
    row_count, vocabulary_size = logits.shape
    scaled_logits = torch.nn.functional.pad(
        (logits - row_maxima.values) / temperature, (0, -vocabulary_size % _BUCKET_SIZE), value=-np.inf
    )
    bucket_logits = scaled_logits.view(row_count, -1, _BUCKET_SIZE)
    bucket_count = bucket_logits.shape[1]
    noise = np.array([rng.gumbel(size=bucket_count + _BUCKET_SIZE) for rng in rngs])
    noise = torch.as_tensor(noise, dtype=torch.float32).to(logits.device)
    bucket_indices = (bucket_logits.logsumexp(-1) + noise[:, :bucket_count]).argmax(-1)
    selected_logits = bucket_logits[torch.arange(row_count, device=logits.device), bucket_indices]
    offsets = (selected_logits + noise[:, bucket_count:]).argmax(-1)
    return (bucket_indices * _BUCKET_SIZE + offsets).tolist()
