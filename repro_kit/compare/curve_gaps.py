"""A run's curves laid over its baseline's, step by step, with the limits that apply at each."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from repro_kit.compare import tolerance
from repro_kit.compare.tolerance import Level, Limits, size_of, training_distance
from repro_kit.core.curves import Curve, Curves, Role, main_metric, unit_of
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
    noise: float
    least_tolerance: float  # that it would have with no noise
    is_noisy: bool  # the tolerance is too wide to show a match

    @property
    def gap(self) -> float:
        return training_distance(self.value, self.expected)

    @property
    def tolerance(self) -> float:
        return self.limits.matching

    @property
    def is_chaotic(self) -> bool:
        """The two sides have parted here, and rounding may have done it."""
        return self.is_noisy and self.gap > self.least_tolerance

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.value) and math.isfinite(self.expected)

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
    def first_chaotic(self) -> Point | None:
        """In a loss, or in a norm where there is no loss."""
        return _earliest(point for point in self.losses or self.points if point.is_chaotic)

    @cached_property
    def blow_ups(self) -> tuple[Point | None, Point | None]:
        """Where the run's training stops being finite, and where the baseline's does."""
        return self._blow_up(lambda point: point.value), self._blow_up(lambda point: point.expected)

    def _blow_up(self, number: Callable[[Point], float]) -> Point | None:
        """A script may scale its loss until a gradient overflows, so a norm counts only if it stays so."""
        last = {metric: number(points[-1]) for metric, points in self.by_metric.items() if points}
        stuck = [point for point in self.points if not math.isfinite(last[point.metric])]
        for points in (self.losses, stuck):
            lost = [point for point in points if not math.isfinite(number(point))]
            if lost:
                return _earliest(point for point in lost if math.isnan(number(point))) or _earliest(lost)
        return None

    @property
    def compared(self) -> Self:
        """Where both sides blow up, the step at which they do hangs on how each release rounds or overflows."""
        return self.only(lambda point: point.is_finite) if all(self.blow_ups) else self

    def widest(self, metric: str) -> Point:
        return max(self.by_metric[metric], key=lambda point: point.gap)

    def smallest_gap_seen(self, metric: str) -> float | None:
        """A gap in this metric over that would have shown at any step."""
        points = (point for point in self.by_metric.get(metric, ()) if not point.is_chaotic)
        return max((p.least_tolerance if p.is_noisy else p.tolerance for p in points), default=None)

    def until(self, last_step: float) -> Self:
        return self.only(lambda point: point.step <= last_step)

    def only(self, is_kept: Callable[[Point], bool]) -> Self:
        kept = {name: list(filter(is_kept, points)) for name, points in self.by_metric.items()}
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
    by_metric = {name: _points(name, run[name], expected[name], bands[name], baseline) for name in shared}
    return Overlay(judged, run, expected, main if main in run else None, by_metric)


def lay_over(metric: str, run: Curve, baseline: Baseline) -> list[Point]:
    """At the steps that both have."""
    return _points(metric, run, baseline.curves[metric], baseline.bands[metric], baseline)


def tolerances(baseline: Baseline) -> dict[str, tuple[float, ...]]:
    return {
        metric: tuple(point.tolerance for point in lay_over(metric, baseline.curves[metric], baseline))
        for metric in baseline.bands
    }


def first_outside(points: Iterable[Point]) -> Point | None:
    return _earliest(point for point in points if point.is_outside)


def _earliest(points: Iterable[Point]) -> Point | None:
    return min(points, key=lambda point: (_SPLIT_ORDER.get(point.split, 1), point.step), default=None)


def deciding_metric(run: Curves, baseline: Baseline) -> str | None:
    """Of the metrics that diverge, the first to leave the tolerance. Else any that does, or the main one."""
    curves = overlay(run, baseline, baseline.bands).by_metric.values()
    diverging = [points for points in curves if any(point.diverges for point in points)]
    first = first_outside(point for points in diverging or curves for point in points)
    return first.metric if first else main_metric(baseline.curves)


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


def _points(metric: str, run: Curve, good: Curve, band: Sequence[float], baseline: Baseline) -> list[Point]:
    dtype, unit = baseline.noise.dtype, unit_of(good, baseline.curves)
    found = dict(zip(run.x, judged_values(run), strict=True))
    expected_values = judged_values(good)
    span = _range(expected_values)
    points, peak = [], 0.0
    for step, expected, digit, noise in zip(good.x, expected_values, last_digits(good), band, strict=True):
        if step not in found:
            continue
        least_noise = least_band(good, expected, dtype)
        if good.role == "norm":
            # A script may train until its norms are mostly the rounding of a saturated softmax.
            peak = max(peak, size_of(expected)) if metric in MEASURED else size_of(expected)
            least_tolerance = tolerance.DIVERGING_SHARE_OF_NORM * peak
            diverging = tolerance.limits(noise, least_tolerance).diverging
            limits = Limits(diverging, diverging)  # a norm has no `drifts`
            is_noisy = _is_noisy(noise, least_noise, peak)
        else:
            slack, is_noisy = tolerance.PRINTED_DIGITS * digit, _is_noisy(noise, least_noise, span)
            least_tolerance = tolerance.limits(least_noise, 0.0, slack=slack).matching
            limits = tolerance.limits(
                noise,
                tolerance.DIVERGING_SHARE * span,
                slack=slack,
                in_chaos=is_noisy and noise > tolerance.GROWN_NOISE * band[0],
            )
        identity = metric, good.role, good.split, unit, step
        points.append(Point(*identity, found[step], expected, limits, noise, least_tolerance, is_noisy))
    return points


def _is_noisy(noise: float, least_noise: float, size: float) -> bool:
    has_grown = noise > tolerance.GROWN_NOISE * least_noise
    return has_grown and tolerance.DIVERGING * noise > tolerance.TOO_NOISY_SHARE * size


def _range(values: Sequence[float]) -> float:
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    return max(max(finite) - min(finite), tolerance.LEAST_RANGE * max(map(abs, finite)))
