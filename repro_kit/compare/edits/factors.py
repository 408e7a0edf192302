"""An edit may move a factor between the loss and the optimizer, as `loss.mean()` with `step(1)` does."""

import math
from dataclasses import replace

from repro_kit.compare.tensor_gaps import tensor_gaps
from repro_kit.compare.tolerance import DRIFTING_SHARE_OF_TENSOR
from repro_kit.record.baseline import Baseline
from repro_kit.record.recording import Recording
from repro_kit.record.trace import GRADIENT_NORM, LOSS, Sketch


def moved_factors(run: Recording, baseline: Baseline) -> dict[str, float]:
    """By curve, how many times the run's first value is the baseline's, if the first update is still the same."""
    first = next(iter(tensor_gaps(run.trace, baseline.trace, baseline.noise)), [])
    weights = [gap for gap in first if gap.phase == "update"]
    if not any(gap.size for gap in weights) or any(gap.differs for gap in weights):
        return {}
    factors = {}
    for name in (LOSS, GRADIENT_NORM):
        if name in run.curves and name in baseline.curves:
            ours, theirs = run.curves[name].y[0], baseline.curves[name].y[0]
            if (
                theirs
                and 0 < ours / theirs < math.inf
                and not math.isclose(ours, theirs, rel_tol=DRIFTING_SHARE_OF_TENSOR)
            ):
                factors[name] = ours / theirs
    return factors


def without_factors(run: Recording, factors: dict[str, float]) -> Recording:
    def divided(tensor: Sketch) -> Sketch:
        factor = factors.get(GRADIENT_NORM, 1.0) if tensor.phase == "backward" else 1.0
        return tensor._replace(norm=tensor.norm / factor, sums=tuple(each / factor for each in tensor.sums))

    curves = {
        name: replace(run.curves[name], y=tuple(value / factor for value in run.curves[name].y))
        for name, factor in factors.items()
    }
    tensors = tuple(tuple(map(divided, update)) for update in run.trace.tensors)
    return replace(run, curves={**run.curves, **curves}, trace=replace(run.trace, tensors=tensors))
