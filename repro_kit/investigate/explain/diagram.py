"""The boxes and the numbers of an explanation's picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from repro_kit.curves import to_json_number
from repro_kit.investigate.explain.causes.divergence import Branch
from repro_kit.investigate.explain.reproducer import Reproducer
from repro_kit.operators.codegen import trial_of
from repro_kit.operators.graph import Graph, Updates
from repro_kit.operators.oracles import Sides, side_names

Box = dict[str, Any]
_MOST_OPERATORS, _MOST_VALUES = 12, 8


def _box(
    name: str, label: str, note: str, kind: str, inputs: Sequence[str] = (), *, differs: bool = False
) -> Box:
    return {
        "id": name,
        "label": label,
        "note": note,
        "kind": kind,
        "inputs": list(inputs),
        "differs": differs,
    }


def case_boxes(reproducer: Reproducer) -> list[Box]:
    case, mismatch = reproducer.found.case, reproducer.found.mismatch
    if isinstance(case, Updates):
        note = f"{len(case.rates)} times" + (f", on {case.devices} devices" if case.devices > 1 else "")
        return [
            _box("weight", "weight", f"({case.size},)", "input"),
            _box("gradient", "gradient", f"({case.size},)", "input"),
            _box("update", case.optimizer, note, "operator", ["weight", "gradient"], differs=True),
        ]
    labels, shown = trial_of(case).labels, case.operators[:_MOST_OPERATORS]
    makers = {name: operator.outputs[0] for operator in shown for name in operator.outputs}
    used = {name for operator in shown for name in operator.inputs}
    boxes = [
        _box(name, labels[name], str(leaf.values.shape), "input", differs=name == mismatch.name)
        for name, leaf in case.leaves.items()
        if name in used
    ]
    for operator in shown:
        note = ", ".join(f"{key}={text}" for key, text in operator.attributes.items())
        inputs = [makers.get(name, name) for name in operator.inputs]
        differs = mismatch.name in operator.outputs or bool(mismatch.error)
        boxes.append(_box(operator.outputs[0], operator.name, note, "operator", inputs, differs=differs))
    return boxes


def divergence_boxes(places: Sequence[Branch]) -> list[Box]:
    boxes = []
    for side, place in zip(("the run", "the good side"), places, strict=True):
        boxes.append(_box(side, side, place.operator.block, "input"))
        for at, operator in enumerate(place.operators):
            note, is_last = operator.line.rpartition("/")[2], operator is place.operator
            boxes.append(
                _box(f"{side} {at}", operator.name, note, "operator", [boxes[-1]["id"]], differs=is_last)
            )
    return boxes


def shown_values(reproducer: Reproducer, sides: Sides) -> dict[str, list[float | str | None]]:
    """None of them where they come from the user's own data."""
    case, evidence = reproducer.found.case, reproducer.evidence
    is_own = isinstance(case, Graph) and not all(leaf.recipe for leaf in case.leaves.values())
    if is_own or reproducer.found.mismatch.error:
        return {}
    names = side_names(sides)
    rows = {names[label]: values for label, values in evidence.answers.items()}
    rows |= {evidence.source: evidence.right} if evidence.right is not None else {}
    size = min((values.size for values in rows.values()), default=0)
    differing = [at for at in reproducer.found.mismatch.positions.tolist() if at < size]
    positions = sorted(
        list(dict.fromkeys([*differing[: _MOST_VALUES // 2], *range(min(size, _MOST_VALUES))]))[:_MOST_VALUES]
    )

    def number(name: str, at: int) -> float | str | None:
        if name == evidence.source and evidence.known is not None and not evidence.known.flat[at]:
            return None
        return to_json_number(float(f"{np.asarray(rows[name]).flat[at]:.4g}"))

    return (
        {"position": list(positions), **{name: [number(name, at) for at in positions] for name in rows}}
        if rows
        else {}
    )
