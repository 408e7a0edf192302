"""Forward values in NumPy and float64, for operators whose meaning no release has changed.

A function takes only the attributes that it knows, by keyword. An operator that is given any other, at a value
which is not its default, has no reference. Nor has one on whole numbers, which round and wrap.
"""

import functools
import inspect
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from repro_kit.operators.attributes import parsed
from repro_kit.operators.graph import Graph, Key, Operator, Results, Tensor
from repro_kit.operators.mismatch import SMALLEST_GAP, distances, largest
from repro_kit.operators.numpy_rnn import fused_rnn, sigmoid
from repro_kit.operators.opinfo import HINT_ATTRIBUTES, Trait


class _NoReference(Exception):
    pass


_AS_IN_NUMPY = (
    "abs exp expm1 log log2 log10 log1p sqrt cbrt square negative reciprocal sin cos tan sinh cosh tanh "
    "arcsin arccos arctan arcsinh arccosh arctanh floor ceil trunc degrees radians"
)
_UNARY: dict[str, Callable[[Tensor], Any]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": sigmoid,
    "softrelu": lambda x: np.logaddexp(0, x),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf, otypes=[float]),
}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(("add", "plus"), np.add),
    **dict.fromkeys(("sub", "minus", "subtract"), np.subtract),
    **dict.fromkeys(("mul", "multiply"), np.multiply),
    **dict.fromkeys(("div", "true_divide"), np.divide),
    "power": np.power,
    "hypot": np.hypot,
    "maximum": np.maximum,
    "minimum": np.minimum,
}


def _reduced(
    function: Callable[..., Any], x: Tensor, *, axis: Any = None, keepdims: Any = False, exclude: Any = False
) -> Any:
    axes = None if axis in (None, ()) else tuple(at % x.ndim for at in np.atleast_1d(axis))
    if exclude:
        if axes is None:
            raise _NoReference
        axes = tuple(at for at in range(x.ndim) if at not in axes)
    return function(x, axis=axes, keepdims=bool(keepdims))


def _log_softmax(x: Tensor, *, axis: int = -1, temperature: float | None = None) -> Any:
    if temperature is not None and temperature <= 0:
        raise _NoReference
    if not np.isfinite(
        x.max(axis)
    ).all():  # a mask of minus infinity has one meaning, unless it hides a whole row
        raise _NoReference
    shifted = (x - x.max(axis, keepdims=True)) / (temperature or 1)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _softmax(x: Tensor, *, axis: int = -1, temperature: float | None = None) -> Any:
    return np.exp(_log_softmax(x, axis=axis, temperature=temperature))


def _dense(
    x: Tensor, weight: Tensor, bias: Any = 0, *, num_hidden: int, no_bias: Any = False, flatten: Any = True
) -> Any:
    return (x.reshape(len(x), -1) if flatten else x) @ weight.T + bias


def _product(axes: int, a: Tensor, b: Tensor, *, transpose_a: Any = False, transpose_b: Any = False) -> Any:
    if a.ndim != axes or b.ndim != axes:
        raise _NoReference
    return (a.swapaxes(-1, -2) if transpose_a else a) @ (b.swapaxes(-1, -2) if transpose_b else b)


def _layer_norm(x: Tensor, gamma: Tensor, beta: Tensor, *, axis: int = -1, eps: float = 1e-5) -> Any:
    last = np.moveaxis(x, axis, -1)
    if (last.std(-1) < 1e-3 * np.abs(last).max(-1)).any():  # float32 cannot be held to it
        raise _NoReference
    normal = (last - last.mean(-1, keepdims=True)) / np.sqrt(last.var(-1, keepdims=True) + eps)
    return np.moveaxis(normal * gamma + beta, -1, axis)


def _convolution(
    x: Tensor, weight: Tensor, bias: Any = None, *, kernel: Any, num_filter: int, no_bias: Any = False,
    stride: Any = (), pad: Any = (), dilate: Any = (), layout: str | None = None,
) -> Any:  # fmt: skip
    if layout and not layout.startswith("NC"):
        raise _NoReference
    count = x.ndim - 2
    stride, pad, dilate = stride or (1,) * count, pad or (0,) * count, dilate or (1,) * count
    padded = np.pad(x, [(0, 0), (0, 0), *((each, each) for each in pad)])
    spans = [(size - 1) * gap + 1 for size, gap in zip(weight.shape[2:], dilate, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, tuple(range(2, x.ndim)))
    windows = windows[(slice(None), slice(None), *(slice(None, None, each) for each in (*stride, *dilate)))]
    summed = np.tensordot(windows, weight, ([1, *range(x.ndim, windows.ndim)], range(1, weight.ndim)))
    return np.moveaxis(summed + (0 if bias is None else bias), -1, 1)


def _rnn(
    x: Tensor, packed: Tensor, *states: Tensor, mode: str, state_size: int, num_layers: int,
    bidirectional: Any = False, state_outputs: Any = False,
) -> Any:  # fmt: skip
    outputs = fused_rnn(x, packed, states, mode, num_layers, 1 + bool(bidirectional))
    return outputs if state_outputs else outputs[0]


def _sgd_update(
    weight: Tensor, grad: Tensor, velocity: Any = 0, *, lr: float, momentum: float = 0, wd: float = 0,
    rescale_grad: float = 1, lazy_update: Any = True,
) -> Any:  # fmt: skip
    return weight + momentum * velocity - lr * (rescale_grad * grad + wd * weight)


def _adam_update(
    weight: Tensor, grad: Tensor, mean: Tensor, var: Tensor, *, lr: float, beta1: float = 0.9, beta2: float = 0.999,
    epsilon: float = 1e-8, wd: float = 0, rescale_grad: float = 1, lazy_update: Any = True,
) -> Any:  # fmt: skip
    grad = rescale_grad * grad + wd * weight
    mean, var = beta1 * mean + (1 - beta1) * grad, beta2 * var + (1 - beta2) * grad**2
    return weight - lr * mean / (np.sqrt(var) + epsilon)


def _indices(indices: Tensor, count: int) -> Tensor:
    if ((indices < 0) | (indices >= count)).any():  # what happens then has changed
        raise _NoReference
    return indices.astype(int)


def _pick(x: Tensor, index: Tensor, *, axis: int = -1, keepdims: Any = False, mode: str = "clip") -> Any:
    shape = list(x.shape)
    shape[axis] = 1
    picked = np.take_along_axis(x, _indices(index, x.shape[axis]).reshape(shape), axis)
    return picked if keepdims else picked.squeeze(axis)


def _leaky(
    x: Tensor, *, act_type: str = "leaky", slope: float = 0.25, lower_bound: float = 0, upper_bound: float = 0
) -> Any:
    """The bounds are only for rrelu."""
    if act_type not in ("leaky", "elu"):
        raise _NoReference
    return np.where(x > 0, x, slope * (x if act_type == "leaky" else np.expm1(x)))


def _clip(x: Tensor, *, a_min: float, a_max: float) -> Any:
    if not a_min <= a_max:
        raise _NoReference
    return np.clip(x, a_min, a_max)


def _with_scalar(binary: Callable[[Any, Any], Any], comes_first: bool, x: Tensor, *, scalar: float) -> Any:
    return binary(scalar, x) if comes_first else binary(x, scalar)


# These round each result once, so they can be held to it even in float16.
_ROUNDING_ONCE: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(lambda unary, x: unary(x), each) for name, each in _UNARY.items()},
    **{name: functools.partial(lambda binary, x, y: binary(x, y), each) for name, each in _BINARY.items()},
    **{f"{name}_scalar": functools.partial(_with_scalar, each, False) for name, each in _BINARY.items()},
    **{f"r{name}_scalar": functools.partial(_with_scalar, each, True) for name, each in _BINARY.items()},
    "Activation": lambda x, *, act_type: _UNARY[act_type](x),
    "LeakyReLU": _leaky,
    "max": functools.partial(_reduced, np.max),
    "min": functools.partial(_reduced, np.min),
    "clip": _clip,
    "transpose": lambda x, *, axes=(): x.transpose(axes or None),
    "SwapAxis": lambda x, *, dim1=0, dim2=0: x.swapaxes(dim1, dim2),
    "Concat": lambda *parts, dim=1: np.concatenate(parts, dim),
    "stack": lambda *parts, axis=0: np.stack(parts, axis),
    "tile": lambda x, *, reps: np.tile(x, reps),
    "repeat": lambda x, *, repeats, axis=None: np.repeat(x, repeats, axis),
    "reverse": lambda x, *, axis: np.flip(x, axis),
    "sort": lambda x, *, axis=-1, is_ascend=True: np.sort(x, axis) if is_ascend else -np.sort(-x, axis),
    "slice_axis": lambda x, *, axis, begin, end: x.take(range(x.shape[axis])[begin:end], axis),
    "take": lambda x, indices, *, axis=0, mode="clip": x.take(_indices(indices, x.shape[axis]), axis),
    "pick": _pick,
    "Embedding": lambda at, weight, *, input_dim, output_dim, dtype=None: weight[_indices(at, len(weight))],
    "gather_nd": lambda x, rows: x[tuple(map(_indices, rows, x.shape))],
}
# In float16 these may rightly overflow or stall on the way.
_ACCUMULATING: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(_reduced, getattr(np, name)) for name in ("sum", "mean", "prod", "nansum")},
    "norm": functools.partial(_reduced, lambda x, **along: np.sqrt(np.square(x).sum(**along))),
    "log_softmax": _log_softmax,
    "softmax": _softmax,
    "FullyConnected": _dense,
    "Convolution": _convolution,
    "LayerNorm": _layer_norm,
    "RNN": _rnn,
    **dict.fromkeys(("sgd_update", "sgd_mom_update"), _sgd_update),
    "adam_update": _adam_update,
    "dot": functools.partial(_product, 2),
    "batch_dot": functools.partial(_product, 3),
    "einsum": lambda *operands, subscripts: np.einsum(subscripts, *operands),
    "add_n": lambda *terms: sum(terms),
    "cumsum": lambda x, *, axis=None: np.cumsum(x, axis),
}
_REFERENCES = _ROUNDING_ONCE | _ACCUMULATING
_WORDS = ("act_type", "layout", "mode", "dtype", "subscripts")  # the attributes whose value is text


def _plain_name(op: str) -> str:
    return re.sub(r"^(_np[ix]?_|broadcast_|elemwise_|_)", "", op)


@functools.cache
def modelled_attributes(op: str) -> frozenset[str] | None:
    """None for an operator that has no reference."""
    if _plain_name(op) not in _REFERENCES:
        return None
    parameters = inspect.signature(_REFERENCES[_plain_name(op)]).parameters.values()
    return frozenset(each.name for each in parameters if each.kind is each.KEYWORD_ONLY)


def _keywords(operator: Operator) -> dict[str, Any]:
    modelled = modelled_attributes(operator.op)
    if modelled is None or operator.own_attributes.keys() - modelled - set(HINT_ATTRIBUTES):
        raise _NoReference
    keywords = {name: parsed(text) for name, text in operator.attributes.items() if name in modelled}
    if any(isinstance(value, str) and name not in _WORDS for name, value in keywords.items()):
        raise _NoReference
    if operator.op.startswith("_np") and keywords.get("axis") == ():
        raise _NoReference  # it means no axis in NumPy, and every axis in `mx.nd`
    return keywords


def _apply(operator: Operator, inputs: list[Tensor]) -> list[Tensor]:
    name, keywords = _plain_name(operator.op), _keywords(operator)
    dtype, *other_dtypes = {each.dtype for at, each in enumerate(inputs) if not operator.takes_indices(at)}
    if other_dtypes or dtype.kind != "f" or (dtype == "float16" and name in _ACCUMULATING):
        raise _NoReference
    function = keywords.get("act_type") if name == "Activation" else name
    is_defined_on_nonfinite = function in (*_UNARY, "softmax") or operator.has(Trait.IEEE_ARITHMETIC)
    factors = {key: dtype.type(keywords[key]) for key in ("scalar", "slope") if key in keywords}
    keywords |= {key: float(rounded) for key, rounded in factors.items()}  # as MXNet has them
    operands = [*inputs, *factors.values()]
    if not is_defined_on_nonfinite and not all(np.isfinite(each).all() for each in operands):
        raise _NoReference  # whether a NaN wins a comparison is a convention
    if not all(each.size for each in inputs):
        raise _NoReference
    return [each.astype(dtype) for each in _exact_outputs(operator, inputs, keywords)]


def _exact_outputs(operator: Operator, inputs: list[Tensor], keywords: dict[str, Any]) -> list[Tensor]:
    formula = functools.partial(_REFERENCES[_plain_name(operator.op)], **keywords)
    exact = _outputs(formula(*(each.astype("float64") for each in inputs)))
    if operator.has(Trait.RECURRENT):
        rounded = _outputs(formula(*inputs))
        if not distances(exact[0], rounded[0]).max() <= SMALLEST_GAP * largest(exact[0]):
            raise _NoReference
    return exact


def _outputs(result: Any) -> list[Tensor]:
    return [np.asarray(each) for each in (result if isinstance(result, list) else [result])]


def numpy_forward(graph: Graph) -> Results | None:
    """None where the kit has no reference for one of its operators."""
    values = graph.leaf_values
    if graph.has(Trait.WRITES_INPUTS) and (
        graph.earlier or any(leaf.storage != "default" for leaf in graph.leaves.values())
    ):
        return None  # its states have moved on, or it may pass over empty rows
    try:
        with np.errstate(all="ignore"):
            for operator in graph.operators:
                outputs = _apply(operator, [values[name] for name in operator.inputs])
                values.update(zip(operator.outputs, outputs, strict=True))
    except (_NoReference, LookupError, TypeError, ValueError, ArithmeticError):
        return None
    return {Key("forward", name): values[name] for name in graph.heads}
