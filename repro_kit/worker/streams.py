"""Run as a user's script would be. It prints a fingerprint of each of this stack's random streams.

Two stacks that print the same line draw the same numbers from the same seed.
"""

import functools
import sys
import zlib
from typing import Any, Callable, List

import mxnet as mx
import numpy as np

CONTEXT = mx.Context(sys.argv[1])


def run(symbol: Any, is_train: bool = True, **shapes: Any) -> List[Any]:
    """Its output and the gradient of its data, on inputs that need no chance."""
    inputs = {}
    for name, shape in zip(symbol.list_arguments(), symbol.infer_shape(**shapes)[0]):
        inputs[name] = mx.nd.array(0.2 + 0.1 * np.cos(np.arange(np.prod(shape))).reshape(shape), ctx=CONTEXT)
    gradients = {name: mx.nd.zeros(array.shape, CONTEXT) for name, array in inputs.items()}
    executor = (getattr(symbol, "bind", None) or symbol._bind)(CONTEXT, inputs, gradients)
    output = executor.forward(is_train=is_train)[0].asnumpy()
    if is_train:
        executor.backward([mx.nd.ones(output.shape, CONTEXT)])
    return [output, gradients["data"].asnumpy(), inputs["data"].asnumpy()]


def dropout(size: int, is_train: bool = True) -> List[Any]:
    return run(mx.sym.Dropout(mx.sym.Variable("data"), p=0.25), is_train, data=(size, 50))


def masks() -> Any:
    calls = [(3, True), (40, True), (3, False), (3, True), (700, True), (3, True)]
    return [(dropout(*call)[0] == 0).tolist() for call in calls]


def dropout_rule() -> Any:
    """What every right dropout does, whichever masks it draws."""
    output, gradient, data = dropout(400)
    kept = output != 0
    return [
        abs(kept.mean() - 0.75) < 0.03,
        np.allclose(output, data * kept / 0.75),
        np.allclose(gradient, kept / 0.75),
        np.allclose(dropout(400, False)[0], data),
    ]


def recurrent_masks() -> Any:
    data = mx.sym.Variable("data")
    layers = [mx.sym.RNN(data, state_size=4, num_layers=2, mode=mode, p=0.5) for mode in ("lstm", "gru")]
    return [run(layer, data=(3, 4, 4))[0].round(3).tolist() for layer in layers * 2]


def recurrent_rule(mode: str) -> str:
    """Whether a fused RNN uses its dropout at all. Through MKL-DNN it does not."""
    data = mx.sym.Variable("data")
    layers = (mx.sym.RNN(data, state_size=8, num_layers=2, mode=mode, p=rate) for rate in (0, 0.5))
    plain, dropped = (run(layer, data=(3, 4, 8))[0] for layer in layers)
    return "ignores" if np.allclose(plain, dropped, rtol=1e-5, atol=0) else "drops"


def draws() -> Any:
    arrays = [draw(0, 1, shape=(40,), ctx=CONTEXT) for draw in (mx.nd.random.uniform, mx.nd.random.normal)]
    arrays.append(mx.nd.sample_multinomial(mx.nd.ones((9, 4), CONTEXT) / 4))
    return [array.asnumpy().round(4).tolist() for array in arrays]


def report(name: str, stream: Callable[[], Any]) -> None:
    mx.random.seed(0)
    try:
        found = stream()
        fingerprint = found if isinstance(found, str) else str(zlib.crc32(repr(found).encode()))
    except (mx.MXNetError, AttributeError, TypeError):
        fingerprint = "lacking"
    print("{}={}".format(name, fingerprint))


if __name__ == "__main__":
    report("dropout", masks)
    report("dropout rule", dropout_rule)
    report("hidden draws", draws)
    report("RNN dropout", recurrent_masks)  # last, since the CPU builds before 1.2 abort on it
    for mode in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
        report(mode + " rule", functools.partial(recurrent_rule, mode))
