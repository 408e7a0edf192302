"""Adding a workaround and suspects to an explanation."""

from dataclasses import dataclass, replace

from repro_kit.core.spec import SETTINGS, Spec
from repro_kit.experiment.result import Result
from repro_kit.investigate.comparison import FAILING, PASSING, Comparison
from repro_kit.investigate.explain import wording
from repro_kit.investigate.explain.causes.diagnosis import diagnose_one_stack
from repro_kit.investigate.explain.explanation import with_sentences
from repro_kit.investigate.explain.findings import (
    Cause,
    Change,
    GraphDivergence,
    NoSuspects,
    Reproducer,
    Suspects,
    fault_of,
)
from repro_kit.investigate.explain.leads.suspects import suspect_commits
from repro_kit.investigate.explain.leads.workaround import WorkaroundSearch, as_flags
from repro_kit.investigate.explain.result import Explanation
from repro_kit.investigate.explain.session import Session, open_session
from repro_kit.runs.plan import Plan, make_plan
from repro_kit.stacks.clone import Clone


@dataclass(frozen=True)
class Leads:
    found: Explanation  # so far
    cause: Cause
    reproducer: Reproducer | None
    session: Session
    comparison: Comparison
    judged: Result | None

    def follow(self, clone: Clone | None) -> Explanation:
        found, change = self.found, None
        faulty, good = self._plans()
        search = WorkaroundSearch(
            faulty,
            None if found.wrong == "both" else good,
            self._axis(faulty, good),
            self.reproducer,
            self._is_healthy,
            self.session,
        )
        if found.wrong == "good":
            found = with_sentences(found, wording.NO_WORKAROUND_NEEDED)
        else:
            change = search.find()
            found = with_sentences(found, wording.of_workaround(change))
        if change:
            found = replace(found, workaround=as_flags(change))
        if clone and found.operators:
            suspects = self._suspects(clone, search, change)
            found = with_sentences(found, wording.of_suspects(suspects))
            if isinstance(suspects, Suspects):
                found = replace(found, suspects=suspects.commits)
        return found

    def _plans(self) -> tuple[Plan, Plan | None]:
        """The one that has the fault, and the other."""
        sides = self.session.sides
        if "good" not in sides:
            return sides["run"].plan, None
        if self.found.wrong == "good":
            return sides["good"].plan, sides["run"].plan
        return sides["run"].plan, sides["good"].plan

    def _axis(self, faulty: Plan, good: Plan | None) -> str:
        """Whose releases are tried."""
        if self.reproducer:  # which uses MXNet alone
            return "mxnet"
        if (self.found.line or "").startswith("gluonnlp/"):
            return "gluonnlp"
        if good and good.spec.mxnet == faulty.spec.mxnet and good.spec.gluonnlp != faulty.spec.gluonnlp:
            return "gluonnlp"
        return "mxnet"

    def _is_healthy(self, change: Change) -> bool:
        """A run that departed from its good side has to match it. Any other has to finish and pass the checks."""
        faulty, good = self._plans()
        changed, listener = faulty.spec.changed(change), self.session.listener
        has_departed = self.judged and self.judged.verdict in FAILING
        if good and has_departed and self.found.wrong != "both":
            comparison = _same_good_side(self.comparison, changed, good.spec)
            return comparison.judge(changed, listener).verdict in PASSING
        with open_session(make_plan(changed), None, listener) as session:
            tapes = session.tapes(["run"], self.judged)
            return tapes["run"].run.can_be_a_baseline and not fault_of(diagnose_one_stack(session, tapes))

    def _suspects(
        self, clone: Clone, search: WorkaroundSearch, workaround: Change | None
    ) -> Suspects | NoSuspects:
        axis = search.axis
        if clone.axis != axis:
            return NoSuspects("other_project", axis)
        good_release = getattr(search.good.spec, axis) if search.good else (workaround or {}).get(axis)
        ends = search.boundary(good_release)
        if not ends:
            return NoSuspects("no_good_release", axis)
        words = [*self.found.operators, self.found.block or ""]
        if isinstance(self.cause, GraphDivergence):
            lines = [self.cause.ours[-1].line, self.cause.theirs[-1].line]
            return suspect_commits(clone, ends, None, lines, words)
        return suspect_commits(clone, ends, search.case, [], words)


def _same_good_side(comparison: Comparison, changed: Spec, good: Spec) -> Comparison:
    """A change that is tried on the run must not reach the side that it is judged against."""
    if not comparison.against:
        return comparison
    against = {
        name: getattr(good, name) for name in SETTINGS if getattr(good, name) != getattr(changed, name)
    }
    return replace(comparison, against=against or {"mxnet": good.mxnet})
