"""A sketch of the loss, the gradients and the weights at each of the Trainer's steps."""

from collections import OrderedDict
from typing import Any, Dict, List

import mxnet as mx
import numpy as np

from ..channel import Channel
from ..sketch import averaged, sketch, summed


def watch_trainer(channel: Channel) -> None:
    """Only reads, through NumPy: a new NDArray would move the memory that some bugs depend on."""
    if not hasattr(mx, "gluon"):
        return
    losses: List[Any] = []
    backward_one, backward_many = mx.nd.NDArray.backward, mx.autograd.backward

    def one(head: Any, *args: Any, **kwargs: Any) -> None:
        losses.append(head.asnumpy().ravel())
        backward_one(head, *args, **kwargs)

    def many(heads: Any, *args: Any, **kwargs: Any) -> None:
        losses.extend(h.asnumpy().ravel() for h in (heads if isinstance(heads, (list, tuple)) else [heads]))
        backward_many(heads, *args, **kwargs)

    def watching(step: Any) -> Any:
        def watched(trainer: Any, *args: Any, **kwargs: Any) -> None:
            trained = _named([p for p in trainer._params if p.grad_req != "null"])
            seen = [sketch("forward", "loss", np.concatenate(losses))] if losses else []
            del losses[:]
            seen += [
                sketch("backward", name, summed(trained[name].list_grad()))
                for name in reversed(list(trained))
            ]
            step(trainer, *args, **kwargs)
            seen += [sketch("update", name, averaged(p.list_data())) for name, p in trained.items()]
            channel.send("tensors", tensors=seen)

        return watched

    mx.nd.NDArray.backward, mx.autograd.backward = one, many
    for name in ("step", "update"):
        if hasattr(mx.gluon.Trainer, name):
            setattr(mx.gluon.Trainer, name, watching(getattr(mx.gluon.Trainer, name)))


def _named(parameters: List[Any]) -> Dict[str, Any]:
    """MXNet 2 calls every weight "weight", so names that repeat get their position."""
    unique = len({parameter.name for parameter in parameters}) == len(parameters)
    return OrderedDict((p.name if unique else "{}_{}".format(p.name, i), p) for i, p in enumerate(parameters))
