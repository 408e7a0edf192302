"""Small graphs that NumPy can compute, for tests with no MXNet."""

from dataclasses import replace

import numpy as np

from repro_kit.operators.graph import Graph, Leaf, Operator
from repro_kit.operators.numpy_operators import numpy_forward

USERS_DATA = np.array([[-3.14159, 2.71828, 1.41421]] * 4, "float32")


def chain(*names, start=USERS_DATA):
    operators = tuple(
        Operator(
            name, (f"v{at}",), (f"v{at + 1}",), arguments=("data",), line=f"net.py:{at + 1}", block="Net"
        )
        for at, name in enumerate(names)
    )
    return Graph(operators, {"v0": Leaf(start)}, (f"v{len(names)}",))


def every_value(graph):
    heads = tuple(operator.outputs[0] for operator in graph.operators)
    computed = numpy_forward(replace(graph, heads=heads))
    return graph.leaf_values | {key.name: values for key, values in computed.items()}
