"""Waiting for all that MXNet has queued. Unlike the probes of `engine.py`, that can take an error of the script's."""

import functools
import threading
from typing import Any, Callable

import mxnet as mx

_CALLS_THAT_RAISE_IT = ("MXNDArraySyncCopyToCPU", "MXNDArrayWaitToRead", "MXNDArrayWaitAll")


def wait_for_all(is_the_kits: Callable[[], bool]) -> None:
    """An error that it takes is held for the script's next read or wait, of any array."""
    if not is_in_a_custom_operator():
        try:
            mx.nd.waitall()
        except Exception as error:  # from 1.7 it may be one of Python's own classes
            _hold(error, is_the_kits)


def _hold(error: Exception, is_the_kits: Callable[[], bool]) -> None:
    plain = {name: getattr(mx.base._LIB, name) for name in _CALLS_THAT_RAISE_IT}

    def raising(name: str, *args: Any) -> Any:
        if is_the_kits():
            return plain[name](*args)
        vars(mx.base._LIB).update(plain)
        raise type(error)(*error.args)

    vars(mx.base._LIB).update({name: functools.partial(raising, name) for name in plain})


def is_in_a_custom_operator() -> bool:
    """That runs on a thread of MXNet's, and would wait for itself."""
    return type(threading.current_thread()).__name__ == "_DummyThread"
