"""Renders README.md, the card of a run or a comparison, with its images."""

import itertools

from ..dataset_builder._json import JsonObject
from ._cells import format_cells
from ._document import Report, ReportTable
from ._plots import render_figure
from ._templates import format_card, render_template

TAG = "whosevalues"
_HEADLINE_TABLE_PREFIXES = ("nearest-countries", "age-", "profiles-", "trend-", "discrepancy", "leaderboard")
_MAX_IMAGES = 2
_MAX_ROWS = 40
_MAX_COLUMNS = 5


def render_result_card(report: Report, metadata: JsonObject | None = None) -> dict[str, str | bytes]:
    """Return README.md and its PNG images, by file name. `metadata` is added to the card's front matter."""
    page_tables = [table for table in report.tables_by_name.values() if table.is_on_page]
    cells_by_title = {
        table.title: _format_headline_cells(table)
        for table in page_tables
        if table.name.startswith(_HEADLINE_TABLE_PREFIXES) and len(table.data) <= _MAX_ROWS
    }
    captioned_tables = [table for table in page_tables if table.card_data is not None]
    cells_by_title |= {table.title: format_cells(table, table.card_data) for table in captioned_tables}
    images: dict[str, str | bytes] = {}
    plotted_tables = {}
    for table in page_tables:
        if table.draw_figure and len(images) < _MAX_IMAGES:
            file_name = f"card-{len(images) + 1}.png"
            images[file_name] = render_figure(table.draw_figure(), "png", dpi=150)
            plotted_tables[file_name] = table
    front_matter: JsonObject = {"pretty_name": report.title, "tags": [TAG, "values", "evaluation"], **(metadata or {})}
    body = render_template(
        "result_card.md",
        report=report,
        cells_by_title=cells_by_title,
        captions_by_title={table.title: _format_card_caption(table) for table in captioned_tables},
        plotted_tables=plotted_tables,
    )
    return {"README.md": format_card(front_matter, body), **images}


def _format_card_caption(table: ReportTable) -> str:
    is_partial = table.card_data is not None and len(table.card_data) < len(table.data)
    return f"{table.caption} The report has further rows." if is_partial else table.caption


def _format_headline_cells(table: ReportTable) -> dict[str, list[str]]:
    columns = dict(itertools.islice(format_cells(table).items(), _MAX_COLUMNS))
    if "conditions" in table.data:
        columns["conditions"] = list(table.data["conditions"])
    return columns
