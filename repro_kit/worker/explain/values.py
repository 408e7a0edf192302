"""What an array's values say of it, since its handle is lost in every copy and view."""

import zlib
from typing import Iterable, Tuple

import numpy as np

from ..sketch import Array

FINITE, INFINITE, NAN = range(3)  # each is worse than the one before
Fingerprint = Tuple[int, int]


def worst_of(arrays: Iterable[Array]) -> int:
    spoiled = [array for array in arrays if array.dtype.kind == "f" and not np.isfinite(array).all()]
    if not spoiled:
        return FINITE
    return NAN if any(np.isnan(array).any() for array in spoiled) else INFINITE


def fingerprint(array: Array) -> Fingerprint:
    return array.size, zlib.crc32(array.tobytes())
