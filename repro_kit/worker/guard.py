"""Keeping the kit's own errors from the program that it watches."""

import contextlib
import signal
import sys
import threading
import traceback
from typing import Iterator, Set

from .channel import Channel, Refused
from .protocol import MXNETS_QUEUE, HookFailed


class NeverComputed(Exception):
    """An operator of the script's has failed, so this array has no value. The error still awaits the script."""


class Guard:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._failed: Set[str] = set()
        self._thread = threading.local()

    @property
    def is_on(self) -> bool:
        """Whether this thread is in the kit's own part of a hook."""
        return getattr(self._thread, "is_on", False)

    @contextlib.contextmanager
    def __call__(self, what: str, is_a_change: bool = False) -> Iterator[None]:
        """Around the kit's own part of a hook. An error there drops the rest of that part, and the host is told.

        An array that is read or written in here is waited for first, as `engine.py` describes.
        """
        # The script may have told NumPy to raise, or to warn, on an overflow.
        errstate = getattr(sys.modules.get("numpy"), "errstate", None)
        was_on, self._thread.is_on = self.is_on, True
        try:
            with errstate(all="ignore") if errstate else contextlib.ExitStack():
                yield
        except NeverComputed:
            pass
        except Exception as error:
            self.report(what, error, is_a_change)
        finally:
            self._thread.is_on = was_on

    def report(self, what: str, error: Exception, is_a_change: bool = False) -> None:
        """Raises it again if it is no fault of the kit's."""
        if isinstance(error, Refused) or _is_from_a_signal_handler(error):
            raise error
        if what not in self._failed:
            with contextlib.suppress(Exception):  # the script may have closed the pipe
                lines = str(error).splitlines() or [""]
                message = lines[-1] if lines[0].startswith("Traceback") else lines[0]  # MXNet's, from 1.7
                summary = "{}: {}".format(type(error).__name__, message)
                self._channel.send(HookFailed(what, summary[:200], is_a_change))
                self._failed.add(what)

    def wait_for_mxnet(self) -> None:
        """Until its queue is empty. That can move an error of the script's, and reading an array does not need it."""
        from .barrier import wait_for_all

        with self(MXNETS_QUEUE, is_a_change=True):
            wait_for_all(lambda: self.is_on)


def _is_from_a_signal_handler(error: Exception) -> bool:
    """Such as a script's own time limit, which can run out while a hook waits."""
    handlers = {getattr(signal.getsignal(number), "__code__", None) for number in range(1, signal.NSIG)}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))
