"""Which tracks make a series, and under what name."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from repro_kit.logs.axis import epoch_length, is_in_order, lay_out, starts_again
from repro_kit.logs.echoes import before_closing_lines, without_echoes
from repro_kit.logs.model import Position, Series, Split
from repro_kit.logs.names import metric_kind, summary_name, timings_among
from repro_kit.logs.tracks import Track, is_behind, order


class _Epochs(NamedTuple):
    """How a run's steps are counted on, where its batches start again each epoch."""

    first: float | None = None
    length: float = 0


def build_series(tracks: Iterable[Track]) -> tuple[Series, ...]:
    """A name gains a word only where it would otherwise stand for two curves."""
    groups: dict[tuple[str, Split, str], list[Track]] = defaultdict(list)
    metrics = without_echoes(_metrics_among(tracks))
    epochs = _epochs_of(metrics)
    for track in _with_qualified_names(metrics):
        groups[track.name.lower(), track.split, track.rank].append(track)
    has_several_ranks = len({rank for _, _, rank in groups if rank}) > 1
    found: dict[tuple[str, Split], Series] = {}
    for (_, split, rank), group in groups.items():
        for series in _tell_apart(group, epochs):
            name = f"{series.metric} [rank {rank}]" if has_several_ranks and rank else series.metric
            while (name, split) in found:
                name += "'"
            found[name, split] = replace(series, metric=name)
    return tuple(found.values())


def _metrics_among(tracks: Iterable[Track]) -> list[Track]:
    kept = list(filter(_is_metric, tracks))
    timings = timings_among(track.name for track in kept)
    kept = [track for track in kept if track.name not in timings]
    return [track for track in kept if not _is_stray(track)] or kept


def _with_qualified_names(tracks: list[Track]) -> Iterator[Track]:
    tags: dict[str, set[str]] = defaultdict(set)
    for track in tracks:
        if track.tag:
            tags[track.name.lower()].add(track.tag)
    for track in tracks:
        if track.tag and len(tags[track.name.lower()]) > 1:  # one metric on several sets
            yield replace(track, name=f"{track.tag} {track.name}")
        elif track.after_reset:
            yield replace(track, name=f"{track.name} (after reset)")
        else:
            yield track


def _is_metric(track: Track) -> bool:
    """Known names count. Others must look like a measurement, and not like a count, a setting or prose."""
    has_decimals = any(digit < 1 for digit in track.last_digit)
    has_counter = track.shape != "none"
    is_repeated = len(track.y) > 1
    if metric_kind(track.name) != "other":
        if has_decimals:
            return True
        if "error" in track.name.lower():  # `CUDA error: 77`
            return False
        return has_counter or (is_repeated and not track.loose)
    if not has_decimals:
        return False
    is_placed = has_counter or track.split == "eval"
    if track.loose:
        return is_placed and is_repeated
    return is_placed or len(set(track.y)) > 1


def _is_stray(track: Track) -> bool:
    """An unknown name that is not tied to training's progress, like the `p = 0.4` of a printed model."""
    unplaced = len(track.y) == 1 or (track.shape == "none" and len(set(track.positions)) == 1)
    return unplaced and track.split == "train" and metric_kind(track.name) == "other"


def _epochs_of(tracks: list[Track]) -> _Epochs:
    """Read from the longest curve of training's batches, so that the others share its steps."""
    batches = [track for track in tracks if (track.split, track.shape) == ("train", "step")]
    if not batches:
        return _Epochs()
    longest = max(batches, key=lambda track: len(track.y))
    if longest.positions[0][0] == longest.positions[-1][0]:
        return _Epochs()
    positions = _in_order(longest, None).positions
    if not starts_again(positions):
        return _Epochs()
    length = epoch_length(step or 0 for _, step in positions)
    return _Epochs(positions[0][0], max(length, longest.steps_per_epoch))


def _tell_apart(group: list[Track], epochs: _Epochs) -> list[Series]:
    """Keep totals and closing values out of the batch curve that has the same name."""
    group.sort(key=lambda track: ("step", "epoch", "none").index(track.shape))
    closings = []
    if _ends_with_a_closing_value(group):
        closings.append(group.pop())
    for at, track in enumerate(group):
        if count := before_closing_lines(track.positions):
            group[at] = track.only(range(count))
            closings.append(track.only([-1]))
    finals = [replace(_series(last, epochs), metric=f"final {last.name}", summary=True) for last in closings]
    return _with_totals(group, epochs) + finals


def _ends_with_a_closing_value(group: list[Track]) -> bool:
    """One value with no counter, after the whole curve. After an evaluation's batches, that is their total."""
    curve, last = group[0], group[-1]
    if last is curve or last.shape != "none" or len(last.y) > 1 or curve.counts_own_batches:
        return False
    if (
        math.isnan(last.y[0]) and curve.split == "train"
    ):  # it may be the total of a metric that was just reset
        return False
    return not is_behind(last.positions[0], curve.positions[-1])


def _with_totals(group: list[Track], epochs: _Epochs) -> list[Series]:
    """The tracks go from the finest counter to none: batches, each epoch's total, and a last word."""
    fine, *totals = (_series(track, epochs) for track in group)
    if not totals:
        return [fine]
    if len(totals) == 2:
        totals[1] = replace(totals[1], metric=f"final {fine.metric}")
    if group[0].counts_own_batches:
        # The result of an evaluation is its total. A score part-way through it is a running value.
        fine = replace(fine, metric=f"{fine.metric} (batches)", judged=metric_kind(fine.metric) != "score")
        return [fine, *(replace(total, summary=True) for total in totals)]
    return [fine] + [
        replace(total, metric=summary_name(total.metric), summary=True, judged=not _was_reset(fine, total))
        for total in totals
    ]


def _was_reset(batches: Series, total: Series) -> bool:
    """Speedometer resets the metric as it prints, so an epoch that ends on a print has a NaN total."""
    empty = [math.isnan(value) for value in total.y]
    return all(map(math.isfinite, batches.y)) and any(empty) and (all(empty) or not empty[-1])


def _series(track: Track, epochs: _Epochs) -> Series:
    if track.counts_own_batches:
        epochs = _Epochs()
    track = _in_order(track, epochs.first)
    positions = track.positions
    most_at_one_position = 1 if track.shape == "none" else 8  # several workers may print one step
    if len(positions) > most_at_one_position and all(each == positions[0] for each in positions):
        positions = [(None, None)] * len(positions)  # a number that never moves is no counter
    steps_per_epoch = max(track.steps_per_epoch, epochs.length)
    axis, (x,) = lay_out([positions], steps_per_epoch, epochs.first)
    return Series(
        track.name,
        track.split,
        x,
        tuple(track.y),
        tuple(track.last_digit),
        axis,
        judged=not track.after_reset,
        positions=tuple(positions),
        steps_per_epoch=steps_per_epoch,
        first_epoch=epochs.first,
    )


def _in_order(track: Track, first_epoch: float | None) -> Track:
    """Workers print out of turn."""
    positions = _with_first_epoch(track.positions, first_epoch)
    track = replace(track, positions=positions)
    if track.shape == "none" or is_in_order(positions):
        return track
    return track.only(sorted(range(len(positions)), key=lambda line: order(positions[line])))


def _with_first_epoch(positions: list[Position], first_epoch: float | None) -> list[Position]:
    """Where an epoch is numbered only at its end, the first one's batches come before any number."""
    if positions[0][0] is not None or positions[-1][0] is None:
        return positions
    if first_epoch is None:
        first_epoch = next(epoch for epoch, _ in positions if epoch is not None) - 1
    return [(first_epoch if epoch is None else epoch, step) for epoch, step in positions]
