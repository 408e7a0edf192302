"""Choosing which examples go into each batch, and padding them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from repro_kit.inputs.stream import Stream

Batch = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Pick:
    examples: list[int]
    length: int  # to pad to
    real: int  # how many count; the rest only fill the last evaluation batch


def _endless(items: Sequence[int], stream: Stream) -> Iterator[int]:
    while True:
        yield from stream.shuffled(items)


def training_picks(lengths: Sequence[int], buckets: int, size: int, steps: int, seed: int) -> Iterator[Pick]:
    """Each batch comes from one bucket of similar lengths. A shorter run gets the first batches of a longer."""
    by_length = sorted(range(len(lengths)), key=lengths.__getitem__)
    groups = [group.tolist() for group in np.array_split(by_length, min(buckets, len(lengths)))]
    supplies = [_endless(group, Stream(seed, f"bucket {index}")) for index, group in enumerate(groups)]
    turns = _endless(range(len(groups)), Stream(seed, "buckets"))
    for _ in range(steps):
        bucket = next(turns)
        yield Pick([next(supplies[bucket]) for _ in range(size)], lengths[groups[bucket][-1]], size)


def evaluation_picks(lengths: Sequence[int], size: int) -> Iterator[Pick]:
    by_length = sorted(range(len(lengths)), key=lengths.__getitem__)
    for start in range(0, len(by_length), size):
        examples = by_length[start : start + size]
        yield Pick(examples + examples[-1:] * (size - len(examples)), lengths[examples[-1]], len(examples))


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
