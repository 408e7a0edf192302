"""A baseline from a known-good run and its nudged reruns: how far it moves when nothing but rounding changes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from repro_kit.compare import tolerance
from repro_kit.compare.align import on_printed_steps
from repro_kit.compare.curve_gaps import judged_values, last_digits, least_band
from repro_kit.compare.tensor_gaps import stray_key, tensor_key
from repro_kit.compare.value_gaps import value_distance
from repro_kit.compare.weights import changed_first_weights, tensor_pairs
from repro_kit.core.curves import Curve, Curves
from repro_kit.record.baseline import Bands, Baseline, Dtype, Noise
from repro_kit.record.ending import Ending
from repro_kit.record.recording import Recording
from repro_kit.record.trace import LOSS, Trace, share_of


class Rerun(NamedTuple):
    run: Recording
    is_coarse: bool = False  # it had the much larger nudge

    @property
    def share(self) -> float:
        """Of its gaps that counts."""
        return tolerance.COARSE_SHARE if self.is_coarse else 1.0


def baseline_from(good: Recording, reruns: Sequence[Rerun] = (), dtype: Dtype = "float32") -> Baseline:
    """With no reruns, it has the least tolerance."""

    def curves_of(run: Recording) -> Curves:
        return on_printed_steps(run.curves, good.curves, good.trace.updates)

    if any(_starts_elsewhere(rerun.run, good) for rerun in reruns):
        reruns = [Rerun(rerun.run) for rerun in reruns]  # that is chance, which counts in full
    bands = measure_bands(
        curves_of(good),
        [curves_of(rerun.run) for rerun in reruns if not rerun.is_coarse],
        dtype,
        coarse=[curves_of(rerun.run) for rerun in reruns if rerun.is_coarse],
        may_be_random=good.spec.is_script,
    )
    # What a rerun could not read, or was not nudged in, has no measured noise.
    in_reruns = (hook for rerun in reruns for hook in rerun.run.trace.failed_hooks)
    trace = replace(good.trace, failed_hooks=tuple(dict.fromkeys((*in_reruns, *good.trace.failed_hooks))))
    noise = Noise(
        bands,
        dtype,
        is_measured=any(rerun.run.readback.get("nudged") for rerun in reruns),
        updates=max(
            (rerun.share * abs(rerun.run.trace.updates - trace.updates) for rerun in reruns), default=0
        ),
        first_weights=frozenset(
            name for run, _ in reruns for name in changed_first_weights(run.trace, trace)
        ),
        tensors=_widest((rerun.share, _tensor_distances(rerun.run.trace, trace)) for rerun in reruns),
        values=_widest((rerun.share, _value_distances(rerun.run.trace, trace)) for rerun in reruns),
        strays=_widest((1.0, _stray_shares(rerun.run.trace)) for rerun in reruns),
    )
    return Baseline(
        good.spec,
        good.stack,
        good.inputs,
        curves_of(good),
        noise,
        trace,
        ending=good.ending if good.ends_by_itself else Ending(),
        determinism=good.determinism,
        longest_pause=max([good.longest_pause, *(rerun.run.longest_pause for rerun in reruns)]),
        usage=good.usage,
    )


def _starts_elsewhere(rerun: Recording, good: Recording) -> bool:
    """By more than any nudge could move the first loss, which no update has magnified yet."""
    if LOSS not in rerun.curves or LOSS not in good.curves:
        return False
    ours, theirs = rerun.curves[LOSS].y[0], good.curves[LOSS].y[0]
    least = least_band(good.curves[LOSS], theirs, "float32")
    return tolerance.training_distance(ours, theirs) > tolerance.SUDDEN_GROWTH * least


def cancelling_zeros(good: Trace) -> tuple[str, ...]:
    """The weights that start at zero, and whose first gradient is so small that it may be mostly rounding.

    A last bias is such a one where the labels are balanced. Only moving it shows how little its gradient means.
    """
    first = good.tensors[0] if good.tensors else ()
    losses = (tensor for tensor in first if (tensor.phase, tensor.name) == ("forward", "loss"))
    # The sum of the losses, if each is a sum of terms of at most about 1.
    terms = max((min(loss.size, loss.norm * math.sqrt(loss.size)) for loss in losses), default=0.0)
    zeros = {weight.name for weight in good.first_weights if weight.norm == 0}
    gradients = (tensor for tensor in first if tensor.phase == "backward" and tensor.name in zeros)
    small = (gradient.name for gradient in gradients if gradient.norm < tolerance.CANCELLING_SHARE * terms)
    return tuple(sorted({name.partition(" ")[0] for name in small}))  # as its initializer knows it


def measure_bands(
    good: Curves,
    reruns: Sequence[Curves],
    dtype: Dtype,
    *,
    coarse: Sequence[Curves] = (),
    may_be_random: bool = False,
) -> Bands:
    """The widest gap so far. `may_be_random` is for scripts, which can draw from a source that no seed reaches."""
    bands, coarse_gaps = {}, widest_gaps(good, coarse)
    for name, gaps in widest_gaps(good, reruns).items():
        floors = [least_band(good[name], value, dtype) for value in judged_values(good[name])]
        band = list(map(max, accumulate(gaps, max), floors))
        whole = band if reruns else list(map(max, accumulate(coarse_gaps[name], max), floors))
        leap = _largest_leap(whole, last_digits(good[name])) if may_be_random else 0.0
        coarse_band = (tolerance.COARSE_SHARE * gap for gap in accumulate(coarse_gaps[name], max))
        bands[name] = tuple(max(*widths, leap) for widths in zip(band, coarse_band, strict=True))
    return bands


def widest_gaps(good: Curves, reruns: Sequence[Curves]) -> dict[str, tuple[float, ...]]:
    """At each step of each judged metric, beyond what printing explains."""
    widest = {}
    for name, curve in good.items():
        if curve.role != "shown":
            gaps = [_gaps(rerun.get(name), curve) for rerun in reruns]
            widest[name] = tuple(max(each) for each in zip([0.0] * len(curve.x), *gaps, strict=True))
    return widest


def _gaps(rerun: Curve | None, good: Curve) -> list[float]:
    """A missing step is an infinite gap."""
    found = dict(zip(rerun.x, judged_values(rerun), strict=True)) if rerun else {}
    return [
        tolerance.training_distance(value, found[step]) - digit if step in found else math.inf
        for step, value, digit in zip(good.x, judged_values(good), last_digits(good), strict=True)
    ]


def _largest_leap(band: Sequence[float], digits: Sequence[float]) -> float:
    steps = zip(pairwise(band), digits, strict=False)
    return max(
        (now for (was, now), digit in steps if now > tolerance.SUDDEN_GROWTH * (was + digit)), default=0.0
    )


def _widest(reruns: Iterable[tuple[float, Iterable[tuple[str, float]]]]) -> dict[str, float]:
    """Each rerun comes as the share of its gaps that counts, and its gaps by key."""
    widest: dict[str, float] = {}
    for share, gaps in reruns:
        for key, gap in gaps:
            if share * gap > widest.get(key, 0.0):
                widest[key] = share * gap
    return widest


def _tensor_distances(rerun: Trace, good: Trace) -> Iterator[tuple[str, float]]:
    for update, pairs in enumerate(tensor_pairs(rerun, good), 1):
        for moved, still in pairs:
            yield tensor_key(update, still), tolerance.tensor_distance(moved, still)


def _stray_shares(rerun: Trace) -> Iterator[tuple[str, float]]:
    return ((stray_key(stray), share_of(stray)) for stray in rerun.strays)


def _value_distances(rerun: Trace, good: Trace) -> Iterator[tuple[str, float]]:
    found = {value.key: value for value in rerun.values}
    for value in good.values:
        yield value.key, value_distance(found[value.key], value) if value.key in found else math.inf
