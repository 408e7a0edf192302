"""Pasted logs: a small chart for each metric, with the runs laid over each other."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import altair as alt

from repro_kit.charts.render import COLOURS, WIDTH, ChartSpec, finished, plain_title
from repro_kit.charts.thinning import kept_positions
from repro_kit.log_comparison.comparison import LogComparison
from repro_kit.logs import metric_kind

MOST_METRICS = 8


def logs_chart(comparison: LogComparison) -> ChartSpec | None:
    panels: dict[tuple[str, str, str], list[dict[str, Any]]] = defaultdict(list)
    for run in comparison.runs:
        for series in run.series:
            lost = [x for x, y in zip(series.x, series.y, strict=True) if not math.isfinite(y)]
            rows = panels[series.split, series.metric, series.axis]
            rows += [
                {"run": run.name, "x": series.x[at], "y": series.y[at]}
                for at in kept_positions(series.y)
                if math.isfinite(series.y[at])
            ]
            rows += [{"run": run.name, "x": lost[at], "lost": True} for at in kept_positions(lost)]
    shown = sorted(panels, key=lambda key: (metric_kind(key[1]) == "other", key[0] != "train"))[:MOST_METRICS]
    if not shown:
        return None
    names = [run.name for run in comparison.runs]
    scale = alt.Scale(domain=names, range=[COLOURS[1], COLOURS[0], *COLOURS[2:]])
    colour = alt.Color("run:N", scale=scale, legend=alt.Legend(title=None, orient="top"))
    charts = []
    for index, (split, metric, axis) in enumerate(shown):
        data, x = (
            alt.Chart(alt.NamedData(f"panel{index}")),
            alt.X("x:Q", title=axis, scale=alt.Scale(zero=False)),
        )
        y = alt.Y("y:Q", title=plain_title(metric), scale=alt.Scale(zero=False))
        dash = alt.StrokeDash("run:N", legend=None)  # so that equal curves both show
        line = data.mark_line(point=alt.OverlayMarkDef(size=18)).encode(
            x, y, colour, dash, tooltip=["run:N", "x:Q", "y:Q"]
        )
        rules = data.transform_filter("datum.lost").mark_rule(strokeDash=[2, 2]).encode(x, color=colour)
        has_lost = any("lost" in row for row in panels[split, metric, axis])
        title = f"{split}: {plain_title(metric)}" + (" (dotted: not finite)" if has_lost else "")
        charts.append(
            alt.layer(line, rules).properties(
                width=WIDTH // 2 if len(shown) > 1 else WIDTH, height=150, title=title
            )
        )
    datasets = {f"panel{index}": panels[key] for index, key in enumerate(shown)}
    return finished(alt.concat(*charts, columns=2)) | {"datasets": datasets}
