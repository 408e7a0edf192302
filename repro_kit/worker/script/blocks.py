"""For `locate`: the output of each Gluon block, or of each operator of a symbol, in a training pass."""

import ctypes
from collections import Counter
from typing import Any

import mxnet as mx

from ..guard import Guard
from ..protocol import BLOCK_OUTPUTS
from ..sketch import sketch
from ..wrapping import argument, replace
from .updates import Updates

_MOST_OUTPUTS = 2000  # in one step


def hook_blocks(guard: Guard, updates: Updates) -> None:
    calls: "Counter[str]" = Counter()

    def keep(name: str, output: Any) -> None:
        if not updates.outputs:
            calls.clear()
        calls[name] += 1
        if isinstance(output, mx.nd.NDArray) and len(updates.outputs) < _MOST_OUTPUTS:
            name += " (call {})".format(calls[name]) if calls[name] > 1 else ""
            updates.outputs.append(sketch("forward", name, output.asnumpy()))

    if hasattr(mx, "gluon"):
        call = mx.gluon.Block.__call__

        def called(self: Any, *args: Any, **kwargs: Any) -> Any:
            result = call(self, *args, **kwargs)
            with guard(BLOCK_OUTPUTS):
                if mx.autograd.is_training():
                    first = result[0] if isinstance(result, (list, tuple)) and result else result
                    keep(getattr(self, "name", "") or type(self).__name__, first)
            return result

        replace(mx.gluon.Block, "__call__", called)
    if not hasattr(mx, "mod"):
        return
    forward = mx.executor.Executor.forward

    def monitored(self: Any, *args: Any, **inputs: Any) -> Any:
        def computed(name: bytes, handle: int) -> None:
            with guard(BLOCK_OUTPUTS):
                output = mx.nd.NDArray(ctypes.cast(handle, mx.base.NDArrayHandle), writable=False)
                if self._repro_is_training and name.endswith(b"_output"):
                    keep(name.decode()[: -len("_output")], output)

        with guard(BLOCK_OUTPUTS):
            self._repro_is_training = argument(forward, 1, (self, *args), inputs)
            if self._monitor_callback is None:  # there is room for one, and the script may have its own
                self.set_monitor_callback(computed)
        try:
            return forward(self, *args, **inputs)
        finally:
            self._repro_is_training = False

    replace(mx.executor.Executor, "forward", monitored)
