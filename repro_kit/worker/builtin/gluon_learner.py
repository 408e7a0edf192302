"""Training a Gluon model: devices, accumulation, clipping, loss scaling and cached-op flags."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from typing import Any, Dict, List

import numpy as np
from mxnet import autograd, gluon, nd

from .. import compat
from ..channel import Job
from ..optimizers import Trained, of_trainer
from ..sketch import Array, averaged, summed
from .learner import Batch, Learner, Metrics, Tensors


class Model(ABC):
    net: Any  # the block to hybridize
    parameters: Dict[str, Any]  # by the host's names
    probes: Dict[str, Any]  # the blocks worth watching

    @abstractmethod
    def measure(self, part: Batch) -> Dict[str, Any]:
        """Weighted terms of each metric. Those named `*loss` add up to the loss."""

    def comparable(self, name: str, output: Array, part: Batch) -> Array:
        """A probe's output in the form that it has in every release."""
        return output


def cross_entropy(logits: Any, labels: Any, shares: Any, prefix: str = "") -> Dict[str, Any]:
    logits = nd.reshape(nd.Cast(logits, dtype="float32"), shape=(-1, logits.shape[-1]))
    labels, shares = nd.reshape(labels, shape=(-1,)), nd.reshape(shares, shape=(-1,))
    loss = -nd.pick(nd.log_softmax(logits), labels) * shares
    with autograd.pause():
        hits = (nd.argmax(logits, axis=1) == labels) * shares
    return {prefix + "loss": loss, prefix + "accuracy": hits}


class GluonLearner(Learner):
    def __init__(self, model: Model, spec: Job, weights: Tensors) -> None:
        self._model, self._spec = model, spec
        self._contexts = compat.contexts(spec["device"], spec["devices"])
        self._passes = 0
        self._part: Batch = {}
        self._outputs: Dict[str, List[Array]] = OrderedDict()
        self._load(weights)
        if spec["hybridize"]:
            model.net.hybridize(**spec["flags"])
        options = {name: spec[name] for name in ("kvstore", "update_on_kvstore") if name in spec}
        self._optimizer = compat.make_optimizer(spec)
        self._trainer = gluon.Trainer(list(self._parameters.values()), self._optimizer, **options)

    def _load(self, weights: Tensors) -> None:
        unmatched = set(weights) ^ set(self._model.parameters)
        if unmatched:
            raise ValueError("the model and its starting weights differ in " + ", ".join(sorted(unmatched)))
        self._parameters = OrderedDict((name, self._model.parameters[name]) for name in weights)
        if self._spec["dtype"] != "float32":
            self._model.net.cast(self._spec["dtype"])
        for name, parameter in self._parameters.items():
            parameter.shape = weights[name].shape
            parameter.grad_req = "add" if self._spec["accumulate"] > 1 else "write"
            parameter.initialize(init="zeros", ctx=self._contexts)
            parameter.set_data(nd.array(weights[name], dtype=parameter.dtype))

    def _measure(self, part: Batch, context: Any) -> Dict[str, Any]:
        self._part = part
        return self._model.measure({name: nd.array(array, ctx=context) for name, array in part.items()})

    def forward_backward(self, batch: Batch, loss_scale: float) -> Metrics:
        self._outputs.clear()
        if self._spec["accumulate"] > 1:
            for parameter in self._parameters.values():
                parameter.zero_grad()
        contexts = self._contexts * self._spec["accumulate"]
        pieces = {
            name: np.array_split(array.astype("float32"), len(contexts)) for name, array in batch.items()
        }
        measured = []
        for index, context in enumerate(contexts):
            with autograd.record():
                terms = self._measure({name: pieces[name][index] for name in batch}, context)
                loss: Any = sum(nd.sum(terms[name]) for name in terms if name.endswith("loss")) * loss_scale
            loss.backward()
            measured.append(terms)
        self._passes = len(measured)
        return _add_up(measured)

    def update(self, rate: float, loss_scale: float) -> None:
        if self._spec["clip"]:
            self._clip(self._spec["clip"] * loss_scale)
        self._optimizer.lr = rate
        self._trainer.step(loss_scale)

    def _clip(self, limit: float) -> None:
        # With MXNet's own norm, as training scripts do: it is where MXNET_SAFE_ACCUMULATION acts.
        norms = []
        for parameter in self._parameters.values():
            shares = [grad.as_in_context(self._contexts[0]) for grad in parameter.list_grad()]
            if self._spec["dtype"] != "float32":
                shares = [share.astype("float32") for share in shares]
            norms.append(compat.row_norms(sum(shares[1:], shares[0])))
        total = np.linalg.norm(nd.concat(*norms, dim=0).asnumpy().astype("float64"))
        if total > limit:
            for parameter in self._parameters.values():
                for grad in parameter.list_grad():
                    grad *= float(limit / total)

    def evaluate(self, batch: Batch) -> Metrics:
        floats = {name: array.astype("float32") for name, array in batch.items()}
        return _add_up([self._measure(floats, self._contexts[0])])

    def gradients(self) -> Tensors:
        return OrderedDict((name, summed(param.list_grad())) for name, param in self._parameters.items())

    def weights(self) -> Tensors:
        return OrderedDict((name, param.list_data()[0].asnumpy()) for name, param in self._parameters.items())

    def trained(self) -> Dict[str, Trained]:
        return dict(zip(self._parameters, of_trainer(self._trainer)))

    def watched_weights(self) -> Tensors:
        return OrderedDict((name, averaged(param.list_data())) for name, param in self._parameters.items())

    def watch_blocks(self) -> None:
        for name, block in self._model.probes.items():
            block.forward = self._watched(name, block.forward)

    def _watched(self, name: str, forward: Any) -> Any:
        def watched(*arguments: Any) -> Any:
            result = forward(*arguments)
            output = (result[0] if isinstance(result, (tuple, list)) else result).asnumpy()
            self._outputs.setdefault(name, []).append(self._model.comparable(name, output, self._part))
            return result

        return watched

    def outputs(self) -> Tensors:
        return OrderedDict((name, np.concatenate(parts)) for name, parts in self._outputs.items())

    def read_back(self) -> Dict[str, Any]:
        first, kvstore = next(iter(self._parameters.values())), self._trainer._kvstore
        return dict(
            contexts=[str(copy.context) for copy in first.list_data()],
            dtype=np.dtype(first.list_data()[0].dtype).name,
            grad_req=first.grad_req,
            passes=self._passes,
            kvstore=kvstore.type if kvstore else None,
            update_on_kvstore=bool(self._trainer._update_on_kvstore),
            **compat.read_optimizer(self._trainer._optimizer),
            **compat.read_cached_ops(self._model.net),
        )


def _add_up(measured: List[Dict[str, Any]]) -> Metrics:
    sums = {
        name: sum(float(terms[name].asnumpy().sum(dtype="float64")) for terms in measured)
        for name in measured[0]
    }
    return {"loss": sum(value for name, value in sums.items() if name.endswith("loss")), **sums}
