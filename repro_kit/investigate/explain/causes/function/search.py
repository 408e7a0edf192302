"""From two neighbouring releases to the functions that make the difference, and a patch for the user's own."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from repro_kit.experiment.baselines import runs_beside
from repro_kit.investigate.explain.causes.function.calls import Calls, record_calls
from repro_kit.investigate.explain.causes.function.changes import Change, Changes
from repro_kit.investigate.explain.causes.function.diff import diff_of, edits_of
from repro_kit.investigate.explain.causes.function.fewest import Search
from repro_kit.investigate.explain.causes.function.findings import (
    AvoidedByFunctions,
    ChangedFunctions,
    FunctionFinding,
    FunctionLeads,
    Neighbours,
    SoFar,
)
from repro_kit.investigate.explain.causes.function.source import Definition
from repro_kit.investigate.explain.causes.function.trials import Judge, Trials
from repro_kit.investigate.explain.session import Session
from repro_kit.record.determinism import Determinism
from repro_kit.record.recording import Recording
from repro_kit.runs.plan import Plan
from repro_kit.runs.train import Kept

_MOST_GUESSES = 2


@dataclass(frozen=True)
class FunctionSearch:
    package: str  # mxnet or gluonnlp
    judge: Judge
    kept: Kept
    determinism: Determinism | None  # of the runs that were judged
    places: Sequence[str]  # that the operators point at, such as mxnet/gluon/loss.py:470
    session: Session
    tell: Callable[[SoFar], None]
    _recorded: dict[str, tuple[Recording, Calls | None]] = field(default_factory=dict)  # by release
    _made: dict[tuple[str, str], Trials] = field(default_factory=dict)

    def find(self, own: Plan, failing: Plan, healthy: Plan) -> FunctionFinding | None:
        """`failing` and `healthy` are the neighbours. `own` is the user's release, which may be further off."""
        trials = self._trials(failing, healthy, "Exchanging functions")
        if not trials:
            return None
        changes = trials.changes
        releases = Neighbours(self.package, changes.ours.release, changes.theirs.release)

        def tell(chosen: Collection[Change], is_a_cure: bool = True) -> None:
            in_order = self._likeliest_first([each for each in changes.candidates if each in chosen], changes)
            self.tell(SoFar(releases, [each.name for each in in_order], is_a_cure))

        if changes.candidates:
            tell(changes.candidates, is_a_cure=False)
        cure = self._fewest(replace(trials, on_cure=tell), [])
        is_own = own.spec == failing.spec
        patch = trials.confirmed_patch(cure) if cure and is_own else None
        if not cure or (is_own and not patch):  # a fault that comes and goes can seem cured
            return self._leads(trials, releases)
        essential = self._search(replace(trials, most=math.inf)).essential(cure)
        chosen = sorted(self._likeliest_first(cure, changes), key=lambda each: each not in essential)
        found = ChangedFunctions(
            releases,
            [each.name for each in chosen],
            [each.name for each in chosen if essential and each not in essential],
            chosen[0].home.module.file,
            diff_of(chosen, changes),
            _users_line(chosen, changes),
            len(changes.candidates),
            patch or self._patch_for(own, healthy, chosen),
            *edits_of(chosen, changes),
        )
        return AvoidedByFunctions(found) if self._is_harmless(chosen, healthy, failing) else found

    def _trials(self, plan: Plan, donor: Plan, purpose: str) -> Trials | None:
        plans = {self._release_of(each): each for each in (plan, donor)}
        if new := {release: each for release, each in plans.items() if release not in self._recorded}:
            self.session.listener.progress("search", "Recording the functions that the run calls")
            for each in new.values():  # one download at a time
                each.stack(self.session.listener)
            with runs_beside(plan.runs_at_once, self.session.listener) as pool:
                self._recorded.update(zip(new, pool.map(self._record, new.values()), strict=True))
        (run, ours), (_, theirs) = (self._recorded[self._release_of(each)] for each in (plan, donor))
        if not (ours and theirs):
            return None
        pair = self._release_of(plan), self._release_of(donor)
        if pair not in self._made:
            self._made[pair] = Trials(
                plan, run, Changes(ours, theirs), self.judge, self.kept, self.session.listener, purpose
            )
        return self._made[pair]

    def _release_of(self, plan: Plan) -> str:
        return str(getattr(plan.spec, self.package))

    def _record(self, plan: Plan) -> tuple[Recording, Calls | None]:
        return record_calls(plan, self.package, self.determinism, self.session.folder, self.session.listener)

    @staticmethod
    def _search(trials: Trials) -> Search[Change]:
        return Search(trials, lambda each: each.home.module, lambda each: each.home, trials.changes.completed)

    def _fewest(self, trials: Trials, guess: Sequence[Change]) -> tuple[Change, ...]:
        changes = trials.changes
        portable = [each for each in changes.candidates if not changes.needs_other_compiled_code(each)]
        pointed_at = [(each,) for each in self._pointed_at(changes) if each in portable][:_MOST_GUESSES]
        return self._search(trials).fewest(portable, [tuple(guess)] if guess else pointed_at)

    def _pointed_at(self, changes: Changes) -> list[Change]:
        """By the traceback, the deepest first, and by the lines of the operators that differ."""
        pointed = [*changes.ours.traceback, *self._at_the_places(changes.ours)]
        return list(dict.fromkeys(each for at in pointed for each in changes.candidates if each.ours is at))

    def _at_the_places(self, calls: Calls) -> Iterator[Definition]:
        for file, _, line in (place.rpartition(":") for place in self.places):
            if function := calls.package.definition_at(f"/{file}", int(line or 0)):
                yield function

    def _likeliest_first(self, chosen: Sequence[Change], changes: Changes) -> list[Change]:
        """After those that are pointed at, the later a function first runs, the less it has to do with setting up."""
        pointed_at = [each for each in self._pointed_at(changes) if each in chosen]
        turns: dict[object, int] = {function: turn for turn, function in enumerate(changes.ours.lines)}
        latest_first = sorted(chosen, key=lambda each: -turns.get(each.ours, -1))
        return list(dict.fromkeys([*pointed_at, *latest_first]))

    def _patch_for(self, own: Plan, healthy: Plan, chosen: Sequence[Change]) -> str | None:
        """The user's release may need more of the healthy one's functions than its neighbour does."""
        trials = self._trials(own, healthy, "Making the patch")
        cure = self._fewest(trials, _named_alike(chosen, trials.changes)) if trials else ()
        return trials.confirmed_patch(cure) if trials and cure else None

    def _is_harmless(self, chosen: Sequence[Change], healthy: Plan, failing: Plan) -> bool:
        """Whether the healthy release stays so with the failing one's functions. Then they only lead to the fault."""
        trials = self._trials(healthy, failing, "Exchanging them the other way")
        back = _named_alike(chosen, trials.changes) if trials else []
        return bool(trials and len(back) == len(chosen) and next(trials([tuple(back)])).mark != "broken")

    def _leads(self, trials: Trials, releases: Neighbours) -> FunctionLeads:
        changes = trials.changes
        leads = self._likeliest_first(changes.candidates, changes)
        names = [each.name for each in leads]
        if not (leads and leads[0].ours in changes.ours.traceback):
            return FunctionLeads(releases, names, len(trials.outcomes))
        diff, line = diff_of(leads[:1], changes), _users_line(leads, changes)
        return FunctionLeads(releases, names, len(trials.outcomes), True, diff, line)


def _named_alike(chosen: Sequence[Change], changes: Changes) -> list[Change]:
    names = {each.name for each in chosen}
    return [each for each in changes.candidates if each.name in names]


def _users_line(chosen: Sequence[Change], changes: Changes) -> str:
    """Where the run fails in one of them, or else where it first reaches one."""
    ours, theirs = changes.ours, changes.theirs
    if ours.failing_line and any(each.ours in ours.traceback for each in chosen):
        return ours.failing_line
    for each in chosen:
        for calls, function in ((ours, each.ours), (theirs, each.theirs)):
            if function and calls.lines.get(function):
                return calls.lines[function]
    return ours.failing_line
