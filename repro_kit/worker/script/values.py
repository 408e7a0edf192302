"""The arrays that a script reads out of MXNet, each with the line that read it."""

from typing import Any, Callable, Optional

import mxnet as mx
import numpy as np

from ..protocol import ArrayRead
from ..sketch import Array, signed_sums
from .callers import Frame, owner, place, user_behind
from .operators import wrap_operators
from .recorder import Recorder

# The methods through which a script reads an array. What MXNet reads for itself differs between releases.
_READERS = {"asnumpy", "asscalar", "asscipy", "item", "tolist", "__repr__", "__str__", "__format__"}
_READERS |= {"__float__", "__int__", "__index__", "__bool__", "__nonzero__"}
_WHOLE_IN_TRAINING, _WHOLE = 16, 1024  # elements; a larger array travels as a sketch
_ROOM_FOR_WHOLE_ARRAYS = 100_000
_SHOWN = 6


class Values:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._room = recorder, _ROOM_FOR_WHOLE_ARRAYS
        plain = mx.nd.NDArray.asnumpy

        def asnumpy(array: Any) -> Array:
            values = plain(array)
            self.keep("read", user_behind(_is_reading), values)
            return values

        mx.nd.NDArray.asnumpy = asnumpy
        self._hook_predictions()
        wrap_operators(("save",), self._saving)

    def _saving(self, module: str, name: str, save: Callable[..., Any]) -> Any:
        def saved(*args: Any, **kwargs: Any) -> Any:
            caller = None if self._recorder.steps else user_behind(lambda frame: False)
            held = args[1] if caller and len(args) > 1 else ()
            arrays = [held] if isinstance(held, mx.nd.NDArray) else held
            for array in arrays.values() if isinstance(arrays, dict) else arrays:
                if isinstance(array, mx.nd.NDArray):
                    self.keep("read", caller, array)
            return save(*args, **kwargs)

        return saved if module in ("mxnet.ndarray", "mxnet.numpy_extension") else None

    def keep(self, kind: str, frame: Optional[Frame], array: Any) -> None:
        nth = frame and self._recorder.wants_value(kind, place(frame))
        if nth:
            values = array if isinstance(array, np.ndarray) else array.asnumpy()
            if values.dtype.kind in "fiub":
                read = ArrayRead(
                    kind, place(frame), nth, self._recorder.steps, values.shape, values.dtype.name, ()
                )
                self._recorder.send(self._with_numbers(read, values.ravel()))

    def _with_numbers(self, read: ArrayRead, flat: Array) -> ArrayRead:
        has_room = self._room > 0 and not self._recorder.steps
        if flat.size <= (_WHOLE if has_room else _WHOLE_IN_TRAINING):
            self._room -= flat.size
            return read._replace(numbers=flat.astype("float64").tolist())
        read = read._replace(numbers=flat[:_SHOWN].astype("float64").tolist())
        largest = max(abs(float(flat.max())), abs(float(flat.min())))
        if not np.isfinite(largest):
            tests = np.isnan, np.isposinf, np.isneginf
            read = read._replace(nonfinite=tuple(int(test(flat).sum()) for test in tests))
            flat = np.where(np.isfinite(flat), flat, 0)
            largest = float(np.abs(flat).max())
        return read._replace(sketch=signed_sums(flat), largest=largest)

    def _hook_predictions(self) -> None:
        """Evaluation often goes straight into a metric or through Module, and the script reads no array."""
        metrics = getattr(mx, "metric", None) or mx.gluon.metric
        for kind in {each for each in vars(metrics).values() if isinstance(each, type)}:
            if issubclass(kind, metrics.EvalMetric) and "update" in vars(kind):
                kind.update = self._scoring(kind.update)  # type: ignore[attr-defined]
        if not hasattr(mx, "mod"):
            return
        forward = mx.mod.Module.forward

        def predicting(module: Any, data_batch: Any, is_train: Optional[bool] = None) -> None:
            forward(module, data_batch, is_train)
            if not (module.for_training if is_train is None else is_train):
                caller = user_behind(lambda frame: True)
                for output in (output for each in module._exec_group.execs for output in each.outputs):
                    self.keep("predicted", caller, output)

        mx.mod.Module.forward = predicting

    def _scoring(self, update: Any) -> Any:
        def scored(metric: Any, labels: Any, preds: Any, *args: Any, **kwargs: Any) -> Any:
            caller = None if mx.autograd.is_recording() else user_behind(lambda frame: False)
            for output in preds if isinstance(preds, (list, tuple)) else [preds]:
                if isinstance(output, mx.nd.NDArray):
                    self.keep("predicted", caller, output)
            return update(metric, labels, preds, *args, **kwargs)

        return scored if hasattr(getattr(mx, "autograd", None), "is_recording") else update


def _is_reading(frame: Frame) -> bool:
    whose = owner(frame)
    is_shown_by_a_cell = whose == "kit" and frame.f_code.co_name == "display"
    return whose == "python" or is_shown_by_a_cell or (whose == "mxnet" and frame.f_code.co_name in _READERS)
