"""Choosing which examples go into each batch, and padding them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError
from repro_kit.core.spec import MAX_STEPS, Spec
from repro_kit.inputs.stream import Stream

Batch = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Pick:
    examples: list[int]
    length: int  # to pad to
    real: int  # how many count; the rest only fill a short batch


def _endless(items: Sequence[int], stream: Stream) -> Iterator[int]:
    while True:
        yield from stream.shuffled(items)


def _buckets(lengths: Sequence[int], count: int) -> list[list[int]]:
    by_length = sorted(range(len(lengths)), key=lengths.__getitem__)
    return [group.tolist() for group in np.array_split(by_length, min(count, len(lengths)))]


def training_plan(lengths: Sequence[int], spec: Spec) -> tuple[list[Pick], dict[str, Any]]:
    """A run's batches, and what the worker has to know of its epochs."""
    assert spec.batch_size and spec.seed is not None
    buckets = spec.buckets or 1
    if not spec.epochs:
        return list(_step_picks(lengths, buckets, spec.batch_size, spec.steps or 0, spec.seed)), {}
    in_epoch = math.ceil(len(lengths) / spec.batch_size)
    planned = in_epoch * spec.epochs
    if (steps := min(planned, spec.steps or planned)) > MAX_STEPS:
        raise KitError(
            f"{spec.epochs} epochs of this data are {planned} steps, and a run has at most {MAX_STEPS}. "
            f"Lower {Option('epochs')}, raise {Option('batch_size')}, or end it early with {Option('steps')}."
        )
    picks = islice(_epoch_picks(lengths, buckets, spec.batch_size, spec.seed), steps)
    return list(picks), {"planned_steps": planned, "epoch_ends": [*range(in_epoch, steps, in_epoch), steps]}


def _epoch_picks(lengths: Sequence[int], buckets: int, size: int, seed: int) -> Iterator[Pick]:
    """Each epoch has every example once, so one of its batches may be short."""
    groups, stream = _buckets(lengths, buckets), Stream(seed, "epochs")
    padded_length = {example: lengths[group[-1]] for group in groups for example in group}
    while True:
        order = [example for group in groups for example in stream.shuffled(group)]
        for start in stream.shuffled(range(0, len(order), size)):
            examples = order[start : start + size]
            yield _filled(examples, padded_length[examples[-1]], size)


def _filled(examples: list[int], length: int, size: int) -> Pick:
    return Pick(examples + examples[-1:] * (size - len(examples)), length, len(examples))


def _step_picks(lengths: Sequence[int], buckets: int, size: int, steps: int, seed: int) -> Iterator[Pick]:
    """Each batch comes from one bucket of similar lengths. A shorter run gets the first batches of a longer."""
    groups = _buckets(lengths, buckets)
    supplies = [_endless(group, Stream(seed, f"bucket {index}")) for index, group in enumerate(groups)]
    turns = _endless(range(len(groups)), Stream(seed, "buckets"))
    for _ in range(steps):
        bucket = next(turns)
        yield Pick([next(supplies[bucket]) for _ in range(size)], lengths[groups[bucket][-1]], size)


def evaluation_picks(lengths: Sequence[int], size: int) -> Iterator[Pick]:
    by_length = sorted(range(len(lengths)), key=lengths.__getitem__)
    for start in range(0, len(by_length), size):
        examples = by_length[start : start + size]
        yield _filled(examples, lengths[examples[-1]], size)


def padded(rows: Sequence[Sequence[int]], length: int, *, at_start: bool = False) -> NDArray[np.int32]:
    array = np.zeros((len(rows), length), np.int32)
    for target, row in zip(array, rows, strict=True):
        start = length - len(row) if at_start else 0
        target[start : start + len(row)] = row
    return array


def loss_terms(mask: NDArray[Any], pick: Pick) -> NDArray[np.float32]:
    """1 for each term of the loss, 0 for padding and filling."""
    ones = np.array(mask != 0, np.float32)
    ones[pick.real :] = 0
    return ones


def share_out(batches: Sequence[Batch]) -> None:
    """Scale each `*shares` field to sum to 1 over these batches, so that a loss is a plain weighted sum."""
    for field in [name for name in batches[0] if name.endswith("shares")]:
        total = sum(int(np.count_nonzero(batch[field])) for batch in batches)
        for batch in batches:
            batch[field] = batch[field] / np.float32(total)
