"""Each dropout that a run applies: its rate, and the shape of its mask."""

import inspect
import json
import numbers
import re
from collections import defaultdict
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Sequence, Tuple

import mxnet as mx

from . import protocol
from .channel import Channel
from .guard import Guard
from .protocol import Dropout
from .script.operators import wrap_operators
from .wrapping import replace

OPERATORS = ("Dropout", "RNN", "dropout", "rnn")
_USUAL_RATES = {"dropout": 0.5, "rnn": 0.0}
_MOST_GRAPHS = 200  # whose shapes are remembered


class Site(NamedTuple):
    """A Dropout or an RNN operator."""

    kind: str  # "dropout", or the RNN's mode
    rate: float
    is_always_on: bool
    axes: Tuple[int, ...]  # along which one mask is shared
    name: str = ""  # in a graph


def site_of(operator: str, attributes: Dict[str, Any], name: str = "") -> Site:
    is_recurrent = operator.lower() == "rnn"
    rate = round(float(attributes.get("p", _USUAL_RATES[operator.lower()])), 6)  # a graph has float32's
    if is_recurrent and int(attributes.get("num_layers", 1)) == 1:  # it drops only between its layers
        rate = 0.0
    mode = attributes.get("mode")
    axes = tuple(map(int, re.findall(r"-?\d+", str(attributes.get("axes", "")))))
    return Site(str(mode) if is_recurrent else "dropout", rate, mode == "always", axes, name)


def has_a_positional_rate(operator: str, args: Tuple[Any, ...]) -> bool:
    return operator.lower() == "dropout" and len(args) > 1 and isinstance(args[1], numbers.Real)


def site_of_call(operator: str, args: Tuple[Any, ...], kwargs: Dict[str, Any]) -> Site:
    positional = dict(zip(("p", "mode", "axes"), args[1:])) if has_a_positional_rate(operator, args) else {}
    given = {name: value for name, value in dict(kwargs, **positional).items() if _is_given(value)}
    return site_of(operator, given)


def attributes_of(node: Dict[str, Any]) -> Dict[str, Any]:
    return dict(node.get("attrs") or node.get("attr") or {})


def _is_given(value: Any) -> bool:
    return isinstance(value, (numbers.Real, str, tuple, list))


class Dropouts:
    def __init__(
        self, channel: Channel, guard: Guard, steps: Callable[[], int], reseed: Optional[Callable[[], None]]
    ) -> None:
        """`steps` gives the updates made so far. `reseed` is called before each pass or operator that drops."""
        self._channel, self._guard, self._steps, self._reseed = channel, guard, steps, reseed
        self._is_in_an_operator = False
        self._shapes: Dict[Any, Tuple[Any, List[Any]]] = {}
        self._cached: Dict[int, Tuple[Any, List[Site]]] = {}  # by the id of a cached op, which has slots
        wrap_operators(OPERATORS, self._watched_operator)
        if hasattr(mx.nd, "CachedOp") and inspect.isfunction(mx.nd.CachedOp.__call__):  # not Cython's
            self._watch_cached_ops()
        if hasattr(mx, "mod"):  # MXNet 2's executors are cached ops
            self._watch_executors()

    def _watched_operator(self, module: str, name: str, operator: Callable[..., Any]) -> Callable[..., Any]:
        def dropping(*args: Any, **kwargs: Any) -> Any:
            if self._is_in_an_operator:  # MXNet 2 reaches one through several functions of its name
                return operator(*args, **kwargs)
            with self._guard(protocol.DROPOUT):
                data = args[0] if args else kwargs.get("data")
                if isinstance(data, mx.nd.NDArray) and not _is_tracing():
                    self._apply([site_of_call(name, args, kwargs)], _is_training(), lambda: [data.shape])
            self._is_in_an_operator = True
            try:
                return operator(*args, **kwargs)
            finally:
                self._is_in_an_operator = False

        return dropping

    def _watch_cached_ops(self) -> None:
        create, call = mx.nd.CachedOp.__init__, mx.nd.CachedOp.__call__

        def creating(cached_op: Any, sym: Any, *args: Any, **kwargs: Any) -> None:
            create(cached_op, sym, *args, **kwargs)
            with self._guard(protocol.DROPOUT):
                self._cached.pop(id(cached_op), None)
                sites = _sites_in(sym)
                if sites:
                    self._cached[id(cached_op)] = sym, sites

        def calling(cached_op: Any, *arrays: Any, **kwargs: Any) -> Any:
            if id(cached_op) in self._cached:
                with self._guard(protocol.DROPOUT):
                    symbol, sites = self._cached[id(cached_op)]
                    self._apply(
                        sites, _is_training(), lambda: self._shapes_in(symbol, sites, arrays, "list_inputs")
                    )
            return call(cached_op, *arrays, **kwargs)

        replace(mx.nd.CachedOp, "__init__", creating)
        replace(mx.nd.CachedOp, "__call__", calling)

    def _watch_executors(self) -> None:
        forward = mx.executor.Executor.forward

        def forwarding(executor: Any, is_train: bool = False, **inputs: Any) -> Any:
            with self._guard(protocol.DROPOUT):
                if not hasattr(executor, "_repro_sites"):
                    executor._repro_sites = _sites_in(executor._symbol)
                symbol, sites, arrays = executor._symbol, executor._repro_sites, executor.arg_arrays
                self._apply(sites, is_train, lambda: self._shapes_in(symbol, sites, arrays, "list_arguments"))
            return forward(executor, is_train, **inputs)

        replace(mx.executor.Executor, "forward", forwarding)

    def _apply(self, sites: List[Site], is_training: bool, shapes: Callable[[], List[Any]]) -> None:
        is_applied = [bool(site.rate) and (is_training or site.is_always_on) for site in sites]
        if not any(is_applied):
            return
        if self._reseed:
            self._reseed()
        for site, shape, applies in zip(sites, shapes(), is_applied):
            # One at a rate of 0 uses up random numbers in some releases, and so moves the others' masks.
            if applies or (site.kind == "dropout" and not site.rate):
                self._channel.send(Dropout(self._steps(), site.kind, site.rate, _mask_of(site, shape or ())))

    def _shapes_in(self, symbol: Any, sites: List[Site], arrays: Sequence[Any], listing: str) -> List[Any]:
        """`listing` is the symbol's method that names those arrays."""
        key = id(symbol), tuple(array.shape for array in arrays)
        if key not in self._shapes:
            if len(self._shapes) >= _MOST_GRAPHS:
                self._shapes.clear()
            inputs = dict(zip(getattr(symbol, listing)(), arrays))
            self._shapes[key] = (
                symbol,
                _shapes_at(sites, symbol, inputs),
            )  # the symbol, so that its id stays its own
        return self._shapes[key][1]


def _mask_of(site: Site, shape: Tuple[int, ...]) -> Tuple[int, ...]:
    shared = {axis % len(shape) for axis in site.axes} if shape else set()
    return tuple(1 if axis in shared else length for axis, length in enumerate(shape))


def _is_training() -> bool:
    return hasattr(mx, "gluon") and bool(mx.autograd.is_training())


def _is_tracing() -> bool:
    """MXNet 2 builds a graph by calling its operators on arrays that hold nothing."""
    return hasattr(mx, "_deferred_compute") and bool(mx._deferred_compute.is_deferred_compute())


def _sites_in(symbol: Any) -> List[Site]:
    text = symbol.tojson()
    if not any('"{}"'.format(operator) in text for operator in ("Dropout", "RNN")):
        return []
    return _sites_in_graph(json.loads(text))


def _sites_in_graph(graph: Dict[str, Any]) -> List[Site]:
    sites = []
    for node in graph["nodes"]:
        if node["op"] in ("Dropout", "RNN"):
            sites.append(site_of(node["op"], attributes_of(node), node["name"]))
        for body in node.get("subgraphs", ()):  # of a loop, whose shapes the graph does not tell
            sites += [site._replace(name="") for site in _sites_in_graph(body)]
    return sites


def _shapes_at(sites: List[Site], symbol: Any, inputs: Dict[str, Any]) -> List[Any]:
    """Of each site's output, or None. A block that is called twice gives two nodes one name."""
    internals = symbol.get_internals()
    given = {name: inputs[name].shape for name in symbol.list_arguments() if name in inputs}
    by_name: Dict[str, List[Any]] = defaultdict(list)
    for name, shape in zip(internals.list_outputs(), internals.infer_shape_partial(**given)[1] or ()):
        by_name[name].append(shape if shape and min(shape) > 0 else None)
    return [(by_name[site.name + "_output"] or [None]).pop(0) for site in sites]
