"""Gradients by finite differences, from a stack's own forward pass. They need no second release."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from repro_kit.operators.graph import Graph, Key, Leaf, Operator, Replayable, Tensor
from repro_kit.operators.mismatch import Mismatch, largest
from repro_kit.operators.opinfo import Trait
from repro_kit.operators.replay import Probe
from repro_kit.operators.sides import Side

EVERY_POSITION_UP_TO = 24
_SAMPLED = 3  # of each kind of position in a larger input
_STEPS = (1e-2, 2.5e-3)
_DIRECTIONS = (1, -1)


@dataclass(frozen=True)
class NumericalGradient:
    """Only at the positions where the function is smooth: a kink or a tie has no one right gradient."""

    positions: Tensor
    values: Tensor
    uncertainty: Tensor

    def contradicts(self, gradient: Tensor) -> Tensor:
        """For each position, whether this gradient is wrong there."""
        allowed = 3 * self.uncertainty + 0.02 * np.abs(self.values) + 0.002 * largest(self.values)
        with np.errstate(invalid="ignore"):
            is_close = np.abs(gradient.ravel()[self.positions] - self.values) <= allowed
        return np.asarray(~is_close)

    def mismatch(self, name: str, gradient: Tensor) -> Mismatch:
        estimate = np.zeros(gradient.shape)
        estimate.flat[self.positions] = self.values
        known = np.zeros(gradient.shape, bool)
        known.flat[self.positions] = True
        analytic = gradient.ravel()[self.positions]
        apart = np.nan_to_num(np.abs(analytic - self.values), nan=np.inf).max()
        size = largest(self.values, analytic) or 1
        return Mismatch("backward", name, float(apart / size), gradient, estimate, known)


def gradcheck(side: Side, graph: Replayable) -> Mismatch | None:
    """The first input whose gradient on this side is not the derivative of the side's own forward pass."""
    if not isinstance(graph, Graph) or not graph.differentiated or has_custom_gradient(graph):
        return None
    replayed = side.compute(graph)
    if replayed.failure:
        return None
    differentiable = graph.differentiable_inputs()
    gradients = {
        name: replayed.values[Key("backward", name)]
        for name in graph.differentiated
        if name in differentiable
    }
    wanted = {name: _sampled_positions(graph.leaves[name].values, gradients[name]) for name in gradients}
    for name, numerical in numerical_gradients(side, graph, wanted).items():
        if numerical.contradicts(gradients[name]).any():
            return numerical.mismatch(name, gradients[name])
    return None


def has_custom_gradient(graph: Graph) -> bool:
    """Whether its gradient is by design something else than its derivative, or is undefined."""
    if graph.mixes_modes or graph.has(Trait.CUSTOM_GRADIENT):
        return True
    return any(_writes_a_place_twice(each, graph) for each in graph.operators if each.has(Trait.SCATTERS))


def _writes_a_place_twice(scatter: Operator, graph: Graph) -> bool:
    places = graph.leaves.get(scatter.inputs[1])
    if places is None:
        return False
    columns = places.values.reshape(len(places.values), -1).astype(int)
    return bool(np.unique(columns, axis=1).size < columns.size)


def numerical_gradients(
    side: Side, graph: Graph, wanted: Mapping[str, Sequence[int]]
) -> dict[str, NumericalGradient]:
    """At these positions of these inputs. Each is moved up and down, by a longer step and by a shorter one."""
    inputs = graph.leaf_values
    names = [name for name in wanted if wanted[name] and inputs[name].dtype.name in ("float32", "float64")]
    if has_custom_gradient(graph) or not names:
        return {}
    probes = [probe for name in names for at in wanted[name] for probe in _probes(name, inputs[name], at)]
    responses = side.probe(_forward_pass(graph), probes)
    if responses is None:
        return {}
    measured = np.stack([responses.step, responses.rise, responses.moved])
    measured = measured.reshape(3, -1, len(_STEPS), len(_DIRECTIONS))
    ends = np.cumsum([len(wanted[name]) for name in names])[:-1]
    # An output or an input that is far larger than the step can swallow it.
    size = max(responses.largest_output, largest(*(inputs[name] for name in names)))
    return {
        name: _where_smooth(graph, name, np.array(wanted[name]), own, size)
        for name, own in zip(names, np.split(measured, ends, axis=1), strict=True)
    }


def _forward_pass(graph: Graph) -> Graph:
    """Its leaves lose their expressions, since the worker can only move the arrays that it is given."""
    leaves = {name: Leaf(leaf.values, storage=leaf.storage) for name, leaf in graph.leaves.items()}
    return replace(graph.first_call().forward_only(), leaves=leaves).unhybridized()


def _probes(name: str, values: Tensor, position: int) -> list[Probe]:
    typical = float(np.median(np.abs(np.nan_to_num(values.ravel()[:1000]))))
    own = abs(float(np.nan_to_num(values.flat[position])))
    scale = min(1.0, max(own, typical, 0.02))
    return [Probe(name, int(position), sign * step * scale) for step in _STEPS for sign in _DIRECTIONS]


def _where_smooth(
    graph: Graph, name: str, positions: Tensor, measured: Tensor, size: float
) -> NumericalGradient:
    """Central differences, kept where they can be trusted.

    A smooth function has about the same slope over both steps, and from both directions. How far those disagree,
    with what float32 rounds away, is the uncertainty. The three measured arrays are by position, step and direction.
    """
    taken, rise, moved = measured
    with np.errstate(all="ignore"):
        one_sided = rise / taken
        long_slope, short_slope = one_sided.mean(axis=2).T
        rounding = 2e-7 * (moved.max(axis=(1, 2)) + size) / np.abs(taken[:, -1]).min(axis=1)
        between_steps = np.abs(long_slope - short_slope)
        between_directions = np.abs(one_sided[:, -1, 0] - one_sided[:, -1, 1])
        # The longer step has less rounding, and is the better one wherever both agree.
        slope = np.where(between_steps <= rounding, long_slope, short_slope)
        is_steady = between_steps + between_directions <= 0.1 * np.abs(slope) + 2 * rounding
        is_smooth = np.isfinite(slope + rounding) & is_steady
    if len(graph.operators) > 1 or graph.has(Trait.KINKS_AT_TIES):
        # Between tied values a kink can look straight from both directions.
        values = graph.leaves[name].values.ravel()
        is_smooth &= np.array([np.count_nonzero(values == values[at]) == 1 for at in positions])
    uncertainty = between_steps + between_directions / 2 + rounding
    return NumericalGradient(positions[is_smooth], slope[is_smooth], uncertainty[is_smooth])


def _sampled_positions(values: Tensor, gradient: Tensor) -> list[int]:
    """Of a large input: its ends, its steepest entry, and a few of each kind where faults hide."""
    if values.size <= EVERY_POSITION_UP_TO:
        return list(range(values.size))
    flat, draws = gradient.ravel(), np.random.RandomState(0)
    kinds = [~np.isfinite(flat), values.ravel() == 0, flat == 0, flat != 0]
    picked = [draws.choice(at, min(_SAMPLED, at.size)) for at in map(np.flatnonzero, kinds) if at.size]
    steepest = int(np.abs(np.nan_to_num(flat)).argmax())
    return sorted({0, values.size - 1, steepest, *map(int, np.concatenate(picked))})
