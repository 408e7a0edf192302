"""The picture of `explain`: the cut-down graph, and under it what each side gives. For a NaN, what had grown."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import altair as alt

from repro_kit.charts.render import COLOURS, WIDTH, plain_title
from repro_kit.core.text import clipped

Found = Mapping[str, Any]
_ROW, _BOX_HEIGHT, _WIDEST_BOX = 72, 42, 240
_FEW_POINTS = 60
_LETTER = 6.7  # pixels


class _Look(NamedTuple):
    """A fill with its own ink, so that it reads in both themes. The wrong one differs in lightness as well as hue."""

    fill: str
    ink: str = "black"


_WRONG, _RIGHT = _Look("#A33A00", "white"), _Look("#BFE1F6")
_UNLIKE = _Look("#F5C764")  # where it is not known which side is right
_PLAIN = {"input": _Look("#FFFFFF"), "operator": _Look("#EDEDED")}


def explanation_chart(found: Found) -> alt.TopLevelMixin | None:
    parts = [_graph(found)] if found["graph"] else []
    if found["graph"] and found["values"]:
        parts.append(_values(found))
    if found.get("growth"):  # older findings lack it
        parts.append(_growth(found))
    return alt.vconcat(*parts, spacing=24) if parts else None


def _growth(found: Found) -> alt.LayerChart | alt.FacetChart:
    growth, names, last = found["growth"], ["weights", "gradients"], int(found["update"])
    points = [
        {"update": update, "norm": norm, "of": name}
        for name in names
        for update, norm in zip(growth[f"updates of {name}"], growth[name], strict=True)
    ]
    across = alt.X(
        "update:Q", title="update", axis=alt.Axis(tickMinStep=1, format="d"), scale=alt.Scale(zero=False)
    )
    lines = (
        alt.Chart(alt.InlineData(points))
        .mark_line(point=len(points) < _FEW_POINTS)
        .encode(
            across,
            alt.Y(
                "norm:Q", title="norm", scale=alt.Scale(type="log"), axis=alt.Axis(format=".4~g", tickCount=6)
            ),
            alt.Color("of:N", title=None, scale=alt.Scale(domain=names, range=list(COLOURS[:2]))).legend(
                orient="bottom"
            ),
            tooltip=["of:N", "update:Q", "norm:Q"],
        )
    )
    end = (
        alt.Chart(alt.InlineData([{"update": last}]))
        .mark_rule(color="#444444", strokeDash=[4, 3])
        .encode(across)
    )
    heading = f"The weights and gradients up to the first NaN or infinity, at update {last}"
    return alt.layer(lines, end).properties(width=WIDTH, height=220, title=heading)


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


def _placed(boxes: Sequence[Mapping[str, Any]], mark: str) -> dict[str, dict[str, Any]]:
    rows = _rows(boxes)
    placed: dict[str, dict[str, Any]] = {}
    for box in boxes:
        beside = [other["id"] for other in boxes if rows[other["id"]] == rows[box["id"]]]
        room = WIDTH / len(beside)
        width = min(room - 10, _WIDEST_BOX)
        is_marked = box.get("at_fault", box["differs"])  # older findings lack the first
        label = f"{box['label']} ({mark})" if is_marked else box["label"]
        x, top = room * (beside.index(box["id"]) + 0.5), _ROW * rows[box["id"]]
        if len(beside) == len(box["inputs"]) == 1 and box["inputs"][0] in placed:  # a chain stays straight
            x = min(max(placed[box["inputs"][0]]["x"], width / 2), WIDTH - width / 2)
        placed[box["id"]] = {
            "x": x,
            "left": x - width / 2,
            "right": x + width / 2,
            "top": top,
            "bottom": top + _BOX_HEIGHT,
            "label": clipped(label, int(width / (_LETTER + 1))),
            "note": clipped(box["note"], int(width / (_LETTER - 1))),
            "whole": f"{box['label']} {box['note']}",
            **(_WRONG if is_marked else _PLAIN[box["kind"]])._asdict(),
        }
    return placed


def _graph(found: Found) -> alt.LayerChart | alt.FacetChart:
    placed = _placed(found["graph"], "at fault" if found.get("wrong") else "differs")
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
    ink = alt.Color("ink:N", scale=None)
    layers = alt.layer(
        alt.Chart(alt.InlineData(links))
        .mark_rule(color="#888888")
        .encode(alt.X("x:Q", scale=None), alt.Y("y:Q", scale=None), x2="to_x:Q", y2="to_y:Q"),
        boxes.mark_rect(cornerRadius=6, stroke="#888888").encode(
            alt.X("left:Q", scale=None),
            alt.Y("top:Q", scale=None),
            alt.Fill("fill:N", scale=None),
            x2="right:Q",
            y2="bottom:Q",
            tooltip="whole:N",
        ),
        centred.mark_text(dy=14, fontSize=13, fontWeight="bold").encode(ink, text="label:N"),
        centred.mark_text(dy=30, fontSize=11).encode(ink, text="note:N"),
    )
    heading = "The smallest part of the step that shows the problem"
    chart = layers.properties(
        width=WIDTH, height=max(box["bottom"] for box in placed.values()), title=heading
    )
    return chart


def _cells(found: Found) -> Iterator[dict[str, Any]]:
    """A value is marked only where the sides differ, and then by whether it is the wrong one."""
    sides = {name: values for name, values in found["values"].items() if name != "position"}
    blamed = found.get("blamed") or ()
    for column, position in enumerate(found["values"]["position"]):
        numbers = {
            name: float(values[column]) for name, values in sides.items() if values[column] is not None
        }
        right = [number for name, number in numbers.items() if name not in blamed]
        all_agree = all(_agree(one, other) for one, other in pairwise(numbers.values()))
        for name in sides:
            if all_agree or name not in numbers:
                look = _PLAIN["operator"]
            elif not blamed:
                look = _UNLIKE
            else:
                is_right = name not in blamed or (right and _agree(numbers[name], right[-1]))
                look = _RIGHT if is_right else _WRONG
            mark = "" if not blamed else " (wrong)" if name in blamed else " (right)"
            value = f"{numbers[name]:.4g}" if name in numbers else ""
            yield {"side": clipped(name, 40) + mark, "position": position, "value": value, **look._asdict()}


def _agree(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=0.01, abs_tol=1e-5) or (math.isnan(one) and math.isnan(other))


def _values(found: Found) -> alt.LayerChart | alt.FacetChart:
    table = alt.Chart(alt.InlineData(list(_cells(found)))).encode(
        alt.X(
            "position:O", title="position in the flattened array", axis=alt.Axis(labelAngle=0, ticks=False)
        ),
        alt.Y("side:N", sort=None, title=None, axis=alt.Axis(labelLimit=320, ticks=False)),
    )
    marked = next((box["label"] for box in found["graph"] if box["differs"]), "")
    what = {"backward": f"The gradient of {marked}", "update": "The weight afterwards"}.get(
        found["phase"], "The output"
    )
    if found["phase"] != "backward" and any(
        box["differs"] and box["kind"] == "input" for box in found["graph"]
    ):
        what = f"The input {marked} after the call"
    chart = alt.layer(
        table.mark_rect(stroke="white").encode(alt.Fill("fill:N", scale=None)),
        table.mark_text(fontSize=13).encode(alt.Color("ink:N", scale=None), text="value:N"),
    ).properties(width=alt.Step(68), height=alt.Step(26), title=plain_title(f"{what}, on made-up inputs"))
    return chart
