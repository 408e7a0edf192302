"""The operator at which a graph raises or aborts, on one stack."""

import bisect
from dataclasses import replace

from repro_kit.operators.graph import Graph, Tensors
from repro_kit.operators.sides import Side


def failing_part(side: Side, graph: Graph) -> Graph:
    """The first operator whose forward pass fails, with its real inputs. The whole graph where none does."""

    def values_before(end: int) -> Tensors | None:
        if not end:
            return graph.leaf_values
        heads = tuple(operator.outputs[0] for operator in graph.operators[:end])
        computed = side.every_value(replace(graph, heads=heads).pruned())
        return None if computed is None else {**computed, **graph.leaf_values}

    def has_failed_by(position: int) -> bool:
        return values_before(position + 1) is None

    count = len(graph.operators)
    first_failing = bisect.bisect_left(range(count), True, key=has_failed_by)
    if first_failing < count and (values := values_before(first_failing)):
        return graph.subgraph([graph.operators[first_failing]], values)
    return graph
