"""Noticing that a run has gone NaN or infinite. It reads little, so it lasts for the whole run, unlike the tape."""

import contextlib
import ctypes
import sys
from typing import Any, Callable, Dict, Hashable, Iterable, List, Set, Tuple

import numpy as np

from ..script.callers import owner
from ..script.recorder import is_sampled
from ..sketch import Array, quick_squares
from .library import LIB, borrowed, plain, values_of
from .sites import site
from .tape import Tape
from .values import FINITE, NAN, worst_of

Trained = Callable[[], List[Tuple[Any, Any]]]  # each weight with its gradient, as NDArrays
_ALL_UP_TO = 100  # passes or updates. Of the later ones, some are read


class Symptoms:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._reported: Set[str] = set()
        # For each weight, the passes that had been made when it was last seen finite.
        self._finite_at: Dict[Hashable, int] = {}
        self._trained: Trained = list

    def hook_reads(self) -> None:
        """In the C library, since the script's own hooks know a read by the frames that lead to it."""
        copy = LIB.MXNDArraySyncCopyToCPU

        def copying(handle: Any, memory: Any, size: Any) -> int:
            failed = copy(handle, memory, size)
            if not failed and plain(size) and self._tape.is_open and _reader() != "kit":
                with self._tape.observing("an output"):
                    dtype = np.dtype(borrowed(plain(handle)).dtype)
                    self._after_read(
                        np.frombuffer(ctypes.string_at(memory, plain(size) * dtype.itemsize), dtype)
                    )
            return failed

        LIB.MXNDArraySyncCopyToCPU = copying

    def _after_read(self, values: Array) -> None:
        """An infinity may be a mask. A NaN after a spoiled gradient may be the script's own test for that."""
        self._tape.overwrites.meet(values)
        is_news = self._reported.isdisjoint(("read", "loss", "weight"))
        if is_news and worst_of([values]) == NAN and not self._check_gradients():
            self._report("read", values)

    def after_backward(self, losses: Iterable[Array], trained: Trained) -> None:
        tape, self._trained = self._tape, trained
        for loss in losses:
            worst = worst_of([loss])
            if worst == NAN:
                self._report("loss", loss)
            # With its gradients, it may be a scaled loss whose update the script is going to skip.
            elif worst != FINITE and "infinite_loss" not in self._reported and not self._check_gradients():
                self._report("infinite_loss", loss)
        if self._is_due(tape.passes + 1):
            weights, gradients = (self._read(position) for position in (0, 1))
            tape.write("sizes", update=tape.update, weights=_size(weights), gradients=_size(gradients))
            self._report_any("gradient", gradients)
        tape.passes += 1

    def after_update(self, key: Hashable, turn: int, weight: Any) -> None:
        """A weight may have been infinite from the start, as for a transition that is ruled out."""
        if "weight" in self._reported or not self._is_due(turn):
            return
        values = values_of(weight)
        worst = worst_of([values])
        if worst == FINITE:
            self._finite_at[key] = self._tape.passes
        elif worst == NAN or key in self._finite_at or self._check_gradients():
            self._report("weight", values)

    def _is_due(self, count: int) -> bool:
        return self._tape.reads_every_step or is_sampled(count, _ALL_UP_TO)

    def _read(self, position: int) -> List[Array]:
        arrays = []
        for pair in self._trained():
            with contextlib.suppress(MemoryError):  # the tape names a sparse array that is too large
                arrays.append(values_of(pair[position]))
        return arrays

    def _check_gradients(self) -> bool:
        """Whether one of them is not finite."""
        return self._report_any("gradient", self._read(1))

    def _report_any(self, kind: str, arrays: List[Array]) -> bool:
        spoiled = [array for array in arrays if worst_of([array]) != FINITE]
        if spoiled:
            self._report(kind, spoiled[-1])
        return bool(spoiled)

    def _report(self, kind: str, values: Array) -> None:
        if kind in self._reported:
            return
        self._reported.add(kind)
        tape, at = self._tape, site()
        # Another weight may have been seen finite in this very update.
        earlier = [passes for passes in self._finite_at.values() if kind != "weight" or passes < tape.passes]
        tape.write(
            "symptom",
            kind=kind,
            is_nan=worst_of([values]) == NAN,
            update=tape.update,
            finite_until=max(earlier, default=0 if kind == "weight" else tape.passes),
            line=at["own_line"] or at["line"],
        )
        tape.meet_symptom(kind, values)


def _reader() -> str:
    """Whose code called `asnumpy`, behind the kit's wrappers of it."""
    frame: Any = sys._getframe(2)
    while frame.f_back and frame.f_code.co_name in ("asnumpy", "waiting"):
        frame = frame.f_back
    return owner(frame)


def _size(arrays: List[Array]) -> float:
    """The norm of their finite entries."""

    def squares(array: Array) -> float:
        total = quick_squares(array)
        return total if np.isfinite(total) else quick_squares(array[np.isfinite(array)].astype("float64"))

    return float(np.sqrt(sum(map(squares, arrays))))
