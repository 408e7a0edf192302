"""JSON Lines to the host, on a pipe that nothing else prints to."""

import faulthandler
import json
import os
import signal
import threading
from typing import Any, Dict

from .protocol import Message

Job = Dict[str, Any]


class Refused(Exception):
    """This stack would ignore, or cannot do, what the job asks."""


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._pipe = os.fdopen(descriptor, "wb")
        self._lock = threading.RLock()  # a signal handler may print while a message is being sent
        self._owner = os.getpid()

    def send(self, message: Message) -> None:
        if os.getpid() != self._owner:  # a data loader's fork, where the lock may be held for ever
            return
        line = json.dumps([type(message).__name__, *message]).encode() + b"\n"
        with self._lock:
            self._pipe.write(line)
            self._pipe.flush()

    def report_faults(self) -> None:
        """Write Python's stack here on a fatal signal, or on the host's SIGUSR1. MXNet's import undoes it."""
        faulthandler.disable()
        faulthandler.enable(self._pipe)
        faulthandler.register(signal.SIGUSR1, self._pipe)
