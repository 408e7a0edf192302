"""Following a NaN or an infinity back to the call that made it, in a rerun that stops at a known symptom.

It stands in for the tape, and writes no pass. Each call's outputs are read, and a call is remembered only if they
are worse than its inputs. An array is then known by its values, so the trail leads through copies and updates.
The host declares what is written in `investigate/explain/tape_format.py`.
"""

import collections
import contextlib
import os
from typing import Any, Callable, Dict, Iterator, List, Optional

from ..channel import Job
from ..sketch import Array
from .graph import Node, Value, ancestry
from .sites import site
from .tape import Attempt, Tape, described
from .values import FINITE, INFINITE, NAN, Fingerprint, fingerprint, worst_of

_MOST_REMEMBERED = 256  # arrays
_MOST_WRITTEN = 12  # origins


class Origin:
    """A call whose results were worse than its inputs. With no heads, the values came from outside any call."""

    def __init__(self, kind: str, tape: Tape, heads: List[Value], how: Dict[str, Any], worst: int) -> None:
        at = site()
        self.facts = dict(
            kind=kind, is_nan=worst == NAN, update=tape.update, line=at["own_line"] or at["line"]
        )
        self.heads, self.how = heads, how
        self.sources: Dict[str, Origin] = {}  # of the leaves that were not finite


class Watch(Tape):
    keeps_masks = True

    def __init__(self, request: Job) -> None:
        super().__init__(request)
        self._symptom, self._since = request["watch"]["symptom"], request["watch"]["since"]
        self._origins: "collections.OrderedDict[Fingerprint, Origin]" = collections.OrderedDict()
        self._latest: Dict[int, Origin] = {}
        self._spoiled_gradients: Optional[Origin] = None

    @property
    def reads_every_step(self) -> bool:
        """Data is prepared before the first backward pass."""
        return not self.passes or self.passes >= self._since

    def has_room(self, role: str, key: str) -> bool:
        return role == "gradient" and self.reads_every_step

    def add_pass(self, role: str, key: str, heads: List[Value], **how: Any) -> None:
        return None

    @contextlib.contextmanager
    def updating(self, keeps_calls: bool) -> Iterator[List[Any]]:
        """An update's operators are watched like any others."""
        with self.marked_as_updating():
            yield []

    @contextlib.contextmanager
    def attempting(self, heads: Callable[[], List[Value]], **how: Any) -> Iterator[Attempt]:
        attempt, before = Attempt(), []
        with self.observing("a call"):
            before = heads()
        yield attempt
        if before and not attempt.has_failed:
            with self.observing("a call"):
                self._follow(before, how, list(attempt.results()), attempt)

    def _follow(
        self, heads: List[Value], how: Dict[str, Any], results: List[Array], attempt: Attempt
    ) -> None:
        worst, is_backward = worst_of(results), "backward_training" in how
        if worst == FINITE:
            if is_backward:
                self._spoiled_gradients = None
            return
        if is_backward:
            origin = self._spoiled_gradients = self._of_gradients(heads, how, worst, attempt)
        else:
            origin = self._of_outputs(heads, worst, len(results))
        self._remember(results, origin)

    def _of_gradients(self, heads: List[Value], how: Dict[str, Any], worst: int, attempt: Attempt) -> Origin:
        for arriving in attempt.arriving():
            if worst_of([arriving]):
                return self._origin_of(arriving)
        if self._spoiled_gradients and any(leaf.grad == "add" for leaf in ancestry(heads)[1]):
            return self._spoiled_gradients
        return self._new_origin("backward", heads, how, worst)

    def _of_outputs(self, heads: List[Value], worst: int, count: int) -> Origin:
        """An infinity that goes into a whole graph may be a mask, and not the one that comes out."""
        nodes, leaves, _ = ancestry(heads)
        as_bad = [leaf for leaf in leaves if worst_of([leaf.array]) >= worst]
        if as_bad and (worst == NAN or len(nodes) == 1):
            return self._origin_of(as_bad[0].array)
        if len(nodes) == 1:
            heads = _with_outputs(nodes[0], count)
        return self._new_origin("update" if self.is_updating else "forward", heads, {}, worst)

    def _new_origin(self, kind: str, heads: List[Value], how: Dict[str, Any], worst: int) -> Origin:
        origin = Origin(kind, self, heads, how, worst)
        spoiled = [leaf for leaf in ancestry(heads)[1] if worst_of([leaf.array])]
        origin.sources = {leaf.name: self._origin_of(leaf.array) for leaf in spoiled}
        return origin

    def meet_data(self, read: Callable[[], Array]) -> None:
        values = read()
        if worst_of([values]) and fingerprint(values) not in self._origins:
            self._remember([values], Origin("numpy", self, [], {}, worst_of([values])))

    def _remember(self, arrays: List[Array], origin: Origin) -> None:
        for array in arrays:
            worst = worst_of([array])
            if worst:
                self._origins[fingerprint(array)] = self._latest[worst] = origin
        while len(self._origins) > _MOST_REMEMBERED:
            self._origins.popitem(last=False)

    def _origin_of(self, array: Array) -> Origin:
        """A slice, or a sum over devices, has other values. It gets the origin of the latest that was as bad."""
        worst = worst_of([array])
        known = self._origins.get(fingerprint(array)) or self._latest.get(worst)
        if not known and worst == NAN and self.is_updating:
            known = self._latest.get(INFINITE)  # a kvstore has added two of opposite signs
        return known or Origin("unseen", self, [], {}, worst)

    def meet_symptom(self, kind: str, values: Array) -> None:
        """The symptom's own origin is written first."""
        if kind != self._symptom:
            return
        origins = [self._origin_of(values)]
        for number, origin in enumerate(origins):
            fresh = [each for each in dict.fromkeys(origin.sources.values()) if each not in origins]
            origins += fresh[: _MOST_WRITTEN - len(origins)]
            sources = {name: origins.index(each) for name, each in origin.sources.items() if each in origins}
            stem = os.path.join(self.folder, "origin{}".format(number))
            graph = described(stem, origin.heads, origin.how) if ancestry(origin.heads)[0] else None
            self.write("origin", number=number, graph=graph, sources=sources, **origin.facts)
        os._exit(0)


def _with_outputs(node: Node, count: int) -> List[Value]:
    """Their number is known only after the call."""
    again = Node(node.facts, node.inputs, count)
    again.run = node.run
    return again.outputs()
