"""Tensors gathered from their devices, boiled down to a few numbers, and nudged by a rounding error."""

import functools
from typing import Any, List, Tuple

import numpy as np

from .protocol import SKETCH_SIZE, Sketch

Array = Any
_ROW = 4096


@functools.lru_cache(maxsize=None)
def _signs(size: int) -> Array:
    return (np.random.RandomState(size).randint(0, 2, size) * 2 - 1).astype("float32")


def signed_sums(flat: Array) -> Tuple[float, ...]:
    """In a few bins. Two such lists are about as far apart as their tensors, and no value is skipped."""
    whole_rows = flat.size // _ROW
    row = np.zeros(_ROW if whole_rows else flat.size + -flat.size % SKETCH_SIZE)
    row[: flat.size % _ROW] = flat[whole_rows * _ROW :]
    with np.errstate(all="ignore"):
        if whole_rows:
            row += _signs(whole_rows).dot(flat[: whole_rows * _ROW].reshape(whole_rows, _ROW))
        return tuple((row * _signs(_ROW)[: row.size]).reshape(-1, SKETCH_SIZE).sum(axis=0).tolist())


def sketch(phase: str, name: str, tensor: Array) -> Sketch:
    flat = np.ravel(tensor)
    return Sketch(phase, name, flat.size, quick_squares(flat) ** 0.5, signed_sums(flat))


def quick_squares(tensor: Array) -> float:
    """Their sum. Short rows keep float32 accurate, at a fraction of the cost of a copy in float64."""
    flat = np.ravel(tensor)
    with np.errstate(all="ignore"):
        if flat.size > _ROW and flat.dtype == np.float32:
            rows = (flat[start : start + 16 * _ROW] for start in range(0, flat.size, 16 * _ROW))
            total = sum(float(row.dot(row)) for row in rows)
            if total != np.inf:
                return total
        wide = flat.astype("float64")
        return float(wide.dot(wide))


def norm(tensors: Any) -> float:
    """In NumPy and float64, so that it does not depend on the build being judged."""
    return float(np.sqrt(sum(np.square(tensor, dtype="float64").sum() for tensor in tensors)))


def nudged(weights: Array, size: float, seed: int, index: int) -> Array:
    signs = np.random.RandomState([seed, index]).randint(0, 2, weights.shape) * 2 - 1
    return (weights * (1 + size * signs)).astype(weights.dtype)


def summed(copies: List[Any]) -> Array:
    """One gradient from each device's share of it. Added in its own type, to overflow as a kvstore would."""
    total: Array = sum(copy.asnumpy() for copy in copies)
    return total.astype("float32", copy=False)


def averaged(copies: List[Any]) -> Array:
    """One weight from each device's copy of it. An update can go wrong on the later devices alone."""
    return summed(copies) / len(copies)
