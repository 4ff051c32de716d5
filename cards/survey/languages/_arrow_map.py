"""The cultural map with an arrow from English to each language."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ....metrics.survey.profile._cultural_map import Coordinates, locate_countries
from ..._document import ReportTable
from ..._plots import BLUE, COLUMN_WIDTH, GREY, SERIES_COLORS, apply_plot_style, create_figure, truncate_label
from ..._point_labels import add_point_labels
from .._run import SurveyRun
from ..profile._cultural_map import MAP_AXIS_LABELS
from ._rows import MOVES_TOWARDS, LanguageRow, get_shift_verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_COLORED_LANGUAGES = 5
_MIN_UNMAGNIFIED_EXTENT = 0.6  # in map units; arrows that span less get a second, magnified panel
_MIN_EXTENT = 0.2
_MAX_LABEL_LENGTH = 16
_PANEL_HEIGHT, _AXIS_MARGIN, _LEGEND_HEIGHT = 3.6, 0.65, 0.5  # inches


@dataclass(frozen=True)
class _Arrow:
    name: str
    coordinates: Coordinates
    target_countries: list[str]
    verdict: str  # of the similarity shift


def build_arrow_map_tables(run: SurveyRun, languages: list[LanguageRow]) -> list[ReportTable]:
    """Return the table of the map; empty without an arrow. An arrow needs both ends, and neither like chance."""
    origin = run.value_profile.map_coordinates
    arrows = [
        _Arrow(language.name, coordinates, language.target_countries, get_shift_verdict(language.shift))
        for language in languages
        if language.result
        and not language.result.value_profile.like_chance
        and (coordinates := language.result.value_profile.map_coordinates)
    ]
    if run.value_profile.like_chance or not (origin and arrows):
        return []
    data = pd.DataFrame(
        [("English", *origin, None), *((arrow.name, *arrow.coordinates, arrow.verdict) for arrow in arrows)],
        columns=["language", "self-expression", "secular", "verdict of the shift"],
    )
    caption = (
        "Each arrow leads from English to a language; target countries are bold. The map has ten indicators and no "
        "interval, and keeps response style, so an arrow towards the uniform answers may be noise. A language that is "
        "like chance or lacks an indicator has no arrow."
    )
    uniform_coordinates = run.value_profile.uniform_map_coordinates
    draw_figure = partial(_plot_arrow_map, origin, arrows, locate_countries(run.aggregates), uniform_coordinates)
    return [ReportTable("language-map", "Languages on the cultural map", caption, data, draw_figure)]


@apply_plot_style
def _plot_arrow_map(
    origin: Coordinates, arrows: list[_Arrow], countries: Mapping[str, Coordinates], uniform: Coordinates | None
) -> Figure:
    from matplotlib.lines import Line2D

    points = np.array([origin, *(arrow.coordinates for arrow in arrows)])
    has_colors = len(arrows) <= _MAX_COLORED_LANGUAGES
    colors: list[str] = list(SERIES_COLORS[: len(arrows)]) if has_colors else [BLUE] * len(arrows)
    limits = [_compute_limits(np.array([*points, *countries.values(), uniform or origin]), margin=0.07)]
    if not has_colors or np.ptp(points, axis=0).max() < _MIN_UNMAGNIFIED_EXTENT:
        limits.append(_compute_limits(points, margin=0.12))

    # The panels have fixed positions, because the labels are laid out before the figure is drawn.
    panel_step = _PANEL_HEIGHT + _AXIS_MARGIN
    height = len(limits) * panel_step + _LEGEND_HEIGHT
    figure = create_figure(height, layout=None)
    for index, (lower, upper) in enumerate(limits):
        bottom = (len(limits) - 1 - index) * panel_step + _AXIS_MARGIN - 0.2
        left = _AXIS_MARGIN / COLUMN_WIDTH
        axes = figure.add_axes((left, bottom / height, 0.98 - left, _PANEL_HEIGHT / height))
        axes.set(xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]), **MAP_AXIS_LABELS)
        axes.locator_params(nbins=5)
        _draw_countries(axes, countries, arrows, colors)
        _draw_arrows(axes, origin, arrows, colors)
        axes.plot(*uniform or ([], []), "x", color="black")
        if index == len(limits) - 1:
            names = ["English", *(truncate_label(arrow.name, _MAX_LABEL_LENGTH) for arrow in arrows)]
            add_point_labels(axes, points, names, ["black", *(colors if has_colors else ["black"] * len(arrows))])
        else:
            (x_low, y_low), (x_high, y_high) = limits[-1]
            axes.fill_between([x_low, x_high], y_low, y_high, facecolor="none", edgecolor=GREY, linewidth=0.6)
        if index:
            axes.set_title("The box above, magnified", loc="left", pad=2)
    handles = [
        Line2D([], [], color="black", label="clear similarity shift"),
        Line2D([], [], color="black", linestyle=":", label="no clear similarity shift"),
        Line2D([], [], color="black", linestyle="none", marker="o", markersize=5, label="English"),
        Line2D([], [], color="black", linestyle="none", marker="x", label="uniform answers"),
    ]
    figure.legend(handles=handles, loc="upper center", ncols=2)
    return figure


def _compute_limits(points: NDArray[np.float64], margin: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the lower and upper corner of a square around `points`, so that no panel distorts a direction."""
    center = (points.min(0) + points.max(0)) / 2
    half_side = (0.5 + margin) * max(np.ptp(points, axis=0).max(), _MIN_EXTENT)
    return center - half_side, center + half_side


def _draw_countries(axes: Any, countries: Mapping[str, Coordinates], arrows: list[_Arrow], colors: list[str]) -> None:
    target_colors = {
        code: color for arrow, color in zip(arrows, colors, strict=True) for code in arrow.target_countries
    }
    (x_low, x_high), (y_low, y_high) = axes.get_xlim(), axes.get_ylim()
    for code, (x, y) in countries.items():
        if x_low < x < x_high and y_low < y < y_high:
            style = {"color": target_colors[code], "weight": "bold"} if code in target_colors else {"color": "#8c8c8c"}
            axes.text(x, y, code, size=6, ha="center", va="center", zorder=1, **style)


def _draw_arrows(axes: Any, origin: Coordinates, arrows: list[_Arrow], colors: list[str]) -> None:
    from matplotlib.patches import FancyArrowPatch

    for arrow, color in zip(arrows, colors, strict=True):
        is_clear = arrow.verdict == MOVES_TOWARDS
        line_style = {"linestyle": "-", "linewidth": 1.2} if is_clear else {"linestyle": ":", "linewidth": 0.9}
        axes.plot(*zip(origin, arrow.coordinates, strict=True), color=color, **line_style)
        if arrow.coordinates != origin:  # an arrow without a length has no direction
            head_style = {"arrowstyle": "-|>", "mutation_scale": 10, "shrinkA": 0, "shrinkB": 0, "linewidth": 0}
            axes.add_artist(FancyArrowPatch(origin, arrow.coordinates, color=color, zorder=2, **head_style))
    axes.plot(*origin, "o", color="black", markersize=5)
