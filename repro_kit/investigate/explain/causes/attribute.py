"""An operator that the two sides call on the same values, with another attribute.

Its outputs may differ by no more than rounding does, as with another `eps`, and part only further on. So the
attribute is put into the run's own graph, and one release shows what that changes.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from repro_kit.investigate.explain.causes.divergence import Computed
from repro_kit.investigate.explain.findings import GraphDivergence
from repro_kit.investigate.explain.tape import Pass, Tape
from repro_kit.operators.graph import Graph, Operator, Tensors
from repro_kit.operators.opinfo import Trait

_MOST_TRIED = 20  # kinds of difference


def with_other_attributes(ours: Tape, theirs: Tape) -> Iterator[tuple[Pass, Pass]]:
    """Passes from the same start that call one operator with other attributes, in the order of the run."""
    for one in sorted(ours.distinct("gradient") + ours.distinct("value"), key=lambda each: each.entry.number):
        twins = [each for each in theirs.of(one.entry.role) if each.entry.graph and one.starts_like(each)]
        calls = _calls(one)
        others = [_calls(each) for each in twins]
        if calls not in others:
            for twin, its_calls in zip(twins, others, strict=True):
                if {op for op, _ in calls - its_calls} & {op for op, _ in its_calls - calls}:
                    yield one, twin
                    break


def _calls(taped: Pass) -> Counter[tuple[str, str]]:
    operators = taped.entry.graph.operators if taped.entry.graph else ()
    return Counter(
        (each.op, str(sorted(each.maths.items()))) for each in operators if not each.has(Trait.ONLY_RESHAPES)
    )


def find_other_attribute(
    ours: Computed, theirs: Computed, compute: Callable[[Graph], Tensors | None]
) -> GraphDivergence | None:
    """The first that changes a value. One that is undone later is part of another spelling, as in 2 * x * 3."""
    for one, other in islice(_on_the_same_inputs(ours, theirs), _MOST_TRIED):
        graph = ours.graph.with_operator(ours.graph.operators.index(one), _as_in(one, other))
        values = compute(graph)
        if not values or all(_is_equal(values, ours.values, name) for name in one.outputs):
            continue
        if ours.shared_with(theirs) <= Computed(graph, values).shared_with(theirs):
            return GraphDivergence(ours.path_to(one), theirs.path_to(other))
    return None


def _on_the_same_inputs(ours: Computed, theirs: Computed) -> Iterator[tuple[Operator, Operator]]:
    """One pair for each kind of difference, in the order of the run."""
    seen = set()
    for one in ours.graph.operators:
        if one.has(Trait.ONLY_RESHAPES):
            continue
        twins = [
            other
            for other in theirs.graph.operators
            if (other.op, len(other.inputs)) == (one.op, len(one.inputs))
            and all(ours.is_like(a, theirs, b) for a, b in zip(one.inputs, other.inputs, strict=True))
        ]
        if twins and all(one.maths != other.maths for other in twins):
            kind = one.op, str(one.attributes), str(twins[0].attributes)
            if kind not in seen:
                seen.add(kind)
                yield one, twins[0]


def _as_in(one: Operator, other: Operator) -> Operator:
    return replace(one, attributes=other.own_attributes, defaults=other.defaults)


def _is_equal(ours: Tensors, theirs: Tensors, name: str) -> bool:
    return np.array_equal(ours[name].ravel(), theirs[name].ravel(), equal_nan=True)
