"""A difference that was cut down and weighed."""

from collections.abc import Sequence
from dataclasses import dataclass

from repro_kit.operators.graph import Graph, Tensors
from repro_kit.operators.oracles import Evidence, Sides, consult_oracles
from repro_kit.operators.shrink import Shrunk, shrink
from repro_kit.operators.sides import Test


@dataclass(frozen=True)
class Fault:
    stages: Sequence[tuple[Shrunk, Evidence]]  # the smallest first
    whole: Shrunk  # before any cutting

    @property
    def smallest(self) -> Shrunk:
        return self.stages[0][0]

    @property
    def evidence(self) -> Evidence:
        return self.stages[0][1]


def cut_down(start: Shrunk, test: Test, values: Tensors | None, sides: Sides) -> Fault:
    """A stage that blames another side than the one before it has slid to another fault, and is dropped."""
    stages: list[tuple[Shrunk, Evidence]] = []
    for stage in shrink(start, test, values):
        if stages and stage is stages[0][0]:
            continue
        evidence = consult_oracles(stage, sides)
        if not stages or stages[0][1].wrong in (None, evidence.wrong):
            stages.insert(0, (stage, evidence))
    return Fault(stages, start)


def values_within(graph: Graph, sides: Sides) -> Tensors | None:
    return next(filter(None, (side.every_value(graph) for side in sides.values())), None)
