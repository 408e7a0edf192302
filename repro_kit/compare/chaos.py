"""What magnified rounding can explain. Training magnifies it, and soon two healthy runs have little in common."""

from repro_kit.compare import differences as diff
from repro_kit.compare import tolerance
from repro_kit.compare.align import Basis
from repro_kit.compare.curve_gaps import Point
from repro_kit.compare.noise import cancelling_zeros
from repro_kit.compare.tolerance import Level
from repro_kit.compare.verdict import Verdict

_UNDECIDED = diff.TooNoisy | diff.BlowsUp
_IN_TRAINING = diff.CurveDiverges | diff.BlowsUpLater | diff.TensorDiverges


def leaves_open(verdict: Verdict) -> bool:
    """Whether rounding may have made the gap, or chaos may be hiding one. A few reruns only sample both."""
    curves = verdict.aligned.curves
    parting = curves.first_chaotic
    if parting and parting is curves.points[0]:  # the first loss comes before any update, so that is chance
        return False
    has_a_noisy_value = any(isinstance(each, diff.NoisyValue) for each in verdict.differences)
    if has_a_noisy_value and isinstance(verdict.decisive, diff.NoisyValue | diff.CurveDrifts):
        return verdict.aligned.basis is Basis.UPDATES
    if isinstance(verdict.decisive, diff.CurveDrifts | diff.TensorDrifts):
        return bool(
            cancelling_zeros(verdict.aligned.baseline.trace)
        )  # Adam makes whole updates of their rounding
    if isinstance(verdict.decisive, _UNDECIDED):
        return parting is not None
    if not isinstance(verdict.decisive, _IN_TRAINING):
        return False
    beyond = first_beyond_chaos(verdict)
    is_certain = beyond is not None and (parting is None or beyond.step < parting.step)
    return not (is_certain or _has_a_tensor_beyond_chaos(verdict))


def first_beyond_chaos(verdict: Verdict) -> Point | None:
    points = (point for point in verdict.aligned.curves.compared.points if point.diverges)
    beyond = (point for point in points if point.gap > tolerance.DIVERGING_IN_CHAOS * point.noise)
    return min(beyond, key=lambda point: point.step, default=None)


def _has_a_tensor_beyond_chaos(verdict: Verdict) -> bool:
    aligned, margin = verdict.aligned, tolerance.DIVERGING_IN_CHAOS / tolerance.DIVERGING
    gaps = (gap for update in aligned.tensors[: aligned.calm_updates] for gap in update)
    return any(gap.level == Level.LARGE and gap.tolerances > margin for gap in gaps)
