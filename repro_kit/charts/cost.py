"""Time or memory by step, over the baseline's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import altair as alt

from repro_kit.charts.render import WIDTH, ChartSpec, finished, plain_title
from repro_kit.charts.thinning import kept_positions
from repro_kit.core.curves import Curve

_HEIGHT = 220


class Line(NamedTuple):
    label: str
    curve: Curve
    colour: str


def cost_chart(metric: str, baseline: Line, runs: Sequence[Line]) -> ChartSpec:
    """Its axis starts at zero, so that a height shows a ratio."""
    lines = [baseline, *runs]
    unit = "round" if baseline.curve.split == "round" else "step"
    labels = [plain_title(line.label) for line in lines]
    rows: list[dict[str, Any]] = [
        {"run": label, unit: line.curve.x[at], "value": line.curve.y[at], "is_baseline": line is baseline}
        for label, line in zip(labels, lines, strict=True)
        for at in kept_positions(line.curve.y)
    ]
    legend = alt.Legend(title=None, orient="top", offset=6, symbolType="circle", labelLimit=WIDTH)
    chart = alt.Chart(alt.InlineData(rows)).encode(
        alt.X(f"{unit}:Q", title=unit).scale(zero=False, nice=False).axis(tickMinStep=1),
        alt.Y("value:Q", title=plain_title(metric)),
        alt.Color("run:N", legend=legend).scale(domain=labels, range=[line.colour for line in lines]),
        tooltip=["run:N", f"{unit}:Q", alt.Tooltip("value:Q", format=".3~g")],
    )
    wide = chart.transform_filter("datum.is_baseline").mark_line(strokeWidth=5)
    thin = chart.transform_filter("!datum.is_baseline").mark_line(
        strokeWidth=1.5, point=alt.OverlayMarkDef(size=14)
    )
    return finished(alt.layer(wide, thin).properties(width=WIDTH, height=_HEIGHT))
