"""The loss of each backward pass: what Gluon differentiates, or what a symbol's output layer stands for."""

import json
from typing import Any, Dict, List, Optional, Tuple

import mxnet as mx
import numpy as np

from ..protocol import LOSSES
from ..sketch import Array
from ..wrapping import argument, replace
from .callers import user_behind
from .recorder import Recorder
from .updates import Updates
from .values import Values

_SAME_ORDER = ("Reshape", "reshape", "Flatten", "flatten", "Cast", "cast", "BlockGrad")
_MOST_PASSES = 1000  # between two updates; a script with no optimizer would gather them for ever
Head = Tuple[str, Optional[str], Dict[str, str]]  # the operator, its label's name and its attributes


def hook_losses(recorder: Recorder, updates: Updates, values: Values) -> None:
    def keep(losses: List[Array], caller: Any) -> None:
        for loss in losses:
            if loss.size and len(updates.losses) < _MOST_PASSES:
                updates.losses.append(loss.ravel() if loss.size <= 4096 else loss.mean(keepdims=True).ravel())
            if not recorder.steps:
                values.keep("differentiated", caller, loss)

    def reading_heads(backward: Any) -> Any:
        def read(*args: Any, **kwargs: Any) -> Any:
            with recorder.guard(LOSSES):
                heads = argument(backward, 0, args, kwargs)
                heads = heads if isinstance(heads, (list, tuple)) else [heads]
                arrays = [head.asnumpy() for head in heads if isinstance(head, mx.nd.NDArray)]
                keep(arrays, user_behind(lambda frame: False))
            return backward(*args, **kwargs)

        return read

    if hasattr(mx, "gluon"):
        for owner in (mx.nd.NDArray, mx.autograd):
            replace(owner, "backward", reading_heads(owner.backward))
    if not hasattr(mx, "mod"):  # MXNet 2's executors go through autograd
        return
    backward = mx.executor.Executor.backward

    def reading_outputs(self: Any, *args: Any, **kwargs: Any) -> Any:
        with recorder.guard(LOSSES):
            if not hasattr(self, "_repro_heads"):
                self._repro_heads = _heads(self._symbol)
            pairs = zip(self._repro_heads, self.outputs)
            losses = [_loss(head, output, self) for head, output in pairs if head[0] != "BlockGrad"]
            keep(losses, user_behind(lambda frame: False))
        return backward(self, *args, **kwargs)

    replace(mx.executor.Executor, "backward", reading_outputs)


def _heads(symbol: Any) -> List[Head]:
    graph = json.loads(symbol.tojson())
    heads = []
    for node in (graph["nodes"][head[0]] for head in graph["heads"]):
        label = graph["nodes"][node["inputs"][-1][0]] if node["inputs"] else node
        while label["op"] in _SAME_ORDER:
            label = graph["nodes"][label["inputs"][0][0]]
        attributes = node.get("attrs") or node.get("attr") or {}
        heads.append((node["op"], label["name"] if label["op"] == "null" else None, attributes))
    return heads


def _loss(head: Head, output: Any, executor: Any) -> Array:
    """Softmax and regression layers give out predictions, and keep their loss to themselves."""
    operator, label_name, attributes = head
    values = output.asnumpy()
    is_softmax = operator in ("SoftmaxOutput", "Softmax")
    if not (is_softmax or operator.endswith("RegressionOutput")):
        return values
    label = executor.arg_dict.get(label_name)
    labels = np.empty(0) if label is None else label.asnumpy().ravel()
    if not is_softmax:
        return np.square(values.ravel() - labels) if labels.size == values.size else values
    if attributes.get("multi_output") in ("True", "1"):
        values = np.moveaxis(values, 1, -1)
    rows = values.reshape(-1, values.shape[-1])
    if labels.size != len(rows):  # the labels are computed in the graph, so the likeliest class stands in
        labels = rows.argmax(axis=1)
    used = (labels >= 0) & (labels < rows.shape[1])
    if attributes.get("use_ignore") in ("True", "1"):
        used &= labels != float(attributes.get("ignore_label", -1))
    picked = rows[np.flatnonzero(used), labels[used].astype("int64")].astype("float64")
    return -np.log(np.maximum(picked, 1e-30)) if picked.size else np.zeros(1)
