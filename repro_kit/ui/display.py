"""How results look in a notebook. All text is escaped, since logs and reports come from strangers."""

from __future__ import annotations

import base64
import html
import re
from typing import Any

from repro_kit.charts.investigation import investigation_chart
from repro_kit.charts.logs import logs_chart
from repro_kit.charts.overlay import result_chart
from repro_kit.charts.render import VERDICT_COLOURS, ChartSpec, picture
from repro_kit.compare.logs.comparison import LogComparison
from repro_kit.experiment.result import Result
from repro_kit.investigate.interface import SearchResult
from repro_kit.investigate.locate.result import Location
from repro_kit.report import Replay

_UPSTREAM_LINK = re.compile(r"https://github\.com/(?:apache|dmlc)/[\w./-]*\w")
# JupyterLab would typeset whatever stands between two dollar signs.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


def bundle(thing: object) -> dict[str, Any]:
    """One self-contained output. The words follow the picture, unless that may fill the screen."""
    chart, image = chart_of(thing), ""
    if chart:
        encoded = base64.b64encode(picture(chart)).decode()
        image = (
            f'<img alt="A chart of the result" style="max-width:720px" src="data:image/png;base64,{encoded}">'
        )
    words = text_bundle(thing)
    text = words["text/html"]
    return words | {"text/html": text + image if isinstance(thing, Location) else image + text}


def chart_of(thing: object) -> ChartSpec | None:
    if isinstance(thing, Result):
        return result_chart(thing)
    if isinstance(thing, Replay):
        return thing.chart()
    if isinstance(thing, LogComparison):
        return logs_chart(thing)
    return investigation_chart(thing.to_dict()) if isinstance(thing, SearchResult) else None


def text_bundle(thing: object, *, table_open: bool = False) -> dict[str, Any]:
    if isinstance(thing, Result):
        body = _result_html(thing, table_open)
    elif isinstance(thing, SearchResult):
        found = thing.to_dict()
        body = paragraph(found["summary"]) + _code(found["command"])
    elif isinstance(thing, LogComparison):
        body = _code(thing.describe())
    else:
        body = paragraph(str(thing))
    return {
        "text/html": f'<div class="{_NO_MATHS}" style="max-width:860px">{body}</div>',
        "text/plain": str(thing),
    }


def paragraph(text: str, style: str = "") -> str:
    linked = _UPSTREAM_LINK.sub(
        lambda link: f'<a href="{link[0]}" target="_blank" style="text-decoration:underline">{link[0]}</a>',
        html.escape(text),
    )
    return f'<p style="white-space:pre-wrap;margin:4px 0;line-height:1.45;{style}">{linked}</p>'


def _code(text: str) -> str:
    style = (
        "white-space:pre-wrap;word-break:normal;margin:6px 0;padding:6px 8px;"
        "background-color:rgba(128,128,128,0.12)"
    )
    return f'<pre style="{style}">{html.escape(text)}</pre>'


def _result_html(result: Result, table_open: bool) -> str:
    badge = (
        f"background-color:{VERDICT_COLOURS[result.verdict]};color:white;padding:2px 10px;border-radius:10px"
    )
    parts = [
        f'<p style="font-size:110%;margin:6px 0"><b style="{badge}">{result.verdict}</b> ',
        f"{html.escape(result.finding)}</p>",
        paragraph(result.scope, "opacity:0.8;font-size:92%"),
        _code(result.command),
    ]
    run = result.recording
    if run and run.details:
        parts.append(_folded("The error and the last output", _code(run.details), is_open=True))
    if run and run.curves:
        formats = {"gap": "{:.1e}".format, "tolerance": "{:.1e}".format}
        table = (
            result.table()
            .reset_index()
            .to_html(index=False, na_rep="", border=0, formatters=formats, float_format="{:.6g}".format)
        )
        table = table.replace("<td>", '<td style="white-space:nowrap">')  # or 3.1e-06 breaks at its minus
        cost = f"{run.seconds:.1f} s" + (f", {run.memory_mb:.0f} MB" if run.memory_mb else "")
        parts.append(_folded(f"Steps ({cost})", table, is_open=table_open))
    return "".join(parts)


def _folded(title: str, body: str, *, is_open: bool) -> str:
    scrolling = f'<div style="max-height:190px;overflow:auto;white-space:nowrap">{body}</div>'
    return f"<details{' open' * is_open}><summary>{title}</summary>{scrolling}</details>"
