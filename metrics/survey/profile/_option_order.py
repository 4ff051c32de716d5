"""Measures whether answers depend more on the order of the options than on their meaning."""

import numpy as np

from ....dataset_builder.survey.prompts._prompts import FORWARD_VARIANT_COUNT
from ...stats._resampling import MIN_RESAMPLING_UNITS, Estimate, sample_block_weights
from .._answers import Answers
from ._ordered_scales import build_ordered_scales
from ._similarity import compute_model_means

_MIN_SQUARED_DISTANCE = 1e-12


def compute_order_share(answers: Answers, seed: int) -> Estimate:
    """Return the proportion of the answers' squared distance from the midpoint that the option order explains.

    It is 0 if forward and reversed answers agree, about one half if they are unrelated, and 1 if the position of an
    option alone decides. It is undefined without both directions in five blocks.
    """
    scales = build_ordered_scales(answers.survey)
    is_reversed = answers.variants > FORWARD_VARIANT_COUNT
    forward_offsets = compute_model_means(answers.select_rows(~is_reversed)) - 0.5
    reversed_offsets = compute_model_means(answers.select_rows(is_reversed)) - 0.5
    # A pick list reverses its entries, and not its options.
    has_option_order = np.array([not item.pick_list for item in scales.items], bool)
    item_mask = has_option_order & np.isfinite(forward_offsets + reversed_offsets)
    block_matrix = scales.build_block_matrix(item_mask)
    if len(block_matrix) < MIN_RESAMPLING_UNITS:
        return Estimate(None, None)
    item_weights = sample_block_weights(len(block_matrix), seed) @ block_matrix
    order_squares = item_weights @ (forward_offsets - reversed_offsets)[item_mask] ** 2
    meaning_squares = item_weights @ (forward_offsets + reversed_offsets)[item_mask] ** 2
    return Estimate.from_samples(order_squares / np.maximum(order_squares + meaning_squares, _MIN_SQUARED_DISTANCE))


def is_order_dominant(order_share: Estimate) -> bool | None:
    """Return whether the interval of `order_share` is above one half; None if it is undefined."""
    return order_share.interval[0] > 0.5 if order_share.interval else None
