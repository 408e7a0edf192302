"""The picture of `explain`: the cut-down graph, and under it what each side gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from repro_kit.charts.render import COLOURS, WIDTH, plain_title
from repro_kit.core.text import clipped

Found = Mapping[str, Any]
_ROW, _BOX_HEIGHT, _WIDEST_BOX = 72, 42, 240
_LETTER = 6.2  # pixels
_FILLS = {"input": "#FFFFFF", "operator": "#E4EEF5"}
_MARKED = {
    "forward": "Orange marks the operator where the values start to differ.",
    "backward": "Orange marks the input whose gradient differs.",
    "update": "Orange marks the update that differs.",
}


def explanation_chart(found: Found) -> alt.TopLevelMixin | None:
    if not found["graph"]:
        return None
    parts = [_graph(found)]
    if found["values"]:
        parts.append(_values(found))
    return alt.vconcat(*parts, spacing=24)


def _rows(boxes: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    """An operator stands below all that it takes, and an input just above the first that takes it."""
    rows: dict[str, int] = {}
    for box in boxes:
        rows[box["id"]] = 1 + max((rows.get(name, 0) for name in box["inputs"]), default=-1)
    for box in (box for box in boxes if not box["inputs"]):
        rows[box["id"]] = min(
            (rows[other["id"]] - 1 for other in boxes if box["id"] in other["inputs"]), default=0
        )
    return rows


def _placed(boxes: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    rows = _rows(boxes)
    placed: dict[str, dict[str, Any]] = {}
    for box in boxes:
        beside = [other["id"] for other in boxes if rows[other["id"]] == rows[box["id"]]]
        room = WIDTH / len(beside)
        width = min(room - 10, _WIDEST_BOX if box["kind"] == "operator" else 150)
        x, top = room * (beside.index(box["id"]) + 0.5), _ROW * rows[box["id"]]
        if len(beside) == len(box["inputs"]) == 1 and box["inputs"][0] in placed:  # a chain stays straight
            x = min(max(placed[box["inputs"][0]]["x"], width / 2), WIDTH - width / 2)
        placed[box["id"]] = {
            "x": x,
            "left": x - width / 2,
            "right": x + width / 2,
            "top": top,
            "bottom": top + _BOX_HEIGHT,
            "label": clipped(box["label"], int(width / (_LETTER + 1))),
            "note": clipped(box["note"], int(width / (_LETTER - 1))),
            "whole": f"{box['label']} {box['note']}",
            "fill": "#FDE3CF" if box["differs"] else _FILLS[box["kind"]],
            "edge": COLOURS[0] if box["differs"] else "#888888",
        }
    return placed


def _graph(found: Found) -> alt.LayerChart | alt.FacetChart:
    placed = _placed(found["graph"])
    links = [
        {
            "x": placed[name]["x"],
            "y": placed[name]["bottom"],
            "to_x": placed[box["id"]]["x"],
            "to_y": placed[box["id"]]["top"],
        }
        for box in found["graph"]
        for name in box["inputs"]
        if name in placed
    ]
    boxes = alt.Chart(alt.InlineData(list(placed.values())))
    centred = boxes.encode(alt.X("x:Q", scale=None), alt.Y("top:Q", scale=None))
    layers = alt.layer(
        alt.Chart(alt.InlineData(links))
        .mark_rule(color="#888888")
        .encode(alt.X("x:Q", scale=None), alt.Y("y:Q", scale=None), x2="to_x:Q", y2="to_y:Q"),
        boxes.mark_rect(cornerRadius=6, strokeWidth=1.5).encode(
            alt.X("left:Q", scale=None),
            alt.Y("top:Q", scale=None),
            alt.Fill("fill:N", scale=None),
            alt.Stroke("edge:N", scale=None),
            x2="right:Q",
            y2="bottom:Q",
            tooltip="whole:N",
        ),
        centred.mark_text(dy=14, fontSize=12, fontWeight="bold", color="black").encode(text="label:N"),
        centred.mark_text(dy=30, fontSize=10, color="black").encode(text="note:N"),
    )
    heading = alt.Title(
        "What is left of the step, from top to bottom", subtitle=_MARKED.get(found["phase"], "")
    )
    chart = layers.properties(
        width=WIDTH, height=max(box["bottom"] for box in placed.values()), title=heading
    )
    return chart


def _values(found: Found) -> alt.LayerChart | alt.FacetChart:
    sides = {name: values for name, values in found["values"].items() if name != "position"}
    cells = []
    for column, position in enumerate(found["values"]["position"]):
        numbers = [float(values[column]) for values in sides.values() if values[column] is not None]
        size = max((abs(number) for number in numbers), default=0)
        agree = all(abs(number - numbers[0]) <= 0.01 * size + 1e-5 for number in numbers)
        cells += [
            {
                "side": clipped(name, 40),
                "position": position,
                "value": "" if values[column] is None else f"{float(values[column]):.4g}",
                "fill": _FILLS["operator"] if agree else "#FDE3CF",
            }
            for name, values in sides.items()
        ]
    table = alt.Chart(alt.InlineData(cells)).encode(
        alt.X(
            "position:O", title="position in the flattened array", axis=alt.Axis(labelAngle=0, ticks=False)
        ),
        alt.Y("side:N", sort=None, title=None, axis=alt.Axis(labelLimit=240, ticks=False)),
    )
    marked = next((box["label"] for box in found["graph"] if box["differs"]), "")
    what = {"backward": f"The gradient of {marked}", "update": "The weight afterwards"}.get(
        found["phase"], "The output"
    )
    chart = alt.layer(
        table.mark_rect(stroke="white").encode(alt.Fill("fill:N", scale=None)),
        table.mark_text(color="black", fontSize=12).encode(text="value:N"),
    ).properties(width=alt.Step(64), height=alt.Step(26), title=plain_title(f"{what}, on made-up inputs"))
    return chart
