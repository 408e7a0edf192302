"""The gradients inside a graph, which MXNet keeps to itself: what each operator passes back to each of its inputs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from repro_kit.operators.graph import Graph, Key, Leaf, Operator, Tensor, Tensors
from repro_kit.operators.sides import Side


class Edge(NamedTuple):
    operator: int  # its place in the graph
    position: int  # of the input


def inner_gradients(side: Side, graph: Graph, values: Tensors) -> dict[Edge, Tensor] | None:
    """A leaf of zeros is added to each input, and gets that input's gradient. None where the replay fails."""
    requiring_grad = graph.requiring_grad()
    operators, zeros, names = [], {}, {}
    for at, operator in enumerate(graph.operators):
        inputs = list(operator.inputs)
        for position, name in enumerate(operator.inputs):
            like = values[name]
            if name in requiring_grad and name in operator.differentiable_inputs and like.dtype.kind == "f":
                zero = names[Edge(at, position)] = f"zero{at}_{position}"
                zeros[zero] = Leaf(np.zeros_like(like), "write", expression=f"np.zeros({like.shape})")
                inputs[position] = f"sum{at}_{position}"
                operators.append(Operator("elemwise_add", (name, zero), (inputs[position],)))
        operators.append(replace(operator, inputs=tuple(inputs)))
    opened = replace(
        graph.with_gradients_of(()).with_leaves(zeros), operators=tuple(operators), weighted=False
    )
    replayed = side.compute(opened.first_call().unhybridized())
    if replayed.failure:
        return None
    return {edge: replayed.values[Key("backward", zero)] for edge, zero in names.items()}
