"""Smaller shapes for a graph. Most guesses do not fit together, and their trial simply fails."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from repro_kit.operators.graph import Graph, Leaf, Operator, Tensor

_SIZES = (
    "num_hidden",
    "num_filter",
    "state_size",
    "input_dim",
    "output_dim",
    "shape",
    "newshape",
    "depth",
    "end",
)
_COUNTS = ("num_layers", "k", "heads", "num_group", "num_groups")
_GATES = {"lstm": 4, "gru": 3}
Resize = Callable[[str, int, int], int]  # from a leaf's name, an axis and its size


def holds_indices(graph: Graph, name: str) -> bool:
    """Whether an input says where to look, so that it has to stay whole and in range."""
    leaf = graph.leaves[name]
    return leaf.values.dtype.kind != "f" or any(
        operator.takes_indices(at) and bool((leaf.values == np.round(leaf.values)).all())
        for operator in graph.operators
        for at, taken in enumerate(operator.inputs)
        if taken == name
    )


def smaller_shapes(graph: Graph, least: int) -> Iterator[Graph]:
    """No axis gets shorter than `least`."""
    shapes = {name: leaf.values.shape for name, leaf in graph.leaves.items() if not _is_packed(graph, name)}
    for old in sorted({size for shape in shapes.values() for size in shape if size > least}, reverse=True):
        for new in sorted({least, old // 2, old - 1 if old <= 6 else least} - set(range(least))):
            yield from _all_of_one_size(graph, old, new)
    for name, shape in shapes.items():
        for axis, old in enumerate(shape):
            for new in sorted({least, max(least, old // 2)} - {old}) if old > least else ():
                yield _resized(graph, _only({(name, axis)}, new), old, new)
                alike = {
                    (other, axis) for other, theirs in shapes.items() if theirs[axis : axis + 1] == (old,)
                }
                if len(alike) > 1:
                    yield _resized(graph, _only(alike, new), old, new)
                for other, theirs in shapes.items() if len(shapes) <= 4 else ():
                    for at in (at for at, size in enumerate(theirs) if size == old and other > name):
                        pair = _only({(name, axis), (other, at)}, new)
                        yield _resized(graph, pair, old, new)
                        yield _resized(_renumbered(graph, {old: new}), pair, old, new)
    for position, operator in enumerate(graph.operators):
        for key in (key for key in _COUNTS if operator.attributes.get(key, "").isdigit()):
            if (count := int(operator.attributes[key])) > 1:
                fewer = graph.with_operator(position, attributes={**operator.attributes, key: str(count - 1)})
                yield _resized(fewer, lambda name, axis, size: size, 0, 0)


def _only(axes: set[tuple[str, int]], new: int) -> Resize:
    return lambda name, axis, size: new if (name, axis) in axes else size


def _all_of_one_size(graph: Graph, old: int, new: int) -> Iterator[Graph]:
    """Then with its multiples too, which are often a flattened or a stacked form of it."""
    sizes = {size for leaf in graph.leaves.values() for size in leaf.values.shape}
    multiples = {size: size // old * new for size in sizes if size % old == 0}
    squares = {size: size // old**2 * new**2 for size in sizes if size % old**2 == 0}
    for changes in {str(each): each for each in ({old: new}, multiples, multiples | squares)}.values():
        renumbered = _renumbered(graph, changes)
        resize = _by_size(changes)
        yield _resized(renumbered, resize, old, new)
        if new == old // 2:  # the fault may sit in the other half
            yield _resized(renumbered, resize, old, new, from_end=True)


def _by_size(changes: dict[int, int]) -> Resize:
    return lambda name, axis, size: changes.get(size, size)


def _renumbered(graph: Graph, changes: dict[int, int]) -> Graph:
    def attributes(operator: Operator) -> dict[str, str]:
        return {
            key: re.sub(r"(?<![-\d])\d+", lambda n: str(changes.get(int(n[0]), n[0])), text)
            if key in _SIZES
            else text
            for key, text in operator.attributes.items()
        }

    return replace(
        graph, operators=tuple(replace(each, attributes=attributes(each)) for each in graph.operators)
    )


def _resized(graph: Graph, resize: Resize, old: int, new: int, *, from_end: bool = False) -> Graph:
    def cut(name: str, leaf: Leaf) -> Leaf:
        sizes = [resize(name, axis, size) for axis, size in enumerate(leaf.values.shape)]
        values = leaf.values[(*(slice(-n, None) if from_end else slice(n) for n in sizes), ...)]
        if new and holds_indices(graph, name) and values.size and values.max() >= new:
            values = _in_range(values, old, new)
        return (
            leaf if np.array_equal(values, leaf.values) else replace(leaf, values=values.copy(), recipe=None)
        )

    leaves = {
        name: leaf if _is_packed(graph, name) else cut(name, leaf) for name, leaf in graph.leaves.items()
    }
    for operator in (each for each in graph.operators if each.op == "RNN"):
        leaves |= _repacked(operator, leaves)
    return replace(graph, leaves=leaves)


def _in_range(positions: Tensor, old: int, new: int) -> Tensor:
    """Out of range, a release may read any memory. A length can equal its axis, and an index cannot."""
    are_lengths = positions.min() >= 1 and positions.max() == old
    return np.asarray(np.minimum(positions, new) if are_lengths else positions % new, positions.dtype)


def _is_packed(graph: Graph, name: str) -> bool:
    return any(operator.op == "RNN" and operator.inputs[1] == name for operator in graph.operators)


def _repacked(operator: Operator, leaves: dict[str, Leaf]) -> dict[str, Leaf]:
    """RNN takes all its weights as one vector, whose length follows from the rest."""
    if not all(name in leaves for name in operator.inputs):
        return {}
    data, packed, *states = operator.inputs
    units, layers = int(operator.attributes["state_size"]), int(operator.attributes["num_layers"])
    ways = 2 if operator.attributes.get("bidirectional") in ("True", "1") else 1
    widths = [leaves[data].values.shape[-1]] + [ways * units] * (layers - 1)
    length = (
        ways * _GATES.get(operator.attributes["mode"], 1) * units * sum(width + units + 2 for width in widths)
    )
    values = {packed: np.resize(leaves[packed].values, length)}
    values |= {
        name: np.resize(leaves[name].values, (ways * layers, leaves[data].values.shape[1], units))
        for name in states
        if leaves[name].values.ndim == 3
    }
    return {name: replace(leaves[name], values=each, recipe=None) for name, each in values.items()}
