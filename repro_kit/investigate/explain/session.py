"""The runs and the warm workers of one explanation."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from repro_kit import paths
from repro_kit.events import Listener
from repro_kit.experiment.baselines import runs_beside
from repro_kit.investigate.explain.tape import Tape, differing, tape_run
from repro_kit.operators.graph import Graph
from repro_kit.operators.oracles import Sides
from repro_kit.operators.replay import Replayer
from repro_kit.operators.sides import Side
from repro_kit.plan import Plan
from repro_kit.runs.recording import Variation
from repro_kit.spec import CACHED_OP_FLAGS, Spec


@dataclass(frozen=True)
class Session:
    sides: Sides
    folder: Path
    listener: Listener

    def tapes(self, variation: Variation, labels: tuple[str, ...]) -> Mapping[str, Tape]:
        self.listener.progress("search", "Taping the operators that the run calls")
        tapes = self._taped(variation, labels, ())
        first = len(tapes) > 1 and next(differing(tapes["run"], tapes["good"], "gradient"), None)
        if first and not first[0].described:
            tapes = self._taped(variation, labels, (first[0].turn - 1, first[0].turn))
        if failed := tuple(label for label in labels if tapes[label].has_failed):
            self.listener.progress("search", "Taping again, one call at a time, to find the one that fails")
            synchronous = self._taped(variation, failed, (), synchronous=True)
            tapes |= {label: replace(tapes[label], failures=synchronous[label].failures) for label in failed}
        return tapes

    def _taped(
        self,
        variation: Variation,
        labels: tuple[str, ...],
        wanted: tuple[int, ...],
        *,
        synchronous: bool = False,
    ) -> dict[str, Tape]:
        plans = [self.sides[label].replayer.plan for label in labels]
        with runs_beside(min(plan.runs_at_once for plan in plans), self.listener) as pool:
            tapes = pool.map(
                lambda plan: tape_run(
                    plan, variation, self.folder, self.listener, wanted, synchronous=synchronous
                ),
                plans,
            )
            return dict(zip(labels, tapes, strict=True))


@contextmanager
def open_session(run: Plan, good: Plan | None, listener: Listener) -> Iterator[Session]:
    """Its folder is in the kit's cache, the one place that a script's worker really writes to."""
    (parent := paths.home() / "tapes").mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=parent)))
        sides = {"run": Side(stack.enter_context(closing(Replayer(run, folder / "run", listener))))}
        if good:
            sides["good"] = Side(stack.enter_context(closing(Replayer(good, folder / "good", listener))))
        yield Session(sides, folder, listener)


def in_own_modes(sides: Sides) -> Sides | None:
    """Sides that replay a graph with their own cached-op settings. None if they have the same ones."""
    ours, theirs = (sides[label].replayer.plan.spec for label in ("run", "good"))
    if (ours.hybridize, *(getattr(ours, n) for n in CACHED_OP_FLAGS)) == (
        theirs.hybridize,
        *(getattr(theirs, n) for n in CACHED_OP_FLAGS),
    ):
        return None
    return {"run": _in_mode(sides["run"], ours, theirs), "good": _in_mode(sides["good"], theirs, ours)}


def _in_mode(side: Side, own: Spec, other: Spec) -> Side:
    unlike = [name for name in CACHED_OP_FLAGS if getattr(own, name) != getattr(other, name)]
    dropped = [name for name in unlike if getattr(own, name) is False or name in other.cached_op_flags]

    def adapt(graph: Graph) -> Graph:
        if graph.mode != "hybridized":
            return graph
        if own.hybridize is False:
            return graph.imperative()
        flags = {name: value for name, value in graph.flags.items() if name not in dropped}
        if "static_alloc" in dropped:
            flags.pop("static_shape", None)
        return replace(
            graph, flags=flags | {n: str(v) for n, v in own.cached_op_flags.items() if n in unlike}
        )

    return replace(side, adapt=adapt)
