"""The loss, the gradients and the weights at each optimizer step, under Gluon, Module or a bare updater.

It only reads, through NumPy: a new NDArray would move the memory that some bugs depend on.
"""

from typing import Any, Callable, Dict, List, NamedTuple, Optional, Set, Tuple
from weakref import WeakKeyDictionary

import mxnet as mx
import numpy as np

from ..protocol import FirstWeight, Sketch, Update
from ..sketch import Array, quick_squares, sketch
from .recorder import Recorder, is_sampled

_STEPS_BY_TENSOR = 3  # later steps get norms of the whole model, so a long run stays small
_EVERY_NORM_UP_TO = 100
_LARGE_MODEL, _EVERY_LARGE_NORM_UP_TO = 1_000_000, 20  # weights, whose copying would slow every step


class Trained(NamedTuple):
    owner: Any  # what the weight lives as long as
    name: str
    weights: List[Any]  # a copy on each device
    gradients: List[Any]


class _Known:
    def __init__(self, name: str, weight: Array) -> None:
        self.name, self.last_read = name, weight


class Updates:
    def __init__(self, recorder: Recorder, watches: bool) -> None:
        self._recorder, self._watches = recorder, watches
        self.losses: List[Array] = []  # of the passes since the last update
        self.outputs: List[Sketch] = []  # their blocks' sketches, if those are watched
        self._in_this_step: Set[Tuple[int, str]] = set()
        # Weakly, so that a model that the script has dropped is freed as it would be.
        self._known: "WeakKeyDictionary[Any, Dict[str, _Known]]" = WeakKeyDictionary()
        self._is_updating = False
        self._hook(mx.optimizer.Updater, "__call__", _of_updater)
        if hasattr(mx, "mod"):
            self._hook(mx.mod.Module, "update", _of_module)
        for name in ("step", "update") if hasattr(mx, "gluon") else ():
            if hasattr(mx.gluon.Trainer, name):
                self._hook(mx.gluon.Trainer, name, _of_trainer)

    def _hook(self, kind: Any, name: str, parameters: Callable[..., List[Trained]]) -> None:
        update = getattr(kind, name)

        def recorded(*args: Any, **kwargs: Any) -> None:
            if self._is_updating:
                return update(*args, **kwargs)
            self._is_updating = True
            try:
                self._record(parameters(*args, **kwargs), lambda: update(*args, **kwargs))
            finally:
                self._is_updating = False

        setattr(kind, name, recorded)

    def _record(self, trained: List[Trained], update: Callable[[], None]) -> None:
        # A step lasts until a weight is updated again, so the two trainers of a GAN make one step.
        keys = {(id(each.owner), each.name) for each in trained}
        is_new_step = not self._in_this_step or bool(keys & self._in_this_step)
        self._in_this_step = keys if is_new_step else self._in_this_step | keys
        step = self._recorder.steps + is_new_step
        by_tensor = self._watches or step <= _STEPS_BY_TENSOR
        seen, self.outputs = self.outputs, []
        loss = None
        if self.losses:
            losses, self.losses = np.concatenate(self.losses), []
            loss = float(losses.mean(dtype="float64"))
            if by_tensor:
                seen.append(sketch("forward", "loss", losses))
        is_read = by_tensor or _has_norms(step, trained)
        read = [(each, self._know(each, by_tensor)) for each in trained] if is_read else []
        gradient_squares, update_squares = [], []
        for each, known in reversed(read):
            gradient = _total(each.gradients)
            gradient_squares.append(quick_squares(gradient))
            if by_tensor:
                seen.append(sketch("backward", known.name, gradient))
        update()
        for each, known in read:
            before, known.last_read = known.last_read, _mean(each.weights)
            if before.shape == known.last_read.shape:
                with np.errstate(all="ignore"):
                    update_squares.append(quick_squares(np.subtract(known.last_read, before, out=before)))
                if by_tensor:
                    weight = sketch("update", known.name, known.last_read)
                    seen.append(weight._replace(moved=update_squares[-1] ** 0.5))
        self._recorder.steps = step
        self._recorder.send(Update(step, loss, _sum(gradient_squares), _sum(update_squares), seen))
        if is_new_step:
            self._recorder.mark_step()

    def _know(self, trained: Trained, is_a_first_weight: bool) -> _Known:
        known = self._known.setdefault(trained.owner, {})
        if trained.name not in known:
            nth = self._recorder.count(("weight", trained.name))  # MXNet 2 calls every weight "weight"
            name = trained.name if nth == 1 else "{} ({})".format(trained.name, nth)
            known[trained.name] = _Known(name, _mean(trained.weights))
            if is_a_first_weight:
                self._recorder.send(FirstWeight(sketch("start", name, known[trained.name].last_read)))
        return known[trained.name]


def _has_norms(step: int, trained: List[Trained]) -> bool:
    if not is_sampled(step, _EVERY_NORM_UP_TO):
        return False
    if step <= _EVERY_LARGE_NORM_UP_TO or step % 10 == 0:
        return True
    return sum(each.weights[0].size for each in trained) < _LARGE_MODEL


def _sum(squares: List[float]) -> Optional[float]:
    return sum(squares) if squares else None


def _total(copies: List[Any]) -> Array:
    arrays = [copy.asnumpy() for copy in copies]
    return np.atleast_1d(sum(arrays[1:], arrays[0])).astype("float32", copy=False)


def _mean(copies: List[Any]) -> Array:
    """An update can go wrong on the later devices alone."""
    return _total(copies) / len(copies) if len(copies) > 1 else _total(copies)


def _of_trainer(trainer: Any, *args: Any, **kwargs: Any) -> List[Trained]:
    def copies(held: Any) -> List[Any]:
        return list(held.values() if isinstance(held, dict) else held)  # by context, before 1.0

    used = [each for each in trainer._params if each.grad_req != "null" and each._data and each._grad]
    return [Trained(each, each.name, copies(each._data), copies(each._grad)) for each in used]


def _of_module(module: Any) -> List[Trained]:
    """Owned by the optimizer, which the modules of one BucketingModule share."""
    if not module.optimizer_initialized:
        return []
    group = module._exec_group
    names = [name for name in group.arg_names if name in group.param_names]
    arrays = zip(names, group.param_arrays, group.grad_arrays)
    return [
        Trained(module._optimizer, name, weights, gradients)
        for name, weights, gradients in arrays
        if gradients[0] is not None
    ]


def _of_updater(updater: Any, index: Any, grad: Any, weight: Any) -> List[Trained]:
    arrays = zip(index, weight, grad) if isinstance(index, (list, tuple)) else [(index, weight, grad)]
    names = updater.optimizer.idx2name
    named = ((str(names.get(key, "weight")), key, w, g) for key, w, g in arrays)
    return [Trained(updater, "{} {}".format(name, key), [w], [g]) for name, key, w, g in named]
