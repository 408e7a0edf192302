"""Runs over their baseline, and under that the gap on a log axis, where a bug too small to see shows."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import altair as alt

from repro_kit.charts.render import BASELINE_COLOUR, COLOURS, WIDTH, ChartSpec, finished
from repro_kit.compare.band import gap, judged_values
from repro_kit.compare.points import tolerances
from repro_kit.curves import Curves, main_metric
from repro_kit.experiment.result import Result
from repro_kit.spec import Spec

T = TypeVar("T")
_MOST_POINTS = 400  # of one curve
_BASELINE = "baseline"
_WARM_TO_COOL = tuple(COLOURS[index] for index in (0, 4, 3, 5, 2, 1))
Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Trace:
    label: str
    curves: Curves
    first_step: float | None = None
    is_bad: bool = False


def run_label(spec: Spec) -> str:
    flags = [name if value is True else f"{name}={value}" for name, value in spec.cached_op_flags.items()]
    mode = {True: flags or ["hybridized"], False: ["imperative"], None: flags}[spec.hybridize]
    split = [
        f"{name}={count}" for name in ("devices", "accumulate") if (count := getattr(spec, name) or 1) > 1
    ]
    variables = [f"{name}={value}" for name, value in (spec.env or {}).items()]
    return ", ".join([spec.stack_name, *mode, *split, *variables, *(["GPU"] if spec.device == "gpu" else [])])


def result_trace(result: Result, label: str | None = None) -> Trace:
    run = result.recording
    label = label or run_label(run.spec if run else result.spec)
    is_bad = result.verdict in ("diverges", "crashes")
    return Trace(f"{label}: {result.verdict}", run.curves if run else {}, result.first_step, is_bad)


def result_chart(result: Result) -> ChartSpec | None:
    if result.good_side is None:
        return None
    return overlay_chart(result.good_side.curves, tolerances(result.good_side), [result_trace(result)])


def overlay_chart(
    baseline: Curves, tolerance: Mapping[str, Sequence[float]], traces: Sequence[Trace]
) -> ChartSpec | None:
    metric = main_metric(baseline)
    if metric is None or metric not in tolerance:
        return None
    good = baseline[metric]
    expected = dict(zip(good.x, judged_values(good), strict=True))
    # A log axis has no place for 0, so gaps far inside the tolerance rest on its floor.
    floor = 10.0 ** math.floor(
        math.log10(min([1.0, *(width for width in tolerance[metric] if width > 0)])) - 3
    )
    rows: dict[str, Rows] = {"runs": [], "marks": [], "band": []}
    for step, value, allowed in thinned(list(zip(good.x, good.y, tolerance[metric], strict=True))):
        if math.isfinite(value + allowed):
            spread = value * allowed if good.role == "perplexity" else allowed
            edges = {"low": value - spread, "high": value + spread, "floor": floor, "tolerance": allowed}
            rows["band"].append({"run": _BASELINE, "order": 0, "step": step, "value": value, **edges})
    for order, trace in enumerate(traces, 1):
        if (curve := trace.curves.get(metric)) is None:
            continue
        named = {"run": trace.label, "order": order}
        for step, value, judged in thinned(list(zip(curve.x, curve.y, judged_values(curve), strict=True))):
            distance = gap(judged, expected[step]) if step in expected else math.inf
            if math.isfinite(value):
                height = max(distance, floor) if math.isfinite(distance) else None
                rows["runs"].append({**named, "step": step, "value": value, "gap": height})
        lost = next(((x, y) for x, y in zip(curve.x, curve.y, strict=True) if not math.isfinite(y)), None)
        marks = {trace.first_step: "first bad step"} | ({lost[0]: f"{lost[1]} from step"} if lost else {})
        for marked, words in marks.items():
            if marked is not None:
                rows["marks"].append(
                    {**named, "step": marked, "text": f"{words} {marked:g}", "row": len(rows["marks"])}
                )
    drawn = [trace for trace in traces if metric in trace.curves]
    return _template(metric, _colours(drawn)) | {"datasets": rows}


def _colours(traces: Sequence[Trace]) -> tuple[str, ...]:
    """One each. A bad run takes the warmest that is left, and any other the coolest."""
    left, colours = list[str](), []
    for trace in traces:
        left = left or list(_WARM_TO_COOL)
        colours.append(left.pop(0 if trace.is_bad else -1))
    return tuple(colours)


def thinned(points: list[T]) -> list[T]:
    every = math.ceil(len(points) / _MOST_POINTS) or 1
    return [*points[:-1:every], *points[-1:]]


@functools.lru_cache(maxsize=32)
def _template(metric: str, colours: tuple[str, ...]) -> ChartSpec:
    """Building a chart costs a hundred times more than swapping its named data, so it is built once."""
    runs, band, marks = (alt.Chart(alt.NamedData(name)) for name in ("runs", "band", "marks"))
    # Beside a log axis, JupyterLab's Vega-Lite would stack an area's steps wherever two tolerances are equal.
    step = alt.X("step:Q", title="step", stack=None).scale(zero=False, nice=False).axis(tickMinStep=1)
    value = alt.Y("value:Q", title=metric, scale=alt.Scale(zero=False))
    colour = alt.Color(
        "run:N",
        sort=alt.EncodingSortField("order", op="min"),
        scale=alt.Scale(range=[BASELINE_COLOUR, *colours]),
        legend=alt.Legend(
            title=None, orient="top", direction="vertical", symbolType="circle", symbolOpacity=1
        ),
    )
    tooltip = [
        alt.Tooltip("run:N"),
        alt.Tooltip("step:Q"),
        alt.Tooltip("value:Q", format=".7~g"),
        alt.Tooltip("gap:Q", format=".2e"),
    ]
    lines = runs.mark_line(point=alt.OverlayMarkDef(size=22), strokeWidth=1.5).encode(
        step, color=colour, tooltip=tooltip
    )
    curves = alt.layer(
        band.mark_area(color=BASELINE_COLOUR, opacity=0.15).encode(
            step, alt.Y("low:Q", title=metric), y2="high:Q"
        ),
        band.mark_line(strokeWidth=5, opacity=0.35).encode(step, value, colour),
        lines.encode(value),
    )
    log_axis: dict[str, Any] = {
        "title": "gap (log scale)",
        "scale": alt.Scale(type="log"),
        "axis": alt.Axis(format=".0e", tickCount=5),
    }
    gaps = alt.layer(
        band.mark_area(color=BASELINE_COLOUR, opacity=0.15).encode(
            step, alt.Y("tolerance:Q", **log_axis), y2="floor:Q"
        ),
        lines.encode(alt.Y("gap:Q", **log_axis)),
        marks.mark_rule(strokeDash=[4, 3]).encode(step, color=colour),
        marks.mark_text(align="left", dx=6, y=128, dy=alt.expr("-13 * datum.row"), fontWeight="bold").encode(
            step, text="text:N", color=colour
        ),
    )
    title = "Gap to the baseline. Grey is within the tolerance; 0 is drawn at the bottom."
    both = alt.vconcat(
        curves.properties(width=WIDTH, height=190), gaps.properties(width=WIDTH, height=140, title=title)
    )
    return finished(both.resolve_scale(x="shared", color="shared"))
