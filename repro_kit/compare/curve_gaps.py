"""A run's curves laid over its baseline's, step by step, with the limits that apply at each."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from repro_kit.compare import tolerance
from repro_kit.compare.tolerance import Level, Limits, size_of, training_distance
from repro_kit.core.curves import Curve, Curves, Role, main_metric
from repro_kit.record.baseline import Baseline, Dtype
from repro_kit.record.trace import MEASURED

# A script counts its evaluations, and the kit its updates, on axes of their own. Updates come between these.
_SPLIT_ORDER = {"train": 0, "eval": 2}


@dataclass(frozen=True)
class Point:
    """One metric at one step, on both sides."""

    metric: str
    role: Role
    split: str
    unit: str
    step: float
    value: float  # as judged: the logarithm, for a perplexity
    expected: float
    limits: Limits
    is_chaotic: bool  # too noisy, or not finite, for agreement to mean anything

    @property
    def gap(self) -> float:
        return training_distance(self.value, self.expected)

    @property
    def tolerance(self) -> float:
        return self.limits.matching

    @property
    def is_outside(self) -> bool:
        return self.limits.level(self.gap) > Level.SAME

    @property
    def diverges(self) -> bool:
        return self.limits.level(self.gap) == Level.LARGE


@dataclass(frozen=True)
class Overlay:
    """Some of the baseline's judged metrics, with the run's laid over them."""

    metrics: Sequence[str]  # that were asked for
    run: Curves
    expected: Curves
    main: str | None  # None unless both sides have the baseline's main metric
    by_metric: Mapping[str, Sequence[Point]]  # the main one first, so that it is named where several differ

    @property
    def points(self) -> list[Point]:
        return [point for points in self.by_metric.values() for point in points]

    @property
    def losses(self) -> list[Point]:
        return [point for point in self.points if point.role != "norm"]

    @property
    def widest(self) -> Point:
        """The widest gap in a loss, or in a norm where there is no loss."""
        return max(self.losses or self.points, key=lambda point: point.gap)

    def until(self, last_step: float) -> Self:
        kept = {name: [p for p in points if p.step <= last_step] for name, points in self.by_metric.items()}
        return replace(self, by_metric=kept)


def overlay(run: Curves, baseline: Baseline, metrics: Iterable[str], *, shared_only: bool = False) -> Overlay:
    """With `shared_only`, nothing is expected of the run but the metrics and steps that it has."""
    judged = [name for name in metrics if name in baseline.bands]
    expected, bands = {}, {}
    for name in judged:
        curve, band = baseline.curves[name], baseline.bands[name]
        if shared_only:
            steps = set(run[name].x) if name in run else set()
            band = tuple(width for step, width in zip(curve.x, band, strict=True) if step in steps)
            curve = curve.only(steps)
        if curve.x:
            expected[name], bands[name] = curve, band
    main = main_metric(expected)
    shared = sorted((name for name in expected if name in run), key=lambda name: name != main)
    by_metric = {
        name: _points(name, run[name], expected[name], bands[name], baseline.noise.dtype) for name in shared
    }
    return Overlay(judged, run, expected, main if main in run else None, by_metric)


def lay_over(metric: str, run: Curve, baseline: Baseline) -> list[Point]:
    """At the steps that both have."""
    return _points(metric, run, baseline.curves[metric], baseline.bands[metric], baseline.noise.dtype)


def tolerances(baseline: Baseline) -> dict[str, tuple[float, ...]]:
    return {
        metric: tuple(point.tolerance for point in lay_over(metric, baseline.curves[metric], baseline))
        for metric in baseline.bands
    }


def first_outside(points: Iterable[Point]) -> Point | None:
    outside = (point for point in points if point.is_outside)
    return min(outside, key=lambda point: (_SPLIT_ORDER.get(point.split, 1), point.step), default=None)


def deciding_metric(run: Curves, baseline: Baseline) -> str | None:
    """Of the metrics that diverge, the first to leave the tolerance. Else any that does, or the main one."""
    curves = overlay(run, baseline, baseline.bands).by_metric.values()
    diverging = [points for points in curves if any(point.diverges for point in points)]
    first = first_outside(point for points in diverging or curves for point in points)
    return first.metric if first else main_metric(baseline.curves)


def smallest_gap_seen(baseline: Baseline) -> float | None:
    """A gap in the main metric over this would have shown at any step that was not chaotic."""
    measured = [name for name in MEASURED if name in baseline.bands]
    laid = overlay(baseline.curves, baseline, measured or baseline.bands)
    points = laid.by_metric[laid.main] if laid.main else ()
    return max((point.tolerance for point in points if not point.is_chaotic), default=None)


def judged_values(curve: Curve) -> tuple[float, ...]:
    """Perplexity is judged as its logarithm, which is the loss."""
    if curve.role != "perplexity":
        return curve.y
    return tuple(math.log(value) if value > 0 else math.nan for value in curve.y)


def last_digits(curve: Curve) -> tuple[float, ...]:
    """The last printed digit of each judged value, or 0 where it was not printed."""
    digits = curve.last_digit or (0.0,) * len(curve.y)
    if curve.role == "perplexity":
        digits = tuple(digit / y if y > 0 else 0.0 for digit, y in zip(digits, curve.y, strict=True))
    return tuple(map(size_of, digits))


def least_band(curve: Curve, value: float, dtype: Dtype) -> float:
    size = abs(value) if math.isfinite(value) else tolerance.LEAST_SIZE
    least = tolerance.LEAST_NORM if curve.role == "norm" else tolerance.LEAST_SIZE
    return tolerance.ROUNDING[dtype] * max(size, least)


def _points(metric: str, run: Curve, good: Curve, band: Sequence[float], dtype: Dtype) -> list[Point]:
    found = dict(zip(run.x, judged_values(run), strict=True))
    expected_values = judged_values(good)
    span = _range(expected_values)
    points, peak = [], 0.0
    for step, expected, digit, noise in zip(good.x, expected_values, last_digits(good), band, strict=True):
        if step not in found:
            continue
        if good.role == "norm":
            # A script may train until its norms are mostly the rounding of a saturated softmax.
            peak = max(peak, size_of(expected)) if metric in MEASURED else size_of(expected)
            diverging = tolerance.limits(noise, tolerance.DIVERGING_SHARE_OF_NORM * peak).diverging
            limits, is_chaotic = Limits(diverging, diverging), False  # a norm has no `drifts`
        else:
            has_grown = noise > tolerance.GROWN_NOISE * least_band(good, expected, dtype)
            is_wide = tolerance.DIVERGING * noise > tolerance.TOO_NOISY_SHARE * span
            is_chaotic = (has_grown and is_wide) or not math.isfinite(expected)
            limits = tolerance.limits(
                noise,
                tolerance.DIVERGING_SHARE * span,
                slack=tolerance.PRINTED_DIGITS * digit,
                in_chaos=is_chaotic and noise > tolerance.GROWN_NOISE * band[0],
            )
        points.append(
            Point(metric, good.role, good.split, good.unit, step, found[step], expected, limits, is_chaotic)
        )
    return points


def _range(values: Sequence[float]) -> float:
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    return max(max(finite) - min(finite), tolerance.LEAST_RANGE * max(map(abs, finite)))
