"""Counting the steps of a script that is measured. These are its only hooks."""

from typing import Any, Callable, Hashable, Set, Tuple

import mxnet as mx

from ..channel import Job
from ..stopwatch import Stopwatch
from ..wrapping import replace
from .callers import is_reading, user_behind
from .operators import wrap_operators
from .recorder import Recorder

Function = Callable[..., Any]


def hook_laps(job: Job, recorder: Recorder) -> Stopwatch:
    stopwatch = Stopwatch(job, recorder.channel, recorder.guard)
    if job["variation"]["laps"] == "updates":
        _Updates(stopwatch)
    else:
        _Waits(stopwatch, recorder)
    return stopwatch


class _Updates:
    """A step lasts until an optimizer is called again, so the two trainers of a GAN make one."""

    def __init__(self, stopwatch: Stopwatch) -> None:
        self._stopwatch, self._is_updating = stopwatch, False
        self._in_this_step: Set[Hashable] = set()
        self._hook(mx.optimizer.Updater, "__call__", lambda updater, *args: (id(updater), repr(args[:1])))
        if hasattr(mx, "mod"):  # the modules of one BucketingModule share their optimizer
            self._hook(mx.mod.Module, "update", lambda module, *args: id(module._optimizer))
        for name in ("step", "update") if hasattr(mx, "gluon") else ():
            if hasattr(mx.gluon.Trainer, name):
                self._hook(mx.gluon.Trainer, name, lambda trainer, *args: id(trainer))

    def _hook(self, kind: Any, name: str, who: Callable[..., Hashable]) -> None:
        update = getattr(kind, name)

        def counted(*args: Any, **kwargs: Any) -> Any:
            if self._is_updating:
                return update(*args, **kwargs)
            self._is_updating = True
            try:
                result = update(*args, **kwargs)
            finally:
                self._is_updating = False
            self._count(who(*args))
            return result

        replace(kind, name, counted)

    def _count(self, optimizer: Hashable) -> None:
        if optimizer in self._in_this_step or not self._in_this_step:
            self._in_this_step = set()
            self._stopwatch.step()
        self._in_this_step.add(optimizer)


class _Waits:
    """With no optimizer, a step ends whenever a line that has waited for MXNet before does so again."""

    def __init__(self, stopwatch: Stopwatch, recorder: Recorder) -> None:
        self._stopwatch, self._guard = stopwatch, recorder.guard
        self._lines: Set[Tuple[Any, int]] = set()
        for name in ("asnumpy", "wait_to_read"):
            replace(mx.nd.NDArray, name, self._counting(getattr(mx.nd.NDArray, name)))
        wrap_operators(("waitall",), lambda module, name, wait: self._counting(wait))

    def _counting(self, wait: Function) -> Function:
        def counted(*args: Any, **kwargs: Any) -> Any:
            result = wait(*args, **kwargs)
            # What MXNet waits for by itself differs between releases.
            frame = None if self._guard.is_on else user_behind(is_reading)
            if frame and (frame.f_code, frame.f_lasti) in self._lines:
                self._stopwatch.step()
            elif frame:
                self._lines.add((frame.f_code, frame.f_lasti))
            return result

        return counted
