"""How two answers to one case differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from repro_kit.operators.graph import Graph, Key, Part, Replayable, Results, Tensor
from repro_kit.operators.replay import Failure
from repro_kit.operators.shapes import holds_indices
from repro_kit.operators.updates import Updates

# Each is a share of the larger of two values.
SMALLEST_GAP = 2e-4  # that counts between two float32 answers
CLEARLY_WRONG = 2e-3  # beside an oracle's answer
ALARMING = 1e-2  # with no good side. Far above rounding, since nothing else says that the run is ill
_HALF_PRECISION_GAP = 3e-2
_ROUNDING = 3e-6  # what is left of a sum whose true value is zero


@dataclass(frozen=True)
class Mismatch:
    phase: Part
    name: str = ""  # of the output, or of the input
    gap: float = np.inf
    ours: Tensor = field(default_factory=lambda: np.zeros(0))
    theirs: Tensor = field(default_factory=lambda: np.zeros(0))
    known: Tensor | None = None  # where `theirs` is an estimate, the positions that it has one for
    failure: Failure | None = None  # where one side fails, and gives no values
    is_their_failure: bool = False
    may_be_silent: bool = False  # the real run did not fail, so the fault can also give wrong values

    @property
    def key(self) -> Key:
        return Key(self.phase, self.name)

    @property
    def positions(self) -> Tensor:
        return worst_positions(self.ours, self.theirs, self.known)

    def is_like(self, first: Mismatch) -> bool:
        """So that shrinking does not slide to another fault, or down to rounding."""
        if self.failure and first.failure:
            is_same_side = self.is_their_failure == first.is_their_failure
            return is_same_side and self.failure.signature == first.failure.signature
        if self.failure:
            return False
        if first.failure:  # stray memory either aborts the process or is read
            healthy = self.ours if first.is_their_failure else self.theirs
            return first.may_be_silent and is_all_finite(healthy)
        for now, before in ((self.ours, first.ours), (self.theirs, first.theirs)):
            if is_all_finite(before) and not is_all_finite(now):
                return False
        return self.phase == first.phase and self.gap >= min(first.gap / 4, 0.02)


Test = Callable[[Replayable], Mismatch | None]  # whether a case shows a fault


def is_all_finite(tensor: Tensor) -> bool:
    return bool(np.isfinite(tensor).all())


def moderate_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    """The sizes of which a product of four still fits into that type."""
    most = float(np.finfo(dtype).max) ** 0.25
    return 1 / most, most


def is_huge(tensor: Tensor) -> bool:
    return tensor.dtype.kind == "f" and largest(tensor) > moderate_range(tensor.dtype)[1]


def distances(one: Tensor, other: Tensor) -> Tensor:
    """Infinite where only one is finite. Two NaNs agree."""
    one, other = one.astype("float64"), other.astype("float64")
    with np.errstate(invalid="ignore"):
        apart = np.nan_to_num(np.abs(one - other), nan=np.inf, posinf=np.inf)
    return np.where((one == other) | (np.isnan(one) & np.isnan(other)), 0.0, apart)


def largest(*tensors: Tensor) -> float:
    """The largest finite magnitude."""
    sizes = (np.abs(tensor[np.isfinite(tensor)].astype("float64")) for tensor in map(np.atleast_1d, tensors))
    return max((float(each.max(initial=0)) for each in sizes), default=0.0)


def differ_in_shape(one: Tensor, other: Tensor) -> bool:
    """Releases give a single number as () or as (1,), which is no difference."""
    return one.size != other.size or (one.shape != other.shape and one.size > 1)


def worst_positions(one: Tensor, other: Tensor, known: Tensor | None = None) -> Tensor:
    """Where the two differ, the worst first."""
    if one.shape != other.shape:
        return np.zeros(0, int)
    apart = distances(one, other).ravel()
    if known is not None:
        apart = np.where(known.ravel(), apart, 0)
    order = np.argsort(-apart, kind="stable")
    is_notable = (apart[order] > 0) & (apart[order] >= 0.01 * apart.max(initial=0))
    return np.asarray(order[is_notable])


def first_mismatch(case: Replayable, ours: Results, theirs: Results, least: float) -> Mismatch | None:
    """In the earliest phase that has a gap of over `least`, the widest."""
    if _is_half_precision(case, ours):
        least = max(least, _HALF_PRECISION_GAP)
    for phase in ("forward", "backward", "update", "input"):
        keys = [key for key in ours if key in theirs and key.phase == phase]
        if found := list(_mismatches(case, keys, ours, theirs, least)):
            return max(found, key=lambda mismatch: mismatch.gap)
    return None


def clear_mismatch(case: Replayable, key: Key, one: Tensor, other: Tensor) -> Mismatch | None:
    return first_mismatch(case, {key: one}, {key: other}, CLEARLY_WRONG)


def is_cancellation(case: Replayable, mismatch: Mismatch) -> bool:
    """Large inputs that cancel leave their rounding in a small result."""
    if not isinstance(case, Graph):
        return False
    largest_input = largest(
        *(each for name, each in case.leaf_values.items() if not holds_indices(case, name))
    )
    absolute_gap = mismatch.gap * (largest(mismatch.ours, mismatch.theirs) or 1)
    return absolute_gap < 1e-4 * max(largest_input, largest_input**2)


def _is_half_precision(case: Replayable, results: Results) -> bool:
    inputs = case.leaf_values.values() if isinstance(case, Graph) else ()
    return any(tensor.dtype == "float16" for tensor in (*results.values(), *inputs))


def _mismatches(
    case: Replayable, keys: list[Key], ours: Results, theirs: Results, least: float
) -> Iterator[Mismatch]:
    # A gradient whose true value is zero holds the rounding of the others.
    gradients = [key for key in keys if key.phase == "backward"]
    largest_gradient = min(largest(*(side[key] for key in gradients)) for side in (ours, theirs))
    rounding = _ROUNDING * max(1, largest_gradient)
    # A weight is measured by how far its updates have moved it.
    origin = np.array(case.start if isinstance(case, Updates) else 0.0)
    for key in keys:
        one, other = ours[key], theirs[key]
        if differ_in_shape(one, other):
            yield Mismatch(key.phase, key.name, np.inf, one, other)
            continue
        other = other.reshape(one.shape)
        apart = float(distances(one, other).max(initial=0))
        size = largest(one - origin, other - origin)
        if apart > least * size + rounding:
            yield Mismatch(key.phase, key.name, apart / (size or 1), one, other)
