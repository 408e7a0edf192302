"""Lines that only say again what an earlier line said."""

from collections import defaultdict
from collections.abc import Sequence

from repro_kit.logs.axis import is_in_order
from repro_kit.logs.model import Position
from repro_kit.logs.numbers import agree
from repro_kit.logs.tracks import Track

_MOST_CLOSING_LINES = 2


def without_echoes(tracks: Sequence[Track]) -> list[Track]:
    """A line is an echo only if all its values are. An accuracy often stays the same while the loss moves."""
    printed_together: dict[object, list[int]] = defaultdict(list)
    for number, track in enumerate(tracks):
        if not is_in_order(track.positions):
            printed_together[track.shape, track.rank, tuple(track.positions)].append(number)
    result = list(tracks)
    for numbers in printed_together.values():
        if kept := _first_lines([tracks[number] for number in numbers]):
            for number in numbers:
                result[number] = tracks[number].only(kept)
    return result


def before_closing_lines(positions: list[Position]) -> int | None:
    """How many values come before the lines that close a log by naming its last position again, if any do."""
    if len(positions) < 3 or positions[-1] != positions[-2]:
        return None
    count = positions.index(positions[-1]) + 1
    repeats_elsewhere = len(set(positions)) != count  # as workers do
    if count < 2 or len(positions) - count > _MOST_CLOSING_LINES or repeats_elsewhere:
        return None
    return count


def _first_lines(tracks: list[Track]) -> Sequence[int] | None:
    """The first line at each position, if the others are its echoes."""
    positions = tracks[0].positions
    if count := before_closing_lines(positions):
        return range(count) if _say_the_same(tracks, count - 1, -1) else None
    if tracks[0].shape == "none":
        return None
    first: dict[Position, int] = {}
    for line, position in enumerate(positions):
        first.setdefault(position, line)
    # Two log handlers print every line twice. Workers, whose values differ somewhere, are all kept.
    all_echo = all(_say_the_same(tracks, first[position], line) for line, position in enumerate(positions))
    return list(first.values()) if all_echo and len(positions) <= 2 * len(first) else None


def _say_the_same(tracks: list[Track], a: int, b: int) -> bool:
    return all(agree(track.y[a], track.y[b], track.last_digit[a], track.last_digit[b]) for track in tracks)
