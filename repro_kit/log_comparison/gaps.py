"""How far apart two printed curves are. A log has no measured noise band, so the bar is high."""

import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import median, median_low

from repro_kit.logs.model import Series
from repro_kit.logs.names import Kind, metric_kind
from repro_kit.logs.numbers import agree

GROSS_SHARE = 0.3
"""Of the larger loss or perplexity."""
GROSS_SCORE = 0.1
"""Of a score's full scale: ten points of accuracy."""
_FEW = 5


@dataclass(frozen=True)
class SeriesGap:
    """Two curves, on the x that they share."""

    reference: Series
    other: Series
    x: tuple[float, ...]
    a: tuple[float, ...]
    b: tuple[float, ...]
    first_difference: int | None
    """An index into `x`; None where the curves agree to the printed digits throughout."""
    opens: int | None = None
    """Where a gross, lasting gap begins."""
    other_is_worse: bool | None = None

    @property
    def kind(self) -> Kind:
        return metric_kind(self.reference.metric)


def measure(reference: Series, other: Series) -> SeriesGap | None:
    """None if the curves share no x."""
    index = {x: j for j, x in enumerate(other.x)}
    shared = [(i, index[x]) for i, x in enumerate(reference.x) if x in index]
    if not shared or reference.axis != other.axis:
        return None
    x = tuple(reference.x[i] for i, _ in shared)
    a = tuple(reference.y[i] for i, _ in shared)
    b = tuple(other.y[j] for _, j in shared)
    digits_a, digits_b = _digits(reference), _digits(other)
    first = next(
        (n for n, (i, j) in enumerate(shared) if not agree(a[n], b[n], digits_a[i], digits_b[j])), None
    )
    kind = metric_kind(reference.metric)
    finite = [n for n in range(len(x)) if math.isfinite(a[n]) and math.isfinite(b[n])]
    if (
        first is None
        or not finite
        or (kind == "score" and _is_percent(a) != _is_percent(b) and _rescaled(a, b))
    ):
        return SeriesGap(reference, other, x, a, b, first)

    left, right = [a[n] for n in finite], [b[n] for n in finite]
    size = min(len(finite), max(2, math.ceil(len(finite) / 3)))
    digit = max(digits_a[shared[finite[-1]][0]], digits_b[shared[finite[-1]][1]])
    # A run that breaks late has a short tail, so try the last three points as well as the last third.
    tails = [size, 3] if size > 3 else [size]
    lasting = next((tail for tail in tails if _is_gross(kind, left, right, tail, digit)), None)
    ends = [median(curve[-(lasting or size) :]) for curve in (left, right)]
    worse = None if kind == "other" or ends[0] == ends[1] else (ends[1] > ends[0]) != (kind == "score")
    opens = None if lasting is None else max(first, finite[_opening(left, right, lasting)])
    return SeriesGap(reference, other, x, a, b, first, opens, worse)


def _digits(series: Series) -> list[float]:
    """`%g` and JSON drop trailing zeros, so 0.5 among 0.4312 and 0.3876 is as exact as they are."""
    usual = median_low([digit for digit in series.last_digit if digit] or [0.0])
    return [min(digit, usual) for digit in series.last_digit]


def _is_percent(scores: tuple[float, ...] | list[float]) -> bool:
    return any(score > 1 for score in scores)


def _rescaled(a: tuple[float, ...], b: tuple[float, ...]) -> bool:
    """One log prints a fraction and the other a percentage: the ratio is near 100 from start to end."""
    return all(30 * min(p, q) < max(p, q) < 300 * min(p, q) for p, q in ((a[0], b[0]), (a[-1], b[-1])))


def _jitter(curve: list[float]) -> float:
    """The usual change from one print to the next, with the trend taken out."""
    moves = [after - before for before, after in pairwise(curve)]
    return median(abs(after - before) for before, after in pairwise(moves)) / 2 if len(moves) > 2 else 0.0


def _is_gross(kind: Kind, a: list[float], b: list[float], tail: int, digit: float) -> bool:
    if tail < 2:
        return False
    gaps = [q - p for p, q in zip(a[-tail:], b[-tail:], strict=True)]
    if max(sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)) < 0.9 * tail:
        return False
    short = tail < len(a) / 3
    gap = min(map(abs, gaps)) if short else abs(median(gaps))
    window = max(tail, 6, len(a) // 3)
    noise = min(_jitter(a[-window:]), _jitter(b[-window:]))
    if gap <= (10 if short else 3) * max(noise, digit):
        return False
    if kind == "score":
        return gap > GROSS_SCORE * (100 if _is_percent(a + b) else 1)

    low, high = sorted((median(a[-tail:]), median(b[-tail:])))
    size = max(abs(low), abs(high))
    start = min(a[0], b[0])
    if len(a) < _FEW:  # too few values to show their own noise
        return gap > 0.6 * size and gap > 0.05 * abs(start - low)
    if kind == "perplexity":  # it falls by orders of magnitude, so its progress is no yardstick
        return gap > GROSS_SHARE * size
    # Near zero, a large ratio is a small thing beside what both runs have learnt.
    apart = gap > GROSS_SHARE * size and gap > 0.05 * abs(start - low)
    stalled = gap > 0.05 * size and start - high < (start - low) / 2 and start - low > 0.15 * abs(start)
    return apart or stalled


def _opening(a: list[float], b: list[float], tail: int) -> int:
    """Walk back from the tail for as long as the gap keeps its sign and stays clear of the noise."""
    sign = math.copysign(1, median(b[-tail:]) - median(a[-tail:]))
    noise = min(_jitter(a[len(a) // 2 :]), _jitter(b[len(b) // 2 :]))

    def is_open(n: int) -> bool:
        return sign * (b[n] - a[n]) > max(noise, 0.02 * min(abs(a[n]), abs(b[n])))

    at = next((n for n in range(len(a) - tail // 2 - 1, len(a)) if is_open(n)), len(a) - 1)
    while at and is_open(at - 1):
        at -= 1
    return at
