"""A rounding error in the numbers that enter MXNet, and a faster clock, to measure a script's noise."""

import time
from typing import Any, Callable, Collection

import numpy as np

from .. import protocol
from ..protocol import Readback
from ..sketch import Array
from ..wrapping import replace
from .recorder import Recorder

_GOLDEN_RATIO = (1 + 5**0.5) / 2  # whose multiples spread evenly


def nudge_arrays(recorder: Recorder, size: float, seed: int) -> None:
    """Data, weights and draws are all copied in from NumPy, or loaded from a file."""
    import mxnet as mx

    from .operators import wrap_operators

    copy_in = mx.nd.NDArray._sync_copyfrom

    def copying(array: Any, source_array: Any) -> None:
        with recorder.guard(protocol.NUDGE, is_a_change=True):
            if np.dtype(array.dtype).kind == "f" and isinstance(source_array, (np.ndarray, list, tuple)):
                plain = np.asarray(source_array, dtype=array.dtype)
                source_array = _nudged(plain, size, seed)
                if not recorder.has_nudged and (source_array != plain).any():
                    recorder.has_nudged = True
                    recorder.send(Readback({"nudged": True}))
        copy_in(array, source_array)

    def hooked_loading(module: str, name: str, load: Callable[..., Any]) -> Any:
        def loading(*args: Any, **kwargs: Any) -> Any:
            loaded = load(*args, **kwargs)
            with recorder.guard(protocol.NUDGE, is_a_change=True):
                for array in loaded.values() if isinstance(loaded, dict) else loaded:
                    if getattr(array, "stype", "default") == "default":
                        array._sync_copyfrom(array.asnumpy())
            return loaded

        return loading if module in ("mxnet.ndarray", "mxnet.numpy_extension") else None

    replace(mx.nd.NDArray, "_sync_copyfrom", copying)
    wrap_operators(("load",), hooked_loading)


def nudge_zeros(recorder: Recorder, names: Collection[str], size: float) -> None:
    """No share of zero moves it, so these weights start just beside zero, each element at another distance."""
    import mxnet as mx

    initialize = mx.init.Initializer.__call__

    def initializing(initializer: Any, *args: Any, **kwargs: Any) -> None:
        initialize(initializer, *args, **kwargs)
        with recorder.guard(protocol.NUDGE, is_a_change=True):
            name, array = [*args, *kwargs.values()]
            if str(name) in names and not array.asnumpy().any():
                unlike = np.arange(1, array.size + 1) * _GOLDEN_RATIO % 1
                array._sync_copyfrom(size * unlike.reshape(array.shape))

    replace(mx.init.Initializer, "__call__", initializing)


def _nudged(values: Array, size: float, seed: int) -> Array:
    """Equal numbers stay equal, so ties are kept. Round ones, such as labels and indices, are left alone."""
    with np.errstate(all="ignore"):
        wide = np.atleast_1d(values).astype("float64")
        mixed = (np.abs(wide).view("uint64") >> np.uint64(20)) * np.uint64(0x9E3779B97F4A7C15)
        signs = ((mixed >> np.uint64(63 - seed)) & np.uint64(1)).astype("int8") * 2 - 1
        moved = wide * (1 + np.copysign(max(abs(size), float(np.finfo(values.dtype).eps)), size) * signs)
        return np.where(wide * 1024 % 1 == 0, wide, moved).astype(values.dtype).reshape(values.shape)


def hurry_the_clock(seed: int) -> None:
    """Whatever a script takes from the clock then differs between reruns, and so counts as noise."""

    def hurried(clock: Callable[[], float]) -> Callable[[], float]:
        started = clock()
        return _Clock(lambda: started + seed + (clock() - started) * (1 + seed / 2))

    for name in ("time", "perf_counter", "process_time", "clock"):
        if hasattr(time, name):
            setattr(time, name, hurried(getattr(time, name)))


class _Clock:
    """An object, because a function would turn into a method where a class stores it."""

    def __init__(self, read: Callable[[], float]) -> None:
        self._read = read

    def __call__(self) -> float:
        return self._read()
