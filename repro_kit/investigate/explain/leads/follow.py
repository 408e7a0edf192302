"""Adding a workaround, the release and suspects to an explanation."""

from dataclasses import dataclass, replace

from repro_kit.core.spec import SETTINGS, Spec
from repro_kit.experiment.result import Result
from repro_kit.investigate.boundary import Mark
from repro_kit.investigate.comparison import FAILING, PASSING, Comparison
from repro_kit.investigate.explain import rows, wording
from repro_kit.investigate.explain.causes.diagnosis import diagnose_one_stack
from repro_kit.investigate.explain.explanation import with_rows, with_sentences
from repro_kit.investigate.explain.findings import (
    Boundary,
    Cause,
    Change,
    GraphDivergence,
    NoSuspects,
    Reproducer,
    Suspects,
    Workaround,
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
        found = self.found
        faulty, good = self._plans()
        search = WorkaroundSearch(
            faulty,
            None if found.wrong == "both" else good,
            self._axis(faulty, good),
            self.reproducer,
            self._try_change,
            self.session,
        )
        change = search.find()
        workaround = Workaround(change, "good" if found.wrong == "good" else "run", search.settings_in_vain)
        row = rows.of_workaround(workaround, search.case, self.session.specs)
        found = with_sentences(found, wording.of_workaround(change, faulty.spec))
        found = with_rows(found, workaround=row, patch=rows.patch_of(change))
        if change and workaround.side == "run":  # the flags are for the run's own command
            found = replace(found, workaround=as_flags(change))
        self.session.listener.found(found.to_dict())
        boundaries = search.boundaries(change)
        found = with_rows(found, release=self._release_row(search, boundaries))
        if clone and found.operators:
            suspects = self._suspects(clone, search, boundaries)
            found = with_sentences(found, wording.of_suspects(suspects))
            if isinstance(suspects, Suspects):
                found = replace(found, suspects=suspects.commits)
        return found

    def _release_row(self, search: WorkaroundSearch, boundaries: list[Boundary]) -> str:
        if not boundaries:
            return rows.of_no_release(search.axis, search.bad_releases)
        is_a_fault = bool(self.found.wrong) or rows.is_held_to_the_kits_baseline(self.judged)
        return rows.of_releases(boundaries, search.axis, is_a_fault=is_a_fault)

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

    def _try_change(self, change: Change) -> Mark:
        """A run that departed from its baseline has to match it. Any other has to finish and pass the checks."""
        faulty, good = self._plans()
        changed, listener = faulty.spec.changed(change), self.session.listener
        has_departed = self.judged and self.judged.verdict in FAILING
        # Only an `against` can be turned round, to judge a faulty baseline by the run.
        has_a_good_side = self.found.wrong != "both" and (
            self.found.wrong != "good" or self.comparison.against
        )
        if good and has_departed and has_a_good_side:
            comparison = _same_good_side(self.comparison, changed, good.spec)
            verdict = comparison.judge(changed, listener).verdict
            return "good" if verdict in PASSING else "bad" if verdict in FAILING else "skip"
        with open_session(make_plan(changed), None, listener) as session:
            tapes = session.tapes(["run"], self.judged)
            if fault_of(diagnose_one_stack(session, tapes)):
                return "bad"
            return "good" if tapes["run"].run.can_be_a_baseline else "skip"

    def _suspects(
        self, clone: Clone, search: WorkaroundSearch, boundaries: list[Boundary]
    ) -> Suspects | NoSuspects:
        axis = search.axis
        if clone.axis != axis:
            return NoSuspects("other_project", axis)
        if not boundaries:
            return NoSuspects("no_good_release", axis)
        is_baseline_newer = bool(search.good and search.is_newer(getattr(search.good.spec, axis) or ""))
        boundary = boundaries[-1 if is_baseline_newer else 0]
        ends = boundary.last_good, boundary.first_bad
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
