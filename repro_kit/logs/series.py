"""Which tracks make a series, and under what name."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from repro_kit.logs.axis import is_rising, lay_out
from repro_kit.logs.model import Position, Series, Split
from repro_kit.logs.names import metric_kind, summary_name, timings_among
from repro_kit.logs.numbers import agree
from repro_kit.logs.tracks import Track, order


def build_series(tracks: Iterable[Track]) -> tuple[Series, ...]:
    """A name gains a word only where it would otherwise stand for two curves."""
    groups: dict[tuple[str, Split, str], list[Track]] = defaultdict(list)
    for track in _with_qualified_names(_metrics_among(tracks)):
        groups[track.name.lower(), track.split, track.rank].append(track)
    has_several_ranks = len({rank for _, _, rank in groups if rank}) > 1
    found: dict[tuple[str, Split], Series] = {}
    for (_, split, rank), group in groups.items():
        for series in _tell_apart(group):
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


def _tell_apart(group: list[Track]) -> list[Series]:
    """Keep totals out of the batch curve that has the same name."""
    group.sort(key=lambda track: ("step", "epoch", "none").index(track.shape))
    curves, closings = zip(*map(_without_closing_value, group), strict=True)
    finals = [replace(_series(closing), summary=True) for closing in closings if closing]
    return _with_totals(list(curves)) + finals


def _without_closing_value(track: Track) -> tuple[Track, Track | None]:
    """A closing line names the last position again. A value of its own becomes a second track."""
    positions, y, digits = track.positions, track.y, track.last_digit
    if len(y) < 3 or positions[-1] != positions[-2]:
        return track, None
    end = positions.index(positions[-1]) + 1
    closing_lines = len(y) - end
    repeats_elsewhere = len(set(positions)) != end  # as workers do
    if end < 2 or closing_lines > 2 or repeats_elsewhere:
        return track, None
    curve = replace(track, positions=positions[:end], y=y[:end], last_digit=digits[:end])
    if agree(y[end - 1], y[-1], digits[end - 1], digits[-1]):
        return curve, None
    name = f"final {track.name}"
    return curve, replace(track, name=name, positions=positions[-1:], y=y[-1:], last_digit=digits[-1:])


def _with_totals(group: list[Track]) -> list[Series]:
    """The tracks go from the finest counter to none: batches, each epoch's total, and a last word."""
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
        replace(total, metric=summary_name(total.metric), summary=True, judged=not _was_reset(fine, total))
        for total in totals
    ]


def _was_reset(batches: Series, total: Series) -> bool:
    """Speedometer resets the metric as it prints, so an epoch that ends on a print has a NaN total."""
    empty = [math.isnan(value) for value in total.y]
    return all(map(math.isfinite, batches.y)) and any(empty) and (all(empty) or not empty[-1])


def _series(track: Track) -> Series:
    positions, y, last_digit = _with_first_epoch(track.positions), track.y, track.last_digit
    if track.shape != "none" and not _is_in_order(positions):
        keep = _once_each(positions, track)
        positions = [positions[i] for i in keep]
        y = [y[i] for i in keep]
        last_digit = [last_digit[i] for i in keep]
    most_at_one_position = 1 if track.shape == "none" else 8  # several workers may print one step
    if len(y) > most_at_one_position and all(each == positions[0] for each in positions):
        positions = [(None, None)] * len(y)  # a number that never moves is no counter
    axis, (x,) = lay_out([positions], track.steps_per_epoch)
    return Series(
        track.name,
        track.split,
        x,
        tuple(y),
        tuple(last_digit),
        axis,
        judged=not track.after_reset,
        positions=tuple(positions),
        steps_per_epoch=track.steps_per_epoch,
    )


def _is_in_order(positions: list[Position]) -> bool:
    try:
        return is_rising(positions)
    except TypeError:  # a counter that only some lines print
        return False


def _once_each(positions: list[Position], track: Track) -> list[int]:
    """The indices in order of position, less any line that only says again what the one before it said."""
    keep = sorted(range(len(positions)), key=lambda i: order(positions[i]))  # workers print out of turn
    first: dict[Position, int] = {}
    for i in keep:
        first.setdefault(positions[i], i)
    y, digits = track.y, track.last_digit
    # Two log handlers print every line twice. Workers, whose values differ somewhere, are all kept.
    pairs = ((first[position], i) for i, position in enumerate(positions))
    if len(keep) <= 2 * len(first) and all(agree(y[a], y[b], digits[a], digits[b]) for a, b in pairs):
        return list(first.values())
    return keep


def _with_first_epoch(positions: list[Position]) -> list[Position]:
    """Where an epoch is numbered only at its end, the first one's batches come before any number."""
    if positions[0][0] is not None or positions[-1][0] is None:
        return positions
    first = next(epoch for epoch, _ in positions if epoch is not None)
    return [(first - 1 if epoch is None else epoch, step) for epoch, step in positions]
