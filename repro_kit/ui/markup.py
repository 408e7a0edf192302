"""Answers as HTML. All text is escaped, since logs and reports come from strangers.

Styles are written on each element, so that they hold where a notebook's style sheets are stripped.
"""

from __future__ import annotations

import base64
import math
import os
import re
from collections.abc import Iterable, Sequence
from html import escape
from urllib.parse import quote

from repro_kit.charts.render import VERDICT_COLOURS
from repro_kit.compare.curve_gaps import lay_over
from repro_kit.experiment.result import Result
from repro_kit.investigate.explain.result import REPRODUCER
from repro_kit.ui.answers import ERROR, Answer
from repro_kit.ui.kernel import is_colab

QUIET = "opacity:0.8;font-size:92%"
ALARM = "color:var(--jp-error-color1,#D32F2F)"
_UPSTREAM_LINK = re.compile(r"https://github\.com/(?:apache|dmlc)/[\w./-]*\w")
_LINK_STYLE = "color:var(--jp-content-link-color,#1976D2);text-decoration:underline"
_BADGE_COLOURS = VERDICT_COLOURS | {ERROR: "#C62828", "solved": "#007A5A"}
# The selection stays, for a browser that keeps its clipboard from the page.
_COPY = (
    "const text=this.parentNode.querySelector('pre');this.parentNode.querySelector('details').open=true;"
    "getSelection().selectAllChildren(text);"
    "navigator.clipboard.writeText(text.textContent).then(()=>{this.textContent='Copied'})"
)


def framed(*parts: str, classes: str = "") -> str:
    # JupyterLab would typeset whatever stands between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore {classes}" style="max-width:900px">{"".join(parts)}</div>'
    )


def paragraph(text: str, style: str = "", opening: str = "") -> str:
    """`opening` is HTML."""
    linked = _UPSTREAM_LINK.sub(
        lambda link: f'<a href="{link[0]}" target="_blank" style="{_LINK_STYLE}">{link[0]}</a>', escape(text)
    )
    look = f"white-space:pre-wrap;overflow-wrap:anywhere;margin:4px 0;line-height:1.45;{style}"
    return f'<p style="{look}">{opening}{linked}</p>' if text or opening else ""


def preformatted(text: str) -> str:
    look = "white-space:pre-wrap;word-break:normal;margin:6px 0;padding:6px 8px;line-height:1.35"
    return f'<pre style="{look};background-color:rgba(128,128,128,0.12)">{escape(text)}</pre>' if text else ""


def badge(name: str) -> str:
    ink = "black" if name == "drifts" else "white"
    look = f"background-color:{_BADGE_COLOURS.get(name, '#6E6E6E')};color:{ink};padding:2px 10px;border-radius:10px"
    return f'<b class="repro-badge" style="{look};white-space:nowrap">{escape(name)}</b> ' if name else ""


def banner(text: str) -> str:
    look = "padding:4px 10px;border-left:4px solid #E69F00;background-color:rgba(230,159,0,0.16)"
    return paragraph(text, look)


def heading(text: str) -> str:
    return paragraph(text, "font-weight:bold;font-size:110%;margin-top:12px")


def folded(title: str, body: str, *, is_open: bool = False, scrolls: bool = True) -> str:
    scrolling = f'<div style="max-height:240px;overflow:auto">{body}</div>' if scrolls else body
    tag = "<details open>" if is_open else "<details>"
    return f'{tag}<summary style="cursor:pointer">{escape(title)}</summary>{scrolling}</details>'


def html_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    look = "margin-left:0;white-space:nowrap"  # or 3.1e-06 breaks at its minus
    return f'<table style="{look}"><thead>{line("th", header)}</thead>{body}</table>'


def image(png: bytes, text: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return (
        f'<div style="max-width:740px"><img alt="{escape(text)}" style="max-width:100%" src="{source}"></div>'
    )


def verdict_html(answer: Answer) -> str:
    """What stands above the chart."""
    return "".join(
        [
            paragraph(
                answer.text, "font-size:110%;margin:6px 0" if answer.badge else "", badge(answer.badge)
            ),
            preformatted(answer.listing),
            paragraph(answer.scope, QUIET),
            preformatted(answer.command) if answer.result is None else "",
            *(paragraph(note, QUIET) for note in answer.notes),
            *(_links(title, path) for title, path in answer.links.items()),
            _to_copy(answer.to_copy),
        ]
    )


def details_html(answer: Answer, metric: str | None) -> str:
    """What stands below the chart."""
    result = answer.result
    return "".join(
        [
            preformatted(answer.command) if result else "",
            *(
                folded(title, preformatted(text), is_open=True, scrolls=title != REPRODUCER)
                for title, text in answer.details.items()
            ),
            _steps(result, metric) if result else "",
        ]
    )


def _links(title: str, path: str) -> str:
    if is_colab():
        return paragraph(f"The {title} is {os.path.abspath(path)}. Download it from Colab's Files pane.")
    address, name = quote(os.path.relpath(path)), escape(os.path.basename(path))
    opens = f'<a href="{address}" style="{_LINK_STYLE}">{escape(path)}</a>'
    saves = f'<a href="{address}" download="{name}" style="{_LINK_STYLE}">download</a>'
    return paragraph("", opening=f"The {escape(title)}: {opens} ({saves})")


def _to_copy(text: str) -> str:
    look = "jupyter-button repro-copy"
    button = f'<button class="{look}" style="margin:4px 0;width:auto" onclick="{_COPY}">Copy the issue text</button>'
    return f"<div>{button}{folded('The issue text', preformatted(text))}</div>" if text else ""


def _steps(result: Result, metric: str | None) -> str:
    """A step with no value is left empty, so that it cannot be taken for a NaN."""
    run, baseline = result.recording, result.good_side
    if run is None or not run.curves:
        return ""
    metric = metric if metric and metric in run.curves else next(iter(run.curves))
    own = {name: _numbers(zip(c.x, c.y, strict=True), ".6g") for name, c in run.curves.items()}
    columns = [(metric, own.pop(metric))]
    if baseline and (good := baseline.curves.get(metric)):
        columns.append(("good side", _numbers(zip(good.x, good.y, strict=True), ".6g")))
    if baseline and metric in baseline.bands:
        points = lay_over(metric, run.curves[metric], baseline)
        columns.append(("gap", _numbers(((p.step, p.gap) for p in points), ".1e")))
        columns.append(("tolerance", _numbers(((p.step, p.tolerance) for p in points), ".1e")))
    columns += own.items()
    steps = sorted({step for _, column in columns for step in column})
    rows = ([f"{step:.10g}", *(column.get(step, "") for _, column in columns)] for step in steps)
    cost = f"{run.seconds:.1f} s" + (f", {run.memory_mb:.0f} MB" if run.memory_mb else "")
    title = "Steps, each from the same weights" if result.free_runs else "Steps"
    return folded(f"{title} ({cost})", html_table(["step", *(name for name, _ in columns)], rows))


def _numbers(points: Iterable[tuple[float, float]], form: str) -> dict[float, str]:
    return {step: "NaN" if math.isnan(value) else format(value, form) for step, value in points}
