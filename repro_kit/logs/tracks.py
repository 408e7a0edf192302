"""The values gathered under each name, and which of them make a series."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from repro_kit.logs.axis import lay_out
from repro_kit.logs.model import Position, Series, Split, Value
from repro_kit.logs.names import metric_kind

LineShape = Literal["step", "epoch", "none"]
"""The finest counter on a value's own line. A batch value and an epoch's total differ only in this."""


@dataclass(slots=True)
class Track:
    name: str
    split: Split
    shape: LineShape
    rank: str
    positions: list[Position] = field(default_factory=list)
    y: list[float] = field(default_factory=list)
    last_digit: list[float] = field(default_factory=list)
    steps_per_epoch: float = 0
    loose: bool = True
    laps: int = 0
    """How often the step counter has started again with no epoch to say so."""
    counts_on: bool = False
    """The step counter has been seen to run on into a new epoch."""
    recent: deque[Position] = field(default_factory=lambda: deque(maxlen=3))
    """The furthest few positions."""

    def add(self, position: Position, value: Value) -> None:
        if not self.recent or order(position) > order(self.recent[-1]):
            if self.recent and position[0] != self.recent[-1][0]:
                self.counts_on = (position[1] or 0) > (self.recent[-1][1] or 0)
            self.recent.append(position)
        self.positions.append(position)
        self.y.append(value.number)
        self.last_digit.append(value.last_digit)
        self.loose = self.loose and value.loose


def order(position: Position) -> tuple[float, float]:
    epoch, step = position
    return -1 if epoch is None else epoch, -1 if step is None else step


def build_series(tracks: Iterable[Track]) -> tuple[Series, ...]:
    groups: dict[tuple[str, Split, str], list[Track]] = defaultdict(list)
    kept = list(filter(_is_metric, tracks))
    for track in [track for track in kept if not _is_stray(track)] or kept:
        groups[track.name.lower(), track.split, track.rank].append(track)
    ranked = len({rank for _, _, rank in groups if rank}) > 1
    found: dict[tuple[str, Split], Series] = {}
    for (_, split, rank), group in groups.items():
        for series in _tell_apart(group):
            name = f"{series.metric} [rank {rank}]" if ranked and rank else series.metric
            while (name, split) in found:
                name += "'"
            found[name, split] = replace(series, metric=name)
    return tuple(found.values())


def _is_metric(track: Track) -> bool:
    """Known names count. Others must look like a measurement, and not like a count, a setting or prose."""
    fractional = any(digit < 1 for digit in track.last_digit)
    if metric_kind(track.name) != "other":
        if fractional or "error" in track.name.lower():  # `CUDA error: 77`
            return fractional
        return track.shape != "none" or (len(track.y) > 1 and not track.loose)
    if not fractional:
        return False
    if track.loose:
        return len(track.y) > 1 and (track.shape != "none" or track.split == "eval")
    return track.shape != "none" or track.split == "eval" or len(set(track.y)) > 1


def _is_stray(track: Track) -> bool:
    """An unknown name that is not tied to training's progress, like the `p = 0.4` of a printed model."""
    unplaced = len(track.y) == 1 or (track.shape == "none" and len(set(track.positions)) == 1)
    return unplaced and track.split == "train" and metric_kind(track.name) == "other"


def _tell_apart(group: list[Track]) -> list[Series]:
    """Keep totals out of the batch curve that has the same name."""
    group.sort(key=lambda track: ("step", "epoch", "none").index(track.shape))
    fine, *totals = map(_series, group)
    if not totals:
        return [fine]
    if len(totals) == 2:
        totals[1] = replace(totals[1], metric=f"final {fine.metric}")
    if fine.split == "eval" and group[0].shape == "step":
        # The result of an evaluation is its total. A score part-way through it is a running value.
        fine = replace(fine, metric=f"{fine.metric} (batches)", judged=metric_kind(fine.metric) != "score")
        return [fine, *(replace(total, summary=True) for total in totals)]
    return [fine] + [
        replace(total, metric=f"{total.metric} (summary)", summary=True, judged=not _was_reset(fine, total))
        for total in totals
    ]


def _was_reset(batches: Series, total: Series) -> bool:
    """Speedometer resets the metric as it prints, so an epoch that ends on a print has a NaN total."""
    empty = [math.isnan(value) for value in total.y]
    return all(map(math.isfinite, batches.y)) and any(empty) and (all(empty) or not empty[-1])


def _series(track: Track) -> Series:
    positions = _with_first_epoch(track.positions)
    keep = list(range(len(positions)))
    if track.shape != "none":
        keep.sort(key=lambda i: order(positions[i]))  # workers print out of turn
        once = list({positions[i]: i for i in keep}.values())
        # Two log handlers print every line twice.
        if len(keep) == 2 * len(once) and all(track.y[keep[2 * n]] == track.y[i] for n, i in enumerate(once)):
            keep = once
    positions = [positions[i] for i in keep]
    if len(positions) > (1 if track.shape == "none" else 8) and len(set(positions)) == 1:
        positions = [(None, None)] * len(positions)  # a number that never moves is no counter
    axis, (x,) = lay_out([positions], track.steps_per_epoch)
    return Series(
        track.name,
        track.split,
        x,
        tuple(track.y[i] for i in keep),
        tuple(track.last_digit[i] for i in keep),
        axis,
        positions=tuple(positions),
        steps_per_epoch=track.steps_per_epoch,
    )


def _with_first_epoch(positions: list[Position]) -> list[Position]:
    """Where an epoch is numbered only at its end, the first one's batches come before any number."""
    first = next((epoch for epoch, _ in positions if epoch is not None), None)
    if first is None or positions[0][0] is not None:
        return positions
    return [(first - 1 if epoch is None else epoch, step) for epoch, step in positions]
