"""The fused RNN operator in NumPy. Its weights are packed as cuDNN packs them: all matrices, and then all biases."""

from collections.abc import Callable
from typing import Any

import numpy as np

from repro_kit.operators.graph import Tensor
from repro_kit.operators.opinfo import RNN_GATES

State = tuple[Tensor, ...]  # the hidden state, and an LSTM's cell


def sigmoid(x: Tensor) -> Any:
    return 1 / (1 + np.exp(-x))


def _lstm(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    entering, kept, candidate, shown = np.split(from_input + from_hidden, 4, axis=1)
    cell = sigmoid(kept) * state[1] + sigmoid(entering) * np.tanh(candidate)
    return sigmoid(shown) * np.tanh(cell), cell


def _gru(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    inputs, hiddens = np.split(from_input, 3, axis=1), np.split(from_hidden, 3, axis=1)
    reset, kept = sigmoid(inputs[0] + hiddens[0]), sigmoid(inputs[1] + hiddens[1])
    return ((1 - kept) * np.tanh(inputs[2] + reset * hiddens[2]) + kept * state[0],)


_CELLS: dict[str, Callable[[Tensor, Tensor, State], State]] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": lambda from_input, from_hidden, state: (np.tanh(from_input + from_hidden),),
    "rnn_relu": lambda from_input, from_hidden, state: (np.maximum(from_input + from_hidden, 0),),
}


def fused_rnn(
    sequence: Tensor, packed: Tensor, states: State, mode: str, layers: int, directions: int
) -> list[Tensor]:
    """The outputs, and then each last state. `sequence` is (time, batch, width). A misfit raises ValueError."""
    units = states[0].shape[-1]
    rows = RNN_GATES.get(mode, 1) * units
    widths = [sequence.shape[-1]] * directions + [directions * units] * (directions * (layers - 1))
    ends = np.cumsum([rows * columns for width in widths for columns in (width, units)])
    *matrices, biases = np.split(packed, ends)
    biases = biases.reshape(len(widths), 2, rows)
    last: list[State] = []
    for layer in range(layers):
        halves = []
        for at in range(layer * directions, (layer + 1) * directions):
            order = -1 if at % directions else 1
            of_input, of_hidden = (each.reshape(rows, -1).T for each in matrices[2 * at : 2 * at + 2])
            state, outputs = tuple(each[at] for each in states), []
            for from_input in sequence[::order] @ of_input + biases[at, 0]:
                state = _CELLS[mode](from_input, state[0] @ of_hidden + biases[at, 1], state)
                outputs.append(state[0])
            halves.append(np.stack(outputs[::order]))
            last.append(state)
        sequence = np.concatenate(halves, axis=-1)
    return [sequence, *map(np.stack, zip(*last, strict=True))]
