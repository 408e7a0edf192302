"""Two ways to compute one case, and how their answers differ."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from repro_kit.operators.codegen import GeneratedCode, trial_of
from repro_kit.operators.graph import Graph, Replayable, Tensor, Tensors, Updates
from repro_kit.operators.replay import ABORTED, Replayed, Replayer

SMALLEST_GAP = 2e-4  # between two float32 answers, as a share of the larger
_HALF_PRECISION_GAP = 3e-2
_ROUNDING = 3e-6  # what is left of a sum whose true value is zero


@dataclass(frozen=True)
class Mismatch:
    phase: str  # forward, backward or update
    name: str = ""  # of the output, or of the input whose gradient it is
    gap: float = np.inf
    ours: Tensor = field(default_factory=lambda: np.zeros(0))
    theirs: Tensor = field(default_factory=lambda: np.zeros(0))
    known: Tensor | None = None  # where `theirs` is an estimate, the positions that it has one for
    error: str = ""  # where one side fails, and gives no values
    is_their_error: bool = False
    may_be_silent: bool = False  # the real run did not fail, so the fault can also give wrong values

    @property
    def key(self) -> str:
        return f"{self.phase}:{self.name}"

    @property
    def positions(self) -> Tensor:
        """Where the two differ, the worst first."""
        if self.ours.shape != self.theirs.shape:
            return np.zeros(0, int)
        apart = distances(self.ours, self.theirs).ravel()
        if self.known is not None:
            apart = np.where(self.known.ravel(), apart, 0)
        order = np.argsort(-apart, kind="stable")
        return np.asarray(order[(apart[order] > 0) & (apart[order] >= 0.01 * apart.max(initial=0))])

    def is_like(self, first: Mismatch) -> bool:
        """So that shrinking does not slide to another fault, or down to rounding."""
        if first.may_be_silent and not self.error:  # stray memory either aborts or is read
            return bool(np.isfinite(self.ours if first.is_their_error else self.theirs).all())
        if self.error or first.error:
            kinds = [
                ("".join(c for c in d.error if c.isalpha())[:40], d.is_their_error) for d in (self, first)
            ]
            return kinds[0] == kinds[1]
        is_as_finite = all(
            np.isfinite(now).all() or not np.isfinite(before).all()
            for now, before in ((self.ours, first.ours), (self.theirs, first.theirs))
        )
        return self.phase == first.phase and is_as_finite and self.gap >= min(first.gap / 4, 0.02)


Test = Callable[[Replayable], Mismatch | None]


@dataclass(frozen=True)
class Side:
    replayer: Replayer
    adapt: Callable[[Graph], Graph] = lambda graph: graph
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.replayer.plan.spec.stack_name

    def adapted(self, case: Replayable) -> Replayable:
        return self.adapt(case) if isinstance(case, Graph) else case

    def trial(self, case: Replayable) -> GeneratedCode:
        plan = self.replayer.plan
        return trial_of(self.adapted(case), plan.spec.device or "cpu", is_gluon2=plan.build.number >= (2,))

    def start(self, case: Replayable) -> None:
        self.replayer.start(self.trial(case), self.environment)

    def compute(self, case: Replayable) -> Replayed:
        self.start(case)
        return self.replayer.finish()

    def every_value(self, graph: Graph) -> Tensors | None:
        """What each operator puts out, and the leaves. None if this side cannot run the graph."""
        heads = tuple(name for operator in graph.operators for name in operator.outputs)
        opened = replace(graph.first_call().forward_only(), heads=heads)
        for way in [opened.imperative()] + [opened] * (graph.mode != "imperative"):
            if not (outcome := self.compute(way)).error:
                found = {key.partition(":")[2]: values for key, values in outcome.values.items()}
                return found | {name: leaf.values for name, leaf in graph.leaves.items()}
        return None


def on_both(ours: Side, theirs: Side, case: Replayable) -> tuple[Replayed, Replayed]:
    if ours.replayer is theirs.replayer:
        return ours.compute(case), theirs.compute(case)
    ours.start(case)
    theirs.start(case)
    return ours.replayer.finish(), theirs.replayer.finish()


def disagreement(ours: Side, theirs: Side, least: float = SMALLEST_GAP, *, errors: bool = False) -> Test:
    """It is a difference too that only one of them aborts, or with `errors`, that only one raises."""

    def test(case: Replayable) -> Mismatch | None:
        one, other = on_both(ours, theirs, case)
        if not (one.error or other.error):
            return first_mismatch(case, one.values, other.values, least)
        error = one.error or other.error
        if (one.error and other.error) or not (
            error == ABORTED or (errors and error.startswith("MXNetError"))
        ):
            return None
        return Mismatch(
            last_phase(case), error=error, is_their_error=bool(other.error), may_be_silent=not errors
        )

    return test


def last_phase(case: Replayable) -> str:
    return "update" if isinstance(case, Updates) else "backward" if case.differentiated else "forward"


def distances(one: Tensor, other: Tensor) -> Tensor:
    """Infinite where only one is finite. Two NaNs agree."""
    one, other = one.astype("float64"), other.astype("float64")
    with np.errstate(invalid="ignore"):
        apart = np.nan_to_num(np.abs(one - other), nan=np.inf, posinf=np.inf)
    return np.where((one == other) | (np.isnan(one) & np.isnan(other)), 0.0, apart)


def largest(*tensors: Tensor) -> float:
    sizes = (np.abs(tensor[np.isfinite(tensor)].astype("float64")) for tensor in map(np.atleast_1d, tensors))
    return max((float(each.max(initial=0)) for each in sizes), default=0.0)


def first_mismatch(case: Replayable, ours: Tensors, theirs: Tensors, least: float) -> Mismatch | None:
    """In the earliest phase that has one, the widest."""
    if any(values.dtype == "float16" for values in ours.values()) or (
        isinstance(case, Graph) and any(leaf.values.dtype == "float16" for leaf in case.leaves.values())
    ):
        least = max(least, _HALF_PRECISION_GAP)
    for phase in ("forward", "backward", "update"):
        keys = [key for key in ours if key in theirs and key.startswith(phase)]
        # A gradient whose true value is zero holds the rounding of the others.
        others = min(largest(*(side[key] for key in keys)) for side in (ours, theirs)) * (phase == "backward")
        found = []
        for key in keys:
            one, other = ours[key], theirs[key]
            if one.size != other.size or (one.shape != other.shape and one.size > 1):
                found.append(Mismatch(phase, key.partition(":")[2], np.inf, one, other))
                continue
            other = other.reshape(one.shape)
            start = np.array(case.start if isinstance(case, Updates) else 0.0)
            apart, size = float(distances(one, other).max(initial=0)), largest(one - start, other - start)
            if apart > least * size + _ROUNDING * max(1, others):
                found.append(Mismatch(phase, key.partition(":")[2], apart / (size or 1), one, other))
        if found:
            return max(found, key=lambda mismatch: mismatch.gap)
    return None
