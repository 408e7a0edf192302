"""Finding what two sides compute differently, by replaying what their runs did on both."""

from collections.abc import Iterator
from dataclasses import replace

from repro_kit.investigate.explain.causes.fault import Fault, cut_down, values_within
from repro_kit.investigate.explain.tape import Pass, Tape, differing, starts_alike
from repro_kit.operators.graph import Graph, Replayable
from repro_kit.operators.oracles import Sides
from repro_kit.operators.replay import ABORTED, Replayed
from repro_kit.operators.shrink import Shrunk, distinct_operators
from repro_kit.operators.sides import Mismatch, disagreement, on_both

_MOST_GRADIENT_PASSES, _MOST_VALUE_PASSES = 10, 60


class DifferentialCheck:
    def __init__(self, sides: Sides, *, errors: bool) -> None:
        """With `errors`, one side's run ended early, so a case that fails on one side only is what is sought."""
        self._sides = sides
        self._test = disagreement(sides["run"], sides["good"], errors=errors)
        self.count = 0  # of the cases that both sides computed alike
        self.unreplayable = ""  # why one could not be replayed

    def find(self, cases: Iterator[Replayable]) -> Fault | None:
        return next(filter(None, map(self._fault_in, cases)), None)

    def find_failure(self, graphs: Iterator[Graph]) -> Fault | None:
        """Their values count for nothing, since a call that failed may be one that draws random numbers."""
        for graph in graphs:
            case, _ = self._replayable(graph)
            if (mismatch := self._test(case)) and mismatch.error:
                return self._cut_down(case, mismatch)
        return None

    def _cut_down(self, case: Replayable, mismatch: Mismatch) -> Fault:
        values = values_within(case, self._sides) if isinstance(case, Graph) else None
        return cut_down(Shrunk(case, mismatch), self._test, values, self._sides)

    def _replayable(self, case: Replayable) -> tuple[Replayable, tuple[Replayed, Replayed]]:
        """In a spelling that both releases know, if there is one, and with what each side makes of it."""
        outcomes = on_both(self._sides["run"], self._sides["good"], case)
        if isinstance(case, Graph) and any(each.error not in ("", ABORTED) for each in outcomes):
            for plainer in (case.without_defaults(), case.without_defaults().without_aliases()):
                again = on_both(self._sides["run"], self._sides["good"], plainer)
                if all(each.error in ("", ABORTED) for each in again):
                    return plainer, again
        return case, outcomes

    def _fault_in(self, case: Replayable) -> Fault | None:
        case, outcomes = self._replayable(case)
        # A fault that needs a past shows there for certain, and on a first call only by luck.
        for way in [case.in_mid_training(), case] if isinstance(case, Graph) else [case]:
            if mismatch := self._test(way):
                return self._cut_down(way, mismatch)
        if not (error := outcomes[0].error or outcomes[1].error):
            self.count += 1
            return None
        self.unreplayable = self.unreplayable or error
        # One side lacks an operator or a flag, and the fault may be in the rest.
        if (
            isinstance(case, Graph)
            and len(case.operators) > 1
            and (values := values_within(case, self._sides))
        ):
            for isolated in distinct_operators(
                replace(case.without_defaults().imperative(), used_buffers=True), values
            ):
                if mismatch := self._test(isolated):
                    return cut_down(Shrunk(isolated, mismatch), self._test, None, self._sides)
        return None


def likely_cases(ours: Tape, theirs: Tape) -> Iterator[Replayable]:
    """First what gave other results from the same start, then the optimizer, then whatever else was done."""
    played: set[int] = set()

    def graphs(*passes: Pass) -> Iterator[Graph]:
        for each in passes:
            if each.described and id(each) not in played:
                played.add(id(each))
                yield each.graph()

    first = next(differing(ours, theirs, "gradient"), None)
    alike = [pair for pair in differing(ours, theirs, "value") if starts_alike(*pair)][:8]
    alike += [first] if first and starts_alike(*first) else []
    for pair in sorted(alike, key=lambda pair: int(pair[0].file.stem)):
        yield from graphs(*_unlike(*pair))
    yield from ours.optimizer_cases()
    if first:
        before = [each for each in ours.of("gradient") if each.turn == first[0].turn - 1]
        yield from graphs(*before, *_unlike(*first))
    yield from graphs(*ours.of("gradient")[-1:] * (ours.run.status != "finished"))
    for tape in (ours, theirs):
        if tape is ours or not ours.passes or ours.run.status != "finished" or not ours.of("gradient"):
            yield from graphs(
                *tape.distinct("gradient")[:_MOST_GRADIENT_PASSES],
                *tape.distinct("value")[:_MOST_VALUE_PASSES],
            )


def _unlike(one: Pass, other: Pass) -> list[Pass]:
    """Both, unless they are the same graph."""
    shapes = [[op["op"] for op in (each.described or {}).get("operators", ())] for each in (one, other)]
    return [one] if shapes[0] == shapes[1] else [one, other]
