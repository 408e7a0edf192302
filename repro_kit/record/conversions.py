"""Between the working types and the stored parts, for what runs and baselines share."""

from collections.abc import Mapping
from typing import cast

from repro_kit.core.curves import Curve, Curves
from repro_kit.record.cost import Cost
from repro_kit.record.determinism import Determinism
from repro_kit.record.ending import Ending
from repro_kit.record.formats import parts
from repro_kit.record.trace import (
    Adaptation,
    Draw,
    Dropout,
    HookFailed,
    RandomSource,
    Reading,
    Shuffle,
    Sketch,
    Strayed,
    Trace,
)


def store_curves(curves: Curves) -> dict[str, parts.Curve]:
    return {name: parts.Curve(c.role, c.split, c.x, c.y, c.last_digit) for name, c in curves.items()}


def load_curves(curves: Mapping[str, parts.Curve]) -> dict[str, Curve]:
    return {name: Curve(c.x, c.y, c.role, c.split, c.last_digit) for name, c in curves.items()}


def store_ending(ending: Ending) -> parts.Ending:
    return parts.Ending(
        ending.how,
        ending.detail,
        ending.place,
        ending.exception,
        ending.is_mxnets_assertion,
        ending.way_out,
        ending.declined,
        ending.missing_modules,
        ending.is_a_slip,
    )


def load_ending(ending: parts.Ending) -> Ending:
    return Ending(
        ending.how,
        ending.detail,
        ending.place,
        ending.exception,
        ending.is_mxnets_assertion,
        ending.way_out,
        ending.declined,
        ending.missing_modules,
        ending.is_a_slip,
    )


def store_cost(cost: Cost | None) -> parts.Cost | None:
    if cost is None:
        return None
    figures = cost.run, cost.baseline, cost.ratio, cost.low, cost.high
    return parts.Cost(cost.measure, *figures, cost.rounds, cost.steps, cost.growth)


def load_cost(cost: parts.Cost | None) -> Cost | None:
    if cost is None:
        return None
    figures = cost.run, cost.baseline, cost.ratio, cost.low, cost.high
    return Cost(cost.measure, *figures, cost.rounds, cost.steps, cost.growth)


def store_determinism(how: Determinism | None) -> parts.Determinism | None:
    return None if how is None else parts.Determinism(how.weights_by, how.pins_seeds, how.keeps_dropout)


def load_determinism(how: parts.Determinism | None) -> Determinism | None:
    return None if how is None else Determinism(how.weights_by, how.pins_seeds, how.keeps_dropout)


def store_trace(trace: Trace) -> parts.Trace:
    return parts.Trace(
        updates=trace.updates,
        is_cut=trace.is_cut,
        first_weights=tuple(map(_store_sketch, trace.first_weights)),
        tensors=tuple(tuple(map(_store_sketch, update)) for update in trace.tensors),
        values=tuple(map(_store_reading, trace.values)),
        error_places=trace.error_places,
        child_errors=trace.child_errors,
        failed_hooks=tuple((hook.what, hook.error, hook.is_a_change) for hook in trace.failed_hooks),
        random_sources=tuple((source.kind, source.rate) for source in trace.random_sources),
        seeds=trace.seeds,
        draws=tuple(
            parts.Draw(d.call, d.size, d.step, d.head, d.mean, d.spread, d.weight) for d in trace.draws
        ),
        shuffles=tuple((shuffle.step, shuffle.checksum) for shuffle in trace.shuffles),
        dropouts=trace.dropouts and tuple((d.step, d.kind, d.rate, d.shape) for d in trace.dropouts),
        strays=tuple(
            (s.step, cast(parts.Phase, s.phase), s.name, s.distance, s.size, s.norm) for s in trace.strays
        ),
        adaptations=tuple((each.kind, each.detail, each.file) for each in trace.adaptations),
        lines=dict(trace.lines),
    )


def load_trace(trace: parts.Trace) -> Trace:
    return Trace(
        updates=trace.updates,
        is_cut=trace.is_cut,
        first_weights=tuple(map(_load_sketch, trace.first_weights)),
        tensors=tuple(tuple(map(_load_sketch, update)) for update in trace.tensors),
        values=tuple(map(_load_reading, trace.values)),
        error_places=trace.error_places,
        child_errors=trace.child_errors,
        failed_hooks=tuple(HookFailed(*hook) for hook in trace.failed_hooks),
        random_sources=tuple(RandomSource(kind, rate) for kind, rate in trace.random_sources),
        seeds=trace.seeds,
        draws=tuple(Draw(d.call, d.size, d.step, d.head, d.mean, d.spread, d.weight) for d in trace.draws),
        shuffles=tuple(Shuffle(step, checksum) for step, checksum in trace.shuffles),
        dropouts=None if trace.dropouts is None else tuple(Dropout(*each) for each in trace.dropouts),
        strays=tuple(Strayed(*each) for each in trace.strays),
        adaptations=tuple(Adaptation(*each) for each in trace.adaptations),
        lines=trace.lines,
    )


def _store_sketch(tensor: Sketch) -> parts.Sketch:
    phase: parts.Phase = tensor.phase  # type: ignore[assignment]  # Python 3.6 has no Literal
    return parts.Sketch(phase, tensor.name, tensor.size, tensor.norm, tensor.sums, tensor.moved)


def _load_sketch(tensor: parts.Sketch) -> Sketch:
    return Sketch(tensor.phase, tensor.name, tensor.size, tensor.norm, tensor.sketch, tensor.moved)


def _store_reading(value: Reading) -> parts.Reading:
    identity = value.kind, value.place, value.nth, value.step
    array = value.shape, value.sketch, value.largest, value.nonfinite
    line = value.last_digits, value.words, value.checksummed, value.text
    return parts.Reading(*identity, value.numbers, value.dtype, *array, *line)


def _load_reading(value: parts.Reading) -> Reading:
    identity = value.kind, value.place, value.nth, value.step
    array = value.shape, value.sketch, value.largest, value.nonfinite
    line = value.last_digits, value.words, value.checksummed, value.text
    return Reading(*identity, value.numbers, value.dtype, *array, *line)
