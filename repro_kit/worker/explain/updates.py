"""Taping what the optimizer is asked to do. Gluon, Module and the kvstore all update through Updater."""

import inspect
from typing import Any, Dict

import mxnet as mx
import numpy as np

from .tape import Tape

_MOST_UPDATES = 40  # of one weight
_DEFAULT_HAS_CHANGED = [("NAG", "momentum")]
_NOT_MATHS = ("begin_num_update", "aggregate_num")


def tape_updates(tape: Tape) -> None:
    update = mx.optimizer.Updater.__call__
    counts: Dict[Any, int] = {}

    def updating(updater: Any, index: Any, grad: Any, weight: Any) -> None:
        if not tape.is_on:
            return update(updater, index, grad, weight)
        with tape.paused():
            update(updater, index, grad, weight)
        with tape.observing("an update"):
            optimizer = updater.optimizer
            is_aggregated = isinstance(index, (list, tuple))
            for key, array in zip(index, weight) if is_aggregated else [(index, weight)]:
                counts[id(updater), key] = turn = counts.get((id(updater), key), 0) + 1
                if turn <= _MOST_UPDATES:
                    tape.write(
                        "update",
                        optimizer=type(optimizer).__name__,
                        module=type(optimizer).__module__,
                        identity=id(optimizer),
                        settings=_settings(optimizer),
                        weight=str(key),
                        device=array.context.device_id,
                        rate=float(optimizer._get_lr(key)),
                        decay=float(optimizer._get_wd(key)),
                    )

    mx.optimizer.Updater.__call__ = updating


def _settings(optimizer: Any) -> Dict[str, Any]:
    """The arguments of its constructors that differ from their defaults, in this release or in another."""
    defaults: Dict[str, Any] = {}
    classes: Any = type(optimizer).__mro__[:-1]
    for cls in reversed(classes):
        defaults.update({name: p.default for name, p in inspect.signature(cls.__init__).parameters.items()})
    found = {name: getattr(optimizer, name, None) for name in defaults if name not in _NOT_MATHS}
    return {
        name: value.item() if isinstance(value, np.number) else value
        for name, value in found.items()
        if isinstance(value, (int, float, np.number))
        and (value != defaults[name] or (type(optimizer).__name__, name) in _DEFAULT_HAS_CHANGED)
        and name not in ("learning_rate", "wd")
    }
