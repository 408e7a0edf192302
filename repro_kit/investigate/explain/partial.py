"""An explanation that ends early, by Stop or at its time limit, still gives what it has found."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from repro_kit.core.advice import Option
from repro_kit.core.curves import Curve
from repro_kit.core.errors import Stopped
from repro_kit.core.events import Listener, Silent
from repro_kit.investigate.answer import unfinished
from repro_kit.investigate.explain.explanation import with_sentences
from repro_kit.investigate.explain.result import Explanation


class Progress(Silent):
    """Passes all news on, keeps the latest, and stops the work when its time is up."""

    def __init__(self, outer: Listener) -> None:
        super().__init__(outer)
        self.so_far: Explanation | None = None
        self.is_out_of_time = False
        self._seconds = self._deadline = math.inf
        self._activity = ""

    def limit_to(self, seconds: float | None) -> None:
        self._seconds = seconds or math.inf
        self._deadline = time.monotonic() + self._seconds

    def tell(self, so_far: Explanation) -> None:
        self.so_far = so_far
        self._outer.found(so_far.to_dict())

    def partial(self) -> Explanation:
        assert self.so_far
        why = "it was stopped"
        if self.is_out_of_time:
            why = f"its {self._seconds:g} s ran out; raise {Option('timeout')}, or lower {Option('steps')}"
        last = f" The last step was: {self._activity}." if self._activity else ""
        found = with_sentences(self.so_far, f"This answer is partial, since {why}.{last}")
        return replace(found, answer=unfinished(found.answer, why), is_partial=True)

    def raise_if_stopped(self) -> None:
        super().raise_if_stopped()
        if time.monotonic() > self._deadline:
            self.is_out_of_time = True
            raise Stopped("Stopped.")

    def progress(self, phase: str, text: str, done: float = 0, total: float = 0) -> None:
        if phase == "search":
            self._activity = text
        self._outer.progress(phase, text, done, total)

    def detail(self, phase: str, text: str, done: float = 0, total: float = 0) -> None:
        self._outer.detail(phase, text, done, total)

    def note(self, text: str) -> None:
        self._outer.note(text)

    def baseline(self, curves: Mapping[str, Curve], tolerance: Mapping[str, tuple[float, ...]]) -> None:
        self._outer.baseline(curves, tolerance)

    def steps(self, curves: Mapping[str, Curve]) -> None:
        self._outer.steps(curves)

    def steps_in_lockstep(self, curves: Mapping[str, Curve], *, is_leader: bool) -> None:
        self._outer.steps_in_lockstep(curves, is_leader=is_leader)

    def found(self, so_far: Mapping[str, Any]) -> None:
        self._outer.found(so_far)
