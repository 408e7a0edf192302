"""A picture of a search, drawn from its `to_dict()` alone, so that a partial or a stored one draws too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from repro_kit.charts.explanation import explanation_chart
from repro_kit.charts.investigation_maps import tensor_map, verdict_colour, verdict_map
from repro_kit.charts.render import WIDTH, ChartSpec, finished
from repro_kit.core import releases
from repro_kit.core.text import short_name
from repro_kit.stacks.catalog import title

Found = Mapping[str, Any]
_SHAPES = {"good": "circle", "bad": "square", "skip": "diamond"}


def investigation_chart(found: Found) -> ChartSpec | None:
    """None where there is nothing to draw, as for a healthy pair in `locate`."""
    draw = {
        "bisect": _timeline,
        "minimize": _attempts,
        "locate": tensor_map,
        "sweep": verdict_map,
        "explain": explanation_chart,
    }
    chart = draw[found["kind"]](found) if found.get("kind") in draw else None
    return None if chart is None else finished(chart)


def _timeline(found: Found) -> alt.TopLevelMixin | None:
    if not found["tried"]:
        return None
    names = _labels(found["releases"])
    rows = [
        {**trial, "release": names[trial["release"]], "turn": turn}
        for turn, trial in enumerate(found["tried"], 1)
    ]
    release = alt.X(
        "release:N",
        title="commit" if found["axis"] == "commit" else f"{title(found['axis'])} build",
        scale=alt.Scale(domain=list(names.values())),
        axis=alt.Axis(labelAngle=-40, labelLimit=260, grid=True),
    )
    turn = alt.Y("turn:O", title="order of trying")
    trials = alt.Chart(alt.InlineData(rows)).encode(release, turn)
    suspects = alt.Chart(alt.InlineData([{"release": names[name]} for name in found["suspects"]]))
    layers = alt.layer(
        suspects.mark_bar(color="#E69F00", opacity=0.3).encode(release),
        trials.mark_line(color="#BBBBBB", strokeWidth=1).encode(order="turn:Q"),
        trials.mark_point(filled=True, size=220, opacity=1).encode(
            color=verdict_colour(rows),
            shape=alt.Shape(
                "counted:N",
                title="counted as",
                scale=alt.Scale(domain=list(_SHAPES), range=list(_SHAPES.values())),
            ),
            tooltip=["release:N", "verdict:N", "reason:N"],
        ),
    )
    heading = alt.Title("Builds tried")
    if found["first_bad"]:
        heading = alt.Title(
            f"{names[found['last_good']]} is good, {names[found['first_bad']]} is bad",
            subtitle="The change came in a shaded build.",
        )
    return layers.properties(width=WIDTH - 100, height=max(130, min(26 * len(rows), 520)), title=heading)


def _labels(builds: Sequence[str]) -> dict[str, str]:
    """File names, where those tell the builds apart."""
    files = [short_name(name) for name in builds]
    short = {name: releases.short_name(file, beside=files) for name, file in zip(builds, files, strict=True)}
    return short if len(set(short.values())) == len(short) else {name: name for name in builds}


def _attempts(found: Found) -> alt.TopLevelMixin | None:
    if not found["tried"]:
        return None
    outcomes = ["still fails", "passes", "neither"]
    rows = [
        {
            **each,
            "change": f"{turn}. {each['change']}",
            "outcome": outcomes[
                0 if each["still_fails"] else 1 if each["verdict"] in ("matches", "drifts") else 2
            ],
        }
        for turn, each in enumerate(found["tried"], 1)
    ]
    change = alt.Y(
        "change:N",
        sort=None,
        title="what was tried",
        axis=alt.Axis(
            labelLimit=WIDTH - 240, grid=True, titleAngle=0, titleAlign="right", titleX=-8, titleY=-6
        ),
    )
    points = alt.Chart(alt.InlineData(rows)).mark_point(filled=True, size=180, opacity=1)
    chart: alt.Chart = points.encode(
        alt.X("outcome:N", title="outcome", scale=alt.Scale(domain=outcomes), axis=alt.Axis(labelAngle=0)),
        change,
        color=verdict_colour(rows),
        tooltip=["change:N", "verdict:N", "reason:N"],
    )
    return chart.properties(width=210, height=alt.Step(22), title="A change that still fails is kept")
