"""Cutting a case down. Each way to shrink is a small function from a case to smaller ones, coarse to fine."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from repro_kit.operators.codegen import public_call, trial_of
from repro_kit.operators.graph import NEUTRAL, Graph, Leaf, Operator, Replayable, Tensors, Updates
from repro_kit.operators.shapes import smaller_shapes
from repro_kit.operators.sides import Mismatch, Test, distances, largest
from repro_kit.operators.synthetic import synthetic_leaves

# Of each stage. The count is the limit that is meant, so that a busy machine gives the same answer.
_MOST_TRIALS, _MOST_SECONDS = 300, 120
_MANY_INPUTS = 8  # beyond which two inputs are tried as one
_FEW = 4  # operators


@dataclass(frozen=True)
class Shrunk:
    case: Replayable
    mismatch: Mismatch


class _Shrinker:
    def __init__(self, start: Shrunk, test: Test) -> None:
        self.best, self._first, self._test = start, start.mismatch, test
        self._failed: set[object] = set()
        self._trials = 0

    @property
    def graph(self) -> Graph:
        assert isinstance(self.best.case, Graph)
        return self.best.case

    def accepts(self, case: Replayable, *, only_if_unchanged: bool = False) -> bool:
        if isinstance(case, Graph) and not case.heads:
            return False
        key = _identity(case)
        if key in self._failed or key == _identity(self.best.case):
            return False
        self._trials += 1
        found = self._test(case)
        if (
            not found
            or not found.is_like(self._first)
            or (only_if_unchanged and not self._is_unchanged(found))
        ):
            self._failed.add(key)
            return False
        self.best = Shrunk(case, found)
        if self._first.error and not found.error:
            self._first = found
        return True

    def _is_unchanged(self, found: Mismatch) -> bool:
        before = self.best.mismatch
        return all(
            now.shape == then.shape and distances(now, then).max(initial=0) <= 1e-3 * largest(then)
            for now, then in ((found.ours, before.ours), (found.theirs, before.theirs))
        )

    def allowance(self) -> Callable[[], bool]:
        last_trial, deadline = self._trials + _MOST_TRIALS, time.monotonic() + _MOST_SECONDS
        return lambda: self._trials < last_trial and time.monotonic() < deadline

    def exhaust(self, *ways: Callable[[Any], Iterable[Replayable]], only_if_unchanged: bool = False) -> None:
        """Until none of them gives a smaller case that still shows it, or its allowance is spent."""
        may_go_on = self.allowance()
        while True:
            smaller = (case for way in ways for case in way(self.best.case))
            in_time = itertools.takewhile(lambda _: may_go_on(), smaller)
            if not any(self.accepts(case, only_if_unchanged=only_if_unchanged) for case in in_time):
                return


def _identity(case: Replayable) -> object:
    trial = trial_of(case)
    return trial.source, tuple((each.shape, hash(each.tobytes())) for each in trial.given.values())


def shrink(start: Shrunk, test: Test, values: Tensors | None) -> list[Shrunk]:
    """The case after each stage, the smallest last. `values` are those between a graph's operators."""
    shrinker = _Shrinker(start, test)
    if isinstance(start.case, Updates):
        shrinker.exhaust(_plainer_updates)
        return [shrinker.best]
    shrinker.accepts(shrinker.graph.without_defaults())
    shrinker.exhaust(_plainer_execution)
    if shrinker.graph.mode == "hybridized" and len(shrinker.graph.operators) > 1:
        # MXNet runs a cached op of one or two operators imperatively, unless it is told not to.
        shrinker.accepts(replace(shrinker.graph, flags={**shrinker.graph.flags, "inline_limit": "0"}))
    if values:
        shrinker.exhaust(partial(_one_operator, values=values))
        shrinker.exhaust(partial(_fewer_operators, values=values), partial(_bypassed, values=values))
        shrinker.exhaust(partial(_neutral_neighbours, values=values))
    shrinker.exhaust(_plainer_execution, _fewer_inputs)
    stages = [shrinker.best]
    for least in (2, 1):  # an axis of 1 has faults of its own, so the case before it is kept too
        shrinker.exhaust(partial(smaller_shapes, least=least))
        shrinker.exhaust(_publicly_spelled, _fewer_attributes, only_if_unchanged=True)
        _synthesize_values(shrinker)
        shrinker.exhaust(_plainer_execution, _clean_buffers, _unweighted)
        stages.append(shrinker.best)
    return stages


def _plainer_updates(case: Updates) -> Iterator[Updates]:
    if case.devices > 1:
        yield from (replace(case, devices=count) for count in range(1, min(3, case.devices)))
    if len(set(case.rates)) > 1:
        yield replace(case, rates=(0.1,) * len(case.rates))
    for name in case.settings:
        others = {key: value for key, value in case.settings.items() if key != name}
        yield replace(case, settings=others, scale=1.0)
        yield replace(case, settings=others)
    yield from (replace(case, rates=case.rates[:count]) for count in range(1, len(case.rates)))
    yield from (replace(case, size=size) for size in range(1, case.size))


def _plainer_execution(graph: Graph) -> Iterator[Graph]:
    if graph.backward_training is not None:
        yield graph.forward_only()
    if graph.earlier:
        yield replace(graph, earlier=())
        yield from (replace(graph, earlier=(call,)) for call in graph.earlier if len(graph.earlier) > 1)
    if graph.mode != "imperative":
        yield graph.imperative()
    for flag in graph.flags:
        yield replace(graph, flags={name: value for name, value in graph.flags.items() if name != flag})
    if graph.differentiated and not (graph.training and graph.backward_training):
        yield replace(graph, training=True, backward_training=True)
    if graph.training and not graph.differentiated:
        yield replace(graph, training=False)


def distinct_operators(graph: Graph, values: Tensors, seen: set[object] | None = None) -> Iterator[Graph]:
    """Each operator alone with its real inputs. Repeats are left out, unless their values are of another kind."""
    seen = set() if seen is None else seen
    requiring_grad = graph.requiring_grad() & graph.reached()
    for operator in graph.operators:
        kinds = [
            (
                values[name].shape,
                name in requiring_grad,
                bool((values[name] == 0).any()),
                largest(values[name]) > 50,
            )
            for name in operator.inputs
        ]
        if (key := (operator.op, str(operator.attributes), str(kinds))) not in seen:
            seen.add(key)
            yield graph.part([operator], values)


def _one_operator(graph: Graph, values: Tensors) -> Iterator[Graph]:
    return distinct_operators(graph, values) if len(graph.operators) > 1 else iter(())


def _fewer_operators(graph: Graph, values: Tensors) -> Iterator[Graph]:
    """Without all those of one name, then without a half, a quarter and so on."""
    operators = graph.operators
    for name in dict.fromkeys(graph.names) if len(set(graph.names)) > 1 else ():
        yield graph.part([each for each in operators if each.name != name], values)
    length = len(operators) // 2
    while length:
        for start in reversed(range(0, len(operators), length)):
            yield graph.part(operators[:start] + operators[start + length :], values)
        length //= 2


def _bypassed(graph: Graph, values: Tensors) -> Iterator[Graph]:
    for operator in graph.operators:
        for name in operator.inputs:
            if len(operator.outputs) == 1 and values[name].shape == values[operator.outputs[0]].shape:
                yield graph.rewired(operator.outputs[0], name)


def _neutral_neighbours(graph: Graph, values: Tensors) -> Iterator[Graph]:
    """A fault in the reuse of memory needs operators around its own, but any will do."""
    if len(graph.operators) > _FEW or len(graph.original_operators) < 2:
        return
    used, requiring_grad = (
        {name for operator in graph.operators for name in operator.inputs},
        graph.requiring_grad(),
    )
    for position, operator in enumerate(graph.operators):
        output, made = operator.outputs[0], [name for name in operator.inputs if name not in graph.leaves]
        if operator.op == NEUTRAL or len(operator.outputs) > 1:
            continue
        neutral = vars(
            Operator(NEUTRAL, tuple(made), operator.outputs, {"scalar": "2"}, ("data",), is_public=True)
        )
        if not made:
            half = Leaf(values[output] / 2, "write" if output in requiring_grad else "null")
            fed = replace(graph, leaves={**graph.leaves, f"{output}_half": half})
            yield fed.with_operator(position, **neutral | {"inputs": (f"{output}_half",)}).pruned()
        elif len(made) == 1 and output not in used:
            yield graph.with_operator(position, **neutral).pruned()


def _fewer_inputs(graph: Graph) -> Iterator[Graph]:
    wanted = graph.differentiated
    for name in wanted if len(wanted) > 1 else ():
        leaves = {n: leaf if n == name else replace(leaf, grad="null") for n, leaf in graph.leaves.items()}
        yield replace(graph, leaves=leaves)
    yield from (graph.with_leaf(name, grad="null") for name in wanted if len(wanted) > 2)
    for name, leaf in graph.leaves.items():
        if leaf.grad == "add":
            yield graph.with_leaf(name, grad="write")
        if leaf.storage != "default":
            yield graph.with_leaf(name, storage="default")
    for head in graph.heads if len(graph.heads) > 1 else ():
        yield replace(graph, heads=tuple(name for name in graph.heads if name != head)).pruned()
    for position, operator in enumerate(graph.operators):
        if operator.argument(len(operator.inputs) - 1) == "bias":
            unbiased = {**operator.own_attributes, "no_bias": "True"}
            yield graph.with_operator(
                position, inputs=operator.inputs[:-1], attributes=unbiased, defaults=()
            ).pruned()
    takers = {name: (each.op, at) for each in graph.operators for at, name in enumerate(each.inputs)}
    for (one, leaf), (other, twin) in (
        itertools.combinations(graph.leaves.items(), 2) if len(graph.leaves) > _MANY_INPUTS else ()
    ):
        if (leaf.values.shape, leaf.grad, takers[one]) == (twin.values.shape, twin.grad, takers[other]):
            yield graph.rewired(other, one)


def _fewer_attributes(graph: Graph) -> Iterator[Graph]:
    for position, operator in enumerate(graph.operators):
        for dropped in (name for name in operator.attributes if name not in ("scalar", "subscripts")):
            others = {name: text for name, text in operator.attributes.items() if name != dropped}
            yield graph.with_operator(position, attributes=others)


def _publicly_spelled(graph: Graph) -> Iterator[Graph]:
    for position, operator in enumerate(graph.operators):
        with contextlib.suppress(KeyError, IndexError):
            if not operator.is_public and public_call(operator, "F", list(operator.inputs)):
                yield graph.with_operator(position, is_public=True)


def _clean_buffers(graph: Graph) -> Iterator[Graph]:
    """Not where an earlier step has added to one, since the right value would then be a sum."""
    if graph.used_buffers and not (
        graph.earlier and any(leaf.grad == "add" for leaf in graph.leaves.values())
    ):
        yield replace(graph, used_buffers=False)


def _unweighted(graph: Graph) -> Iterator[Graph]:
    if graph.weighted and graph.differentiated:
        yield replace(graph, weighted=False)


def _synthesize_values(shrinker: _Shrinker) -> None:
    graph = shrinker.graph
    plainest = {
        name: leaf if leaf.recipe else next(synthetic_leaves(graph, name))
        for name, leaf in graph.leaves.items()
    }
    if all(leaf.recipe for leaf in graph.leaves.values()) or shrinker.accepts(
        replace(graph, leaves=plainest)
    ):
        return
    may_go_on = shrinker.allowance()
    for name in [name for name, leaf in graph.leaves.items() if not leaf.recipe]:
        for leaf in synthetic_leaves(shrinker.graph, name):
            if not may_go_on():
                return
            if shrinker.accepts(replace(shrinker.graph, leaves={**shrinker.graph.leaves, name: leaf})):
                break
