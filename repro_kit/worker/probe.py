"""Does this stack compute at all? A product tries BLAS, and the others MXNet's own kernels, NVRTC and cuDNN.

Then it must survive an error, which a library that cannot unwind does not.
"""

from typing import Any, Dict, Tuple

import mxnet as mx
import numpy as np

from . import compat, describe
from .channel import Channel, Job
from .protocol import CATCHING, Probing, StackFacts, WrongAnswer
from .sketch import Array

Case = Tuple[Any, Dict[str, Array], Array]  # a symbol, its inputs and the right answer
_LEFT, _RIGHT = mx.sym.Variable("left"), mx.sym.Variable("right")


def _whole_numbers(rows: int, columns: int, period: int) -> Array:
    """Small ones make float32 exact, and need no BLAS to check."""
    return np.arange(rows * columns).reshape(rows, columns) % period - period // 2


def _product() -> Case:
    left, right = _whole_numbers(96, 80, 7), _whole_numbers(80, 72, 5)  # large enough for blocked kernels
    return mx.sym.dot(_LEFT, _RIGHT), {"left": left, "right": right}, left.dot(right)


def _elementwise() -> Case:
    left = _whole_numbers(8, 8, 7)
    return mx.sym.square(_LEFT), {"left": left}, left * left


def _fused_pair() -> Case:
    """From 1.6 a GPU build compiles these two into one kernel."""
    left, right = _whole_numbers(8, 8, 7), _whole_numbers(8, 8, 5)
    return mx.sym.abs(_LEFT + _RIGHT), {"left": left, "right": right}, np.abs(left + right)


def _lstm() -> Case:
    """With every weight the same, all gates and units are alike, and the answer is a few lines."""
    units, weight, state = 4, 0.05, np.zeros((1, 2, 4))
    symbol = mx.sym.RNN(_LEFT, state_size=units, num_layers=1, mode="lstm", name="lstm")
    parameters = np.full(4 * units * (2 * units + 2), weight)
    inputs = dict(zip(symbol.list_arguments(), (np.ones((3, 2, units)), parameters, state, state)))
    hidden, cell, outputs = 0.0, 0.0, []
    for _ in range(3):
        total = weight * (units * (1 + hidden) + 2)
        gate = 1 / (1 + np.exp(-total))
        cell = gate * (cell + np.tanh(total))
        hidden = gate * np.tanh(cell)
        outputs.append(np.full((2, units), hidden))
    return symbol, inputs, np.array(outputs)


def _catch_an_error() -> None:
    """Shapes are checked in the calling thread. On the engine's, the releases before 1.2 abort by design."""
    try:
        mx.nd.dot(mx.nd.ones((2, 3)), mx.nd.ones((4, 5)))
    except mx.MXNetError:
        return
    raise AssertionError("a product of shapes that do not fit raised no error")


def run(job: Job, channel: Channel) -> None:
    channel.send(StackFacts(describe.stack_facts()))
    context = compat.contexts(job["device"], 1)[0]
    cases = [
        ("a small matrix product", _product),
        ("an elementwise operator", _elementwise),
        ("a fused pair of operators", _fused_pair),
    ]
    if compat.has_fused_rnn(context):
        cases.append(("a tiny LSTM", _lstm))
    for name, case in cases:
        channel.send(Probing(name))
        symbol, inputs, right = case()
        arrays = {key: mx.nd.array(values.astype("float32"), ctx=context) for key, values in inputs.items()}
        output = compat.bind(symbol, context, arrays).forward()[0].asnumpy()
        error = float(np.abs(output - right).max())
        if not error < 1e-3:
            return channel.send(WrongAnswer(error))
    channel.send(Probing(CATCHING))
    _catch_an_error()
