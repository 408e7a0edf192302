"""Runs over their baseline, and under that the gap on a log axis, where a bug too small to see shows."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt

from repro_kit.charts.render import BASELINE_COLOUR, COLOURS, WIDTH, ChartSpec, finished, plain_title
from repro_kit.charts.thinning import kept_positions
from repro_kit.compare.curve_gaps import deciding_metric, judged_values, tolerances
from repro_kit.compare.tolerance import training_distance
from repro_kit.core.curves import Curve, Curves, main_metric
from repro_kit.core.spec import Spec, change_words
from repro_kit.experiment.result import Result

_WARM_TO_COOL = tuple(COLOURS[index] for index in (0, 4, 3, 5, 2, 1))
Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class GoodSide:
    label: str
    curves: Curves
    tolerance: Mapping[str, Sequence[float]]  # of the judged metrics


@dataclass(frozen=True)
class Trace:
    label: str
    curves: Curves
    first_step: float | None = None
    is_bad: bool = False


def run_label(spec: Spec) -> str:
    return ", ".join(_label_parts(spec))


def _label_parts(spec: Spec) -> list[str]:
    flags = [name if value is True else f"{name}={value}" for name, value in spec.cached_op_flags.items()]
    mode = {True: flags or ["hybridized"], False: ["imperative"], None: flags}[spec.hybridize]
    split = [
        f"{name}={count}" for name in ("devices", "accumulate") if (count := getattr(spec, name) or 1) > 1
    ]
    variables = [f"{name}={value}" for name, value in (spec.env or {}).items()]
    return [spec.stack_name, *mode, *split, *variables, *(["GPU"] if spec.device == "gpu" else [])]


def result_trace(result: Result, label: str | None = None) -> Trace:
    run = result.recording
    label = label or run_label(run.spec if run else result.spec)
    is_bad = result.verdict in ("diverges", "crashes")
    return Trace(f"{label}: {result.verdict}", run.curves if run else {}, result.first_step, is_bad)


def good_side_label(result: Result) -> str:
    """Its stack and flags, and whatever else was changed to make it."""
    parts = _label_parts(result.good_side.spec) if result.good_side else []
    changes = {
        name.removeprefix("env."): value
        for name, value in result.against.items()
        if name not in ("mxnet", "gluonnlp")
    }
    return ", ".join(dict.fromkeys([*parts, *change_words(changes)]))


def opening_metric(result: Result) -> str | None:
    if result.good_side is None:
        return None
    return deciding_metric(result.recording.curves if result.recording else {}, result.good_side)


def result_chart(
    result: Result, traces: Sequence[Trace] | None = None, metric: str | None = None
) -> ChartSpec | None:
    """The result's own run over its baseline, or else `traces`."""
    if result.good_side is None or not result.good_side.bands:  # a snippet has no curve
        return None
    good = GoodSide(good_side_label(result), result.good_side.curves, tolerances(result.good_side))
    traces = [result_trace(result)] if traces is None else traces
    return overlay_chart(good, traces, metric or opening_metric(result))


def overlay_chart(good: GoodSide, traces: Sequence[Trace], metric: str | None = None) -> ChartSpec | None:
    metric = metric or main_metric(good.curves)
    if metric is None:
        return None
    curve = good.curves.get(metric, Curve((), ()))
    expected = dict(zip(curve.x, judged_values(curve), strict=True))
    tolerance = good.tolerance.get(metric)
    # A log axis has no place for 0, so gaps far inside the tolerance rest on its floor.
    narrowest = min([1.0, *(width for width in tolerance or [1e-5] if width > 0)])
    floor = 10.0 ** math.floor(math.log10(narrowest) - 3)
    rows: dict[str, Rows] = {"runs": [], "marks": [], "band": _band(good.label, curve, tolerance, floor)}
    drawn: list[Trace] = []
    for trace in (trace for trace in traces if metric in trace.curves):
        named = {"run": plain_title(trace.label), "order": len(drawn) + 1}
        points = [named | point for point in _points(trace.curves[metric], expected, floor)]
        marks = _marks(trace, trace.curves[metric])
        rows["runs"] += points
        rows["marks"] += [named | mark | {"row": row} for row, mark in enumerate(marks, len(rows["marks"]))]
        drawn += [trace] if points or marks else []
    colours = (*([BASELINE_COLOUR] if rows["band"] else []), *_colours(drawn))
    return _template(plain_title(metric), colours, tolerance is not None) | {"datasets": rows}


def _band(label: str, curve: Curve, tolerance: Sequence[float] | None, floor: float) -> Rows:
    named, rows = {"run": plain_title(f"good side: {label}"), "order": 0}, []
    for at in kept_positions(curve.y):
        value, allowed = curve.y[at], tolerance[at] if tolerance else 0.0
        if math.isfinite(value):
            rows.append(named | {"step": curve.x[at], "value": value})
            if tolerance and math.isfinite(allowed):
                spread = value * allowed if curve.role == "perplexity" else allowed
                rows[-1] |= dict(low=value - spread, high=value + spread, floor=floor, tolerance=allowed)
    return rows


def _points(curve: Curve, expected: Mapping[float, float], floor: float) -> Rows:
    gaps = [
        max(training_distance(value, expected[step]), floor) if step in expected else math.inf
        for step, value in zip(curve.x, judged_values(curve), strict=True)
    ]
    return [
        {"step": curve.x[at], "value": curve.y[at], "gap": gaps[at] if math.isfinite(gaps[at]) else None}
        for at in kept_positions(curve.y, gaps)
        if math.isfinite(curve.y[at])
    ]


def _marks(trace: Trace, curve: Curve) -> Rows:
    marks = {trace.first_step: "first bad step"}
    for step, value in zip(curve.x, curve.y, strict=True):
        if not math.isfinite(value):
            marks[step] = f"{value} from step"
            break
    return [{"step": step, "text": f"{words} {step:g}"} for step, words in marks.items() if step is not None]


def _colours(traces: Sequence[Trace]) -> tuple[str, ...]:
    """One each. A bad run takes the warmest that is left, and any other the coolest."""
    left, colours = list[str](), []
    for trace in traces:
        left = left or list(_WARM_TO_COOL)
        colours.append(left.pop(0 if trace.is_bad else -1))
    return tuple(colours)


@functools.lru_cache(maxsize=32)
def _template(metric: str, colours: tuple[str, ...], is_judged: bool) -> ChartSpec:
    """Building a chart costs a hundred times more than swapping its named data, so it is built once."""
    runs, band, marks = (alt.Chart(alt.NamedData(name)) for name in ("runs", "band", "marks"))
    # Beside a log axis, JupyterLab's Vega-Lite would stack an area's steps wherever two tolerances are equal.
    step = alt.X("step:Q", title="step", stack=None).scale(zero=False, nice=False).axis(tickMinStep=1)
    value = alt.Y("value:Q", title=metric, scale=alt.Scale(zero=False))
    colour = alt.Color(
        "run:N",
        sort=alt.EncodingSortField("order", op="min"),
        scale=alt.Scale(range=list(colours)),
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
    grey = "Grey is within the tolerance" if is_judged else "This metric is not judged"
    title = f"Gap to the good side. {grey}; 0 is drawn at the bottom."
    both = alt.vconcat(
        curves.properties(width=WIDTH, height=190), gaps.properties(width=WIDTH, height=140, title=title)
    )
    return finished(both.resolve_scale(x="shared", color="shared"))
