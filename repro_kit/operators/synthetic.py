"""Made-up values for a graph's inputs, so that a reproducer holds none of the user's data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from repro_kit.operators.graph import Graph, Leaf, Tensor
from repro_kit.operators.shapes import holds_indices

_WRITTEN_OUT = 12  # values; a larger input is drawn from a seed
_PATTERN_WRITTEN_OUT = 64


def array_literal(values: Tensor, digits: int = 4) -> str:
    """As a nested list."""
    if values.ndim:
        return f"[{', '.join(array_literal(row, digits) for row in values)}]"
    if not np.isfinite(number := float(values)):
        return "np.nan" if np.isnan(number) else "np.inf" if number > 0 else "-np.inf"
    return str(int(number)) if number.is_integer() and abs(number) < 1e9 else f"{number:.{digits}g}"


def synthetic_leaves(graph: Graph, name: str) -> Iterator[Leaf]:
    """The plainest first. Later ones keep only a kind of value: its range, its zeros, its ties, its magnitude."""
    leaf, seed = graph.leaves[name], list(graph.leaves).index(name)
    real = leaf.values

    def written(values: Tensor) -> Iterator[Leaf]:
        if values.size <= _PATTERN_WRITTEN_OUT:
            rounded = np.array([float(f"{value:.4g}") for value in values.ravel()]).reshape(real.shape)
            yield replace(leaf, values=rounded.astype(real.dtype), recipe=array_literal(rounded))

    def formula(values: Tensor, recipe: str) -> Iterator[Leaf]:
        if 0 < values.size <= _WRITTEN_OUT:
            yield from written(values)
        else:
            yield replace(leaf, values=values.astype(real.dtype), recipe=recipe)

    def drawn(low: float, high: float, seed: int) -> Iterator[Leaf]:
        values = np.asarray(np.random.RandomState(seed).uniform(low, high, real.shape))
        if real.size <= _WRITTEN_OUT:  # evenly apart, so that there are no ties
            ladder = np.linspace(low, high, 21)[[at for at in range(1, 20) if at != 10]]
            values = np.random.RandomState(seed).permutation(ladder)[: real.size].reshape(real.shape)
        return formula(values, f"np.random.RandomState({seed}).uniform({low:g}, {high:g}, {real.shape})")

    if not real.size:
        yield from formula(real, f"np.zeros({real.shape})")
        return
    ranks = np.unique(real, return_inverse=True)[1].reshape(real.shape)
    if holds_indices(graph, name):
        low, count = (
            int(np.clip(real.min(), -1, 1)),
            int(np.clip(float(real.max()) - float(real.min()) + 1, 1, 3)),
        )
        counting = np.arange(real.size).reshape(real.shape) % count + low
        yield from formula(np.full(real.shape, low), f"np.full({real.shape}, {low})")
        yield from formula(counting, f"np.arange({real.size}).reshape({real.shape}) % {count} + {low}")
        yield from written(ranks)
        yield from written(np.where(real > 1, 10 ** np.ceil(np.log10(np.maximum(real, 1))), np.sign(real)))
        return
    ranges = [(-1, 1), (0, 2)] if (real < 0).any() else [(0, 2), (-1, 1), (0, 1)]
    for low, high in ranges:
        yield from drawn(low, high, seed)
    plain = next(drawn(0, 2, seed)).values
    is_special = (real == 0) | ~np.isfinite(real)
    yield from written(np.where(is_special, real, np.copysign(plain, real)))
    yield from formula(np.zeros(real.shape), f"np.zeros({real.shape})")
    yield from formula(np.ones(real.shape), f"np.ones({real.shape})")
    yield from written(np.where(is_special, real, np.copysign(ranks + 1, real)))
    with np.errstate(all="ignore"):
        magnitudes = 10 ** np.ceil(np.log10(np.abs(real.astype("float64"))))
    yield from written(np.where(is_special, real, np.copysign(magnitudes, real)))
    if 0 < (size := float(np.where(is_special, 0, magnitudes).max())) < 1e37:
        yield from drawn(-size, size, seed)
        yield from drawn(0, size, seed)
    for other in range(1, 4):
        yield from drawn(*ranges[0], seed + 100 * other)
