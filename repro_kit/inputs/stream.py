"""Random numbers from SHAKE-256, which unlike a library's generator are the same everywhere and for ever."""

import hashlib
import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError

T = TypeVar("T")
_MOST_WEIGHTS = 400_000_000  # BERT-large fits


class Stream:
    def __init__(self, seed: int, purpose: str) -> None:
        self._name = f"{seed}/{purpose}"
        self._draws = 0

    def _bytes(self, count: int) -> bytes:
        self._draws += 1
        return hashlib.shake_256(f"{self._name}/{self._draws}".encode()).digest(count)

    def below(self, limit: int) -> int:
        return int.from_bytes(self._bytes(8)) % limit

    def choice(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        keys = np.frombuffer(self._bytes(8 * len(items)), "<u8")
        return [items[int(index)] for index in np.argsort(keys, kind="stable")]

    def uniform(self, shape: tuple[int, ...], limit: float) -> NDArray[np.float32]:
        """Between -limit and limit."""
        fractions = np.frombuffer(self._bytes(4 * math.prod(shape)), "<i4") / 2**31
        return np.array(fractions * limit, np.float32).reshape(shape)


def random_weights(
    shapes: dict[str, tuple[int, ...]], limit: float, seed: int
) -> dict[str, NDArray[np.float32]]:
    """Biases are random too: zeros would hide any fault in how they are applied."""
    if (count := sum(map(math.prod, shapes.values()))) > _MOST_WEIGHTS:
        raise KitError(
            f"That model has {count / 1e6:.0f} million weights, and the limit is {_MOST_WEIGHTS / 1e6:.0f}. "
            f"Lower {Option('layers')}, or make it narrower."
        )
    return {
        name: np.ones(shape, np.float32)
        if name.endswith("gamma")
        else Stream(seed, name).uniform(shape, limit)
        for name, shape in shapes.items()
    }
