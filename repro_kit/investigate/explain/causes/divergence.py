"""Where two different graphs of one step stop computing the same values."""

from dataclasses import replace

import numpy as np

from repro_kit.investigate.explain.findings import GraphDivergence
from repro_kit.operators.graph import Graph, Operator, Tensor, Tensors
from repro_kit.operators.mismatch import distances, largest
from repro_kit.operators.opinfo import Trait

_SHOWN = 3  # operators of each graph
_SAMPLED = 512  # entries, about, by which two tensors are compared


def find_divergence(one: "Computed", other: "Computed") -> GraphDivergence | None:
    """The two graphs are matched by their values and not by their operators, so another spelling counts for nothing.

    Where both part at the same kind of operator, the cause is what it was given: the same numbers in another order,
    which an operator before it made, or other numbers from the start.
    """

    def at(our_operator: Operator, their_operator: Operator, differing_input: str = "") -> GraphDivergence:
        return GraphDivergence(one.path_to(our_operator), other.path_to(their_operator), differing_input)

    first, second = one.first_apart(other), other.first_apart(one)
    if not (first and second):  # the values agree, so only the way back can differ
        pairs = zip(one.graph.operators, other.graph.operators, strict=False)
        stops = (pair for pair in pairs if _stops_a_gradient(pair[0]) != _stops_a_gradient(pair[1]))
        stop_counts = {sum(map(_stops_a_gradient, each.graph.operators)) for each in (one, other)}
        return next((at(*pair) for pair in stops), None) if len(stop_counts) > 1 else None
    position = _differing_input(first, one.values, second, other.values) if first.op == second.op else None
    if position is None:
        return at(first, second)
    our_producer = one.producer_of(first.inputs[position])
    their_producer = other.producer_of(second.inputs[position])
    if not (our_producer or their_producer):
        return at(first, second, first.argument(position))
    divergence = at(our_producer or first, their_producer or second)
    if not (our_producer and their_producer):
        return divergence
    return replace(divergence, feeds=f"{first.argument(position)} of `{first.name}`")


def _stops_a_gradient(operator: Operator) -> bool:
    return operator.has(Trait.STOPS_GRADIENT)


def _differing_input(
    ours: Operator, our_values: Tensors, theirs: Operator, their_values: Tensors
) -> int | None:
    """The position of the smallest one."""
    sizes = {}
    for position, (our_name, their_name) in enumerate(zip(ours.inputs, theirs.inputs, strict=False)):
        one, other = our_values[our_name], their_values[their_name]
        if one.size == other.size and not _is_same(one, other):
            sizes[position] = one.size
    return min(sizes, key=sizes.__getitem__, default=None)


def _is_same(one: Tensor, other: Tensor) -> bool:
    return bool(distances(one.ravel(), other.ravel()).max(initial=0) <= 1e-4 * largest(one) + 1e-7)


class Computed:
    """A graph with all its values."""

    def __init__(self, graph: Graph, values: Tensors) -> None:
        self.graph, self.values = graph, values
        self._producers = {name: operator for operator in graph.operators for name in operator.outputs}
        # Sorted, so that a transposed or an interleaved copy of a tensor counts as that tensor.
        self._samples = {
            name: np.sort(each, axis=None)[:: each.size // _SAMPLED + 1] for name, each in values.items()
        }

    def shared_with(self, other: "Computed") -> set[str]:
        """The values that the other graph has too."""
        return {name for name in self.values if any(self.is_like(name, other, its) for its in other.values)}

    def first_apart(self, other: "Computed") -> Operator | None:
        """The first operator whose output the other graph never has, and after which they never meet again."""
        shared = self.shared_with(other)
        relevant = self.graph.requiring_grad() or set(self.values)
        meets_again: set[str] = set()
        for operator in reversed(self.graph.operators):
            outputs = set(operator.outputs)
            if outputs & meets_again or outputs & shared & relevant:
                meets_again.update(operator.inputs)
        harmless = shared | meets_again
        for operator in self.graph.operators:
            if operator.has(Trait.ONLY_RESHAPES):  # it changes no value, so its input was another already
                continue
            if operator.outputs[0] in relevant and harmless.isdisjoint(operator.outputs):
                return operator
        return None

    def is_like(self, name: str, other: "Computed", its_name: str) -> bool:
        """In any order, as where one model is batch-major and the other time-major."""
        is_as_large = self.values[name].size == other.values[its_name].size
        return is_as_large and _is_same(self._samples[name], other._samples[its_name])

    def producer_of(self, name: str) -> Operator | None:
        """Behind any reshapes. None for a leaf."""
        operator = self._producers.get(name)
        if operator and operator.has(Trait.ONLY_RESHAPES):
            return self.producer_of(operator.inputs[0])
        return operator

    def path_to(self, operator: Operator) -> list[Operator]:
        path = [operator]
        while len(path) < _SHOWN:
            producers = [self._producers[name] for name in path[0].inputs if name in self._producers]
            if not producers:
                break
            path.insert(0, producers[0])
        return path
