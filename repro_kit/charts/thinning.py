"""Drawing a long curve with few points, without losing a spike."""

from __future__ import annotations

import math
from collections.abc import Sequence

_MOST_POINTS = 400


def kept_positions(*columns: Sequence[float]) -> list[int]:
    """Both ends, and in each short stretch the lowest and the highest finite value of each column."""
    count = len(columns[0])
    if count <= _MOST_POINTS:
        return list(range(count))
    length = math.ceil(2 * len(columns) * count / _MOST_POINTS)
    kept = {0, count - 1}
    for start in range(0, count, length):
        for column in columns:
            stretch = range(start, min(count, start + length))
            if finite := [at for at in stretch if math.isfinite(column[at])]:
                kept |= {min(finite, key=column.__getitem__), max(finite, key=column.__getitem__)}
    return sorted(kept)
