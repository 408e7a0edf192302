"""Checking one stack with no other to compare it with: by finite differences, by NumPy, and against itself."""

from collections.abc import Iterator
from dataclasses import replace

from repro_kit.investigate.explain.causes.failure import failing_part
from repro_kit.investigate.explain.causes.fault import Fault, cut_down
from repro_kit.investigate.explain.tape import Tape
from repro_kit.operators.codegen import trial_of
from repro_kit.operators.gradcheck import differentiable, gradcheck
from repro_kit.operators.graph import Graph, Operator, Replayable, Tensors, Updates
from repro_kit.operators.numpy_operators import numpy_forward
from repro_kit.operators.numpy_optimizers import numpy_updates
from repro_kit.operators.oracles import Sides, in_float64, variants_of
from repro_kit.operators.replay import ABORTED
from repro_kit.operators.shrink import Shrunk, distinct_operators
from repro_kit.operators.sides import (
    Mismatch,
    Side,
    Test,
    disagreement,
    first_mismatch,
    largest,
    last_phase,
)
from repro_kit.operators.synthetic import synthetic_leaves

_ALARMING = 1e-2  # as a share of the value. Far above rounding, since nothing else says that the run is ill
_MOST_GRADIENT_PASSES, _MOST_VALUE_PASSES = 50, 100


class SingleStackCheck:
    def __init__(self, label: str, sides: Sides) -> None:
        """The side with that label is checked. A fault is then weighed on all of them."""
        self._label, self._side, self._sides = label, sides[label], sides
        self.checked: set[str] = set()  # the names of operators and optimizers
        self.unreplayable: set[str] = set()  # those of the passes that could not be replayed
        self.refusing: Operator | None = None  # one that raised in the run, and does so alone

    def find(self, tape: Tape) -> Fault | None:
        for case, test, values in self._checks(tape):
            if mismatch := test(case):
                fault = cut_down(Shrunk(case, mismatch), test, values, self._sides)
                if fault.evidence.wrong in (self._label, "both") or self._is_undecided_fault(fault, test):
                    return fault
        return None

    def _abort(self, case: Replayable) -> Mismatch | None:
        if self._side.compute(case).error != ABORTED:
            return None
        return Mismatch(last_phase(case), error=ABORTED, is_their_error=self._label == "good")

    def _is_undecided_fault(self, fault: Fault, test: Test) -> bool:
        """A build may break a tie in two ways. A fault shows on values that have none."""
        graph = fault.smallest.case
        if fault.evidence.wrong or not fault.evidence.source or not isinstance(graph, Graph):
            return False
        plain = {name: next(synthetic_leaves(graph, name)) for name in graph.leaves}
        return test(replace(graph, leaves=plain)) is not None

    def _checks(self, tape: Tape) -> Iterator[tuple[Replayable, Test, Tensors | None]]:
        side, seen = self._side, set[object]()
        for graph in (failing_part(side, each.graph()) for each in tape.failures):
            if len(graph.operators) == 1 and side.compute(graph).error.startswith("MXNetError"):
                self.refusing = self.refusing or graph.operators[0]
            yield graph, self._abort, side.every_value(graph)
        passes = (
            tape.distinct("gradient")[:_MOST_GRADIENT_PASSES] + tape.distinct("value")[:_MOST_VALUE_PASSES]
        )
        for each in passes:
            graph = each.graph()
            if not (values := side.every_value(graph)):
                self.unreplayable.update(graph.names)
                continue
            self.checked.update(graph.names)
            plain = graph if graph.mode == "symbol" else graph.imperative()
            reached = graph.reached()
            for isolated in distinct_operators(replace(plain, used_buffers=True), values, seen):
                yield isolated.forward_only(), _wrong_value(side), None
                if reached.intersection(isolated.heads):
                    yield isolated, gradcheck(side), None
            used = differentiable(graph)
            leaves = {
                n: leaf if n in used else replace(leaf, grad="null") for n, leaf in graph.leaves.items()
            }
            later = replace(graph, leaves=leaves).in_mid_training()
            later = replace(later, backward_training=later.training) if later.mixes_modes else later
            is_one_plain_call = graph.mode == "imperative" and not graph.differentiated
            for variant in variants_of(side, graph if is_one_plain_call else later):
                yield graph if is_one_plain_call else later, _unlike_itself(side, variant.side), values
        for case in tape.optimizer_cases():
            settings = {name: value for name, value in case.settings.items() if name not in ("wd", "epsilon")}
            steady = replace(case, settings=settings, rates=(0.1,) * len(case.rates))
            if numpy_updates(steady) is not None:
                self.checked.add(case.optimizer)
                yield steady, _wrong_value(side), None


def _unlike_itself(side: Side, other_way: Side) -> Test:
    """An abort in the other way is not the run's fault."""
    differs = disagreement(side, other_way, _ALARMING)
    return lambda case: found if (found := differs(case)) and not found.is_their_error else None


def _wrong_value(side: Side) -> Test:
    """Against NumPy, or where the kit has no formula for an operator, against the same build in float64."""

    def test(case: Replayable) -> Mismatch | None:
        if isinstance(case, Updates):
            weight = numpy_updates(case)
            right = None if weight is None else dict.fromkeys(trial_of(case).reads, weight)
            return first_mismatch(case, side.compute(case).values, right, _ALARMING) if right else None
        if any(operator.has_no_gradient for operator in case.operators):
            return None
        by_numpy = numpy_forward(case)
        theirs = by_numpy or in_float64(side).side.compute(case).values
        if not theirs:
            return None
        ours = side.compute(case).values
        shaped = {key: theirs[key].reshape(v.shape) for key, v in ours.items() if theirs[key].size == v.size}
        found = first_mismatch(case, ours, shaped, _ALARMING)
        # Large inputs that cancel leave their rounding in a small result.
        inputs = largest(*(leaf.values for leaf in case.leaves.values()))
        if found and found.gap * (largest(found.ours, found.theirs) or 1) < 1e-4 * max(inputs, inputs**2):
            return None
        if found and not by_numpy:  # float32 may just be too narrow for these values
            plain = replace(case, leaves={name: next(synthetic_leaves(case, name)) for name in case.leaves})
            return found if _unlike_itself(side, in_float64(side).side)(plain) else None
        return found

    return test
