"""The heat maps of `locate` and `sweep`."""

from __future__ import annotations

import itertools
import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from repro_kit.charts.render import VERDICT_COLOURS, WIDTH
from repro_kit.core.releases import short_name

Found = Mapping[str, Any]
_WAITING, _GROUP = "waiting", "group "
_GROUP_COLOURS = (
    "#332288",
    "#117777",
    "#882255",
    "#666633",
    "#555555",
)  # none is a verdict's, since none is right
# A gap in tolerances: the upper edge of each class, and its colour. They darken, so they read in grey too.
_CLASSES = {
    "up to 1 (agrees)": (1, "#E4EEF5"),
    "1 to 10": (10, "#FDD49E"),
    "10 to 100": (100, "#F59B4C"),
    "100 to 1,000": (1000, "#D55E00"),
    "over 1,000": (math.inf, "#7F2704"),
    "not finite": (math.nan, "#000000"),
}


def verdict_colour(rows: Sequence[Mapping[str, Any]]) -> alt.Color:
    groups = dict.fromkeys(row["verdict"] for row in rows if row["verdict"].startswith(_GROUP))
    colours = dict(zip(groups, itertools.cycle(_GROUP_COLOURS))) | VERDICT_COLOURS | {_WAITING: "#EEEEEE"}
    shown = {name: colour for name, colour in colours.items() if any(row["verdict"] == name for row in rows)}
    return alt.Color(
        "verdict:N",
        title="trains like" if groups else "verdict",
        scale=alt.Scale(domain=list(shown), range=list(shown.values())),
    )


def tensor_map(found: Found) -> alt.TopLevelMixin | None:
    if not found["tensors"]:
        return None
    labels = [f"{tensor['name']}  [{tensor['phase']}]" for tensor in found["tensors"]]
    # Rows carry only a number, since a name repeated for every step would make the chart ten times as large.
    rows = [
        {"row": row, "step": step, "gap": gap, "class": _class_of(float(gap))}
        for row, tensor in enumerate(found["tensors"])
        for step, gap in zip(found["steps"], tensor["gaps"], strict=True)
        if gap is not None
    ]
    named = f"{found['name']}  [{found['phase']}]"
    first = [{"row": labels.index(named), "step": found["step"]}] if named in labels else []
    axis = alt.Axis(
        labelLimit=420, labelFontSize=10, ticks=False, titleAngle=0, titleAlign="right", titleX=-4, titleY=-6
    )
    place = (
        alt.X("step:O", title="step", axis=alt.Axis(orient="top", labelAngle=0, labelOverlap=True)),
        alt.Y("tensor:N", title="tensor, in execution order", scale=alt.Scale(domain=labels), axis=axis),
    )
    names = alt.LookupData(
        alt.InlineData([{"row": n, "tensor": label} for n, label in enumerate(labels)]), "row", ["tensor"]
    )
    cells, outline = (
        alt.Chart(alt.InlineData(data)).transform_lookup("row", from_=names) for data in (rows, first)
    )
    colour = alt.Color(
        "class:N",
        title="gap, in tolerances",
        scale=alt.Scale(domain=list(_CLASSES), range=[colour for _, colour in _CLASSES.values()]),
    )
    layers = alt.layer(
        cells.mark_rect(stroke="white", strokeWidth=0.5).encode(
            *place, color=colour, tooltip=["tensor:N", "step:O", "gap:N"]
        ),
        outline.mark_rect(filled=False, stroke="#0072B2", strokeWidth=3).encode(*place),
    )
    heading = alt.Title("No tensor differs")
    if first:
        heading = alt.Title(
            f"First difference: {found['name']}",
            subtitle=f"{found['phase']}, step {found['step']:g}; outlined in blue",
        )
    return layers.properties(
        width=alt.Step(16), height=alt.Step(12 if len(labels) > 40 else 16), title=heading
    )


def _class_of(gap: float) -> str:
    return (
        next(name for name, (edge, _) in _CLASSES.items() if gap <= edge)
        if math.isfinite(gap)
        else "not finite"
    )


def verdict_map(found: Found) -> alt.TopLevelMixin | None:
    """The longest list of values runs down, and the combinations of the others across."""
    over = found["over"]
    down = max(over, key=lambda name: len(over[name]))
    across = [name for name in over if name != down]
    judged = {json.dumps([run["settings"][name] for name in over]): run for run in found["runs"]}
    rows = []
    for combination in itertools.product(*over.values()):
        settings = dict(zip(over, combination, strict=True))
        run = judged.get(json.dumps(combination), {"verdict": _WAITING, "reason": ""})
        rows.append(
            {
                "down": _label(settings[down], over[down]),
                "across": ", ".join(_label(settings[name], over[name]) for name in across),
                "verdict": run["verdict"] or f"{_GROUP}{run['group']}",
                "reason": run["reason"],
            }
        )
    columns = len(rows) // len(over[down])
    step = max(14, min(96, WIDTH // columns))
    axis = alt.Axis(
        orient="top", labelAngle=0 if step == 96 and len(across) < 3 else -40, labelLimit=260, ticks=False
    )
    cells = alt.Chart(alt.InlineData(rows)).encode(
        alt.X(
            "across:N",
            sort=None,
            title=", ".join(across) or ("group" if found.get("groups") else "verdict"),
            axis=axis,
        ),
        alt.Y("down:N", sort=None, title=down, axis=alt.Axis(labelLimit=260, ticks=False)),
        tooltip=[alt.Tooltip("down:N", title=down), "verdict:N", "reason:N"],
    )
    layers = [cells.mark_rect(stroke="white", strokeWidth=2).encode(color=verdict_colour(rows))]
    if step >= 64:
        is_pale = alt.FieldOneOfPredicate(field="verdict", oneOf=["drifts", _WAITING])
        ink = alt.when(is_pale).then(alt.value("black")).otherwise(alt.value("white"))
        layers.append(cells.mark_text().encode(text="verdict:N", color=ink))
    title = "Cells that train alike" if found.get("groups") else "Verdict of each cell"
    return alt.layer(*layers).properties(width=alt.Step(step), height=alt.Step(28), title=title)


def _label(value: Any, choices: Sequence[Any]) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    names = {os.path.basename(str(choice)) for choice in choices}
    return short_name(os.path.basename(value), beside=names) if len(names) == len(choices) else value
