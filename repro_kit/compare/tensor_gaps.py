"""How far each watched tensor is from the baseline's. The verdict and `locate` both go by this."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate

from repro_kit.compare import tolerance
from repro_kit.compare.tolerance import Level, Limits, size_of, tensor_distance
from repro_kit.compare.weights import Pairs, tensor_pairs
from repro_kit.record.baseline import Baseline, Noise
from repro_kit.record.trace import GRADIENT_NORM, Sketch, Strayed, Trace, stretch_of

_USUAL_SHARES = Limits(tolerance.DRIFTING_SHARE_OF_TENSOR, tolerance.DIVERGING_SHARE_OF_TENSOR)
# In lockstep both optimizers get one gradient, so no flipped ReLU is in the update.
_SHARES_OF_ONE_UPDATE = Limits(tolerance.SAME_IN_LOCKSTEP, tolerance.DIVERGING_SHARE_OF_NORM)


@dataclass(frozen=True)
class TensorGap:
    update: int  # counted from 1
    phase: str
    name: str
    distance: float
    allowed: float  # what noise and rounding explain
    norm: float  # on the baseline
    size: float  # that the gap is a share of: the norm, or for a weight how far it has moved
    has_gradient: bool = True  # one that is more than rounding
    shares: Limits = _USUAL_SHARES  # of its size, that it takes to change the training

    @property
    def differs(self) -> bool:
        return self.distance > self.allowed

    @property
    def tolerances(self) -> float:
        """The distance, as a multiple of what is allowed."""
        return self.distance / self.allowed if math.isfinite(self.allowed) else 0.0

    @property
    def share(self) -> float:
        return self.distance / self.size if self.size else math.inf

    @property
    def level(self) -> Level:
        """For a verdict, a tensor must not only differ, but by enough to change the training."""
        if not (self.has_gradient or math.isinf(self.distance)):
            return Level.SAME
        drifting = max(self.allowed, self.shares.matching * self.size)
        diverging = max(self.allowed, self.shares.diverging * self.size)
        return Limits(drifting, diverging).level(self.distance)


def tensor_key(update: int, tensor: Sketch) -> str:
    return f"{tensor.phase} {tensor.name} at {update}"


def tensor_gaps(run: Trace, good: Trace, noise: Noise) -> list[list[TensorGap]]:
    """For each update that both sides watched, in the order of execution."""
    widest_noise: dict[tuple[str, str], float] = defaultdict(float)  # so far
    moved: dict[str, float] = defaultdict(float)  # so far
    updates = []
    for update, pairs in enumerate(tensor_pairs(run, good), 1):
        largest, with_gradient = _largest_norms(pairs), _with_gradient(pairs)
        gaps = []
        for found, expected in pairs:
            phase, name, norm = expected.phase, expected.name, size_of(expected.norm)
            measured = noise.tensors.get(tensor_key(update, expected), 0.0)
            widest_noise[phase, name] = max(widest_noise[phase, name], measured)
            own = tolerance.TENSOR_ROUNDING[phase] * norm
            left_over = tolerance.TENSOR_ROUNDING_OF_LARGEST[phase] * largest[phase]
            rounding = tolerance.ROUNDING[noise.dtype] * max(own, left_over, tolerance.LEAST_TENSOR_NORM)
            allowed = tolerance.limits(widest_noise[phase, name], rounding).diverging
            size = norm or size_of(found.norm)
            if phase == "update":
                moved[name] += expected.moved or found.moved
                size = moved[name]
            distance = tensor_distance(found, expected)
            gaps.append(TensorGap(update, phase, name, distance, allowed, norm, size, name in with_gradient))
        updates.append(gaps)
    return updates


def stray_key(stray: Strayed) -> str:
    return f"{stray.phase} {stray.name} from {stretch_of(stray.step)}"


def stray_gaps(run: Trace, baseline: Baseline) -> list[TensorGap]:
    """For a run in lockstep: the gradients and updates that were not the baseline's, from the same weights."""
    norms = baseline.curves.get(GRADIENT_NORM) or baseline.curves.get("grad_norm")
    peaks = list(accumulate(map(size_of, norms.y), max)) if norms else [0.0]
    gaps = []
    for stray in run.strays:
        size, norm = size_of(stray.size), size_of(stray.norm)
        flips = tolerance.BEYOND_THE_FLIPS * baseline.noise.strays.get(stray_key(stray), 0.0)
        if stray.phase == "backward":
            rounding, shares = (
                tolerance.ROUNDING_OF_TERMS * peaks[min(stray.step, len(peaks)) - 1],
                _USUAL_SHARES,
            )
        else:
            rounding, shares = tolerance.ROUNDING[baseline.noise.dtype] * norm, _SHARES_OF_ONE_UPDATE
        allowed = math.inf if math.isinf(flips) else max(flips * size, rounding, tolerance.LEAST_TENSOR_NORM)
        gaps.append(
            TensorGap(stray.step, stray.phase, stray.name, stray.distance, allowed, norm, size, shares=shares)
        )
    return gaps


def _largest_norms(pairs: Pairs) -> dict[str, float]:
    largest: dict[str, float] = defaultdict(float)
    for _, expected in pairs:
        largest[expected.phase] = max(largest[expected.phase], size_of(expected.norm))
    return largest


def _with_gradient(pairs: Pairs) -> set[str]:
    norms = {
        expected.name: max(size_of(found.norm), size_of(expected.norm))
        for found, expected in pairs
        if expected.phase == "backward"
    }
    least = tolerance.NEGLIGIBLE_GRADIENT * max(norms.values(), default=0.0)
    return {name for name, norm in norms.items() if norm > least}
