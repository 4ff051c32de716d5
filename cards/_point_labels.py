"""Labels the points of a plot so that the labels overlap neither one another nor a point."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._plots import GREY

_FONT_SIZE = 8
# Lengths are in typographic points.
_CHARACTER_WIDTH, _LABEL_HEIGHT, _MARKER_RADIUS = 5.0, 10.0, 3.0
_DISTANCES = np.array([4, 12, 22, 34, 48, 64, 84])
_LINE_SAMPLE_COUNT = 30
_TURNS = np.radians([0, 30, -30, 60, -60, 90, -90, 120, -120, 150, -150, 180])


def add_point_labels(axes: Any, points: NDArray[np.float64], labels: Sequence[str], colors: Sequence[str]) -> None:
    """Write each of `labels` near its row of `points`, if possible clear of the lines from the first point.

    The position and limits of `axes` must be final. A label that had to move away gets a line to its point.
    """
    scale = 72 / axes.figure.dpi
    positions, (lower, upper) = axes.transData.transform(points) * scale, axes.bbox.get_points() * scale
    line_points = np.linspace(positions[0], positions, _LINE_SAMPLE_COUNT).reshape(-1, 2)
    # The rectangles that are taken, as centers and half sizes.
    centers, half_sizes = positions, np.full(positions.shape, _MARKER_RADIUS)
    for point, position, label, color in zip(points, positions, labels, colors, strict=True):
        half_size = np.array([_CHARACTER_WIDTH * len(label), _LABEL_HEIGHT]) / 2
        angles = np.arctan2(*(position - positions.mean(0))[::-1]) + _TURNS
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
        edge_offsets = np.clip(2 * directions, -1, 1) * half_size
        candidates = (position + edge_offsets + _DISTANCES[:, None, None] * directions).reshape(-1, 2)
        overlap_counts = (abs(candidates[:, None] - centers) < half_size + half_sizes).all(2).sum(1)
        is_outside = ((candidates - half_size < lower) | (candidates + half_size > upper)).any(1)
        covers_line = (abs(candidates[:, None] - line_points) < half_size).all(2).any(1)
        index = int(np.argmin(overlap_counts + covers_line / 2 + len(centers) * is_outside))
        centers, half_sizes = np.vstack([centers, candidates[index]]), np.vstack([half_sizes, half_size])
        if index >= len(_TURNS):
            line_end = np.clip(position, candidates[index] - half_size, candidates[index] + half_size)
            line = zip(point, axes.transData.inverted().transform(line_end / scale), strict=True)
            axes.plot(*line, color=GREY, linewidth=0.4)
        axes.text(
            *axes.transData.inverted().transform(candidates[index] / scale),
            label,
            color=color,
            size=_FONT_SIZE,
            ha="center",
            va="center",
            bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5},
        )
