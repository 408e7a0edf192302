"""Gradients by finite differences, from a stack's own forward pass. They need no second release."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from repro_kit.operators.attributes import parsed
from repro_kit.operators.graph import Graph, Key, Leaf, Operator, Replayable, Tensor, Tensors
from repro_kit.operators.mismatch import Mismatch, is_all_finite, largest
from repro_kit.operators.opinfo import Trait
from repro_kit.operators.replay import Probe
from repro_kit.operators.sides import Side

EVERY_POSITION_UP_TO = 24
_SAMPLED = 3  # of each kind of position in a larger input
_STEPS = (1e-2, 2.5e-3)
_DIRECTIONS = (1, -1)
_FINE_TYPES = {"float32", "float64"}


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

    def corrected_by(self, finer: "NumericalGradient") -> "NumericalGradient":
        """It keeps its own uncertainty, since the gradient that it judges has the coarser rounding too."""
        uncertainty_at = dict(zip(self.positions, self.uncertainty, strict=True))
        return replace(finer, uncertainty=np.array([uncertainty_at[at] for at in finer.positions]))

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
    """The first input of one operator whose gradient is not the derivative of the side's own forward pass."""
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
    outputs = {key.name: values for key, values in replayed.values.items() if key.phase == "forward"}
    for name, numerical in numerical_gradients(side, graph, wanted, outputs).items():
        if sure := contradiction(side, graph, name, numerical, [gradients[name]]):
            return sure.mismatch(name, gradients[name])
    return None


def contradiction(
    side: Side, graph: Graph, name: str, numerical: NumericalGradient, gradients: Iterable[Tensor]
) -> NumericalGradient | None:
    """The best estimate, if it shows one of these gradients of an input to be wrong.

    Where a step is shared among many outputs, as along the axis of a softmax, float32 rounds every share the same
    way, or away. The slope is then steady and wrong. So a miss is measured again in float64, where the operators
    take that type.
    """
    missed = [gradient for gradient in gradients if numerical.contradicts(gradient).any()]
    if not missed:
        return None
    wide = _measured(side, _all_in_float64(graph), {name: numerical.positions.tolist()})
    best = numerical.corrected_by(wide[name]) if wide else numerical
    return best if any(best.contradicts(gradient).any() for gradient in missed) else None


def _all_in_float64(graph: Graph) -> Graph:
    """An attribute such as `dtype` would narrow the outputs again."""

    def widened(operator: Operator) -> Operator:
        narrow = [name for name, text in operator.attributes.items() if parsed(text) == "float32"]
        return replace(operator, attributes={**operator.attributes, **dict.fromkeys(narrow, "float64")})

    return replace(graph.widened(), operators=tuple(map(widened, graph.operators)))


def has_custom_gradient(graph: Graph) -> bool:
    """Whether its gradient is by design something else than its derivative, or is undefined."""
    if graph.mixes_modes or graph.has(Trait.CUSTOM_GRADIENT):
        return True
    inputs = graph.leaf_values
    return any(
        is_undefined(operator, inputs)
        for operator in graph.operators
        for trait, is_undefined in _UNDEFINED_AT.items()
        if operator.has(trait)
    )


def _writes_a_place_twice(scatter: Operator, inputs: Tensors) -> bool:
    indices = (name for at, name in enumerate(scatter.inputs) if scatter.takes_indices(at))
    places = inputs.get(next(indices, ""))
    if places is None:
        return True
    columns = places.reshape(len(places) if places.ndim > 1 else 1, -1).astype(int)
    return bool(np.unique(columns, axis=1).size < columns.size)


def _may_be_singular(operator: Operator, inputs: Tensors) -> bool:
    matrices = inputs.get(operator.inputs[0])
    if matrices is None or matrices.ndim < 2 or not matrices.size or not is_all_finite(matrices):
        return True
    return bool((np.linalg.matrix_rank(matrices.astype("float32")) < min(matrices.shape[-2:])).any())


def _may_divide_by_little(operator: Operator, inputs: Tensors) -> bool:
    is_by_scalar = "scalar" in operator.attributes and not re.search("_rf?mod", operator.op)
    divisor = parsed(operator.attributes["scalar"]) if is_by_scalar else inputs.get(operator.inputs[-1])
    return not isinstance(divisor, int | float | np.ndarray) or bool((np.abs(divisor) <= _STEPS[0]).any())


_UNDEFINED_AT = {
    Trait.SCATTERS: _writes_a_place_twice,
    Trait.INVERTS: _may_be_singular,
    Trait.REMAINDER: _may_divide_by_little,
}


def coarse_type(graph: Graph, computed: Tensors) -> str | None:
    """A type on a gradient's way that rounds a small step away, such as float16 or int32."""
    values = {**graph.leaf_values, **computed}
    on_the_way = graph.requiring_grad() & graph.receiving_grad()
    types = {each.dtype.name for name, each in values.items() if name in on_the_way}
    return min(types - _FINE_TYPES, default=None)


def numerical_gradients(
    side: Side, graph: Graph, wanted: Mapping[str, Sequence[int]], computed: Tensors
) -> dict[str, NumericalGradient]:
    """At these positions of these inputs. Each is moved up and down, by a longer step and by a shorter one.

    `computed` has what each operator puts out.
    """
    inputs = graph.leaf_values
    # The gradient of a sparse input is kept only where that has entries.
    names = [name for name in wanted if wanted[name] and graph.leaves[name].storage == "default"]
    sorts_unseen_values = any(
        each.has(Trait.SORTS) and each.inputs[0] not in inputs for each in graph.operators
    )
    if has_custom_gradient(graph) or coarse_type(graph, computed) or sorts_unseen_values or not names:
        return {}
    return _measured(side, graph, {name: wanted[name] for name in names})


def _measured(side: Side, graph: Graph, wanted: Mapping[str, Sequence[int]]) -> dict[str, NumericalGradient]:
    """Empty where the forward pass fails."""
    inputs, names = graph.leaf_values, list(wanted)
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
    is_smooth &= ~_may_hide_a_kink(graph, name, positions, np.abs(taken).max(axis=(1, 2)))
    uncertainty = between_steps + between_directions / 2 + rounding
    return NumericalGradient(positions[is_smooth], slope[is_smooth], uncertainty[is_smooth])


def _may_hide_a_kink(graph: Graph, name: str, positions: Tensor, steps: Tensor) -> Tensor:
    """A kink can look straight from both directions: at a tie, among many others, or where two of them cancel."""
    values, is_composed = graph.leaves[name].values.ravel(), len(graph.operators) > 1
    if not is_composed and not graph.has(Trait.KINKS_AT_TIES):
        return np.zeros(len(positions), bool)
    reaches = steps if graph.has(Trait.SORTS) else np.zeros(len(steps))
    with np.errstate(invalid="ignore"):
        near = [np.abs(values - values[at]) <= reach for at, reach in zip(positions, reaches, strict=True)]
    return np.asarray((np.sum(near, axis=1) > 1) | (is_composed & (values[positions] == 0)))


def _sampled_positions(values: Tensor, gradient: Tensor) -> list[int]:
    """Of a large input: its ends, its steepest entry, and a few of each kind where faults hide."""
    if values.size <= EVERY_POSITION_UP_TO:
        return list(range(values.size))
    flat, draws = gradient.ravel(), np.random.RandomState(0)
    kinds = [~np.isfinite(flat), values.ravel() == 0, flat == 0, flat != 0]
    picked = [draws.choice(at, min(_SAMPLED, at.size)) for at in map(np.flatnonzero, kinds) if at.size]
    steepest = int(np.abs(np.nan_to_num(flat)).argmax())
    return sorted({0, values.size - 1, steepest, *map(int, np.concatenate(picked))})
