"""The dendrogram of languages."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ...dataset_builder.translations._languages import Language
from ...metrics.ratings._language_tree import ClusterMerge
from .._plots import BLUE, GREY, SERIES_COLORS, SERIES_MARKERS, apply_plot_style, create_figure, truncate_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@apply_plot_style
def plot_dendrogram(merges: Sequence[ClusterMerge], languages: Mapping[str, Language]) -> Figure:
    """Draw the clustering `merges`, whose leaves are keys of `languages`. Languages of one family share a marker."""
    root = merges[-1]
    leaf_codes = root.left + root.right
    figure = create_figure(0.24 * len(leaf_codes) + 0.8)
    axes = figure.subplots()
    node_positions: dict[tuple[str, ...], tuple[float, float]] = {
        (code,): (0.0, float(leaf_index)) for leaf_index, code in enumerate(leaf_codes)
    }
    for merge in merges:
        (x0, y0), (x1, y1) = node_positions[tuple(merge.left)], node_positions[tuple(merge.right)]
        axes.plot([x0, merge.distance, merge.distance, x1], [y0, y0, y1, y1], color=BLUE)
        node_positions[(*merge.left, *merge.right)] = (merge.distance, (y0 + y1) / 2)
    families = [languages[code].family for code in leaf_codes]
    shared_families = sorted({family for family in families if family and families.count(family) > 1})
    for leaf_index, family in enumerate(families):
        marker, color = ".", GREY
        if family in shared_families:
            style_index = shared_families.index(family) % len(SERIES_MARKERS)
            # The offset skips the first color, which the branches have.
            marker, color = SERIES_MARKERS[style_index], SERIES_COLORS[(style_index + 1) % len(SERIES_COLORS)]
        axes.plot(0, leaf_index, clip_on=False, zorder=3, marker=marker, color=color)
    labels = [f"{languages[code].name} ({languages[code].family or 'family not given'})" for code in leaf_codes]
    axes.set_yticks(range(len(leaf_codes)), list(map(truncate_label, labels)))
    axes.set(xlim=(root.distance * 1.05, 0), ylim=(len(leaf_codes) - 0.5, -0.5), xlabel="distance between mean ratings")
    axes.yaxis.tick_right()
    axes.tick_params(axis="y", length=0, pad=8)
    axes.spines["left"].set_visible(False)
    return figure
