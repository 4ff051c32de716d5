"""The report sections of the measures in `MEASURES`."""

from collections.abc import Iterator
from functools import partial

from ...metrics.survey.measures._measure import MeasureTable
from ...metrics.survey.measures._registry import MEASURES
from .._document import ReportSection, ReportTable
from .._plots import PROPORTION_LIMITS, PlotSeries, plot_dots
from ._run import SurveyRun


def build_measure_sections(run: SurveyRun) -> Iterator[ReportSection]:
    """Yield a section for each registered measure."""
    for measure in MEASURES:
        value = run.measures[measure.name]
        tables = list(map(_convert_to_report_table, measure.build_tables(value, run.config)))
        yield ReportSection(measure.name, measure.title, tables, measure.describe(value))


def _convert_to_report_table(source: MeasureTable) -> ReportTable:
    data, draw_figure = source.table, None
    if source.proportion_label:
        label_column, value_column = data.columns[:2]
        series_list = [PlotSeries.from_column(data, value_column)]
        draw_figure = partial(
            plot_dots, data[label_column], series_list, source.proportion_label, limits=PROPORTION_LIMITS
        )
    return ReportTable(source.name, source.title, source.caption, data, draw_figure)
