"""How far apart two printed curves are. `a` is always the baseline's values, and `b` the other run's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median, median_low

from repro_kit.log_comparison import thresholds
from repro_kit.logs.model import LogRun, Series
from repro_kit.logs.names import Kind, metric_kind
from repro_kit.logs.numbers import agree


@dataclass(frozen=True)
class SeriesGap:
    """Two curves, on the x that they share."""

    baseline: Series
    other: Series
    x: tuple[float, ...]
    a: tuple[float, ...]
    b: tuple[float, ...]
    last_digit: tuple[float, ...]
    """Of whichever of the two values has fewer digits."""
    first_difference: int | None = None
    """An index into `x`; None where the curves agree to the printed digits throughout."""
    opens: int | None = None
    """Where a gross, lasting gap begins."""
    other_is_worse: bool | None = None

    @property
    def kind(self) -> Kind:
        return metric_kind(self.baseline.metric)

    @property
    def widest(self) -> int:
        """Where the finite values are furthest apart."""
        sizes = [abs(a - b) for a, b in zip(self.a, self.b, strict=True)]
        return max(range(len(sizes)), key=lambda at: sizes[at] if math.isfinite(sizes[at]) else -1)

    def worse_of(self, baseline: LogRun, other: LogRun) -> LogRun | None:
        if self.other_is_worse is None:
            return None
        return other if self.other_is_worse else baseline


def measure(baseline: Series, other: Series) -> SeriesGap | None:
    """None if the curves share no x.

    Any difference in the printed digits is noted. Whether it matters is judged on the tail of the curves, where
    training has settled, and a gap that is gross there is then traced back to where it opens.
    """
    gap = _aligned(baseline, other)
    if gap is None or gap.first_difference is None:
        return gap
    finite = [at for at in range(len(gap.x)) if math.isfinite(gap.a[at]) and math.isfinite(gap.b[at])]
    if not finite or _is_fraction_and_percentage(gap):
        return gap

    a, b = [gap.a[at] for at in finite], [gap.b[at] for at in finite]
    tails = _tail_lengths(len(finite))
    for tail in tails:
        size = _lasting_gap(a, b, tail, gap.last_digit[finite[-1]])
        if size is not None and _is_gross(size, gap.kind, a, b, tail):
            opens = max(gap.first_difference, finite[_opening(a, b, tail)])
            return replace(gap, opens=opens, other_is_worse=_ends_worse(gap.kind, a, b, tail))
    return replace(gap, other_is_worse=_ends_worse(gap.kind, a, b, tails[0]))


def _aligned(baseline: Series, other: Series) -> SeriesGap | None:
    in_other = {x: j for j, x in enumerate(other.x)}
    shared = [(i, in_other[x]) for i, x in enumerate(baseline.x) if x in in_other]
    if not shared or baseline.axis != other.axis:
        return None
    digits_a, digits_b = last_digits(baseline), last_digits(other)
    agreeing = [agree(baseline.y[i], other.y[j], digits_a[i], digits_b[j]) for i, j in shared]
    return SeriesGap(
        baseline,
        other,
        x=tuple(baseline.x[i] for i, _ in shared),
        a=tuple(baseline.y[i] for i, _ in shared),
        b=tuple(other.y[j] for _, j in shared),
        last_digit=tuple(max(digits_a[i], digits_b[j]) for i, j in shared),
        first_difference=None if all(agreeing) else agreeing.index(False),
    )


def last_digits(series: Series) -> list[float]:
    """`%g` and JSON drop trailing zeros, so 0.5 among 0.4312 and 0.3876 is as exact as they are."""
    usual = median_low([digit for digit in series.last_digit if digit] or [0.0])
    return [min(digit, usual) for digit in series.last_digit]


def is_percent(scores: Sequence[float]) -> bool:
    return any(score > 1 for score in scores)


def _is_fraction_and_percentage(gap: SeriesGap) -> bool:
    """One log prints 0.91 where the other prints 91, from start to end."""
    if gap.kind != "score" or is_percent(gap.a) == is_percent(gap.b):
        return False
    least, most = thresholds.PERCENT_RATIO
    ends = (gap.a[0], gap.b[0]), (gap.a[-1], gap.b[-1])
    return all(least * min(pair) < max(pair) < most * min(pair) for pair in ends)


def _tail_lengths(count: int) -> list[int]:
    usual = max(thresholds.FEWEST_IN_TAIL, math.ceil(count / thresholds.TAIL_PARTS))
    if usual > thresholds.LATE_TAIL:
        return [usual, thresholds.LATE_TAIL]
    return [min(usual, count)]


def jitter(curve: list[float]) -> float:
    """The usual change from one print to the next, with the trend taken out."""
    moves = [after - before for before, after in pairwise(curve)]
    if len(moves) <= 2:
        return 0.0
    return median(abs(after - before) for before, after in pairwise(moves)) / 2


def _lasting_gap(a: list[float], b: list[float], tail: int, last_digit: float) -> float | None:
    """The size of the gap over the last `tail` values, if it keeps its sign and stands clear of the jitter."""
    if tail < thresholds.FEWEST_IN_TAIL:
        return None
    gaps = [q - p for p, q in zip(a[-tail:], b[-tail:], strict=True)]
    same_sign = max(sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps))
    if same_sign < thresholds.SAME_SIGN_SHARE * tail:
        return None
    is_late = tail < len(a) / thresholds.TAIL_PARTS
    if is_late:
        size, times_jitter = min(map(abs, gaps)), thresholds.TIMES_JITTER_IF_LATE
    else:
        size, times_jitter = abs(median(gaps)), thresholds.TIMES_JITTER
    window = max(tail, thresholds.FEWEST_FOR_JITTER, len(a) // thresholds.TAIL_PARTS)
    steadier = min(jitter(a[-window:]), jitter(b[-window:]))
    if size <= times_jitter * max(steadier, last_digit):
        return None
    return size


def _is_gross(size: float, kind: Kind, a: list[float], b: list[float], tail: int) -> bool:
    """A score is held against its full scale. A loss is held against itself, and against how far it has fallen."""
    if kind == "score":
        full_scale = 100 if is_percent(a + b) else 1
        return size > thresholds.GROSS_SCORE * full_scale

    better, worse = sorted((median(a[-tail:]), median(b[-tail:])))
    larger = max(abs(better), abs(worse))
    start = min(a[0], b[0])
    fall = start - better
    matters_beside_the_fall = size > thresholds.SHARE_OF_FALL * abs(fall)
    if len(a) < thresholds.FEW_VALUES:
        return size > thresholds.GROSS_SHARE_IF_FEW * larger and matters_beside_the_fall
    is_large = size > thresholds.GROSS_SHARE * larger
    if kind == "perplexity":  # it falls by orders of magnitude, so its progress is no yardstick
        return is_large
    if is_large and matters_beside_the_fall:
        return True
    one_has_learnt = fall > thresholds.LEARNT_SHARE * abs(start)
    one_has_stalled = start - worse < thresholds.STALLED_PROGRESS * fall
    return one_has_learnt and one_has_stalled and size > thresholds.GROSS_SHARE_IF_STALLED * larger


def _ends_worse(kind: Kind, a: list[float], b: list[float], tail: int) -> bool | None:
    """Whether `b` does. None for a tie, and for a metric of which nobody knows the better direction."""
    end_a, end_b = median(a[-tail:]), median(b[-tail:])
    if kind == "other" or end_a == end_b:
        return None
    return end_b < end_a if kind == "score" else end_b > end_a


def _opening(a: list[float], b: list[float], tail: int) -> int:
    """Walk back from the tail for as long as the gap keeps its sign and stays clear of the jitter."""
    sign = math.copysign(1, median(b[-tail:]) - median(a[-tail:]))
    steadier = min(jitter(a[len(a) // 2 :]), jitter(b[len(b) // 2 :]))

    def is_open(at: int) -> bool:
        smaller = min(abs(a[at]), abs(b[at]))
        return sign * (b[at] - a[at]) > max(steadier, thresholds.OPEN_SHARE * smaller)

    middle_of_tail = len(a) - tail // 2 - 1
    at = next(filter(is_open, range(middle_of_tail, len(a))), len(a) - 1)
    while at and is_open(at - 1):
        at -= 1
    return at
