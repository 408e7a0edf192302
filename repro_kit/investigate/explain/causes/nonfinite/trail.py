"""Walking back from a NaN or an infinity, along values that are not finite, to where it arose.

Going backwards passes by every infinity that did no harm, such as an attention mask's.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from repro_kit.investigate.explain.findings import CameIn, NaNMaker, NotTraced
from repro_kit.investigate.explain.tape import Origin
from repro_kit.operators.attributes import parsed
from repro_kit.operators.graph import Graph, Operator, Phase, Tensor, Tensors
from repro_kit.operators.inner_gradients import Edge
from repro_kit.operators.mismatch import largest

FINITE, INFINITE, NAN = range(3)  # each is worse than the one before


def worst_of(*tensors: Tensor) -> int:
    if any(np.isnan(each).any() for each in tensors):
        return NAN
    return INFINITE if any(np.isinf(each).any() for each in tensors) else FINITE


@dataclass(frozen=True)
class Call:
    """An operator that was given finite values, and gave others."""

    alone: Graph  # with its real inputs
    phase: Phase
    is_nan: bool
    arriving: Tensor | None = None  # the gradient of its outputs, in a backward pass

    @property
    def operator(self) -> Operator:
        return self.alone.operators[0]


@dataclass(frozen=True)
class Trail:
    end: Call | CameIn | NotTraced
    origin: Origin  # in which it ends
    nan_maker: NaNMaker | None  # further on


@dataclass(frozen=True)
class _InALeaf:
    name: str


@dataclass(frozen=True)
class Replays:
    """Each gives None where the graph cannot be run."""

    values: Callable[[Graph], Tensors | None]
    gradients: Callable[[Graph, Tensors], Mapping[Edge, Tensor] | None]


def follow(origins: Sequence[Origin], replays: Replays) -> Trail:
    """The first origin is the symptom's own. Each names the origins of its leaves."""
    origin, nan_maker = origins[0], None
    while origin.entry.graph:
        walk = _Walk(origin, replays)
        end, nan_maker = walk.to_its_end(), walk.nan_maker or nan_maker
        if not isinstance(end, _InALeaf):
            return Trail(end, origin, nan_maker)
        if end.name not in origin.entry.sources:
            return Trail(NotTraced("too_long", origin.entry.line), origin, nan_maker)
        origin = origins[origin.entry.sources[end.name]]
    entry = origin.entry
    came_in = CameIn("numpy" if entry.kind == "numpy" else "unseen", entry.line, entry.is_nan)
    return Trail(came_in, origin, nan_maker)


class _Walk:
    """Through one graph."""

    def __init__(self, origin: Origin, replays: Replays) -> None:
        self._entry, self._graph, self._replays = origin.entry, origin.graph(), replays
        self._producers = {name: each for each in self._graph.operators for name in each.outputs}
        self._values: Tensors = {}
        self.nan_maker: NaNMaker | None = None

    def to_its_end(self) -> Call | CameIn | NotTraced | _InALeaf:
        graph, is_backward = self._graph, self._entry.kind == "backward"
        if len(graph.operators) == 1 and not is_backward:  # the run itself has shown what it gives
            given = np.array(np.nan if self._entry.is_nan else np.inf)
            self._values = graph.leaf_values | dict.fromkeys(graph.heads, given)
            return self._forward(graph.heads[0])
        self._values = self._replays.values(graph) or {}
        gradients = self._replays.gradients(graph, self._values) if self._values and is_backward else {}
        if not self._values or gradients is None:
            return NotTraced("replay_fails", self._entry.line)
        if is_backward:
            found = self._backward(gradients)
        else:
            head = self._worst_among(graph.heads)
            found = self._forward(head) if head else None
        return found or NotTraced("replay_is_finite", self._entry.line)

    def _worst_among(self, names: Sequence[str]) -> str | None:
        worst = max(names, key=lambda name: worst_of(self._values[name]), default=None)
        return worst if worst and worst_of(self._values[worst]) else None

    def _forward(self, name: str) -> Call | CameIn | _InALeaf:
        phase: Phase = "update" if self._entry.kind == "update" else "forward"
        while operator := self._producers.get(name):
            worst, source = worst_of(self._values[name]), self._worst_among(operator.inputs)
            given = worst_of(self._values[source]) if source else _worst_attribute(operator)
            if given == FINITE:
                return self._call(operator, phase, worst)
            if given < worst:
                self.nan_maker = NaNMaker(operator, phase)
            if not source:
                return CameIn("constant", operator.place, given == NAN)
            name = source
        return _InALeaf(name)

    def _backward(self, gradients: Mapping[Edge, Tensor]) -> Call | CameIn | _InALeaf | None:
        """A gradient comes from the operators that took the value, so this walks towards the heads."""
        operators = self._graph.operators

        def worst_edge(names: Sequence[str]) -> Edge | None:
            edges = [edge for edge in gradients if operators[edge.operator].inputs[edge.position] in names]
            return max(
                edges, key=lambda edge: (worst_of(gradients[edge]), largest(gradients[edge])), default=None
            )

        edge = worst_edge(self._graph.differentiated)
        while edge and (worst := worst_of(gradients[edge])):
            operator = operators[edge.operator]
            onward = worst_edge(operator.outputs)
            arriving = worst_of(gradients[onward]) if onward else FINITE
            value = self._worst_among([*operator.outputs, *operator.inputs])
            computed_with = worst_of(self._values[value]) if value else FINITE
            if FINITE < max(arriving, computed_with) < worst:
                self.nan_maker = NaNMaker(operator, "backward")
            if value and computed_with > arriving:
                return self._forward(value)
            if arriving == FINITE:
                return self._call(operator, "backward", worst, gradients[onward] if onward else np.ones(1))
            edge = onward
        return None

    def _call(self, operator: Operator, phase: Phase, worst: int, arriving: Tensor | None = None) -> Call:
        alone = replace(self._graph.subgraph([operator], self._values).unhybridized(), weighted=False)
        return Call(alone if phase == "backward" else alone.forward_only(), phase, worst == NAN, arriving)


def _worst_attribute(operator: Operator) -> int:
    """Such as the scalar of a product, or the value of a fill."""
    numbers = [each for each in map(parsed, operator.own_attributes.values()) if isinstance(each, float)]
    return NAN if any(map(math.isnan, numbers)) else INFINITE if any(map(math.isinf, numbers)) else FINITE
