"""Counting the operators that a run calls, with their shapes, so that each can be measured alone."""

import json
from collections import Counter
from typing import Any, Callable, Dict, Iterator, List, Sequence, Tuple

import mxnet as mx
import numpy as np

from .channel import Channel, Job
from .explain.library import LIB, borrowed, handles, operator_info, plain
from .explain.sites import set_libraries, site
from .guard import Guard
from .protocol import OPERATORS, OperatorCall

_MOST_CALLS = 20_000  # that differ
_Input = Tuple[Tuple[int, ...], str]
_Node = Tuple[str, Tuple[Tuple[str, str], ...], Tuple[_Input, ...]]


class Census:
    def __init__(self, request: Job, channel: Channel, guard: Guard) -> None:
        self._channel, self._guard, self._first_step = channel, guard, request["after_step"]
        self._is_on = not self._first_step
        self._counts: "Counter[Tuple[_Node, bool, str]]" = Counter()
        self._graphs: Dict[Any, Tuple[Any, List[_Node]]] = {}
        set_libraries(request["libraries"])
        for name in ("MXImperativeInvoke", "MXImperativeInvokeEx"):
            if hasattr(LIB, name):
                setattr(LIB, name, self._noting(getattr(LIB, name), self._imperative))
        if hasattr(mx.nd, "CachedOp"):
            self._hook_cached_ops(mx.nd.CachedOp)
        if hasattr(LIB, "MXExecutorForward"):  # from MXNet 2 an executor is a cached op
            mx.executor.Executor.forward = self._noting(mx.executor.Executor.forward, self._bound)

    def after(self, step: int) -> None:
        self._is_on = step >= self._first_step

    def send(self) -> None:
        for ((name, attributes, inputs), has_backward, line), count in self._counts.items():
            self._channel.send(OperatorCall(name, dict(attributes), inputs, has_backward, line, count))
        self._counts.clear()

    def _noting(self, function: Callable[..., Any], note: Callable[..., None]) -> Callable[..., Any]:
        def noted(*args: Any, **kwargs: Any) -> Any:
            if self._is_on and not self._guard.is_on:
                with self._guard(OPERATORS):
                    note(*args, **kwargs)
            return function(*args, **kwargs)

        return noted

    def _count(self, nodes: Sequence[_Node], has_backward: bool) -> None:
        line = site()["own_line"]
        keys = ((node, has_backward, line) for node in nodes)
        self._counts.update(key for key in keys if key in self._counts or len(self._counts) < _MOST_CALLS)

    def _imperative(self, operator: Any, count: Any, given: Any, *rest: Any) -> None:
        attribute_count, keys, texts = rest[2:5]
        attributes = tuple((keys[at].decode(), texts[at].decode()) for at in range(plain(attribute_count)))
        inputs = tuple(_described(borrowed(handle)) for handle in handles(given, count))
        self._count([(operator_info(plain(operator)).name, attributes, inputs)], _is_recording())

    def _bound(self, executor: Any, is_train: bool = False, **given: Any) -> None:
        self._count(
            self._nodes(executor._symbol, dict(executor.arg_dict, **executor.aux_dict)), bool(is_train)
        )

    def _hook_cached_ops(self, cached_op: Any) -> None:
        symbols: Dict[int, Any] = {}
        create = cached_op.__init__

        def creating(op: Any, sym: Any, *args: Any, **kwargs: Any) -> None:
            symbols[id(op)] = sym
            create(op, sym, *args, **kwargs)

        def called(op: Any, *arrays: Any, **named: Any) -> None:
            symbol = symbols[id(op)]
            self._count(self._nodes(symbol, dict(zip(symbol.list_inputs(), arrays))), _is_recording())

        cached_op.__init__, cached_op.__call__ = creating, self._noting(cached_op.__call__, called)

    def _nodes(self, symbol: Any, arrays: Dict[str, Any]) -> List[_Node]:
        inputs = {name: _described(array) for name, array in arrays.items()}
        key = id(symbol), tuple(inputs.values())
        if key not in self._graphs:
            self._graphs[key] = symbol, list(_nodes_of(symbol, inputs))  # which keeps its id taken
        return self._graphs[key][1]


def _nodes_of(symbol: Any, inputs: Dict[str, _Input]) -> Iterator[_Node]:
    internals = symbol.get_internals()
    graph = json.loads(internals.tojson())
    shapes = internals.infer_shape_partial(**{name: shape for name, (shape, _) in inputs.items()})[1]
    types = internals.infer_type(**{name: dtype for name, (_, dtype) in inputs.items()})[1]
    types = types or ["float32"] * len(shapes)
    values = {
        tuple(head[:2]): (tuple(map(int, shape or ())), np.dtype(dtype).name)
        for head, shape, dtype in zip(graph["heads"], shapes, types)
    }
    for node in graph["nodes"]:
        stated = node.get("attrs") or node.get("attr") or {}  # the first from 1.0
        attributes = tuple(sorted(each for each in stated.items() if not each[0].startswith("__")))
        if node["op"] != "null":
            yield node["op"], attributes, tuple(values[tuple(each[:2])] for each in node["inputs"])


def _described(array: Any) -> _Input:
    return tuple(map(int, array.shape)), np.dtype(array.dtype).name


def _is_recording() -> bool:
    return bool(getattr(getattr(mx, "autograd", None), "is_recording", bool)())
