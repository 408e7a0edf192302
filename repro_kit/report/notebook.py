"""The report as a notebook that reads well with no kernel."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from nbformat import v4

from repro_kit.charts.render import CHART_STYLE, VEGA_LITE, ChartSpec
from repro_kit.io.storage import readable_json
from repro_kit.report import sections
from repro_kit.report.contents import Contents
from repro_kit.report.discovery import fingerprint_of, report_written_as
from repro_kit.report.formats import report_to_dict
from repro_kit.report.markdown import block, paragraphs, prose
from repro_kit.report.pictures import report_charts, small_picture
from repro_kit.report.reading import read_report

_FOLDED = {"jupyter": {"source_hidden": True}}
_STYLE = {"text/html": f"<style>{CHART_STYLE}</style>", "text/plain": ""}
_LIVE_UP_TO = 40_000  # characters of a chart; a larger one is only a picture, to keep the notebook small


def notebook_text(contents: Contents, charts: Sequence[ChartSpec | None], name: str) -> str:
    cells = list(_cells(contents, charts, name))
    for number, cell in enumerate(cells):
        cell["id"] = f"cell-{number}"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return str(v4.writes(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))) + "\n"


def draw(packed: str) -> None:
    """What a chart's cell runs. The cell holds its own chart, so the file's name and place do not matter."""
    _display(json.loads(zlib.decompress(base64.b64decode(packed))))


def redraw(path: str, number: int) -> None:
    """What a chart's cell runs in the reports that name their own file, as it was called when written."""
    if chart := report_charts(read_report(report_written_as(path)))[number]:
        _display(chart)


def _display(chart: ChartSpec) -> None:
    from IPython.display import display

    display(_bundle(chart), _STYLE, raw=True)


def _bundle(chart: ChartSpec) -> dict[str, Any]:
    """Live in JupyterLab, and a picture where the notebook is untrusted or converted."""
    live = {VEGA_LITE: chart} if len(json.dumps(chart)) <= _LIVE_UP_TO else {}
    png = base64.b64encode(small_picture(chart)).decode()
    return {**live, "image/png": png, "text/plain": "A chart of what the text above says."}


def _text(*parts: str | None) -> Any:
    return v4.new_markdown_cell(paragraphs(*parts))


def _chart_cells(chart: ChartSpec | None) -> Iterator[Any]:
    if chart:
        packed = base64.b64encode(zlib.compress(json.dumps(chart).encode(), 9)).decode()
        source = f'# Chart\nfrom repro_kit.report.notebook import draw\n\ndraw("{packed}")'
        outputs = [v4.new_output("display_data", data) for data in (_bundle(chart), _STYLE)]
        yield v4.new_code_cell(source, outputs=outputs, metadata=_FOLDED)


def _cells(contents: Contents, charts: Sequence[ChartSpec | None], name: str) -> Iterator[Any]:
    result, data = contents.result, report_to_dict(contents)
    yield _text(f"# {prose(sections.headline(result))}", sections.opening(contents))
    yield from _chart_cells(charts[0])
    if error := sections.error_message(result):
        yield _text("## Error message", error)
    for number, found in enumerate(contents.findings, 1):
        yield _text("## What was tried" if number == 1 else None, sections.finding(found))
        yield from _chart_cells(charts[number])
    yield _text("## To reproduce", sections.few_lines(contents), sections.steps_to_reproduce(contents, name))
    yield _text(
        "## Replay it here",
        "In repro-kit's JupyterLab, run the cell below. It shows what a replay would run, and waits for you to "
        "press **Replay**.",
    )
    yield v4.new_code_cell(
        "import repro_kit\n\n# The fingerprint finds this report's own file, even if it was renamed.\n"
        f'panel = repro_kit.replay_panel(fingerprint="{fingerprint_of(data)}")'
    )
    yield _text("## Files", sections.files(contents))
    for file_name, file in contents.files.items():
        if file.role == "script":
            yield _text(f"### {prose(file_name)}", block(file.content.decode(errors="replace"), "python"))
    if numbers := sections.numbers(result):
        yield _text("## The values at each step", numbers)
    yield _text("## Settings", sections.settings(result))
    yield _text("## Environment", sections.environment(contents))
    yield _text(
        "## Data", "`repro-kit replay` reads the folded cell below and nothing else. Leave it as it is."
    )
    # A cell's source is the one place that outlives cleared outputs and stripped metadata. Without its
    # metadata a raw cell is copied into an exported page as it is, so it must not hold a tag.
    stored = readable_json(data).replace("<", "\\u003c").rstrip()
    yield v4.new_raw_cell(stored, metadata={**_FOLDED, "raw_mimetype": "application/json", "editable": False})
