"""The ordered items of a survey, with each code mapped to a position on its item's scale."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ....dataset_builder.survey._survey import Item, Survey
from .._method import find_method


@dataclass(frozen=True, eq=False)
class OrderedScales:
    """The scales of the ordered items. Position 0 is the lowest value under the standard method."""

    items: tuple[Item, ...]  # in the order of every array that runs over ordered items
    block_indices: NDArray[np.intp]
    step_counts: NDArray[np.int64]  # the highest position of each item
    position_map: NDArray[np.float64]  # (ordered item, code, position): 1 where the code has that position

    def convert_to_positions(self, counts: NDArray[np.float64]) -> NDArray[np.float64]:
        """Map (..., item, code), recoded by the standard method, to (..., ordered item, position)."""
        ordered_counts = counts[..., [item.index for item in self.items], :]
        return np.einsum("...ic,icp->...ip", ordered_counts, self.position_map)

    def compute_means(self, distributions: NDArray[np.float64]) -> NDArray[np.float64]:
        """Map (..., ordered item, position) to each item's mean on a scale from 0 to 1."""
        return distributions @ np.arange(distributions.shape[-1]) / self.step_counts

    def get_end_codes(self, item: Item) -> tuple[int, int]:
        """Return the codes of the ordered `item` that are at 0 and at 1 on its scale."""
        positions = self.position_map[self.items.index(item)].argmax(-1)
        codes = sorted(item.offered, key=lambda code: positions[code])
        return codes[0], codes[-1]

    def build_block_matrix(self, item_mask: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Return the indicator matrix, with shape (block, selected item), of the blocks that have a selected item."""
        block_indices = self.block_indices[item_mask]
        return (np.unique(block_indices)[:, None] == block_indices).astype(float)


@cache
def build_ordered_scales(survey: Survey) -> OrderedScales:
    items = tuple(item for item in survey.items.values() if item.kind == "ordered")
    step_counts = np.array([len(item.offered) - 1 for item in items], int)
    method = find_method("standard", survey)
    feature_mask = method.build_feature_mask(items)
    code_positions = method.code_values[feature_mask] - method.scale_minimums[feature_mask, None]
    return OrderedScales(
        items=items,
        block_indices=np.unique([item.block for item in items], return_inverse=True)[1],
        step_counts=step_counts,
        position_map=(code_positions[..., None] == np.arange(step_counts.max(initial=0) + 1)).astype(float),
    )
