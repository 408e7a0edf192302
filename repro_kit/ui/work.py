"""Long work behind a button: one job at a time, in a thread, with its news passed on at a pace a browser bears."""

from __future__ import annotations

import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from repro_kit.charts.overlay import Lockstep
from repro_kit.core.curves import Curves
from repro_kit.core.errors import KitError, Stopped
from repro_kit.core.events import Listener
from repro_kit.ui.kernel import is_colab

_TICK_SECONDS = 0.15
_REDRAW_SECONDS = 0.5  # faster than this freezes the browser


@dataclass(frozen=True)
class News:
    """What a job has to show so far."""

    good: tuple[Curves, Mapping[str, tuple[float, ...]]] | None = None
    curves: Curves = field(default_factory=dict)
    so_far: Mapping[str, Any] | None = None
    lockstep: Lockstep | None = None  # which follows the free runs above


class PanelListener(Listener):
    """Only keeps the latest news, so that training never waits for a chart."""

    def __init__(self) -> None:
        super().__init__()
        self.status, self.share = "Starting…", 0.0
        self.notes: tuple[str, ...] = ()
        self.news = News()
        self._telling = threading.Lock()  # the two sides report from threads of their own
        self.is_waiting = self.is_stopping = False
        self.started = time.time()

    def stop(self) -> None:
        self.is_stopping = True
        super().stop()

    def progress(self, phase: str, text: str, done: float = 0, total: float = 0) -> None:
        self.share = min(1.0, done / total) if total else 0.0
        detail = f"{done / 1e6:.0f} of {total / 1e6:.0f} MB" if phase == "download" else f"{self.share:.0%}"
        self.status = f"{text}: {detail}" if total else f"{text}…"

    def note(self, text: str) -> None:
        self.notes = tuple(dict.fromkeys([*self.notes, text]))

    def baseline(self, curves: Curves, tolerance: Mapping[str, tuple[float, ...]]) -> None:
        with self._telling:
            self.news = replace(self.news, good=(curves, tolerance), lockstep=None)

    def steps(self, curves: Curves) -> None:
        with self._telling:
            self.news = replace(self.news, curves=curves, lockstep=None)

    def steps_in_lockstep(self, curves: Curves, *, is_leader: bool) -> None:
        with self._telling:
            so_far = self.news.lockstep or Lockstep()
            so_far = replace(so_far, leader=curves) if is_leader else replace(so_far, curves=curves)
            self.news = replace(self.news, lockstep=so_far)

    def found(self, so_far: Mapping[str, Any]) -> None:
        self.news = replace(self.news, so_far=so_far)


Task = Callable[[Listener], object]


class Follower(Protocol):
    def _ticked(self, news: News | None) -> None:
        """`news` is None where there is nothing new to draw."""

    def _ended(self, outcome: object) -> None:
        """`outcome` is what the task returned or raised."""


# "Run All" starts every panel of a notebook at once, and they would only take cores from each other.
_turn = threading.Lock()
_whose_turn: list[Listener] = []


def in_background(task: Task, listener: PanelListener, follower: Follower, *, trains: bool) -> None:
    """On Colab it returns only when the task has ended, since the calling thread has to do the drawing."""
    outcome: Future[object] = Future()

    def work() -> None:
        try:
            outcome.set_result(_in_turn(task, listener) if trains else task(listener))
        except Exception as error:  # a thread's traceback would not reach the page
            outcome.set_result(error)

    def is_abandoned() -> bool:
        """Reading a log never looks at its listener, and has no worker to end."""
        return listener.is_stopping and not trains

    def follow() -> None:
        drawn, redrawn = listener.news, time.monotonic()
        try:
            while not (wait([outcome], _TICK_SECONDS).done or is_abandoned()):
                if listener.news is not drawn and time.monotonic() - redrawn > _REDRAW_SECONDS:
                    follower._ticked(drawn := listener.news)
                    redrawn = time.monotonic()
                else:
                    follower._ticked(None)
        finally:
            follower._ended(Stopped() if is_abandoned() else outcome.result())

    threading.Thread(target=work, daemon=True).start()
    if is_colab():
        follow()
    else:
        threading.Thread(target=follow, daemon=True).start()


@contextmanager
def interrupt_stops(listener: Listener) -> Iterator[None]:
    """On Colab the kernel is busy with the work and hears no button, so an interrupt stands for Stop."""
    if not is_colab():
        yield
        return
    usual = signal.signal(signal.SIGINT, lambda *_: listener.stop())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def stop_whoever_works() -> None:
    """For a panel that waits on one which is out of sight, or whose cell was deleted."""
    for listener in list(_whose_turn):
        listener.stop()


def explained(error: Exception) -> str:
    if isinstance(error, KitError | OSError):
        return str(error)
    return (
        f"repro-kit itself failed, with {type(error).__name__}.\n{''.join(traceback.format_exception(error))}"
    )


def _in_turn(task: Task, listener: PanelListener) -> object:
    while not _turn.acquire(timeout=0.2):
        listener.progress("prepare", "Waiting for another panel to finish")
        listener.is_waiting = True
        listener.raise_if_stopped()
    try:
        listener.is_waiting, _whose_turn[:] = False, [listener]
        listener.raise_if_stopped()
        return task(listener)
    finally:
        _whose_turn.clear()
        _turn.release()
