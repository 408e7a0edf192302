"""A journal of the functions of MXNet and GluonNLP that a run calls. A file, since forks write to it too."""

import json
import os
import sys
import threading
from typing import Any, Sequence, Set

from .guard import Guard
from .protocol import FirstCall
from .script.callers import Frame, owner, users_line


def note_calls(journal: str, guard: Guard, installed: Sequence[str] = ()) -> None:
    """`installed` are the folders whose code is not the user's own."""
    descriptor = os.open(journal, os.O_WRONLY | os.O_APPEND)
    seen: Set[Any] = set()

    def called(frame: Frame, event: str, argument: Any) -> None:
        code = frame.f_code
        key = code.co_filename, code.co_firstlineno, code.co_name
        if key in seen or guard.is_on:
            return
        seen.add(key)
        package = sys.modules.get(owner(frame))
        if package and package.__name__ in ("mxnet", "gluonnlp") and code.co_name != "<module>":
            version = getattr(package, "__version__", "")
            call = FirstCall(package.__path__[0], version, key[0], key[1], users_line(frame, installed))
            os.write(descriptor, json.dumps(call).encode() + b"\n")

    # A tracer that returns nothing hears of calls alone, and not of returns or of C functions as a profiler does.
    threading.settrace(called)
    sys.settrace(called)
