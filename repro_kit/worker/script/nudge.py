"""A rounding error in every weight, to measure a script's noise."""

from typing import Any, Set, Tuple

import mxnet as mx
import numpy as np

from ..channel import Channel
from ..sketch import nudged


def nudge_first_update(size: float, seed: int, channel: Channel) -> None:
    """Gluon, Module and the kvstore all update through Updater, in every release."""
    update = mx.optimizer.Updater.__call__
    done: Set[Tuple[int, Any]] = set()

    def nudging(updater: Any, index: Any, grad: Any, weight: Any) -> None:
        pairs = zip(index, weight) if isinstance(index, (list, tuple)) else [(index, weight)]
        for key, array in pairs:
            if (id(updater), key) not in done and getattr(array, "stype", "default") == "default":
                if not done:
                    channel.send("readback", nudged=True)
                done.add((id(updater), key))
                values = array.asnumpy()
                array[:] = nudged(values, max(size, float(np.finfo(values.dtype).eps)), seed, values.size)
        update(updater, index, grad, weight)

    mx.optimizer.Updater.__call__ = nudging
