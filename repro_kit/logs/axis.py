"""From printed counters to a strictly increasing x."""

import operator
from collections.abc import Iterable, Sequence
from itertools import chain, groupby, islice, pairwise
from typing import Any, cast

from repro_kit.logs.model import Position
from repro_kit.logs.numbers import int_if_whole

Axis = tuple[float, ...]


def lay_out(
    curves: Sequence[Sequence[Position]], steps_per_epoch: float = 0, first_epoch: float | None = None
) -> tuple[str, list[Axis]]:
    """One axis for all the curves, each of whose positions are in order. Gives its name and their x.

    It is the finest counter that every value has. Steps serve as they are, unless they start again with each
    epoch. Then they are counted on through the epochs, or give way to them where each epoch has one value.
    With no counter, the values are numbered.

    A closing score is too short a curve to show that the steps start again. A `first_epoch` says that they do.
    """
    steps = _if_all_printed([[step for _, step in curve] for curve in curves])
    steps_run_on = steps and (all(map(is_rising, steps)) or not any(map(starts_again, curves)))
    epochs = _if_all_printed([[epoch for epoch, _ in curve] for curve in curves])
    if steps and steps_run_on and (first_epoch is None or not epochs):
        return "step", list(map(_spread, steps))
    if not epochs:
        return "line", list(map(_numbered, curves))
    is_one_an_epoch = all(len(set(each)) == len(each) for each in epochs)
    if not steps or (is_one_an_epoch and not steps_run_on):
        return "epoch", list(map(_spread, epochs))
    return "step", _counted_on(epochs, steps, steps_per_epoch, first_epoch)


def _if_all_printed(counters: list[list[float | None]]) -> list[list[float]] | None:
    if any(None in each for each in counters):
        return None
    return cast(list[list[float]], counters)


def is_rising(items: Sequence[Any]) -> bool:
    return all(map(operator.lt, items, islice(items, 1, None)))


def is_in_order(positions: Sequence[Position]) -> bool:
    try:
        return is_rising(positions)
    except TypeError:  # a counter that only some lines print
        return False


def epoch_length(batches: Iterable[float]) -> float:
    """Batches printed as 0, 100, ... or as 99, 199, ... are counted from 0."""
    steps = sorted(set(batches))
    is_from_zero = steps[0] == 0 or (len(steps) > 1 and steps[1] == 2 * steps[0] + 1)
    return steps[-1] + 1 if is_from_zero else steps[-1]


def _counted_on(
    epochs: list[list[float]], steps: list[list[float]], steps_per_epoch: float, first_epoch: float | None
) -> list[Axis]:
    """Each curve's batches, counted from the first epoch that any curve has."""
    first = min(each[0] for each in epochs)
    if first_epoch is not None:
        first = min(first, first_epoch)
    length = max(steps_per_epoch, epoch_length(chain.from_iterable(steps)))
    starts = {epoch: int_if_whole((epoch - first) * length) for epoch in set(chain.from_iterable(epochs))}
    axes = []
    for its_epochs, its_steps in zip(epochs, steps, strict=True):
        axes.append(
            _spread([starts[epoch] + step for epoch, step in zip(its_epochs, its_steps, strict=True)])
        )
    return axes


def starts_again(curve: Sequence[Position]) -> bool:
    """Whether the step ever fails to rise from one position to another."""
    return any(after != before and (after[1] or 0) <= (before[1] or 0) for before, after in pairwise(curve))


def _numbered(curve: Sequence[object]) -> Axis:
    return tuple(range(1, len(curve) + 1))


def _spread(xs: list[float]) -> Axis:
    """Values printed under one number share the room up to the next: 50, 50 becomes 50, 50.5."""
    if is_rising(xs):
        return tuple(xs)
    groups = [(x, sum(1 for _ in same)) for x, same in groupby(xs)]
    room = min([1, *(after - before for (before, _), (after, _) in pairwise(groups))])
    spread = tuple(x + room * k / count if k else x for x, count in groups for k in range(count))
    # Counters that jump about, or are too large to add a fraction to, cannot be kept.
    return spread if is_rising(spread) else _numbered(xs)
