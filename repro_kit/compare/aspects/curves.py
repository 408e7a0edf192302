"""The losses and the norms, step by step. They are all that a built-in workload computes."""

import math
import re
from collections.abc import Iterator

from repro_kit.compare import differences as diff
from repro_kit.compare.align import Alignment, Basis
from repro_kit.compare.curve_gaps import Overlay, first_outside, overlay
from repro_kit.core.curves import Curves
from repro_kit.record.baseline import Baseline

_NAMES_A_LOSS = re.compile(r"(?i)loss|ppl|perplex|entropy")


def differences(aligned: Alignment) -> Iterator[diff.Difference]:
    curves, has_no_optimizer = aligned.curves, aligned.basis in (Basis.LOOP, Basis.SNIPPET)
    if has_no_optimizer and not curves.metrics:
        return
    match difference := curve_difference(curves):
        case None:
            pass
        case diff.TooNoisy() if aligned.basis is Basis.SNIPPET:
            pass  # such as timings, beside which its arrays still count
        case diff.CurveDiverges() if has_no_optimizer and not _has_a_loss(curves):
            yield diff.SeriesDiverges(difference.first, difference.diverging, step=difference.step)
        case _:
            yield difference


def _has_a_loss(curves: Overlay) -> bool:
    return bool(_NAMES_A_LOSS.search(" ".join(curves.metrics)))


def curve_difference(curves: Overlay) -> diff.Difference | None:
    """The most serious one."""
    if curves.main is None:
        return diff.NoSharedLoss()
    points = curves.compared.points
    first, diverging = first_outside(points), next((point for point in points if point.diverges), None)
    if first and diverging:
        return diff.CurveDiverges(first, diverging, step=first.step)
    return _blow_up(curves) or _missing_steps(curves) or _chaos_or_drift(curves)


def curves_diverge(run: Curves, baseline: Baseline) -> bool:
    """For curves that come with no recording."""
    difference = curve_difference(overlay(run, baseline, baseline.bands))
    return isinstance(difference, diff.CurveDiverges | diff.BlowsUpLater)


def _blow_up(curves: Overlay) -> diff.BlowsUpLater | None:
    for name, good in curves.expected.items():
        if name in curves.run and math.isfinite(good.y[-1]):
            run = curves.run[name]
            for step, value in zip(run.x, run.y, strict=True):
                if step > good.x[-1] and not math.isfinite(value):
                    return diff.BlowsUpLater(name, value, step=step)
    return None


def _missing_steps(curves: Overlay) -> diff.StepsMissing | None:
    for name, good in curves.expected.items():
        count = len(curves.by_metric.get(name, ()))
        if good.role != "norm" and count < len(good.x):
            return diff.StepsMissing(name, count, len(good.x))
    return None


def _chaos_or_drift(curves: Overlay) -> diff.Difference | None:
    runs, baselines = curves.blow_ups
    if baselines:
        return diff.BlowsUp(baselines, runs)
    if curves.first_chaotic:
        return diff.TooNoisy(curves.first_chaotic)
    if first := first_outside(curves.points):
        return diff.CurveDrifts(first, curves.widest(first.metric), step=first.step)
    return None
