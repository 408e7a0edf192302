"""One metric over the steps of a run."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Literal

Role = Literal["loss", "perplexity", "norm", "shown"]


def to_json_number(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)


@dataclass(frozen=True)
class Curve:
    x: tuple[float, ...]
    y: tuple[float, ...]
    role: Role = "shown"  # how the verdict treats it
    split: str = "train"  # or eval. What the kit measures in a script is by "update", or by printed "step"
    last_digit: tuple[float, ...] = ()  # of each value, where it was read from printed text

    def head(self, count: int) -> Curve:
        return replace(self, x=self.x[:count], y=self.y[:count], last_digit=self.last_digit[:count])

    def only(self, steps: Container[float]) -> Curve:
        kept = [at for at, step in enumerate(self.x) if step in steps]
        x, y = (tuple(each[at] for at in kept) for each in (self.x, self.y))
        return replace(
            self, x=x, y=y, last_digit=tuple(self.last_digit[at] for at in kept if self.last_digit)
        )


Curves = Mapping[str, Curve]


def main_metric(curves: Curves) -> str | None:
    """The metric that a chart shows and a verdict speaks of: the training loss, or the nearest thing."""

    def rank(name: str) -> tuple[bool, ...]:
        role, split = curves[name].role, curves[name].split
        return (
            role not in ("loss", "perplexity"),
            role == "shown",
            split != "train",
            split == "eval",
            name != "loss",
        )

    return min(curves, key=rank, default=None)


def unit_of(curve: Curve, among: Curves) -> str:
    """An update is called a step, unless the script prints its loss at steps of its own."""
    has_own_steps = any(each.split == "train" and each.role != "shown" for each in among.values())
    return "update" if curve.split == "update" and has_own_steps else "step"


def steps_in(curves: Curves) -> int:
    name = main_metric(curves)
    return 0 if name is None or curves[name].role == "shown" else len(curves[name].y)
