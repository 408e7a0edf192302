"""Runs of one release with some of another's functions. A cure is one by the kit's real verdict."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from repro_kit.compare.noise import baseline_from
from repro_kit.compare.verdict import judge
from repro_kit.core.events import Listener, Silent
from repro_kit.experiment.baselines import runs_beside
from repro_kit.investigate.boundary import Mark
from repro_kit.investigate.explain.causes.function.calls import frames_of
from repro_kit.investigate.explain.causes.function.changes import Change, Changes
from repro_kit.investigate.explain.causes.function.fewest import Outcome
from repro_kit.investigate.explain.causes.function.patch import write_patch
from repro_kit.record.recording import Recording, Variation
from repro_kit.runs.plan import PatchLines, Plan
from repro_kit.runs.process import forking
from repro_kit.runs.train import Kept, train

Judge = Callable[[Plan, Listener], Mark]  # against the comparison's healthy side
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
    most: float = 100  # any later one is not run, and cures nothing
    on_cure: Callable[[frozenset[Change]], None] = lambda smallest: None
    outcomes: dict[frozenset[Change], Outcome] = field(default_factory=dict)

    def __call__(self, sets: Iterable[tuple[Change, ...]]) -> Iterator[Outcome]:
        waiting, at_once = iter(sets), min(_MOST_AT_ONCE, self.plan.runs_at_once)
        for chosen in waiting:
            batch = (
                [chosen] if frozenset(chosen) in self.outcomes else [chosen, *islice(waiting, at_once - 1)]
            )
            new = {frozenset(each): each for each in batch if frozenset(each) not in self.outcomes}
            if new and len(self.outcomes) < self.most:
                self.listener.progress("search", self._progress())
                with runs_beside(at_once, self.listener) as pool:
                    self.outcomes.update(zip(new, pool.map(self._try, new.values()), strict=True))
                if self._smallest_cure:
                    self.on_cure(self._smallest_cure)
            yield from (self.outcomes.get(frozenset(each), Outcome("broken")) for each in batch)

    def confirmed_patch(self, cure: Sequence[Change]) -> str | None:
        """Its trial may have been a fork. What a user gets has also been run in a fresh process."""
        patch = write_patch(cure, self.changes)
        self.listener.progress("search", "Confirming the patch")
        # With a comment more, it is not taken for the trial that has been run.
        plan = replace(self.plan, patch=PatchLines(patch.package, f"{patch.text}# to confirm"))
        with forking(is_on=False):
            mark = self.judge(plan, Silent(self.listener))
        return patch.text if mark == "good" else None

    @property
    def _smallest_cure(self) -> frozenset[Change]:
        cures = (chosen for chosen, outcome in self.outcomes.items() if outcome.mark == "cured")
        return min(cures, key=len, default=frozenset())

    def _progress(self) -> str:
        count, cure = len(self.changes.candidates), len(self._smallest_cure)
        so_far = f"down to {cure} of" if cure else "among"
        return f"{self.purpose}: trial {len(self.outcomes) + 1}, {so_far} the {count} functions that differ"

    def _try(self, chosen: tuple[Change, ...]) -> Outcome:
        """Only a run that ends well, and is not the plain one again, is worth the further runs of a verdict."""
        patch, silent, plain = write_patch(chosen, self.changes), Silent(self.listener), self.plain_run
        plan = replace(self.plan, patch=PatchLines(patch.package, patch.text))
        as_judged = Variation(determinism=plain.determinism)
        run = train(plan, silent, as_judged, cached=True, known_pause=plain.longest_pause, kept=self.kept)
        if _is_alike(run, plain):
            return Outcome("same")
        if run.can_be_a_baseline and self.judge(plan, silent) == "good":
            return Outcome("cured")
        return Outcome("broken", patch.culprit(frames_of(run)))


def _is_alike(run: Recording, plain: Recording) -> bool:
    if _error_of(run) != _error_of(plain):
        return False
    return not plain.can_be_a_baseline or judge(run, baseline_from(plain)).name == "matches"


def _error_of(run: Recording) -> object:
    """Also one that it caught, or that ended only a thread."""
    message = re.sub(r"0x[0-9a-f]+|\d+", "", str(run.ending.detail))
    return run.ending.failure, message, len(run.trace.child_errors), run.trace.error_places
