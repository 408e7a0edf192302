"""Lesson 2: the student's order of the attention biases, read back as MXNet's fused operators read it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from repro_kit.core.events import Listener
from repro_kit.exercises.feedback import NotYet, call

_PARTS = ("query", "key", "value")
_SHAPES = ((2, 4), (1, 5), (4, 2), (12, 64))  # heads, and units in each


def check(_: Listener, fused_bias: Callable[..., object]) -> str:
    for heads, units in _SHAPES:
        _check_shape(fused_bias, heads, units)
    return "Every head reads its own query, key and value bias, with 1, 2, 4 or 12 heads. GluonNLP 0.10.0 has this fix."


def _check_shape(fused_bias: Callable[..., object], heads: int, units: int) -> None:
    width = heads * units
    # No two entries are equal, so each value tells where it came from.
    biases = np.arange(len(_PARTS) * width, dtype=float).reshape(len(_PARTS), width)
    returned = call(fused_bias, *biases.copy(), heads)
    try:
        fused = np.asarray(returned, float)
    except (TypeError, ValueError):
        fused = np.array(())
    if fused.shape != (biases.size,):
        raise NotYet(
            f"Three biases of {width} numbers each must come back as one flat array of {biases.size}."
        )
    if sorted(fused) != sorted(biases.ravel()):
        raise NotYet("Some numbers are lost, repeated or changed. Only their order is wrong in GluonNLP 0.9.")
    as_read = fused.reshape(heads, len(_PARTS), units)  # as in interleaved_matmul_selfatt_qk
    for head, part, unit in np.ndindex(as_read.shape):
        source, at = divmod(int(as_read[head, part, unit]), width)
        if (source, at) != (part, head * units + unit):
            raise NotYet(
                f"With {heads} heads of {units} units, head {head} adds {_PARTS[source]}[{at}] "
                f"to unit {unit} of its {_PARTS[part]}."
            )
