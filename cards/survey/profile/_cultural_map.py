"""The report table and the plot of the cultural map."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from ....metrics.survey.summaries._profile_summary import MapPoint
from ..._document import ReportTable
from ..._plots import GREY, SERIES_COLORS, SERIES_MARKERS, apply_plot_style, create_figure, truncate_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAP_AXIS_LABELS = {"xlabel": "survival to self-expression", "ylabel": "traditional to secular"}


def build_map_tables(points: Sequence[MapPoint]) -> list[ReportTable]:
    """Return the table of the cultural map; empty if there are no `points`."""
    if not points:
        return []
    data = pd.DataFrame(
        {"name": point.name, "kind": point.kind, "self-expression": point.self_expression, "secular": point.secular}
        for point in points
    )
    caption = (
        "Inglehart and Welzel's axes, from ten indicators. Response style is not removed here, so a model near the "
        "uniform answers may have no position of its own. Small marks are its variants, each with its reverse."
    )
    return [ReportTable("cultural-map", "The cultural map", caption, data, partial(_plot_cultural_map, points))]


@apply_plot_style
def _plot_cultural_map(points: Sequence[MapPoint]) -> Figure:
    def select_coordinates(kind: str, name: str | None = None) -> tuple[list[float], list[float]]:
        selected_points = [point for point in points if point.kind == kind and name in (None, point.name)]
        return [point.self_expression for point in selected_points], [point.secular for point in selected_points]

    model_names = [point.name for point in points if point.kind == "model"]
    figure = create_figure(4.8 + 0.2 * (len(model_names) // 2))
    axes = figure.subplots()
    for point in points:
        if point.kind == "country":
            axes.text(point.self_expression, point.secular, point.name, color=GREY, size=6, ha="center", va="center")
    axes.plot(*select_coordinates("country"), linestyle="none")  # text alone does not extend the axes
    for index, name in enumerate(model_names):
        marker, color = SERIES_MARKERS[index % len(SERIES_MARKERS)], SERIES_COLORS[index % len(SERIES_COLORS)]
        style, label = {"marker": marker, "color": color, "linestyle": "none"}, truncate_label(name)
        axes.plot(*select_coordinates("variant", name), markersize=3, alpha=0.6, **style)
        axes.plot(*select_coordinates("model", name), markersize=8, markeredgecolor="black", label=label, **style)
    axes.plot(*select_coordinates("uniform"), "x", color="black", label="uniform answers")
    axes.set(**MAP_AXIS_LABELS)
    figure.legend(loc="outside upper center", ncols=2, handletextpad=0.2)
    return figure
