"""Forward values in NumPy and float64, for operators whose meaning no release has changed.

A function takes only the attributes that it knows. An operator with any other has no reference.
"""

import ast
import functools
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from repro_kit.operators.graph import Graph, Key, Operator, Results, Tensor
from repro_kit.operators.opinfo import Trait


class _NoReference(Exception):
    pass


def _sigmoid(x: Tensor) -> Any:
    return 1 / (1 + np.exp(-x))


_AS_IN_NUMPY = (
    "abs exp expm1 log log2 log10 log1p sqrt cbrt square negative reciprocal sin cos tan sinh cosh tanh "
    "arcsin arccos arctan arcsinh arccosh arctanh floor ceil trunc degrees radians"
)
_UNARY: dict[str, Callable[[Tensor], Any]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": _sigmoid,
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
    function: Callable[..., Any], x: Tensor, axis: Any = None, keepdims: Any = False, exclude: Any = False
) -> Any:
    axes = None if axis in (None, ()) else tuple(at % x.ndim for at in np.atleast_1d(axis))
    if exclude:
        if axes is None:
            raise _NoReference
        axes = tuple(at for at in range(x.ndim) if at not in axes)
    return function(x, axis=axes, keepdims=bool(keepdims))


def _log_softmax(x: Tensor, axis: int = -1, temperature: float | None = None) -> Any:
    shifted = (x - x.max(axis, keepdims=True)) / (temperature or 1)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _dense(
    x: Tensor, weight: Tensor, bias: Any = 0, *, num_hidden: int, no_bias: Any = False, flatten: Any = True
) -> Any:
    return (x.reshape(len(x), -1) if flatten else x) @ weight.T + bias


def _product(a: Tensor, b: Tensor, transpose_a: Any = False, transpose_b: Any = False, *, axes: int) -> Any:
    if a.ndim != axes or b.ndim != axes:
        raise _NoReference
    return (a.swapaxes(-1, -2) if transpose_a else a) @ (b.swapaxes(-1, -2) if transpose_b else b)


def _layer_norm(x: Tensor, gamma: Tensor, beta: Tensor, axis: int = -1, eps: float = 1e-5) -> Any:
    last = np.moveaxis(x, axis, -1)
    if (last.std(-1) < 1e-3 * np.abs(last).max(-1)).any():  # float32 cannot be held to it
        raise _NoReference
    normal = (last - last.mean(-1, keepdims=True)) / np.sqrt(last.var(-1, keepdims=True) + eps)
    return np.moveaxis(normal * gamma + beta, -1, axis)


def _convolution(
    x: Tensor, weight: Tensor, bias: Any = None, *, kernel: Any, num_filter: int, no_bias: Any = False,
    stride: Any = (), pad: Any = (), dilate: Any = (), layout: str = "NC",
) -> Any:  # fmt: skip
    if not layout.startswith("NC"):
        raise _NoReference
    count = x.ndim - 2
    stride, pad, dilate = stride or (1,) * count, pad or (0,) * count, dilate or (1,) * count
    padded = np.pad(x, [(0, 0), (0, 0), *((each, each) for each in pad)])
    spans = [(size - 1) * gap + 1 for size, gap in zip(weight.shape[2:], dilate, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, tuple(range(2, x.ndim)))
    windows = windows[(slice(None), slice(None), *(slice(None, None, each) for each in (*stride, *dilate)))]
    summed = np.tensordot(windows, weight, ([1, *range(x.ndim, windows.ndim)], range(1, weight.ndim)))
    return np.moveaxis(summed + (0 if bias is None else bias), -1, 1)


def _indices(indices: Tensor, count: int) -> Tensor:
    if ((indices < 0) | (indices >= count)).any():  # what happens then has changed
        raise _NoReference
    return indices.astype(int)


def _pick(x: Tensor, index: Tensor, axis: int = -1, keepdims: Any = False) -> Any:
    shape = list(x.shape)
    shape[axis] = 1
    picked = np.take_along_axis(x, _indices(index, x.shape[axis]).reshape(shape), axis)
    return picked if keepdims else picked.squeeze(axis)


def _leaky(x: Tensor, act_type: str = "leaky", slope: float = 0.25) -> Any:
    if act_type not in ("leaky", "elu"):
        raise _NoReference
    return np.where(x > 0, x, slope * (x if act_type == "leaky" else np.expm1(x)))


_OTHERS: dict[str, Callable[..., Any]] = {
    **{
        name: functools.partial(_reduced, getattr(np, name))
        for name in ("sum", "mean", "prod", "nansum", "max", "min")
    },
    "norm": functools.partial(_reduced, lambda x, **along: np.sqrt(np.square(x).sum(**along))),
    "Activation": lambda x, act_type: _UNARY[act_type](x),
    "LeakyReLU": _leaky,
    "log_softmax": _log_softmax,
    "softmax": lambda x, **along: np.exp(_log_softmax(x, **along)),
    "FullyConnected": _dense,
    "Convolution": _convolution,
    "LayerNorm": _layer_norm,
    "dot": functools.partial(_product, axes=2),
    "batch_dot": functools.partial(_product, axes=3),
    "einsum": lambda *operands, subscripts, optimize=0: np.einsum(subscripts, *operands),
    "add_n": lambda *terms: sum(terms),
    "clip": lambda x, a_min, a_max: np.clip(x, a_min, a_max),
    "transpose": lambda x, axes=(): x.transpose(axes or None),
    "SwapAxis": lambda x, dim1=0, dim2=0: x.swapaxes(dim1, dim2),
    "Concat": lambda *parts, dim=1: np.concatenate(parts, dim),
    "stack": lambda *parts, axis=0: np.stack(parts, axis),
    "tile": lambda x, reps: np.tile(x, reps),
    "repeat": lambda x, repeats, axis=None: np.repeat(x, repeats, axis),
    "reverse": lambda x, axis: np.flip(x, axis),
    "cumsum": lambda x, axis=None: np.cumsum(x, axis),
    "sort": lambda x, axis=-1, is_ascend=True: np.sort(x, axis) if is_ascend else -np.sort(-x, axis),
    "slice_axis": lambda x, axis, begin, end: x.take(range(x.shape[axis])[begin:end], axis),
    "take": lambda x, indices, axis=0: x.take(_indices(indices, x.shape[axis]), axis),
    "pick": _pick,
    "Embedding": lambda indices, weight, **sizes: weight[_indices(indices, len(weight))],
    "gather_nd": lambda x, rows: x[tuple(map(_indices, rows, x.shape))],
}


def _attribute(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _apply(operator: Operator, inputs: list[Tensor]) -> Any:
    attributes = {name: _attribute(text) for name, text in operator.own_attributes.items()}
    name = re.sub(r"^(_np[ix]?_|broadcast_|elemwise_|_)", "", operator.op)
    function = attributes.get("act_type") if name == "Activation" else name
    is_defined_on_nonfinite = function in _UNARY or operator.has(Trait.IEEE_ARITHMETIC)
    if not is_defined_on_nonfinite and not all(np.isfinite(each).all() for each in inputs):
        raise _NoReference  # whether a NaN wins a comparison is a convention
    if name in _UNARY and not attributes:
        return _UNARY[name](*inputs)
    if name in _BINARY and not attributes:
        return _BINARY[name](*inputs)
    with_scalar = re.fullmatch(rf"(?P<reversed>r?)(?P<name>{'|'.join(_BINARY)})_scalar", name)
    if with_scalar and "scalar" in attributes:
        binary, scalar = _BINARY[with_scalar["name"]], float(attributes["scalar"])
        return binary(scalar, inputs[0]) if with_scalar["reversed"] else binary(inputs[0], scalar)
    if operator.op.startswith("_np") and attributes.get("axis") == ():
        raise _NoReference  # it means no axis in NumPy, and every axis in `mx.nd`
    return _OTHERS[name](*inputs, **attributes)


def numpy_forward(graph: Graph) -> Results | None:
    """None where the kit has no reference for one of its operators."""
    dtypes = [leaf.values.dtype for leaf in graph.leaves.values()]
    if not dtypes or dtypes[0].kind != "f":
        return None  # whole numbers round and wrap
    narrowest = min(dtype for dtype in dtypes if dtype.kind == "f")
    values = {name: leaf.values.astype("float64") for name, leaf in graph.leaves.items()}
    try:
        with np.errstate(all="ignore"):
            for operator in graph.operators:
                (output,) = operator.outputs
                values[output] = np.asarray(_apply(operator, [values[name] for name in operator.inputs]))
            return {Key("forward", name): values[name].astype(narrowest) for name in graph.heads}
    except (_NoReference, KeyError, TypeError, ValueError, IndexError):
        return None
