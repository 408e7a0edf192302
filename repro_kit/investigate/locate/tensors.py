"""How far each watched tensor is from the good side's, in tolerances of its own. Pure functions."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from repro_kit.compare.band import FLOOR
from repro_kit.compare.points import DIVERGING_BANDS

Sketch = Mapping[str, Any]
Update = Sequence[Sketch]  # the tensors of one step, in execution order
Key = tuple[str, str]

# The least tolerances, in units of the dtype's floor. A nudge can leave a small tensor untouched, hence a
# share of its own norm. A gradient whose true value is zero is all rounding, left over from larger ones,
# hence a share of the largest norm in its phase.
_OWN_SHARE = 10
_LARGEST_SHARE = {"forward": 0.01, "backward": 1, "update": 0.1}


@dataclass(frozen=True)
class TensorGap:
    phase: str
    name: str
    distance: float
    tolerance: float
    norm: float  # on the good side

    @property
    def tolerances(self) -> float:
        return self.distance / self.tolerance if math.isfinite(self.tolerance) else 0.0

    @property
    def differs(self) -> bool:
        return self.tolerances > 1


def measure_gaps(
    bad: Sequence[Update],
    good: Sequence[Update],
    nudged: Sequence[Sequence[Update]],
    dtype: str = "float32",
    *,
    nudged_late: bool = False,
) -> list[list[TensorGap]]:
    """For each step that both sides made. With `nudged_late` the nudge only came with the first update."""
    noise: dict[Key, float] = defaultdict(float)  # the widest so far
    steps = []
    for step, (theirs, ours) in enumerate(zip(bad, good, strict=False)):
        for at in range(step, min(step + 1 + nudged_late, len(good))):
            for rerun in (each for each in nudged if at < len(each)):
                for moved, still in _paired(rerun[at], good[at]):
                    noise[_key(still)] = max(noise[_key(still)], distance(moved, still))
        largest: dict[str, float] = defaultdict(float)
        for tensor in ours:
            largest[tensor["phase"]] = max(largest[tensor["phase"]], _finite_norm(tensor))
        gaps = []
        for found, expected in _paired(theirs, ours):
            phase, norm = expected["phase"], _finite_norm(expected)
            least = FLOOR[dtype] * max(_OWN_SHARE * norm, _LARGEST_SHARE[phase] * largest[phase], 1e-20)
            tolerance = max(DIVERGING_BANDS * noise[_key(expected)], least)
            gaps.append(TensorGap(phase, found["name"], distance(found, expected), tolerance, norm))
        steps.append(gaps)
    return steps


def distance(one: Sketch, other: Sketch) -> float:
    """An estimate of the norm of the two tensors' difference."""
    finite = [math.isfinite(tensor["norm"]) for tensor in (one, other)]
    if not all(finite):
        return math.inf if any(finite) else 0.0
    return math.dist(one["sketch"], other["sketch"]) if one["size"] == other["size"] else math.inf


def _paired(ones: Update, others: Update) -> list[tuple[Sketch, Sketch]]:
    """By name, or by position where a release names the same tensors otherwise."""
    by_key = {_key(tensor): tensor for tensor in others}
    named = [(tensor, by_key[_key(tensor)]) for tensor in ones if _key(tensor) in by_key]
    layouts = [[(tensor["phase"], tensor["size"]) for tensor in side] for side in (ones, others)]
    if len(named) < len(ones) and layouts[0] == layouts[1]:
        return list(zip(ones, others, strict=True))
    return named


def _key(tensor: Sketch) -> Key:
    return tensor["phase"], tensor["name"]


def _finite_norm(tensor: Sketch) -> float:
    return float(tensor["norm"]) if math.isfinite(tensor["norm"]) else 0.0
