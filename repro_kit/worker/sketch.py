"""Tensors gathered from their devices, boiled down to a few numbers, and nudged by a rounding error."""

import functools
from typing import Any, Dict, List

import numpy as np

Array = Any
_BINS = 32


@functools.lru_cache(maxsize=None)
def _signs(size: int) -> Array:
    return (np.random.RandomState(0).randint(0, 2, size) * 2 - 1).astype("int8")


def sketch(phase: str, name: str, tensor: Array) -> Dict[str, Any]:
    """Signed sums in a few bins. Two sketches are about as far apart as their tensors, and no value is skipped."""
    flat = np.asarray(tensor, dtype="float64").ravel()
    signed = np.concatenate([flat * _signs(flat.size), np.zeros(-flat.size % _BINS)])
    sums = signed.reshape(-1, _BINS).sum(axis=0)
    return {"phase": phase, "name": name, "size": flat.size, "norm": norm([flat]), "sketch": sums.tolist()}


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
