"""The random numbers that a script draws from MXNet. In a deterministic run they come from NumPy instead."""

import ctypes
import functools
import numbers
import threading
import zlib
from collections import OrderedDict
from typing import Any, Callable, Dict, List, Optional

import mxnet as mx
import numpy as np

from ..protocol import DATA_ORDER, DRAWS, Draw
from ..sketch import Array
from ..wrapping import argument, parameter_names, replace
from .callers import owner, user_behind
from .operators import wrap_operators
from .recorder import Recorder

# Their parameters and defaults, in the order that NumPy takes them too.
_PARAMETERS: Dict[str, Dict[str, Any]] = {
    "uniform": OrderedDict(low=0.0, high=1.0),
    "normal": OrderedDict(loc=0.0, scale=1.0),
    "randint": OrderedDict(low=0, high=None),
    "gamma": OrderedDict(alpha=1.0, beta=1.0),
    "exponential": OrderedDict(scale=1.0),
    "poisson": OrderedDict(lam=1.0),
}
_SHORTHAND = {"randn": "normal", "rand": "uniform"}
_OTHERS = ("shuffle", "multinomial", "choice", "negative_binomial", "generalized_negative_binomial")
_PREFIXES = ("random_", "sample_")
_DRAWS_KEPT = 200


class Draws:
    def __init__(self, recorder: Recorder, weights_by: Optional[str], seed: int, rewrites: bool) -> None:
        """With `weights_by`, NumPy makes the draws. `rewrites` copies each back in, so that a nudge reaches it."""
        self._recorder, self._seed, self._rewrites = recorder, seed, rewrites
        self._weights_by, self._replaces = weights_by, weights_by is not None
        self._local = threading.local()
        kinds = [*_PARAMETERS, *_SHORTHAND, *_OTHERS]
        with recorder.guard(DRAWS, is_a_change=self._replaces or rewrites):
            wrap_operators([prefix + kind for prefix in ("", *_PREFIXES) for kind in kinds], self._wrapped)
            self._hook_initializers()

    def restart(self, seed: int) -> None:
        """A script that sets one seed twice expects the same draws twice."""
        self._seed = seed
        self._recorder.forget("replaced")

    def reseed_masks(self) -> None:
        """Before a dropout, so that its mask does not depend on how many numbers MXNet has drawn by then."""
        self._recorder.guard.wait_for_mxnet()  # a queued RNN has yet to ask libc for its seed
        seed = zlib.crc32(repr((self._seed, self._recorder.count(("replaced", "masks")))).encode()) // 2
        mx.random.seed(seed)
        ctypes.CDLL(None).srand(seed)

    def _wrapped(self, module: str, name: str, function: Callable[..., Any]) -> Optional[Callable[..., Any]]:
        kind = name.partition("_")[2] if name.startswith(_PREFIXES) else name
        if kind == name == "gamma" and not module.endswith("random"):  # the gamma function
            return None

        def drawing(*args: Any, **kwargs: Any) -> Any:
            if getattr(self._local, "is_drawing", False):
                return function(*args, **kwargs)
            self._local.is_drawing = True
            try:
                if kind == "shuffle":
                    return self._shuffled(function, args, kwargs)
                result = function(*args, **kwargs)
                with self._recorder.guard(DRAWS, is_a_change=self._replaces or self._rewrites):
                    given = _parameters_given(kind, function, args, kwargs)
                    self._drawn(
                        _SHORTHAND.get(kind, kind), given, kwargs.get("out") if result is None else result
                    )
                return result
            finally:
                self._local.is_drawing = False

        return drawing

    def _drawn(self, kind: str, given: List[Any], result: Any) -> None:
        is_plain = all(value is None or isinstance(value, numbers.Real) for value in given)
        if not (given and is_plain and isinstance(result, mx.nd.NDArray) and _is_dense(result)):
            # Inside a graph, or shaped by what the script computed, so it can be neither compared nor replaced.
            return self._recorder.mention("hidden draws")
        nth = self._recorder.count("draws")
        if nth > _DRAWS_KEPT and not (self._replaces or self._rewrites):
            return None
        self._recorder.mention("draws")
        if self._replaces:
            result.wait_to_read()  # MXNet may have turned these parameters down
            values = getattr(self._stream(kind, result.size), kind)(*given, size=result.shape)
            values = np.asarray(values, dtype=result.dtype)
        else:
            values = result.asnumpy()
        if self._replaces or self._rewrites:
            result._sync_copyfrom(values)
        if nth <= _DRAWS_KEPT and values.size:
            self._keep(kind, given, values)

    def _keep(self, kind: str, given: Any, values: Array) -> None:
        flat = values.ravel()[:100_000].astype("float64")
        call = "{}({})".format(
            kind, ", ".join("{:.6g}".format(value) for value in given if value is not None)
        )
        step, weight = self._recorder.steps, getattr(self._local, "weight", None) or ""
        self._recorder.send(Draw(call, flat.size, step, flat[:4].tolist(), flat.mean(), flat.std(), weight))

    def _shuffled(self, shuffle: Callable[..., Any], args: Any, kwargs: Dict[str, Any]) -> Any:
        guard, before = self._recorder.guard, None
        array = args[0] if args else kwargs.get("data", kwargs.get("x"))
        is_data_order = user_behind(lambda frame: owner(frame) == "kit") is None
        what = DATA_ORDER if is_data_order else DRAWS
        if self._replaces and isinstance(array, mx.nd.NDArray):
            with guard(what, is_a_change=True):
                before = array.asnumpy()
        result = shuffle(*args, **kwargs)
        with guard(what, is_a_change=self._replaces):
            if isinstance(array, mx.nd.NDArray):
                self._keep_shuffled(array if result is None else result, before, is_data_order)
            else:
                self._recorder.mention("hidden draws")
        return result

    def _keep_shuffled(self, shuffled: Any, before: Optional[Array], is_data_order: bool) -> None:
        if before is not None:
            order = self._stream("shuffle", before.size).permutation(len(before))
            shuffled._sync_copyfrom(before if is_data_order else before[order])
        if is_data_order:
            self._recorder.keep_order(shuffled.asnumpy()[:32].tolist())
        else:
            self._recorder.mention("draws")
            if self._recorder.count("draws") <= _DRAWS_KEPT and shuffled.size:
                self._keep("shuffle", (), shuffled.asnumpy())

    def _stream(self, kind: str, size: int) -> Any:
        """Releases initialize weights in different orders, so each weight has a stream of its own."""
        weight = getattr(self._local, "weight", None)
        if weight is not None and self._weights_by == "size":
            key = repr((kind, size))
        else:
            key = repr((kind, size, weight, self._recorder.count(("replaced", kind, size, weight))))
        return np.random.RandomState([self._seed % 2**32, zlib.crc32(key.encode())])

    def _hook_initializers(self) -> None:
        initialize, local, guard = mx.init.Initializer.__call__, self._local, self._recorder.guard

        def initializing(*args: Any, **kwargs: Any) -> Any:
            outer = getattr(local, "weight", None)
            with guard(DRAWS, is_a_change=self._replaces):
                local.weight = str(argument(initialize, 1, args, kwargs))
            try:
                return initialize(*args, **kwargs)
            finally:
                local.weight = outer

        replace(mx.init.Initializer, "__call__", initializing)


def _parameters_given(
    kind: str, function: Callable[..., Any], args: Any, kwargs: Dict[str, Any]
) -> List[Any]:
    """As NumPy takes them. One distribution has other names for them in each of MXNet's functions."""
    defaults = _PARAMETERS.get(_SHORTHAND.get(kind, kind), {})
    names = _names_in(function)
    if kind in _SHORTHAND or len(names) < len(defaults):
        names, args = list(defaults), () if kind in _SHORTHAND else args
    named = dict(zip(names, args), **kwargs)
    given = [named.get(name, default) for name, default in zip(names, defaults.values())]
    if kind == "exponential" and names[0] == "lam" and isinstance(given[0], numbers.Real):
        return [1 / given[0] if given[0] else None]
    return given


_names_in = functools.lru_cache(maxsize=None)(parameter_names)


def _is_dense(array: Any) -> bool:
    return getattr(array, "stype", "default") == "default"
