"""The shape of one printed curve: whether it jumps, stays flat or levels off.

A curve alone has only its own jitter to be held against. So each shape must be gross, and must last to the end of
the log. A spike that passes, and any change for the better, is no shape at all.
"""

import math
from collections.abc import Sequence
from itertools import islice, takewhile
from statistics import median

from repro_kit.log_comparison import thresholds
from repro_kit.log_comparison.gaps import is_percent, jitter, last_digits
from repro_kit.logs.model import Series
from repro_kit.logs.names import metric_kind


class Shape:
    """Of a loss, a perplexity or a score, up to its first value that is not finite.

    `badness` puts the three on one scale, on which more is worse and a gross change is 1.
    """

    def __init__(self, series: Series) -> None:
        self.series = series
        self.is_score = metric_kind(series.metric) == "score"
        self.y = list(takewhile(math.isfinite, series.y))
        self.digit = median(last_digits(series))
        self.full_scale = 100 if is_percent(self.y) else 1
        self.badness = self._badness()
        stride = max(1, len(self.badness) // thresholds.MOST_FOR_JITTER)
        self.jitter = jitter(self.badness[::stride])

    def _badness(self) -> list[float]:
        """Empty for a loss that goes below zero, since it has no scale."""
        if self.is_score:
            return [-y / self.full_scale / thresholds.JUMP_IN_SCORE for y in self.y]
        if min(self.y, default=0) < 0:
            return []
        least = self.digit or math.ulp(0)  # a printed 0.000 may be anything under its last digit
        return [math.log(max(y, least), thresholds.JUMP_RATIO) for y in self.y]

    def gain(self, since: int = 0) -> float:
        """How far the curve improves from there to its last third."""
        rest = self.badness[since:]
        return _start(rest) - median(_last_third(rest)) if len(rest) > 1 else 0

    def learns(self, since: int = 0) -> bool:
        return self.gain(since) > max(thresholds.PLAIN_GAIN, thresholds.TIMES_JITTER * self.jitter)

    def is_flat(self) -> bool:
        """Over the whole log, and with too little jitter to hide any learning."""
        if len(self.badness) < thresholds.FEWEST_FOR_FLAT or self.jitter > thresholds.PLAIN_GAIN * 2:
            return False
        within_jitter = min(thresholds.TIMES_JITTER * self.jitter, thresholds.PLAIN_GAIN)
        return abs(self.gain()) <= max(within_jitter, thresholds.NO_GAIN)

    def jump(self, fewest_before: int) -> tuple[int, int] | None:
        """The last sound value and the first grossly worse one, if the curve never comes back."""
        curve = self.badness
        for count, size in thresholds.JUMP_BY_LAST_VALUES.items():
            sound = _best_stretch(curve[:-count], fewest_before)
            if sound is None:
                continue
            gross = max(1, thresholds.TIMES_JITTER_FOR_JUMP * self.jitter)
            if min(curve[-count:]) <= sound + size * gross:
                continue
            before = next(at for at in reversed(range(len(curve))) if curve[at] <= sound)
            after = next(at for at in range(before, len(curve)) if curve[at] > sound + gross)
            passes = (
                self._recovers(before, after) or self._starts_afresh(after) or self._recurs(before, after)
            )
            return None if passes or self._is_near_zero(before, min(self.y[-count:])) else (before, after)
        return None

    def _recovers(self, before: int, after: int) -> bool:
        """As it does after a rate is raised on purpose. The first fall from a peak does not count."""
        later = self.badness[(after + len(self.badness) - 1) // 2 :]
        half = len(later) // 2
        earlier_level, last_level = median(later[:half] or later), median(later[-half:])
        still_lost = last_level - self.badness[before]
        return earlier_level - last_level > thresholds.RECOVERED_SHARE * still_lost

    def _starts_afresh(self, after: int) -> bool:
        """The curve is back at its first value, and falls as it did then. A model that has collapsed stays there."""
        again = self.badness[after:]
        opening = self.badness[: len(again)]
        is_at_the_start = abs(again[0] - opening[0]) < max(thresholds.AT_THE_START, self.jitter)
        fall_then, fall_now = opening[0] - min(opening), again[0] - again[-1]
        return is_at_the_start and fall_now >= fall_then / 2

    def _recurs(self, before: int, after: int) -> bool:
        """The curve has been that bad for as long, and come back: in each epoch, or each cycle of its rate."""
        curve = self.badness
        halfway = (curve[before] + min(curve[-1], curve[after])) / 2
        first_sound = next(at for at, badness in enumerate(curve) if badness <= halfway)
        episodes = sum(badness > halfway for badness in curve[first_sound:before])
        return episodes >= len(curve) - after and max(curve[first_sound:before]) + 1 > curve[-1]

    def _is_near_zero(self, before: int, end: float) -> bool:
        """There a large ratio is a small thing, beside what the run has learnt."""
        if self.is_score:
            return False
        sound, start = self.y[before], median(self.y[: min(3, before + 1)])
        is_small = end < thresholds.SMALL_LOSS and end < thresholds.JUMP_RATIO_IF_SMALL * sound
        return is_small or end - sound <= thresholds.SHARE_OF_FALL * (start - sound)

    def freeze(self) -> int | None:
        """Where a loss that was still moving takes the value that it keeps, to every digit."""
        if self.is_score or not self.y:
            return None
        last = self.y[-1]
        at = len(self.y) - sum(1 for _ in takewhile(lambda y: y == last, reversed(self.y)))
        if at < 2 or len(self.y) - at < thresholds.FEWEST_FOR_FLAT:
            return None
        least_move = thresholds.DIGITS_BEFORE_FREEZE * self.digit
        last_moves = (self.y[at - 2] - self.y[at - 1], self.y[at - 1] - last, last)
        return at if all(abs(move) > least_move for move in last_moves) else None

    def plateau(self) -> int | None:
        """Where a curve that has learnt reaches the level that it keeps for its last third or more."""
        curve, tail = self.badness, _last_third(self.badness)
        if len(curve) < thresholds.FEWEST_FOR_FLAT or not self.learns():
            return None
        band = max(self.jitter, min(thresholds.PLAIN_GAIN, thresholds.PLATEAU_SHARE * self.gain()))
        level = median(tail)
        at = next(at for at in range(len(curve)) if median(curve[at : at + 3]) <= level + band)
        rest = curve[at:]
        third = len(rest) // thresholds.TAIL_PARTS
        if len(rest) < max(len(tail), thresholds.FEWEST_FOR_FLAT):
            return None
        return at if abs(median(rest[:third]) - median(rest[-third:])) <= band / 2 else None


def _start(curve: Sequence[float]) -> float:
    """The first value, unless it is better than the next two. Some scripts print a part of a sum there."""
    return max(curve[0], median(islice(curve, 3)))


def _last_third(curve: list[float]) -> list[float]:
    return curve[-math.ceil(len(curve) / thresholds.TAIL_PARTS) :]


def _best_stretch(curve: list[float], fewest: int) -> float | None:
    """The best level that the curve has kept to, for a third of the time up to then."""
    levels = []
    end = fewest
    while end <= len(curve):
        levels.append(max(curve[end - max(fewest, end // thresholds.TAIL_PARTS) : end]))
        end += 1 + end // 20  # so that the time is in proportion to the length
    return min(levels, default=None)
