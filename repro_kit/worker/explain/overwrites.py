"""An update that changes the gradient which it is given. That matters only if the script uses that gradient again."""

from typing import Any, Callable, Dict, Hashable, List

from ..sketch import Array
from .values import Fingerprint, fingerprint


class Overwrites:
    def __init__(self, release: Callable[[Any], object]) -> None:
        """`release` puts a call that was held back on the tape."""
        self._release = release
        self._calls: List[Any] = []  # of the first such update
        self._left: Dict[Hashable, Fingerprint] = {}  # in each weight's gradient
        self.is_settled = False

    @property
    def is_suspected(self) -> bool:
        return bool(self._left)

    def note(self, weight: Hashable, gradient: Array, calls: List[Any]) -> None:
        self._calls = self._calls or calls
        self._left[weight] = fingerprint(gradient)

    def meet(self, used: Array) -> None:
        if self._left and fingerprint(used) in self._left.values():
            self._left, self.is_settled = {}, True
            for call in self._calls:
                self._release(call)
