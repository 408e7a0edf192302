"""The charts of a report and of a replay. This module loads Altair, so it is imported late."""

import io
import textwrap
from dataclasses import replace
from typing import Any

from PIL import Image

from repro_kit.charts.drawing import picture
from repro_kit.charts.overlay import opening_metric, result_chart, result_trace, run_label
from repro_kit.charts.render import WIDTH, ChartSpec
from repro_kit.compare.tolerance import training_distance
from repro_kit.core.curves import Curves
from repro_kit.experiment.result import Result
from repro_kit.report.contents import Contents
from repro_kit.report.markdown import visible
from repro_kit.report.sections import headline


def report_charts(contents: Contents) -> list[ChartSpec | None]:
    """The run over its baseline, then one for each finding."""
    charts = [result_chart(contents.result)]
    if contents.findings:
        from repro_kit.charts.investigation import investigation_chart

        charts += [investigation_chart(dict(finding)) for finding in contents.findings]
    return charts


def replay_chart(reported: Result, replayed: Result, metric: str | None = None) -> ChartSpec | None:
    judged = replayed if replayed.good_side else reported
    metric = metric or opening_metric(judged)
    traces = [
        result_trace(result, f"{who}: {run_label(result)}")
        for who, result in (("reporter", reported), ("replay", replayed))
        if result.recording
    ]
    if len(traces) == 2 and traces[0].lockstep and not traces[1].lockstep:
        traces[0] = replace(traces[0], label=f"{traces[0].label} from the same weights (drawn running free)")
    elif len(traces) == 2 and _coincide(traces[0].curves, traces[1].curves, str(metric)):
        traces[0] = replace(traces[0], label=f"{traces[0].label} (under the replay's line)")
    return result_chart(judged, traces, metric)


def _coincide(one: Curves, other: Curves, metric: str) -> bool:
    if metric not in one or metric not in other or one[metric].x != other[metric].x:
        return False
    return all(
        training_distance(a, b) <= 1e-5 * max(1, abs(a))
        for a, b in zip(one[metric].y, other[metric].y, strict=True)
    )


def poster(result: Result, chart: ChartSpec | None) -> bytes:
    """The chart under its verdict, or the verdict alone, as a PNG."""
    blank: dict[str, Any] = {"data": {"values": []}, "mark": "point", "width": WIDTH, "height": 1}
    title = {
        "text": textwrap.wrap(visible(headline(result)), 80),
        "subtitle": textwrap.wrap(visible(result.finding), 125, max_lines=6),
        "anchor": "start",
        "fontSize": 15,
        "offset": 12,
    }
    drawn = chart or blank | {"padding": 12, "view": {"stroke": None}}
    return small_picture(drawn | {"title": title})


def small_picture(chart: ChartSpec) -> bytes:
    """In 256 colours. vl-convert writes for speed, and four of its pictures would fill a megabyte."""
    out = io.BytesIO()
    # Coverage, and not the commonest colours, so that soft edges do not crowd a thin line out.
    small = Image.open(io.BytesIO(picture(chart))).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    small.save(out, "PNG", optimize=True)
    return out.getvalue()
