"""Runs of one release with some of another's functions. Each is a fresh process, and gets the kit's real verdict."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from repro_kit.core.events import Listener, Silent
from repro_kit.experiment.baselines import runs_beside
from repro_kit.investigate.boundary import Mark
from repro_kit.investigate.explain.causes.function.calls import frames_of
from repro_kit.investigate.explain.causes.function.changes import Change, Changes
from repro_kit.investigate.explain.causes.function.fewest import Outcome
from repro_kit.investigate.explain.causes.function.patch import write_patch
from repro_kit.record.recording import Recording
from repro_kit.runs.plan import PatchLines, Plan
from repro_kit.runs.train import Kept, train

Judge = Callable[[Plan, Listener], Mark]  # against the comparison's healthy side
MOST_TRIALS = 80  # for one pair of releases. Any later one is not run, and cures nothing
_MOST_AT_ONCE = 4


@dataclass(frozen=True)
class Trials:
    plan: Plan
    plain_run: Recording  # of that plan
    changes: Changes
    judge: Judge
    kept: Kept
    listener: Listener
    purpose: str  # for the line of progress
    on_cure: Callable[[frozenset[Change]], None] = lambda smallest: None
    outcomes: dict[frozenset[Change], Outcome] = field(default_factory=dict)

    def __call__(self, sets: Iterable[tuple[Change, ...]]) -> Iterator[Outcome]:
        waiting, at_once = iter(sets), min(_MOST_AT_ONCE, self.plan.runs_at_once)
        for chosen in waiting:
            batch = (
                [chosen] if frozenset(chosen) in self.outcomes else [chosen, *islice(waiting, at_once - 1)]
            )
            new = {frozenset(each): each for each in batch if frozenset(each) not in self.outcomes}
            if new and len(self.outcomes) < MOST_TRIALS:
                self.listener.progress("search", self._progress())
                with runs_beside(at_once, self.listener) as pool:
                    self.outcomes.update(zip(new, pool.map(self._try, new.values()), strict=True))
                if self._smallest_cure:
                    self.on_cure(self._smallest_cure)
            yield from (self.outcomes.get(frozenset(each), Outcome("same")) for each in batch)

    @property
    def _smallest_cure(self) -> frozenset[Change]:
        cures = (chosen for chosen, outcome in self.outcomes.items() if outcome.mark == "cured")
        return min(cures, key=len, default=frozenset())

    def _progress(self) -> str:
        count, cure = len(self.changes.candidates), len(self._smallest_cure)
        so_far = f"down to {cure} of" if cure else "among"
        return f"{self.purpose}: trial {len(self.outcomes) + 1}, {so_far} the {count} functions that differ"

    def _try(self, chosen: tuple[Change, ...]) -> Outcome:
        """A run that fails needs no verdict, which would confirm its failure with one more run."""
        patch, silent = write_patch(chosen, self.changes), Silent(self.listener)
        plan = replace(self.plan, patch=PatchLines(patch.package, patch.text))
        pause = self.plain_run.longest_pause
        run = train(plan, silent, cached=True, known_pause=pause, kept=self.kept)
        if run.can_be_a_baseline:
            return Outcome("cured" if self.judge(plan, silent) == "good" else "same")
        if _error_of(run) == _error_of(self.plain_run):
            return Outcome("same")
        return Outcome("broken", patch.culprit(frames_of(run)))


def _error_of(run: Recording) -> object:
    return run.ending.failure, re.sub(r"0x[0-9a-f]+|\d+", "", str(run.ending.detail))
