"""An LSTM encoder and decoder on BucketingModule, in the symbols that MXNet 0.9.5 already had."""

from collections import OrderedDict
from typing import Any, Dict, Tuple

import mxnet as mx
import numpy as np

from .. import compat
from ..channel import Job
from ..optimizers import Trained, of_module
from ..sketch import summed
from .learner import Batch, Learner, Metrics, Tensors

_PADDING = 0


class Translator(Learner):
    def __init__(self, spec: Job, sizes: Job, weights: Tensors) -> None:
        self._spec, self._sizes, self._names = spec, sizes, list(weights)
        self._watching = False
        longest, contexts = sizes["max_length"], compat.contexts(spec["device"], spec["devices"])
        self._module = mx.mod.BucketingModule(self._symbol, default_bucket_key=longest, context=contexts)
        self._module.bind(*self._shapes(longest))
        self._module.init_params(
            arg_params={name: mx.nd.array(w) for name, w in weights.items()}, aux_params={}
        )
        # Per sentence, as Module.fit does. It has to be constant: 0.9.5's optimizers read it only once.
        options = {"rescale_grad": 1.0 / spec["batch_size"], "clip_gradient": spec["clip"] or None}
        self._optimizer = compat.make_optimizer(spec, **options)
        self._module.init_optimizer(kvstore=spec.get("kvstore", "local"), optimizer=self._optimizer)

    def _symbol(self, length: int) -> Tuple[Any, Tuple[str, ...], Tuple[str, ...]]:
        encoded, state = self._recur("source", length, None)
        decoded, _ = self._recur("target", length, state)  # (B, T, units)
        flat = mx.sym.Reshape(self._dropped(decoded), shape=(-1, self._sizes["units"]))
        logits = mx.sym.FullyConnected(flat, num_hidden=self._sizes["target_vocabulary"], name="output")
        labels = mx.sym.Reshape(mx.sym.Variable("labels"), shape=(-1,))
        softmax = mx.sym.SoftmaxOutput(logits, labels, use_ignore=True, ignore_label=_PADDING, name="softmax")
        heads = mx.sym.Group([softmax, mx.sym.BlockGrad(encoded), mx.sym.BlockGrad(decoded)])
        return heads, ("source", "target"), ("labels",)

    def _recur(self, side: str, length: int, state: Any) -> Tuple[Any, Any]:
        units, vocabulary = self._sizes["units"], self._sizes[side + "_vocabulary"]
        embedded = mx.sym.Embedding(
            mx.sym.Variable(side), input_dim=vocabulary, output_dim=units, name=side + "_embed"
        )
        layers = mx.rnn.SequentialRNNCell()
        for layer in range(self._spec["layers"]):
            layers.add(mx.rnn.LSTMCell(units, prefix="{}_l{}_".format(side, layer)))
        return layers.unroll(length, inputs=self._dropped(embedded), begin_state=state, merge_outputs=True)

    def _dropped(self, values: Any) -> Any:
        return mx.sym.Dropout(values, p=self._spec["dropout"]) if self._spec["dropout"] else values

    def _shapes(self, length: int) -> Tuple[Any, Any]:
        shape = (self._spec["batch_size"], length)
        return [("source", shape), ("target", shape)], [("labels", shape)]

    def _forward(self, batch: Batch, is_train: bool) -> Metrics:
        length = batch["labels"].shape[1]
        source, target, labels = (
            mx.nd.array(batch[name].astype("float32")) for name in ("source", "target", "labels")
        )
        data_shapes, label_shapes = self._shapes(length)
        self._module.forward(
            mx.io.DataBatch(
                [source, target],
                [labels],
                bucket_key=length,
                provide_data=data_shapes,
                provide_label=label_shapes,
            ),
            is_train=is_train,
        )
        chances = self._module.get_outputs()[0].asnumpy()  # (B * T, vocabulary)
        right, shares = batch["labels"].ravel(), batch["shares"].ravel().astype("float64")
        loss = -np.log(np.maximum(chances[np.arange(right.size), right].astype("float64"), 1e-38))
        return {
            "loss": float((loss * shares).sum()),
            "accuracy": float(shares[chances.argmax(axis=1) == right].sum()),
        }

    def forward_backward(self, batch: Batch, loss_scale: float) -> Metrics:
        metrics = self._forward(batch, is_train=True)
        self._module.backward()
        return metrics

    def update(self, rate: float, loss_scale: float) -> None:
        self._optimizer.lr = rate
        self._module.update()

    def evaluate(self, batch: Batch) -> Metrics:
        return self._forward(batch, is_train=False)

    def _arrays(self, kind: str) -> Dict[str, Any]:
        group = self._module._curr_module._exec_group
        return dict(zip(group.param_names, getattr(group, kind)))

    def gradients(self) -> Tensors:
        arrays = self._arrays("grad_arrays")
        return OrderedDict((name, summed(arrays[name]) / self._spec["batch_size"]) for name in self._names)

    def weights(self) -> Tensors:
        arrays = self._arrays("param_arrays")
        return OrderedDict((name, arrays[name][0].asnumpy()) for name in self._names)

    def trained(self) -> Dict[str, Trained]:
        return {each.name: each for each in of_module(self._module._curr_module)}

    def watch_blocks(self) -> None:
        self._watching = True

    def outputs(self) -> Tensors:
        if not self._watching:
            return {}
        softmax, encoder, decoder = (output.asnumpy() for output in self._module.get_outputs())
        return OrderedDict([("encoder", encoder), ("decoder", decoder), ("softmax", softmax)])

    def read_back(self) -> Dict[str, Any]:
        module = self._module._curr_module
        return dict(
            contexts=[str(copy.context) for copy in self._arrays("param_arrays")[self._names[0]]],
            kvstore=module._kvstore.type if module._kvstore else None,
            update_on_kvstore=bool(module._update_on_kvstore),
            clip_gradient=module._optimizer.clip_gradient,
            module=type(self._module).__name__,
            **compat.read_optimizer(module._optimizer),
        )


def build(spec: Job, sizes: Job, weights: Tensors) -> Learner:
    return Translator(spec, sizes, weights)
