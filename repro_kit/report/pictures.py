"""The charts of a report and of a replay. This module loads Altair, so it is imported late."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from PIL import Image, PngImagePlugin

from repro_kit.charts.overlay import Trace, overlay_chart, result_trace, run_label
from repro_kit.charts.render import WIDTH, ChartSpec, picture
from repro_kit.compare.band import gap
from repro_kit.compare.baseline import Baseline
from repro_kit.compare.points import tolerances
from repro_kit.curves import Curves, main_metric
from repro_kit.experiment.result import Result
from repro_kit.report.contents import Contents
from repro_kit.report.markdown import visible
from repro_kit.report.sections import headline

T = TypeVar("T")


def _titled(by_metric: Mapping[str, T]) -> dict[str, T]:
    # Vega-Lite pastes an axis title into an expression, which a quote or a backslash would break out of.
    plain = str.maketrans({'"': "'", "\\": "/", "\n": " "})
    return {visible(name).translate(plain): value for name, value in by_metric.items()}


def _overlay(baseline: Baseline | None, traces: Sequence[Trace]) -> ChartSpec | None:
    if baseline is None:
        return None
    traces = [replace(t, label=visible(t.label), curves=_titled(t.curves)) for t in traces]
    return overlay_chart(_titled(baseline.curves), _titled(tolerances(baseline)), traces)


def report_charts(contents: Contents) -> list[ChartSpec | None]:
    """The run over its baseline, then one for each finding."""
    charts = [_overlay(contents.result.good_side, [result_trace(contents.result)])]
    if contents.findings:
        from repro_kit.charts.investigation import investigation_chart

        charts += [investigation_chart(dict(finding)) for finding in contents.findings]
    return charts


def replay_chart(reported: Result, replayed: Result) -> ChartSpec | None:
    traces = [
        result_trace(result, f"{who}: {run_label(result.recording.spec)}")
        for who, result in (("reporter", reported), ("replay", replayed))
        if result.recording
    ]
    if len(traces) == 2 and _coincide(traces[0].curves, traces[1].curves):
        traces[0] = replace(traces[0], label=f"{traces[0].label} (under the replay's line)")
    return _overlay(replayed.good_side or reported.good_side, traces)


def _coincide(one: Curves, other: Curves) -> bool:
    main = str(main_metric(one))
    if main not in one or main not in other or one[main].x != other[main].x:
        return False
    return all(gap(a, b) <= 1e-5 * max(1, abs(a)) for a, b in zip(one[main].y, other[main].y, strict=True))


def poster(result: Result, chart: ChartSpec | None, software: str) -> bytes:
    """The chart under its verdict, or the verdict alone, as a PNG that names its `software`."""
    blank: dict[str, Any] = {"data": {"values": []}, "mark": "point", "width": WIDTH, "height": 1}
    title = {
        "text": textwrap.wrap(visible(headline(result)), 80),
        "subtitle": textwrap.wrap(visible(result.finding), 125, max_lines=6),
        "anchor": "start",
        "fontSize": 15,
        "offset": 12,
    }
    drawn = chart or blank | {"padding": 12, "view": {"stroke": None}}
    return small_picture(drawn | {"title": title}, Software=software)


def small_picture(chart: ChartSpec, **texts: str) -> bytes:
    """In 256 colours. vl-convert writes for speed, and four of its pictures would fill a megabyte."""
    out, chunks = io.BytesIO(), PngImagePlugin.PngInfo()
    for key, text in texts.items():
        chunks.add_text(key, text)
    # Coverage, and not the commonest colours, so that soft edges do not crowd a thin line out.
    small = Image.open(io.BytesIO(picture(chart))).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    small.save(out, "PNG", optimize=True, pnginfo=chunks)
    return out.getvalue()
