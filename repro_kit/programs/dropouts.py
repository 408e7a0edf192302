"""The dropouts that a run applies, held to a size that hardly grows with the steps."""

import math

from repro_kit.record.trace import Dropout, stretch_of

_STEPS_IN_FULL, _MOST_IN_FULL = 3, 3000


class Dropouts:
    """Each one of the first steps. Later ones are added up into one for each rate and stretch of steps."""

    def __init__(self) -> None:
        self._first: list[Dropout] = []
        self._later: dict[tuple[int, str, float], tuple[int, ...]] = {}

    def add(self, dropout: Dropout) -> None:
        if dropout.step < _STEPS_IN_FULL and len(self._first) < _MOST_IN_FULL:
            self._first.append(dropout)
            return
        key = stretch_of(dropout.step), dropout.kind, dropout.rate
        so_far = self._later.get(key, (0,))
        self._later[key] = (so_far[0] + math.prod(dropout.shape),) if so_far and dropout.shape else ()

    def in_order(self) -> tuple[Dropout, ...]:
        return (*self._first, *(Dropout(*key, numbers) for key, numbers in self._later.items()))
