"""The operator at which a graph raises or aborts, on one stack."""

import bisect
from dataclasses import replace

from repro_kit.operators.graph import Graph, Tensors
from repro_kit.operators.sides import Side


def failing_part(side: Side, graph: Graph) -> Graph:
    """The first operator whose forward pass fails, with its real inputs. The whole graph where none does."""

    def values_before(end: int) -> Tensors | None:
        heads = tuple(operator.outputs[0] for operator in graph.operators[:end])
        before = side.every_value(replace(graph, heads=heads).pruned()) if end else {}
        return None if before is None else {**before, **{n: leaf.values for n, leaf in graph.leaves.items()}}

    count = len(graph.operators)
    at = bisect.bisect_left(range(count), True, key=lambda last: values_before(last + 1) is None)
    values = values_before(at) if at < count else None
    return graph.part([graph.operators[at]], values) if values else graph
