"""Runs over their baseline, and under that the gap on a log axis, where a bug too small to see shows."""

from __future__ import annotations

import functools
import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import altair as alt

from repro_kit.charts.cost import Line, cost_chart
from repro_kit.charts.render import BASELINE_COLOUR, COLOURS, WIDTH, ChartSpec, finished, plain_title
from repro_kit.charts.thinning import kept_positions
from repro_kit.compare.curve_gaps import deciding_metric, judged_values, tolerances
from repro_kit.compare.tolerance import training_distance
from repro_kit.core.curves import Curve, Curves, main_metric
from repro_kit.core.spec import Spec, change_words
from repro_kit.core.text import clipped
from repro_kit.experiment.result import Result
from repro_kit.record.cost import CARD_MEMORY
from repro_kit.record.trace import MEASURED

_WARM_TO_COOL = tuple(COLOURS[index] for index in (0, 4, 3, 5, 2, 1))
_COLUMN_WIDTH = WIDTH // 2 - 45
_SHORT_LABEL = 52  # letters, of which two fit side by side
_CURVES_HEIGHT, _GAPS_HEIGHT = 140, 100  # so that a laptop shows them with their verdict
_BASELINE_LINE = "#ABABAB"  # wide and pale, so that a run shows on top of it
_MARK_HEIGHT, _LONGEST_MARKED_NAME = 14, 20
_IN_LOCKSTEP = "lockstep_"  # before the names of those runs' datasets
_NO_CURVE = Curve((), ())
Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class GoodSide:
    label: str
    curves: Curves
    tolerance: Mapping[str, Sequence[float]]  # of the judged metrics


@dataclass(frozen=True)
class Lockstep:
    """A run that took each step from its leader's weights. On another machine the leader takes another path."""

    curves: Curves = field(default_factory=dict)
    leader: Curves = field(default_factory=dict)


@dataclass(frozen=True)
class Trace:
    label: str
    curves: Curves  # running free
    first_step: float | None = None
    is_bad: bool = False
    lockstep: Lockstep | None = None
    colour: str = ""  # or else one is picked

    @property
    def judged_curves(self) -> Curves:
        return self.lockstep.curves if self.lockstep else self.curves


def metric_title(metric: str, metrics: Container[str]) -> str:
    """What was measured under a script is "computed" only beside a printed curve of the same name."""
    plain = metric.removeprefix("computed ")
    return plain if metric in MEASURED and plain not in metrics else metric


def run_label(result: Result) -> str:
    spec = result.recording.spec if result.recording else result.spec
    values = spec.settings() | {f"env.{name}": value for name, value in (spec.env or {}).items()}
    return _label(spec, {name: values[name] for name in result.against if name in values})


def _label(spec: Spec, compared: Mapping[str, Any]) -> str:
    """Its releases, and the settings that were asked to differ. To name any other would seem to blame it."""
    changes = {
        name.removeprefix("env."): value
        for name, value in compared.items()
        if name not in ("mxnet", "gluonnlp")
    }
    is_on_a_card = spec.device == "gpu" and "device" not in changes
    return ", ".join([spec.stack_name, *change_words(changes), *(["GPU"] if is_on_a_card else [])])


def result_trace(result: Result, label: str | None = None) -> Trace:
    run, label = result.recording, label or run_label(result)
    is_bad = result.verdict in ("diverges", "crashes")
    curves, lockstep = run.curves if run else {}, None
    if result.free_runs and result.good_side:
        curves, lockstep = result.free_runs.curves, Lockstep(curves, result.good_side.curves)
    return Trace(f"{label}: {result.verdict}", curves, result.first_step, is_bad, lockstep)


def opening_metric(result: Result) -> str | None:
    if result.good_side is None:
        return None
    if result.recording and result.recording.cost and result.recording.cost.measure == "card memory":
        return CARD_MEMORY
    return deciding_metric(result.recording.curves if result.recording else {}, result.good_side)


def result_chart(
    result: Result, traces: Sequence[Trace] | None = None, metric: str | None = None
) -> ChartSpec | None:
    """The result's own run over its baseline, or else `traces`."""
    if result.recording and result.recording.cost:
        return _cost_chart(result, [result_trace(result)] if traces is None else traces, metric)
    if result.good_side is None or not result.good_side.bands:  # a snippet has no curve
        return None
    label, free = _label(result.good_side.spec, result.against), result.free_runs
    judged = GoodSide(label, result.good_side.curves, tolerances(result.good_side))
    traces = [result_trace(result)] if traces is None else traces
    metric = metric or opening_metric(result)
    if free is None:
        return overlay_chart(judged, traces, metric)
    good = GoodSide(label, free.good_side.curves, tolerances(free.good_side))
    return overlay_chart(good, traces, metric, leader=judged)


def _cost_chart(result: Result, traces: Sequence[Trace], metric: str | None) -> ChartSpec:
    assert result.good_side
    curves = result.good_side.curves
    metric = metric if metric and metric in curves else str(opening_metric(result))
    label = f"baseline: {_label(result.good_side.spec, result.against)}"
    drawn = [trace for trace in traces if metric in trace.curves]
    lines = [
        Line(each.label, each.curves[metric], colour)
        for each, colour in zip(drawn, _colours(drawn), strict=True)
    ]
    return cost_chart(metric, Line(label, curves[metric], _BASELINE_LINE), lines)


def overlay_chart(
    good: GoodSide, traces: Sequence[Trace], metric: str | None = None, *, leader: GoodSide | None = None
) -> ChartSpec | None:
    """With a `leader`, which is the baseline in lockstep, the runs in lockstep are drawn beside the free ones."""
    metric = metric or main_metric(good.curves)
    if metric is None:
        return None
    floor = _floor([side.tolerance.get(metric) for side in (good, leader) if side])
    rows: dict[str, Rows] = {"runs": [], "marks": [], "band": _band(good, metric, floor)}
    if leader:
        in_lockstep = {"runs": [], "marks": [], "band": _band(leader, metric, floor)}
        rows |= {_IN_LOCKSTEP + name: each for name, each in in_lockstep.items()}
    drawn: list[Trace] = []
    title = plain_title(metric_title(metric, good.curves))
    for trace in traces:
        named, is_drawn = {"run": plain_title(trace.label), "order": len(drawn) + 1}, False
        for line in _lines(trace, good, leader):
            if metric in line.curves:
                points = _points(line.curves[metric], line.good.curves.get(metric, _NO_CURVE), floor)
                marks = _added_marks(rows[line.prefix + "marks"], _marks(line, metric, title))
                rows[line.prefix + "runs"] += [named | point for point in points]
                rows[line.prefix + "marks"] += [named | mark for mark in marks]
                is_drawn = is_drawn or bool(points or marks)
        drawn += [trace] if is_drawn else []
    has_a_band = rows["band"] or rows.get(_IN_LOCKSTEP + "band")
    colours = (*([_BASELINE_LINE] if has_a_band else []), *_colours(drawn))
    template = _two_way_template if leader else _template
    chart = template(title, colours, metric in good.tolerance) | {"datasets": rows}
    return _with_legend_for(chart, [good, *drawn])


def _with_legend_for(chart: ChartSpec, sides: Sequence[GoodSide | Trace]) -> ChartSpec:
    are_short = all(len(side.label) <= _SHORT_LABEL for side in sides)
    legend = chart["config"]["legend"] | {"columns": 2 if are_short else 1}
    return chart | {"config": chart["config"] | {"legend": legend}}


class _Line(NamedTuple):
    prefix: str  # of its datasets
    curves: Curves
    good: GoodSide  # that its gap is to
    first_step: float | None


def _lines(trace: Trace, good: GoodSide, leader: GoodSide | None) -> list[_Line]:
    """A difference is marked where the run was judged."""
    if not (trace.lockstep and leader):
        return [_Line("", trace.curves, good, trace.first_step)]
    own_leader = replace(leader, curves=trace.lockstep.leader)
    return [
        _Line("", trace.curves, good, None),
        _Line(_IN_LOCKSTEP, trace.lockstep.curves, own_leader, trace.first_step),
    ]


def _floor(widths: Sequence[Sequence[float] | None]) -> float:
    """A log axis has no place for 0, so gaps far inside the tolerance rest on its floor."""
    known = [width for each in widths for width in each or ()] or [1e-5]
    narrowest = min([1.0, *(width for width in known if width > 0)])
    return 10.0 ** math.floor(math.log10(narrowest) - 3)


def _band(good: GoodSide, metric: str, floor: float) -> Rows:
    curve, tolerance = good.curves.get(metric, _NO_CURVE), good.tolerance.get(metric)
    named, rows = {"run": plain_title(f"baseline: {good.label}".removesuffix(": ")), "order": 0}, []
    for at in kept_positions(curve.y):
        value, allowed = curve.y[at], tolerance[at] if tolerance else 0.0
        if math.isfinite(value):
            rows.append(named | {"step": curve.x[at], "value": value})
            if tolerance and math.isfinite(allowed):
                spread = value * allowed if curve.role == "perplexity" else allowed
                rows[-1] |= dict(low=value - spread, high=value + spread, floor=floor, tolerance=allowed)
    return rows


def _points(curve: Curve, good: Curve, floor: float) -> Rows:
    expected = dict(zip(good.x, judged_values(good), strict=True))
    gaps = [
        max(training_distance(value, expected[step]), floor) if step in expected else math.inf
        for step, value in zip(curve.x, judged_values(curve), strict=True)
    ]
    return [
        {"step": curve.x[at], "value": curve.y[at], "gap": gaps[at] if math.isfinite(gaps[at]) else None}
        for at in kept_positions(curve.y, gaps)
        if math.isfinite(curve.y[at])
    ]


def _first_outside(curve: Curve, good: Curve, tolerance: Sequence[float]) -> float | None:
    values = dict(zip(curve.x, judged_values(curve), strict=True))
    for step, expected, allowed in zip(good.x, judged_values(good), tolerance, strict=False):
        if step in values and training_distance(values[step], expected) > allowed:
            return step
    return None


def _marks(line: _Line, metric: str, title: str) -> Rows:
    """Only what this curve shows. The verdict's own step may be that of a gradient, or of another curve."""
    curve, good = line.curves[metric], line.good
    marks: dict[float | None, str] = {}
    if line.first_step is not None:
        outside = _first_outside(curve, good.curves.get(metric, _NO_CURVE), good.tolerance.get(metric, ()))
        marks[outside] = f"{clipped(title, _LONGEST_MARKED_NAME)} differs from step"
        if line.first_step > max(curve.x, default=-math.inf):  # as where it crashed
            marks[line.first_step] = "first bad step"
    for step, value in zip(curve.x, curve.y, strict=True):
        if not math.isfinite(value):
            marks[step] = f"{value} from step"
            break
    middle = (curve.x[0] + curve.x[-1]) / 2 if curve.x else math.inf
    return [
        {"step": step, "text": f"{words} {step:g}", "is_late": step > middle}
        for step, words in marks.items()
        if step is not None
    ]


def _added_marks(earlier: Rows, marks: Rows) -> Rows:
    """Each gets a row of its own, and none repeats another run's."""
    said = {mark["text"] for mark in earlier}
    new = [mark for mark in marks if mark["text"] not in said]
    return [mark | {"row": row} for row, mark in enumerate(new, len(earlier))]


def free_colour(taken: Sequence[str], *, is_bad: bool) -> str:
    """A bad run gets the warmest that is left, and any other the coolest. Then the oldest is used again."""
    recent = list(dict.fromkeys(reversed(taken)))[: len(COLOURS) - 1]
    left = [colour for colour in _WARM_TO_COOL if colour not in recent]
    return left[0 if is_bad else -1]


def _colours(traces: Sequence[Trace]) -> tuple[str, ...]:
    colours: list[str] = []
    for trace in traces:
        colours.append(trace.colour or free_colour(colours, is_bad=trace.is_bad))
    return tuple(colours)


@functools.lru_cache(maxsize=32)
def _template(metric: str, colours: tuple[str, ...], is_judged: bool) -> ChartSpec:
    """Building a chart costs a hundred times more than swapping its named data, so it is built once."""
    curves, gaps = _layers(metric, colours)
    both = alt.vconcat(curves, gaps.properties(title=_gap_title(is_judged)), spacing=8)
    return finished(both.resolve_scale(x="shared", color="shared"))


@functools.lru_cache(maxsize=32)
def _two_way_template(metric: str, colours: tuple[str, ...], is_judged: bool) -> ChartSpec:
    """The free runs beside those in lockstep. Each row has one scale, so that the two gaps can be compared."""
    free, free_gaps = _layers(metric, colours, is_a_column=True)
    locked, locked_gaps = _layers(metric, colours, _IN_LOCKSTEP, is_a_column=True)
    free_title = alt.Title("Running free", subtitle="Rounding alone can add up to a gap.")
    locked_title = alt.Title("Each step from the same weights", subtitle="The verdict is on these.")
    rows = (
        alt.hconcat(free.properties(title=free_title), locked.properties(title=locked_title), spacing=10),
        alt.hconcat(free_gaps, locked_gaps, title=_gap_title(is_judged), spacing=10),
    )
    shared: dict[str, Any] = {"x": "shared", "color": "shared"}
    both = alt.vconcat(*(row.resolve_scale(y="shared", **shared) for row in rows), spacing=8)
    chart = finished(both.resolve_scale(**shared))
    chart["config"]["axisY"] = {"minExtent": 36}  # so that the columns line up
    return chart


def _gap_title(is_judged: bool) -> str:
    area = "The shaded area is the tolerance" if is_judged else "This metric is not judged"
    return f"Gap to the baseline. {area}."


def _layers(
    metric: str, colours: tuple[str, ...], prefix: str = "", *, is_a_column: bool = False
) -> tuple[Any, Any]:
    """The curves and their gaps, from the datasets whose names start with `prefix`."""
    runs, band, marks = (alt.Chart(alt.NamedData(prefix + name)) for name in ("runs", "band", "marks"))
    # Beside a log axis, JupyterLab's Vega-Lite would stack an area's steps wherever two tolerances are equal.
    step = alt.X("step:Q", title="step", stack=None).scale(zero=False, nice=False).axis(tickMinStep=1)
    untitled_step = step.title(None)  # the gaps below have the title
    value = alt.Y("value:Q", title=metric, scale=alt.Scale(zero=False))
    colour = alt.Color(
        "run:N",
        sort=alt.EncodingSortField("order", op="min"),
        scale=alt.Scale(range=list(colours)),
        legend=alt.Legend(
            title=None, orient="top", offset=6, direction="horizontal", symbolType="circle", symbolOpacity=1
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
    spread = band.mark_area(color=BASELINE_COLOUR, opacity=0.15).encode(
        untitled_step, alt.Y("low:Q", title=metric), y2="high:Q"
    )
    curves = alt.layer(
        *([] if is_a_column else [spread]),  # in chaos it is so wide that it would flatten the curves
        band.mark_line(strokeWidth=5).encode(untitled_step, value, colour),
        lines.encode(untitled_step, value),
    )
    log_axis: dict[str, Any] = {
        "title": "gap (log scale)",
        "scale": alt.Scale(type="log", range=[_GAPS_HEIGHT, _MARK_HEIGHT]),  # with room for a mark's words
        "axis": alt.Axis(format=".0e", tickCount=3),
    }
    words: dict[str, Any] = {
        "align": alt.expr("datum.is_late ? 'right' : 'left'"),  # so that they stay inside the plot
        "dx": alt.expr("datum.is_late ? -6 : 6"),
        "y": _MARK_HEIGHT // 2 - 2,
        "dy": alt.expr(f"{_MARK_HEIGHT} * datum.row"),
        "fontWeight": "bold",
    }
    gaps = alt.layer(
        band.mark_area(color=BASELINE_COLOUR, opacity=0.15).encode(
            step, alt.Y("tolerance:Q", **log_axis), y2="floor:Q"
        ),
        lines.encode(alt.Y("gap:Q", **log_axis)),
        marks.mark_rule(strokeDash=[4, 3]).encode(step, color=colour),
        # A rim in the ground's colour, so that the words read where a line crosses them.
        marks.mark_text(**words, stroke="white", strokeWidth=4).encode(step, text="text:N"),
        marks.mark_text(**words).encode(step, text="text:N", color=colour),
    )
    width = _COLUMN_WIDTH if is_a_column else WIDTH
    return curves.properties(width=width, height=_CURVES_HEIGHT), gaps.properties(
        width=width, height=_GAPS_HEIGHT
    )
