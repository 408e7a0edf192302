"""The report as a notebook that reads well with no kernel."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator, Sequence
from typing import Any

from nbformat import v4

from repro_kit.charts.render import VEGA_LITE, ChartSpec, chart_bundle
from repro_kit.report import sections
from repro_kit.report.contents import Contents
from repro_kit.report.markdown import block, paragraphs, prose
from repro_kit.report.pictures import report_charts, small_picture
from repro_kit.report.reading import read_report
from repro_kit.storage import readable_json

_FOLDED = {"jupyter": {"source_hidden": True}}
_LIVE_UP_TO = 40_000  # characters of a chart; a larger one is only a picture, to keep the notebook small


def notebook_text(contents: Contents, charts: Sequence[ChartSpec | None], name: str) -> str:
    cells = list(_cells(contents, charts, name))
    for number, cell in enumerate(cells):
        cell["id"] = f"cell-{number}"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return str(v4.writes(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))) + "\n"


def redraw(path: str, number: int) -> None:
    """What a chart's cell runs, so that running a report or clearing its outputs loses nothing."""
    from IPython.display import display

    if chart := report_charts(read_report(path))[number]:
        display(_bundle(chart), raw=True)


def _bundle(chart: ChartSpec) -> dict[str, Any]:
    bundle = chart_bundle(chart, "A chart of what the text above says.", with_picture=False)
    bundle["image/png"] = base64.b64encode(small_picture(chart)).decode()
    if len(json.dumps(chart)) > _LIVE_UP_TO:
        del bundle[VEGA_LITE]
    return bundle


def _text(*parts: str | None) -> Any:
    return v4.new_markdown_cell(paragraphs(*parts))


def _chart_cells(charts: Sequence[ChartSpec | None], number: int, name: str) -> Iterator[Any]:
    if chart := charts[number]:
        source = (
            f"# Chart\nfrom repro_kit.report.notebook import redraw\n\nredraw({json.dumps(name)}, {number})"
        )
        output = v4.new_output("display_data", _bundle(chart))
        yield v4.new_code_cell(source, outputs=[output], metadata=_FOLDED)


def _cells(contents: Contents, charts: Sequence[ChartSpec | None], name: str) -> Iterator[Any]:
    result = contents.result
    yield _text(f"# {prose(sections.headline(result))}", sections.verdict(result))
    yield from _chart_cells(charts, 0, name)
    if error := sections.error_message(result):
        yield _text("## Error message", error)
    for number, found in enumerate(contents.findings, 1):
        yield _text("## What was tried" if number == 1 else None, sections.finding(found))
        yield from _chart_cells(charts, number, name)
    yield _text("## To reproduce", sections.steps_to_reproduce(contents, name))
    yield _text("## Files", sections.files(contents))
    for file_name, file in contents.files.items():
        if file.role == "script":
            yield _text(f"### {prose(file_name)}", block(file.content.decode(errors="replace"), "python"))
    if numbers := sections.numbers(result):
        yield _text("## Both curves", numbers)
    yield _text("## Settings", sections.settings(result))
    yield _text("## Environment", sections.environment(contents))
    yield _text(
        "## Data", "`repro-kit replay` reads the folded cell below and nothing else. Leave it as it is."
    )
    # A cell's source is the one place that outlives cleared outputs and stripped metadata. Without its
    # metadata a raw cell is copied into an exported page as it is, so it must not hold a tag.
    stored = readable_json(contents.to_dict()).replace("<", "\\u003c").rstrip()
    yield v4.new_raw_cell(stored, metadata={**_FOLDED, "raw_mimetype": "application/json", "editable": False})
