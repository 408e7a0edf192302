"""Pasted logs: a small chart for each metric, with the runs laid over each other."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any, NamedTuple

import altair as alt

from repro_kit.charts.render import COLOURS, WIDTH, ChartSpec, finished, plain_title
from repro_kit.charts.thinning import kept_positions
from repro_kit.log_comparison.comparison import LogComparison
from repro_kit.logs import Series, metric_kind

MOST_METRICS = 8


class _Panel(NamedTuple):
    split: str
    metric: str
    axis: str


def logs_chart(comparison: LogComparison) -> ChartSpec | None:
    rows_of: dict[_Panel, list[dict[str, Any]]] = defaultdict(list)
    for run in comparison.runs:
        for series in run.series:
            panel = _Panel(series.split, series.metric, series.axis)
            rows_of[panel] += _rows(run.name, series) + _symptom_rows(run.name, series, comparison)
    if not rows_of:
        return None
    shown = sorted(rows_of, key=_known_and_training_first)[:MOST_METRICS]
    names = [run.name for run in comparison.runs]
    scale = alt.Scale(domain=names, range=[COLOURS[1], COLOURS[0], *COLOURS[2:]])
    colour = alt.Color("run:N", scale=scale, legend=alt.Legend(title=None, orient="top"))
    width = WIDTH // 2 if len(shown) > 1 else WIDTH
    charts, datasets = [], {}
    for index, panel in enumerate(shown):
        dataset = f"panel{index}"
        datasets[dataset] = rows_of[panel]
        title = f"{panel.split}: {plain_title(panel.metric)}"
        if marks := sorted({row["mark"] for row in rows_of[panel] if "mark" in row}):
            title += f" (upright lines: {', '.join(marks)})"
        charts.append(_curves(panel, dataset, colour).properties(width=width, height=150, title=title))
    return finished(alt.concat(*charts, columns=2)) | {"datasets": datasets}


def _known_and_training_first(panel: _Panel) -> tuple[bool, bool]:
    return metric_kind(panel.metric) == "other", panel.split != "train"


def _rows(run: str, series: Series) -> list[dict[str, Any]]:
    finite = [at for at in kept_positions(series.y) if math.isfinite(series.y[at])]
    nonfinite_x = [x for x, y in zip(series.x, series.y, strict=True) if not math.isfinite(y)]
    points = [{"run": run, "x": series.x[at], "y": series.y[at]} for at in finite]
    marks = [{"run": run, "x": nonfinite_x[at], "mark": "not finite"} for at in kept_positions(nonfinite_x)]
    return points + marks


def _symptom_rows(run: str, series: Series, comparison: LogComparison) -> list[dict[str, Any]]:
    """Each has its y, since a row without one breaks the line, as a NaN should."""
    return [
        {"run": run, "x": symptom.step, "y": series.y[series.x.index(symptom.step)], "mark": symptom.kind}
        for symptom in comparison.symptoms
        if symptom.kind != "nonfinite" and (symptom.split, symptom.metric) == (series.split, series.metric)
    ]


def _curves(panel: _Panel, dataset: str, colour: alt.Color) -> alt.LayerChart | alt.FacetChart:
    data = alt.Chart(alt.NamedData(dataset))
    x = alt.X("x:Q", title=panel.axis, scale=alt.Scale(zero=False))
    digits = alt.Axis(format=".6~g")  # Vega would round the label of a lone value to a whole number
    y = alt.Y("y:Q", title=plain_title(panel.metric), scale=alt.Scale(zero=False), axis=digits)
    dash = alt.StrokeDash("run:N", legend=None)  # so that equal curves both show
    line = data.mark_line(point=alt.OverlayMarkDef(size=18))
    rules = data.transform_filter("datum.mark").mark_rule(strokeDash=[2, 2])
    return alt.layer(
        line.encode(x, y, colour, dash, tooltip=["run:N", "x:Q", "y:Q"]), rules.encode(x, color=colour)
    )
