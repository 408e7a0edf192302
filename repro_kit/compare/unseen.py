"""What a failed hook costs a comparison. A reading that one side may lack is taken from both, so it cannot differ."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from repro_kit.record.baseline import Baseline
from repro_kit.record.recording import Recording
from repro_kit.record.trace import GRADIENT_NORM, LOSS, MEASURED, UPDATE_NORM, HookFailed, Trace
from repro_kit.worker import protocol

T = TypeVar("T")


@dataclass(frozen=True)
class Cost:
    curves: tuple[str, ...] = ()  # whose sums may be short of a term
    values: tuple[str, ...] = ()  # the kinds of `Reading` of which some may be missing
    is_chance: bool = False  # so the sides may have drawn differently, unseen


_COSTS = {
    protocol.ARRAYS_READ: Cost(values=("read",)),
    protocol.PREDICTIONS: Cost(values=("predicted",)),
    protocol.PRINTED_LINES: Cost(values=("printed", "timed")),
    protocol.LOSSES: Cost((LOSS,), ("differentiated",)),
    protocol.GRADIENTS: Cost((GRADIENT_NORM,)),
    protocol.WEIGHTS: Cost((UPDATE_NORM,)),
    # It counts the steps, by which every other reading is placed.
    protocol.UPDATES: Cost(MEASURED, ("read", "predicted", "printed", "timed", "differentiated")),
    **dict.fromkeys(
        (protocol.DRAWS, protocol.DATA_ORDER, protocol.SEEDS, protocol.DROPOUT), Cost(is_chance=True)
    ),
}


def cost_of(hook: HookFailed) -> Cost:
    return _COSTS.get(hook.what, Cost())


def failed_hooks(run: Recording, baseline: Baseline) -> tuple[HookFailed, ...]:
    """Of either side, each once. The run's come last and win, since a saved baseline keeps no error's text."""
    both = (*baseline.trace.failed_hooks, *run.trace.failed_hooks)
    changes = {hook.what for hook in both if hook.is_a_change}
    return tuple({hook.what: hook._replace(is_a_change=hook.what in changes) for hook in both}.values())


def without_the_unseen(run: Recording, baseline: Baseline) -> tuple[Recording, Baseline]:
    hooks = failed_hooks(run, baseline)
    if not hooks:
        return run, baseline
    failed = {hook.what for hook in hooks}
    curves = {name for hook in hooks for name in cost_of(hook).curves}
    kinds = {kind for hook in hooks for kind in cost_of(hook).values}
    ours = _shared(run.trace, baseline.trace, failed, kinds)
    theirs = _shared(baseline.trace, run.trace, failed, kinds)
    noise = replace(baseline.noise, bands=_without(curves, baseline.bands))
    return (
        replace(run, curves=_without(curves, run.curves), trace=ours),
        replace(baseline, curves=_without(curves, baseline.curves), trace=theirs, noise=noise),
    )


def _without(names: Collection[str], by_metric: Mapping[str, T]) -> dict[str, T]:
    return {name: each for name, each in by_metric.items() if name not in names}


def _shared(trace: Trace, other: Trace, failed: Collection[str], kinds: Collection[str]) -> Trace:
    there = {(value.key, value.step) for value in other.values}
    values = tuple(
        value for value in trace.values if value.kind not in kinds or (value.key, value.step) in there
    )
    trace = replace(trace, values=values)
    if protocol.CAUGHT_ERRORS in failed:
        trace = replace(trace, error_places=())
    if protocol.DROPOUT in failed:
        trace = replace(trace, dropouts=None)
    if protocol.UPDATES in failed:
        trace = replace(trace, updates=0, first_weights=(), tensors=())
    return trace
