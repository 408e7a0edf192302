"""How long work tells the outside what it does, and learns that it should stop."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from repro_kit.core.errors import Stopped

if TYPE_CHECKING:
    from repro_kit.core.curves import Curve


class Listener:
    """Hears nothing by default. Progress bars and widgets override what they show."""

    def __init__(self) -> None:
        self._stop = threading.Event()

    def progress(self, phase: str, text: str, done: float = 0, total: float = 0) -> None:
        """`phase` is download, install, prepare, train or search. `total` is 0 where unknown."""

    def detail(self, phase: str, text: str, done: float = 0, total: float = 0) -> None:
        """Progress within the last activity, such as one file of an install. A log has no use for it."""
        self.progress(phase, text, done, total)

    def note(self, text: str) -> None:
        """Something that the user should read, such as a baseline being made."""

    def baseline(self, curves: Mapping[str, Curve], tolerance: Mapping[str, tuple[float, ...]]) -> None:
        """The curves that the coming run will be laid over."""

    def steps(self, curves: Mapping[str, Curve]) -> None:
        """The curves so far of the run being judged."""

    def steps_in_lockstep(self, curves: Mapping[str, Curve], *, is_leader: bool) -> None:
        """The same, once the two sides are trained again from the same weights. The baseline leads."""

    def found(self, so_far: Mapping[str, Any]) -> None:
        """What a search knows so far, in the form of its result's `to_dict()`.

        `explain` tells this as each row of its table is found. `investigate.answer.of_findings` makes the table of it.
        """

    def stop(self) -> None:
        """Ask the work to end. Safe from any thread."""
        self._stop.set()

    def raise_if_stopped(self) -> None:
        if self._stop.is_set():
            raise Stopped("Stopped.")


class Silent(Listener):
    """For work whose steps are of no interest, but which stops with the rest."""

    def __init__(self, outer: Listener) -> None:
        super().__init__()
        self._outer = outer

    def stop(self) -> None:
        self._outer.stop()

    def raise_if_stopped(self) -> None:
        self._outer.raise_if_stopped()
