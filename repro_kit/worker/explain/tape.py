"""The folder that a taped run fills. Each entry is written at once, since the run may abort or be ended.

The host declares the entries in `investigate/explain/tape_format.py`.
"""

import collections
import contextlib
import json
import os
import threading
from typing import Any, Callable, Dict, Iterable, Iterator, List, Optional, Set, Tuple

import mxnet as mx
import numpy as np

from ..sketch import Array, norm
from . import library
from .graph import Value, ancestry

_ALWAYS_KEPT = 2  # passes of each key
_MOST_OF_A_KEY = {"value": 24, "block": 1}
_MOST_BYTES = 24_000_000  # beyond which a later pass leaves only its norms, unless the host wants it
_MOST_ENTRIES = 20_000


class Tape:
    def __init__(self, folder: str, wanted: Iterable[int], most: int, is_synchronous: bool) -> None:
        """It stops after `most` backward passes. Those in `wanted` are kept whole, however large."""
        self._is_synchronous = is_synchronous
        self._written_once: Set[Tuple[str, ...]] = set()
        self._troubles: Set[Tuple[str, bool]] = set()
        self._most = dict(_MOST_OF_A_KEY, gradient=most)
        self._folder, self._wanted = folder, set(wanted)
        self._index = os.open(os.path.join(folder, "tape.jsonl"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._owner = os.getpid(), threading.get_ident()
        self._counts: Dict[str, int] = collections.Counter()
        self._entries = self._bytes = self._attempts = 0
        self._is_paused = False

    @property
    def is_on(self) -> bool:
        """Not in a data loader or in a custom operator's thread, where reading an array can deadlock."""
        is_owner = self._owner == (os.getpid(), threading.get_ident())
        return is_owner and not self._is_paused and self.has_room("gradient", "")

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        was_paused, self._is_paused = self._is_paused, True
        try:
            yield
        finally:
            self._is_paused = was_paused

    @contextlib.contextmanager
    def guarding(self, what: str) -> Iterator[None]:
        """What goes wrong in the kit's own part of a hook is noted, and the run goes on."""
        try:
            yield
        except Exception as error:
            # An operator's error is raised once, at the next read, which may be the kit's.
            is_mxnet_error = isinstance(error, mx.base.MXNetError)
            if (what, is_mxnet_error) not in self._troubles:
                self._troubles.add((what, is_mxnet_error))
                with contextlib.suppress(OSError):  # the trouble may be a full disk
                    self.write("trouble", what=what, error=_summary(error), is_mxnet_error=is_mxnet_error)

    @contextlib.contextmanager
    def observing(self, what: str) -> Iterator[None]:
        """Guarded, and with the kit's own calls left off the tape."""
        with self.paused(), self.guarding(what):
            yield

    @contextlib.contextmanager
    def attempting(self, heads: Callable[[], List[Value]], **how: Any) -> Iterator[List[int]]:
        """A synchronous tape writes a call down first and waits for it, so that what stays written is what failed.

        It yields a list for the call's status, since the C library raises nothing.
        """
        status: List[int] = []
        if not self._is_synchronous:
            yield status
            return
        self._attempts += 1
        stem = os.path.join(self._folder, "attempt{:09}".format(self._attempts))
        with self.observing("a call"):
            described = _described(stem, heads(), how)
            with open(stem + ".partial", "w") as file:
                json.dump(described, file)
            os.rename(stem + ".partial", stem + ".json")  # the run may be ended while it writes
        yield status
        if not any(status):
            with self.observing("a call"):
                mx.nd.waitall()
                os.remove(stem + ".json")
                os.remove(stem + ".npz")

    def write(self, event: str, **fields: Any) -> None:
        self._entries += 1
        os.write(self._index, json.dumps(dict(fields, event=event)).encode() + b"\n")

    def write_once(self, event: str, **fields: str) -> None:
        entry = (event, *fields.values())
        if entry not in self._written_once:
            self._written_once.add(entry)
            self.write(event, **fields)

    def has_room(self, role: str, key: str) -> bool:
        is_full = role != "gradient" and self._entries > _MOST_ENTRIES
        return not is_full and self._counts[role + key] < self._most[role]

    def add_pass(self, role: str, key: str, heads: List[Value], **how: Any) -> Optional[int]:
        """A pass is the graph behind some values. `key` and its turn find the same pass on another tape."""
        nodes, leaves, _ = ancestry(heads)
        if not nodes or not self.has_room(role, key):
            return None
        number, turn = self._entries, self._counts[role + key]
        self._counts[role + key] += 1
        entry: Dict[str, Any] = dict(number=number, role=role, key=key, turn=turn)
        entry["inputs"] = norms(leaf.array for leaf in leaves)
        is_wanted = role == "gradient" and turn in self._wanted
        if is_wanted or turn < _ALWAYS_KEPT or self._bytes < _MOST_BYTES:
            self._bytes += sum(leaf.array.nbytes for leaf in leaves) + 1000 * len(nodes)
            entry["graph"] = _described(os.path.join(self._folder, str(number)), heads, how)
        for node in nodes:
            node.is_taped = True
        for leaf in leaves:
            if leaf.hidden:
                self.write_once("left_out", op=leaf.maker)
        self.write("pass", **entry)
        return number

    def add_outcome(
        self, number: Optional[int], outputs: Iterable[Array], gradients: Iterable[Array] = ()
    ) -> None:
        if number is not None:
            self.write("outcome", number=number, outputs=norms(outputs), gradients=norms(gradients))


def _summary(error: Exception) -> str:
    """An MXNetError's first line may be its C++ traceback's, or hold the time."""
    text = "" if isinstance(error, mx.base.MXNetError) else str(error).partition("\n")[0][:100]
    return ": ".join(filter(None, (type(error).__name__, text)))


def _described(stem: str, heads: List[Value], how: Dict[str, Any]) -> Dict[str, Any]:
    """The graph behind these values. Its leaves go into a file."""
    nodes, leaves, heads = ancestry(heads)
    np.savez(stem + ".npz", **{leaf.name: leaf.array for leaf in leaves})
    runs = [node.run for node in nodes]
    return dict(
        next((run for run in runs if run["mode"] != "imperative"), runs[-1]),
        operators=[
            dict(node.facts, inputs=[value.name for value in node.inputs], outputs=node.output_names)
            for node in nodes
        ],
        leaves={leaf.name: {"grad": leaf.grad, "storage": leaf.storage} for leaf in leaves},
        heads=[head.name for head in heads if head.node],
        numpy=library.is_numpy_mode(),
        **how,
    )


def norms(arrays: Iterable[Array]) -> List[float]:
    """Sorted, since two releases may list the same tensors in another order. -1 is for one that is not finite."""
    return sorted(size if np.isfinite(size) else -1.0 for size in (norm([array]) for array in arrays))
