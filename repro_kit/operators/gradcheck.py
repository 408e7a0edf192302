"""Gradients by finite differences, from a stack's own forward pass. They need no second release."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from repro_kit.operators.graph import Graph, Leaf, Operator, Replayable, Tensor
from repro_kit.operators.sides import Mismatch, Side, Test, largest

# Their backward pass is by design not the derivative of their forward pass.
_CUSTOM_GRADIENT = re.compile(
    r"Output$|^Softmax$|(?i:make_?loss)|BlockGrad|_ste$|gradientmultiplier|SparseReg|quantiz"
    r"|potr[fi]|syevd|cholesky|eig|tr[sm]m"
)  # these read one triangle, and spread the gradient over both
_ORDERS = re.compile(r"sort|topk|max|min|Pooling|median|quantile|percentile|unique|clip")
_EVERY_POSITION_UP_TO = 24
_SAMPLED = 3  # of each kind of position in a larger input
_STEPS = (1e-2, 2.5e-3)


@dataclass(frozen=True)
class NumericalGradient:
    """Only at the positions where the function is smooth: a kink or a tie has no one right gradient."""

    positions: Tensor
    values: Tensor
    doubts: Tensor

    def contradict(self, gradient: Tensor) -> Tensor:
        """For each position, whether this gradient is wrong there."""
        allowed = 3 * self.doubts + 0.02 * np.abs(self.values) + 0.002 * largest(self.values)
        with np.errstate(invalid="ignore"):
            return np.asarray(~(np.abs(gradient.ravel()[self.positions] - self.values) <= allowed))

    def against(self, name: str, gradient: Tensor) -> Mismatch:
        estimate, known = np.zeros(gradient.shape), np.zeros(gradient.shape, bool)
        estimate.flat[self.positions], known.flat[self.positions] = self.values, True
        apart = np.nan_to_num(np.abs(gradient.ravel()[self.positions] - self.values), nan=np.inf).max()
        size = largest(self.values, gradient.ravel()[self.positions]) or 1
        return Mismatch("backward", name, float(apart / size), gradient, estimate, known)


def has_custom_gradient(graph: Graph) -> bool:
    """A cast to a coarser type passes its gradient straight through."""
    return graph.mixes_modes or any(
        _CUSTOM_GRADIENT.search(each.op)
        or _writes_a_place_twice(each, graph)
        or ("cast" in each.op.lower() and re.search("int|16", each.attributes.get("dtype", "")))
        for each in graph.operators
    )


def _writes_a_place_twice(operator: Operator, graph: Graph) -> bool:
    """MXNet does not say which of the values is kept then."""
    places = graph.leaves.get(operator.inputs[1]) if operator.op == "scatter_nd" else None
    if places is None:
        return False
    columns = places.values.reshape(len(places.values), -1).astype(int)
    return bool(np.unique(columns, axis=1).size < columns.size)


def numerical_gradients(
    side: Side, graph: Graph, wanted: dict[str, Sequence[int]]
) -> dict[str, NumericalGradient]:
    """At these positions of these inputs."""
    wanted = {
        n: at
        for n, at in wanted.items()
        if len(at) and graph.leaves[n].values.dtype.name in ("float32", "float64")
    }
    if has_custom_gradient(graph) or not wanted:
        return {}
    leaves = {name: Leaf(leaf.values, storage=leaf.storage) for name, leaf in graph.leaves.items()}
    forward = replace(graph.first_call().forward_only(), leaves=leaves)
    forward = forward if graph.mode == "symbol" else forward.imperative()
    probes = [
        (name, int(position), sign * step * _scale(graph.leaves[name].values, position))
        for name, positions in wanted.items()
        for position in positions
        for step in _STEPS
        for sign in (1, -1)
    ]
    side.replayer.start(side.trial(forward), side.environment, probes)
    if (outcome := side.replayer.finish()).error:
        return {}
    ends = np.cumsum([len(positions) for positions in wanted.values()])[:-1]
    rows = np.split(outcome.values["probes"].reshape(-1, len(_STEPS), 2, 3), ends)
    # An output or an input that is far larger than the step can swallow it.
    size = max(float(outcome.values["largest"]), largest(*(graph.leaves[name].values for name in wanted)))
    return {
        name: _smooth(graph, name, np.array(positions), measured, size)
        for (name, positions), measured in zip(wanted.items(), rows, strict=True)
    }


def _scale(values: Tensor, position: int) -> float:
    typical = float(np.median(np.abs(np.nan_to_num(values.ravel()[:1000]))))
    return min(1.0, max(abs(float(np.nan_to_num(values.flat[position]))), typical, 0.02))


def _smooth(graph: Graph, name: str, positions: Tensor, measured: Tensor, size: float) -> NumericalGradient:
    """`measured` is by position, step and direction: the step taken, the rise, and the size of what rose."""
    taken, rise, moved = np.moveaxis(measured, -1, 0)
    with np.errstate(all="ignore"):
        one_sided = rise / taken
        central = one_sided.mean(axis=2)
        rounding = 2e-7 * (moved.max(axis=(1, 2)) + size) / np.abs(taken[:, -1]).min(axis=1)
        unsteady = np.abs(central[:, 0] - central[:, 1])
        bent = np.abs(one_sided[:, -1, 0] - one_sided[:, -1, 1])
        # The longer step has less rounding, and is the better one wherever both agree.
        slope = np.where(unsteady <= rounding, central[:, 0], central[:, 1])
        is_smooth = np.isfinite(slope + rounding) & (unsteady + bent <= 0.1 * np.abs(slope) + 2 * rounding)
    values = graph.leaves[name].values.ravel()
    if len(graph.operators) > 1 or _ORDERS.search(graph.operators[0].op):
        # Between tied values a kink can look straight from both directions.
        is_smooth &= np.array([np.count_nonzero(values == values[at]) == 1 for at in positions])
    doubts = unsteady + bent / 2 + rounding
    return NumericalGradient(positions[is_smooth], slope[is_smooth], doubts[is_smooth])


def _sampled_positions(values: Tensor, gradient: Tensor) -> list[int]:
    if values.size <= _EVERY_POSITION_UP_TO:
        return list(range(values.size))
    flat, draws = gradient.ravel(), np.random.RandomState(0)
    kinds = [~np.isfinite(flat), values.ravel() == 0, flat == 0, flat != 0]
    picked = [draws.choice(at, min(_SAMPLED, at.size)) for at in map(np.flatnonzero, kinds) if at.size]
    steepest = int(np.abs(np.nan_to_num(flat)).argmax())
    return sorted({0, values.size - 1, steepest, *map(int, np.concatenate(picked))})


def gradcheck(side: Side) -> Test:
    def test(graph: Replayable) -> Mismatch | None:
        if not isinstance(graph, Graph) or not graph.differentiated or has_custom_gradient(graph):
            return None
        if (outcome := side.compute(graph)).error:
            return None
        gradients = {name: outcome.values[f"backward:{name}"] for name in graph.differentiated}
        wanted: dict[str, Sequence[int]] = {
            name: _sampled_positions(graph.leaves[name].values, gradient)
            for name, gradient in gradients.items()
            if name in differentiable(graph)
        }
        for name, numerical in numerical_gradients(side, graph, wanted).items():
            if numerical.contradict(gradients[name]).any():
                return numerical.against(name, gradients[name])
        return None

    return test


def differentiable(graph: Graph) -> set[str]:
    """The inputs that some operator takes as numbers, and not as positions."""
    return {
        name
        for operator in graph.operators
        for position, name in enumerate(operator.inputs)
        if not operator.has_no_gradient and not operator.takes_indices(position)
    }
