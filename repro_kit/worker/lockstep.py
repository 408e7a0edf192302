"""Runs that take every step from the same weights, so that rounding cannot pile up.

The baseline's run leads. After each call of its updater it sends the gradient, the new weight and the optimizer's
state down a pipe to each follower. A follower compares its own gradient with that, updates with the leader's,
compares how far its weight moved, and then takes the leader's weight and state. So the backward pass and the
optimizer are each tried on the same inputs. A pipe holds the leader back, so nothing grows with the steps.
"""

import contextlib
import math
import os
import pickle
from abc import ABC, abstractmethod
from collections import Counter
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Tuple

import mxnet as mx
import numpy as np

from . import protocol
from .channel import Channel, Job
from .guard import Guard
from .optimizers import Trained, updater_arguments
from .protocol import Readback, Strayed
from .sketch import Array, quick_squares, signed_sums
from .wrapping import replace

_COPY_IN, _COPY_OUT = mx.nd.NDArray._sync_copyfrom, mx.nd.NDArray.asnumpy  # as they are before any hook
_BUFFER = 1 << 18
Packed = Tuple[str, Tuple[int, ...], bytes]  # the two sides may have other releases of NumPy


class _Item(NamedTuple):
    """One device's copy of a weight, on its way through the updater."""

    name: str
    copy: int
    key: Any  # of its state
    gradient: Any
    weight: Any
    gradient_values: Array
    gradient_norm: float


class _Handover(NamedTuple):
    step: int
    name: str
    copy: int
    gradient: Packed
    move: Tuple[float, ...]  # as signed sums
    moved: float
    weight: Packed
    state: List[Packed]


class Lockstep(ABC):
    def __init__(self, guard: Guard) -> None:
        self._guard, self._process = guard, os.getpid()
        self._step = 0
        self._names: Dict[Any, str] = {}
        self._copies: "Counter[str]" = Counter()
        self._is_on = True
        self.gradient_squares = 0.0  # of the last call, as its updater got them
        update = mx.optimizer.Updater.__call__

        def updating(updater: Any, *args: Any, **kwargs: Any) -> Any:
            finishers: List[Callable[[Any], None]] = []
            if self._is_on and self._names and os.getpid() == self._process:
                with self._trying():
                    finishers = [self._begin(item) for item in self._items(*args, **kwargs)]
            result = update(updater, *args, **kwargs)
            with self._trying():
                for finish in finishers:
                    finish(updater)
            return result

        replace(mx.optimizer.Updater, "__call__", updating)

    @contextlib.contextmanager
    def updating(self, step: int, trained: Dict[str, Trained]) -> Iterator[None]:
        """Around one call of a trainer, a module or an updater."""
        self._step, self._copies, self.gradient_squares = step, Counter(), 0.0
        self._names = {index: name for name, each in trained.items() for index in each.indices}
        try:
            yield
        finally:
            self._names = {}
            self._end()

    @contextlib.contextmanager
    def _trying(self) -> Iterator[None]:
        has_worked = False
        with self._guard(protocol.HANDOVER, is_a_change=True):
            yield
            has_worked = True
        self._is_on = self._is_on and has_worked

    def _items(self, *args: Any, **kwargs: Any) -> Iterator[_Item]:
        for index, gradient, weight in updater_arguments(*args, **kwargs):
            key = index.decode() if isinstance(index, bytes) else index
            name = self._names[key]
            self._copies[name] += 1
            values = _read(gradient)
            norm = _norm(values)
            if self._copies[name] == 1:
                self.gradient_squares += norm * norm
            yield _Item(name, self._copies[name], key, gradient, weight, values, norm)

    @abstractmethod
    def _begin(self, item: _Item) -> Callable[[Any], None]:
        """Before the update. What it returns is called after it, with the updater."""

    def _end(self) -> None:  # noqa: B027
        """After all the weights of one call."""


class _Leader(Lockstep):
    def __init__(self, guard: Guard, link: Job) -> None:
        super().__init__(guard)
        self._pipes = [os.fdopen(descriptor, "wb", _BUFFER) for descriptor in link["sends_to"]]

    def _begin(self, item: _Item) -> Callable[[Any], None]:
        gradient, before = item.gradient_values, _read(item.weight)

        def send(updater: Any) -> None:
            after = _read(item.weight)
            state = [_packed(_read(array)) for array in _arrays_in(updater.states.get(item.key))]
            identity = self._step, item.name, item.copy
            self._send((*identity, _packed(gradient), *_move(before, after), _packed(after), state))

        return send

    def _send(self, fields: Tuple[Any, ...]) -> None:
        message = pickle.dumps(fields, protocol=4)
        self._for_each_follower(lambda pipe: pipe.write(message))

    def _end(self) -> None:
        with self._trying():
            self._for_each_follower(lambda pipe: pipe.flush())

    def _for_each_follower(self, act: Callable[[Any], Any]) -> None:
        for pipe in list(self._pipes):
            try:
                act(pipe)
            except BrokenPipeError:  # that follower has ended
                self._pipes.remove(pipe)


class _Follower(Lockstep):
    def __init__(self, guard: Guard, link: Job, channel: Channel, nudge: float) -> None:
        super().__init__(guard)
        self._link, self._channel, self._nudge = link, channel, nudge
        self._pipe = os.fdopen(link["reads_from"], "rb", _BUFFER)
        self._received: Dict[Tuple[int, str, int], _Handover] = {}
        self._leaders_step = self._kept_step = 0
        self._last_used: Dict[str, int] = {}
        channel.send(Readback({"nudged": True} if nudge else {"lockstep": True}))

    def _begin(self, item: _Item) -> Callable[[Any], None]:
        theirs = self._receive(self._link["names"].get(item.name, item.name), item.copy)
        if theirs is None:
            return lambda updater: None
        ours, gradient = item.gradient_values, _unpacked(theirs.gradient)
        size = max(item.gradient_norm, _norm(gradient))
        self._report("backward", theirs.name, _distance(ours, gradient), size, size)
        weight = _unpacked(theirs.weight)
        start = _nudged(weight, self._nudge) if self._nudge else weight
        if _is_dense(item.gradient):  # which rows a sparse one has decides which are updated
            if (
                self._nudge and weight.dtype == np.float32
            ):  # from one gradient, its update has no noise to show
                return lambda updater: _write(item.weight, start)
            _write(item.gradient, gradient)
        before = _read(item.weight)

        def take(updater: Any) -> None:
            assert theirs
            move, moved = _move(before, _read(item.weight))
            distance = _distance(np.array(move), np.array(theirs.move))
            self._report("update", theirs.name, distance, max(moved, theirs.moved), _norm(weight))
            _write(item.weight, start)
            for array, state in zip(_arrays_in(updater.states.get(item.key)), theirs.state):
                self._take_state(array, _unpacked(state))

        return take

    def _receive(self, name: str, copy: int) -> Optional[_Handover]:
        """None once the leader has ended. The two may update their weights in other orders, and on other devices."""
        step = self._step
        if self._kept_step != step:
            self._kept_step = step
            for key in [key for key in self._received if key[0] < step]:
                self._check_it_was_used(self._received.pop(key))
        has_ended = False
        while (step, name, copy) not in self._received and self._leaders_step <= step and not has_ended:
            try:
                handover = _Handover(*pickle.load(self._pipe))
            except (EOFError, pickle.UnpicklingError):
                has_ended = True
            else:
                self._leaders_step = handover.step
                if handover.step < step:
                    self._check_it_was_used(handover)
                else:
                    self._received[handover.step, handover.name, handover.copy] = handover
        found = self._received.get((step, name, copy)) or self._received.get((step, name, 1))
        if not (found or has_ended):
            raise LookupError("the baseline has no {} in update {}".format(name, step))
        self._last_used[name] = step
        return found

    def _check_it_was_used(self, handover: _Handover) -> None:
        """A weight that has stopped training here has missed the whole of its update."""
        if self._last_used.get(handover.name, handover.step) < handover.step and handover.moved:
            self._channel.send(
                Strayed(handover.step, "update", handover.name, handover.moved, handover.moved, 0.0)
            )

    def _take_state(self, array: Any, theirs: Array) -> None:
        """Only where it agrees. A wrong state must reach the next update, and releases may define theirs otherwise."""
        ours = _read(array)
        if ours.shape == theirs.shape and _distance(ours, theirs) <= self._link["same_share"] * _norm(theirs):
            _write(array, theirs)

    def _report(self, phase: str, name: str, distance: float, size: float, norm: float) -> None:
        if distance == np.inf or distance > self._link["same_share"] * size:
            self._channel.send(Strayed(self._step, phase, name, distance, size, norm))


def join_lockstep(variation: Job, channel: Channel, guard: Guard) -> Optional[Lockstep]:
    link = variation["link"]
    if link is None:
        return None
    return _Leader(guard, link) if link["sends_to"] else _Follower(guard, link, channel, variation["nudge"])


def _arrays_in(state: Any) -> List[Any]:
    if isinstance(state, (tuple, list)):
        return [array for part in state for array in _arrays_in(part)]
    return [state] if isinstance(state, mx.nd.NDArray) else []


def _packed(values: Array) -> Packed:
    return values.dtype.str, values.shape, values.tobytes()


def _unpacked(packed: Packed) -> Array:
    dtype, shape, content = packed
    return np.frombuffer(content, dtype).reshape(shape)


def _is_dense(array: Any) -> bool:
    return getattr(array, "stype", "default") == "default"


def _read(array: Any) -> Array:
    return _COPY_OUT(array) if _is_dense(array) else array.asnumpy()


def _write(array: Any, values: Array) -> None:
    if _is_dense(array):
        _COPY_IN(array, values)
    else:  # an optimizer wants every row of a sparse weight
        rows = values.astype(array.dtype), np.arange(len(values))
        mx.nd.sparse.row_sparse_array(rows, shape=array.shape, dtype=array.dtype).copyto(array)


def _norm(values: Array) -> float:
    flat = values.ravel()
    squares = float(flat.dot(flat)) if flat.dtype == np.float32 else math.inf
    return math.sqrt(squares if squares < math.inf else quick_squares(flat))


def _difference(one: Array, other: Array) -> Array:
    return np.subtract(one, other, dtype=np.promote_types(one.dtype, "float32")).ravel()


def _distance(one: Array, other: Array) -> float:
    """Once training has blown up on both sides, they are alike."""
    if one.shape != other.shape:
        raise ValueError("a weight has another shape on the baseline")
    distance = _norm(_difference(one, other))
    if math.isfinite(distance):
        return distance
    return np.inf if np.isfinite(one).all() or np.isfinite(other).all() else 0.0


def _move(before: Array, after: Array) -> Tuple[Tuple[float, ...], float]:
    move = _difference(after, before)
    return signed_sums(move), _norm(move)


def _nudged(weight: Array, size: float) -> Array:
    """Its last bit says which way each goes, so that equal weights stay equal."""
    size = math.copysign(max(abs(size), np.finfo(weight.dtype).eps), size)
    is_odd = weight.view("u{}".format(weight.itemsize)) & 1
    return weight * (is_odd.astype(weight.dtype) * (2 * size) + (1 - size))
