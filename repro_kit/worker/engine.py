"""Waiting until MXNet has finished with an array, without taking an error away from the script.

MXNet queues its operators. From 1.2, one that fails leaves its error on its outputs and on all that is computed
from them, and those later operators are skipped. The first read or wait of any such array raises the error, and
clears it from every one of them. From 1.5 `waitall` does so too. Nothing can put it back, or tell afterwards which
arrays had it. So before the kit touches an array, it queues a probe on it. If the probe is skipped, the kit leaves
that array alone, and the script meets the error where it would have bare. Before 1.2 such an error aborts.

The probe also waits for the operators that only read the array, since a backward pass may rearrange a weight in place.
"""

import ctypes
import os
import threading
from typing import Any, Callable, Dict, Tuple

import mxnet as mx

from .barrier import is_in_a_custom_operator
from .guard import Guard, NeverComputed
from .wrapping import replace

_LIB = mx.base._LIB
_RELEASE = tuple(map(int, mx.__version__.split(".")[:2]))
_METHODS_THAT_WAIT = ("asnumpy", "_sync_copyfrom", "wait_to_read", "__getstate__")
Probe = Callable[[Any], bool]  # waits, and says whether the array was computed


def wait_before_the_kits_reads(guard: Guard) -> None:
    was_computed = _probe_for_this_build()

    def hook(name: str) -> None:
        plain = getattr(mx.nd.NDArray, name)

        def waiting(self: Any, *args: Any, **kwargs: Any) -> Any:
            if guard.is_on and _has_memory(self) and not was_computed(self):
                raise NeverComputed
            return plain(self, *args, **kwargs)

        replace(mx.nd.NDArray, name, waiting)

    for name in _METHODS_THAT_WAIT:
        hook(name)


def _has_memory(array: Any) -> bool:
    return 0 not in array.shape and array.dtype is not None


def _probe_for_this_build() -> Probe:
    """The call that queues a function changed its arguments in August 2019, and the wrong ones would crash."""
    if _RELEASE < (1, 2):
        return lambda array: not _LIB.MXNDArrayWaitToWrite(array.handle)
    if hasattr(_LIB, "MXEnginePushSyncND"):
        if hasattr(_LIB, "MXNDArraySlice64") or mx.__version__ == "1.5.1":
            return _QueuedFunction(ctypes.byref)
        is_a_wheel = os.path.exists(os.path.join(os.path.dirname(mx.__file__), "COMMIT_HASH"))
        if mx.__version__ == "1.5.0" and is_a_wheel:
            return _QueuedFunction(lambda handle: handle)
    return _QueuedOperator()


class _QueuedFunction:
    """From 1.5. Only C code runs on the engine's threads, since a fork holds Python's lock while it waits for them."""

    _CPU = (ctypes.c_int * 2)(1, 0)
    _ON_THIS_THREAD_IF_READY = ctypes.c_int(4)  # FnProperty::kAsync
    _SEMAPHORE = ctypes.c_long * 8

    def __init__(self, as_a_list: Callable[[Any], Any]) -> None:
        self._as_a_list, self._libc = as_a_list, ctypes.CDLL(None)
        self._pending: Dict[int, Any] = {}  # kept alive, also where a signal ends the wait
        self._ran: Dict[int, bool] = {}
        self._note_that_it_ran = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(
            lambda context, key: self._ran.update({key: True})
        )

    def __call__(self, array: Any) -> bool:
        done = self._SEMAPHORE()
        key = ctypes.addressof(done)
        self._pending[key] = done
        self._libc.sem_init(done, 0, 0)
        self._run(self._libc.getpid, array, done)
        self._run(self._note_that_it_ran, array, done)
        del self._pending[key]
        return self._ran.pop(key, False)

    def _run(self, function: Any, array: Any, done: Any) -> None:
        """As a writer of the array. The engine calls `sem_post` when it drops the function, run or skipped."""
        reads, writes = (None, 0), (self._as_a_list(array.handle), 1)
        how = ctypes.byref(self._ON_THIS_THREAD_IF_READY), 0, None
        mx.base.check_call(
            _LIB.MXEnginePushSyncND(function, done, self._libc.sem_post, self._CPU, *reads, *writes, *how)
        )
        while self._libc.sem_wait(done):
            pass  # a signal came


class _QueuedOperator(threading.local):
    """Before 1.5, `waitall` leaves errors alone. An operator copies one element, and its memory shows if it ran."""

    _MOST_AXES = 5  # that `slice` takes

    def __init__(self) -> None:
        self._corners: Dict[Tuple[Any, ...], Tuple[Any, Any]] = {}  # made once, so that they move no memory
        self._slice = ctypes.c_void_p()
        _LIB.NNGetOpHandle(b"slice", ctypes.byref(self._slice))
        self._invoke = _LIB["MXImperativeInvoke"]  # past the tape of `explain`

    def __call__(self, array: Any) -> bool:
        if is_in_a_custom_operator() or array.stype != "default":
            return True
        was_recording = mx.autograd.set_recording(False)
        try:
            array = array.reshape((-1,)) if array.ndim > self._MOST_AXES else array
            # The element itself may be one of the two fillings.
            return self._overwrites(array, b"\xa5") or self._overwrites(array, b"\x5a") or self._forget()
        finally:
            mx.autograd.set_recording(was_recording)

    def _overwrites(self, array: Any, filling: bytes) -> bool:
        corner, on_the_cpu = self._corner_for(array)
        memory = ctypes.c_void_p()
        _LIB.MXNDArrayGetData(on_the_cpu.handle, ctypes.byref(memory))
        ctypes.memmove(memory, filling, 1)
        self._copy_corner(array, corner)
        if on_the_cpu is not corner:
            corner.copyto(on_the_cpu)
        mx.nd.waitall()
        return ctypes.string_at(memory, 1) != filling

    def _corner_for(self, array: Any) -> Tuple[Any, Any]:
        context, dtype, shape = array.context, array.dtype, (1,) * array.ndim
        key = context.device_type, context.device_id, dtype, shape
        if key not in self._corners:
            corner = mx.nd.empty(shape, context, dtype)
            is_on_a_card = context.device_type == "gpu"
            self._corners[key] = corner, mx.nd.empty(shape, mx.cpu(), dtype) if is_on_a_card else corner
        return self._corners[key]

    def _copy_corner(self, array: Any, corner: Any) -> None:
        texts = ctypes.c_char_p * 2
        bounds = texts(str((0,) * array.ndim).encode(), str(corner.shape).encode())
        outputs = ctypes.byref(ctypes.c_int(1)), ctypes.byref(ctypes.pointer(corner.handle))
        attributes = 2, texts(b"begin", b"end"), bounds
        mx.base.check_call(self._invoke(self._slice, 1, ctypes.byref(array.handle), *outputs, *attributes))

    def _forget(self) -> bool:
        """A corner that was skipped has the error too."""
        self._corners.clear()
        return False
