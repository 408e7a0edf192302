"""Every difference between releases that the worker has to bridge."""

import ctypes
import inspect
from typing import Any, Callable, Dict, Iterator, List, Optional

import mxnet as mx

from .cached_ops import cached_op_facts
from .channel import Job, Refused

_MOMENTUM = {"sgd": {"momentum": 0.9}, "nag": {"momentum": 0.9}}
# By class, since GluonNLP 0.7 and 0.8 register another algorithm under the name "lamb".
_OPTIMIZERS = {
    "sgd": "SGD",
    "nag": "NAG",
    "adam": "Adam",
    "adagrad": "AdaGrad",
    "rmsprop": "RMSProp",
    "lamb": "LAMB",
}


def build_features() -> Optional[List[str]]:
    """None before 1.5, which cannot say."""
    try:
        from mxnet import runtime
    except ImportError:
        return None
    return sorted(feature.name for feature in runtime.feature_list() if feature.enabled)


def contexts(device: str, count: int) -> List[Any]:
    return [mx.Context(device, index) for index in range(count)]


def seed(number: int, device: str) -> None:
    mx.random.seed(number)
    if device == "gpu":
        # cuDNN's dropout is seeded from libc's rand(): apache/mxnet#15662. libc starts as if seeded with 1.
        ctypes.CDLL(None).srand(number + 1)


def bind(symbol: Any, context: Any, inputs: Dict[str, Any]) -> Any:
    return (getattr(symbol, "bind", None) or symbol._bind)(context, inputs)  # private from 2.0


def has_fused_rnn(context: Any) -> bool:
    """The CPU builds before 1.2 abort on it."""
    return context.device_type == "gpu" or tuple(map(int, mx.__version__.split(".")[:2])) >= (1, 2)


def make_optimizer(spec: Job, **options: Any) -> Any:
    name = spec["optimizer"]
    if name == "bertadam":
        import gluonnlp

        optimizer_class = gluonnlp.optimizer.BERTAdam
    else:
        optimizer_class = getattr(mx.optimizer, _OPTIMIZERS[name], None)
    if optimizer_class is None:
        raise Refused("this build of MXNet has no {} optimizer".format(name))
    if spec["dtype"] == "float16":
        options["multi_precision"] = True  # float32 master weights
    options.update(_MOMENTUM.get(name, {}))
    return optimizer_class(learning_rate=spec["lr"], wd=spec["weight_decay"], **options)


def read_optimizer(optimizer: Any) -> Dict[str, Any]:
    return {
        "optimizer": type(optimizer).__name__.lower(),
        "weight_decay": optimizer.wd,
        "master_weights": bool(getattr(optimizer, "multi_precision", False)),
    }


def row_norms(array: Any) -> Any:
    """Over a whole matrix, the CPU's `norm` is off by up to 2e-4. It takes an axis from 1.2."""
    if "axis" not in inspect.signature(mx.nd.norm).parameters:
        return mx.nd.sqrt(mx.nd.sum(mx.nd.square(array)))
    return mx.nd.norm(array.reshape((-1, array.shape[-1])), axis=1)


def lstm_base_class() -> Any:
    """Gluon's LSTM can be part of a larger cached op from 1.3."""
    return mx.gluon.HybridBlock if issubclass(mx.gluon.rnn.LSTM, mx.gluon.HybridBlock) else mx.gluon.Block


def blocks(root: Any) -> Iterator[Any]:
    yield root
    children = root._children  # a list before 1.2
    for child in children.values() if isinstance(children, dict) else children:
        yield from blocks(child)


def read_cached_ops(root: Any) -> Dict[str, Any]:
    """Whether any block really built a cached op, and with which flags."""
    built = [block for block in blocks(root) if getattr(block, "_cached_op", None) is not None]
    flags = dict(getattr(built[0], "_flags", ())) if built else {}
    return {
        "hybridize": bool(built),
        "flags": {name: flags[name] for name in flags if flags[name] is not False},
        "cached_ops": [cached_op_facts(block) for block in built],
    }


def call_with_known(function: Callable[..., Any], **arguments: Any) -> Any:
    """GluonNLP's constructors gained and lost arguments. Those left out default to the same values."""
    known = inspect.signature(function).parameters
    return function(**{name: value for name, value in arguments.items() if name in known})


def bert_is_time_major(bert: Any) -> bool:
    """GluonNLP 0.9 fused the query, key and value blocks, and put time first inside the encoder."""
    return not hasattr(bert.encoder.transformer_cells[0].attention_cell, "proj_query")


def bert_parameters(bert: Any) -> Dict[str, Any]:
    """By the host's names, which are the same in every release."""
    named = bert._collect_params_with_prefix()
    named.pop("decoder.3.weight", None)  # the word embedding again
    for part in ("query", "key", "value"):
        named = {name.replace("proj_{}.".format(part), part + "_"): param for name, param in named.items()}
    return named
