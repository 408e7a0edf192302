"""Where two different graphs of one step stop computing the same values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from repro_kit.operators.graph import Graph, Operator, Tensor, Tensors
from repro_kit.operators.sides import distances, largest

_ONLY_RESHAPES = ("Reshape", "reshape", "expand_dims", "squeeze", "Flatten", "_copy")
_AROUND = 3  # operators shown of each graph


@dataclass(frozen=True)
class Branch:
    """In one graph: the operator where it parts from the other, after those that lead up to it."""

    operators: Sequence[Operator]
    own_input: str = ""  # the argument, where it is a value that the step started with that differs

    @property
    def operator(self) -> Operator:
        return self.operators[-1]

    def __str__(self) -> str:
        block = f" in the block {self.operator.block}" if self.operator.block else ""
        return f"{self.operator.title}{block}" + (f" at {self.operator.line}" if self.operator.line else "")


class _Walked:
    def __init__(self, graph: Graph, values: Tensors) -> None:
        self.graph, self.values = graph, values
        self.makers = {name: operator for operator in graph.operators for name in operator.outputs}
        # Sorted, so that a transposed or an interleaved copy of a tensor counts as that tensor.
        self.sorted = {name: np.sort(each, axis=None) for name, each in values.items()}

    def first_apart(self, other: "_Walked") -> Operator | None:
        """The first operator whose output the other graph never has, and after which they never meet again."""
        shared = {
            name
            for name, ours in self.sorted.items()
            if any(
                _is_same(ours[:: ours.size // 512 + 1], theirs[:: ours.size // 512 + 1])
                for theirs in other.sorted.values()
                if theirs.size == ours.size
            )
        }
        requiring_grad = self.graph.requiring_grad() or set(self.values)
        meets_again: set[str] = set()
        for operator in reversed(self.graph.operators):
            if any(
                name in meets_again or (name in shared and name in requiring_grad)
                for name in operator.outputs
            ):
                meets_again.update(operator.inputs)
        return next(
            (
                operator
                for operator in self.graph.operators
                if operator.outputs[0] in requiring_grad
                and not (meets_again | shared).intersection(operator.outputs)
            ),
            None,
        )

    def maker_of(self, name: str) -> Operator | None:
        operator = self.makers.get(name)
        return self.maker_of(operator.inputs[0]) if operator and operator.name in _ONLY_RESHAPES else operator

    def place(self, operator: Operator, own_input: str = "") -> Branch:
        chain = [operator]
        while len(chain) < _AROUND and (
            makers := [self.makers[n] for n in chain[0].inputs if n in self.makers]
        ):
            chain.insert(0, makers[0])
        return Branch(chain, own_input)


def _is_same(one: Tensor, other: Tensor) -> bool:
    return bool(distances(one.ravel(), other.ravel()).max(initial=0) <= 1e-4 * largest(one) + 1e-7)


def find_divergence(
    ours: Graph, our_values: Tensors, theirs: Graph, their_values: Tensors
) -> tuple[Branch, Branch] | None:
    one, other = _Walked(ours, our_values), _Walked(theirs, their_values)
    first, second = one.first_apart(other), other.first_apart(one)
    if not (first and second):  # the values agree, so only the way back can differ
        pairs = zip(ours.operators, theirs.operators, strict=False)
        unlike = next(
            ((a, b) for a, b in pairs if a.op != b.op and (a.has_no_gradient or b.has_no_gradient)), None
        )
        return (one.place(unlike[0]), other.place(unlike[1])) if unlike else None
    if first.op == second.op:
        # The same operator was given the same numbers in another order, or other numbers from the start.
        inputs = [
            (our_values[a].size, at, a, b)
            for at, (a, b) in enumerate(zip(first.inputs, second.inputs, strict=False))
            if our_values[a].size == their_values[b].size and not _is_same(our_values[a], their_values[b])
        ]
        if inputs:
            _, position, a, b = min(inputs)
            makers = one.maker_of(a), other.maker_of(b)
            if not any(makers):
                return one.place(first, first.argument(position)), other.place(second)
            first, second = makers[0] or first, makers[1] or second
    return one.place(first), other.place(second)
