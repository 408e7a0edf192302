"""Rerunning both sides of a comparison with their tensors watched, without hiding the difference."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from repro_kit.compare.align import align
from repro_kit.compare.curve_gaps import overlay
from repro_kit.compare.noise import baseline_from
from repro_kit.compare.tensor_gaps import TensorGap
from repro_kit.core.curves import main_metric
from repro_kit.core.errors import Unsupported
from repro_kit.core.events import Listener
from repro_kit.core.spec import MAX_STEPS
from repro_kit.experiment.baselines import BaselineRuns
from repro_kit.experiment.saved_maths import on_this_machine
from repro_kit.investigate.reading import step_numbers
from repro_kit.record.baseline import Baseline
from repro_kit.record.recording import Depth, Recording, Variation
from repro_kit.record.trace import MEASURED
from repro_kit.runs.plan import Plan, make_plan

_WATCHED_WHOLE = 20  # steps; a longer run is watched only until just after it departs
_LIMITS: Mapping[Depth, str] = {
    "blocks": "",
    "updates": "Blocks were not watched, since the difference does not show in an imperative run.",
}


@dataclass(frozen=True)
class Watched:
    gaps: list[list[TensorGap]]
    steps: Sequence[float]  # the number of each entry of `gaps`
    limit: str  # of the depth that they were watched at
    counts_updates: bool  # and not the steps that a script prints
    has_every_tensor: bool = True  # if not, those that agree may be missing


def watch(run: Recording, baseline: Baseline, listener: Listener, *, is_against: bool) -> Watched:
    """Raises Unsupported, with the reason, where watching cannot show the difference."""
    if run.spec.is_script and not run.trace.updates:
        raise Unsupported("The script calls none of MXNet's optimizers, which is where tensors are read")
    bad = make_plan(run.spec)
    good = make_plan(baseline.spec if is_against else on_this_machine(baseline.spec, run.spec), bad.program)
    if steps := _steps_worth_watching(run, baseline):
        bad, good = bad.changed({"steps": steps}), good.changed({"steps": steps})
    watcher = _Watcher(run, baseline, bad, good, BaselineRuns(listener, cached=True))
    seen = watcher.at("blocks")
    if isinstance(seen, Unsupported):
        seen = watcher.at("updates")
    if isinstance(seen, Unsupported):
        raise seen
    return seen


@dataclass(frozen=True)
class _Watcher:
    run: Recording
    baseline: Baseline
    bad: Plan
    good: Plan
    runs: BaselineRuns

    def at(self, depth: Depth) -> Watched | Unsupported:
        """The watched runs are judged as any others are, with the noise that a verdict would measure."""
        variation = Variation(determinism=self.run.determinism, watch=depth)
        bad, good = watchable(self.bad, depth), watchable(self.good, depth)
        self._announce(f"Watching the {depth} of the run")
        failing = self.runs.train(bad, variation)
        if failing.status not in (self.run.status, "finished"):
            return Unsupported(f"Watched, the run ends otherwise: {failing.ending}")
        if self._hides_the_difference(failing, depth):
            return Unsupported(
                "Watching hides the difference, as it can where timing or reused memory is at fault"
            )

        self._announce(f"Watching the {depth} of the baseline")
        healthy = self.runs.train(good, variation)
        if not healthy.can_be_a_baseline or math.isfinite(_departure(healthy, self.baseline)):
            why = str(healthy.ending) or "its curve is another"
            return Unsupported(
                f"The baseline ({good.spec.stack_name}) does not repeat itself when watched: {why}"
            )

        self._announce(f"Watching the {depth} of the baseline's reruns")
        dtype = self.baseline.noise.dtype
        gaps = align(
            failing, baseline_from(healthy, self.runs.nudged(good, variation, healthy, dtype), dtype)
        ).tensors
        if depth == "blocks" and bad.spec.is_script and not any(gap.differs for step in gaps for gap in step):
            return Unsupported("No watched tensor differs")
        # A baseline of format 1 did not count its updates.
        if numbers := step_numbers(self.baseline if self.baseline.is_traced else healthy):
            return Watched(gaps[: len(numbers)], numbers[: len(gaps)], _LIMITS[depth], counts_updates=False)
        return Watched(gaps, range(1, len(gaps) + 1), _LIMITS[depth], counts_updates=True)

    def _hides_the_difference(self, watched: Recording, depth: Depth) -> bool:
        has_crashed = self.run.status == "crashed" and self.run.ending.failure != self.baseline.ending.failure
        if has_crashed and watched.status == "finished":
            return True
        departs, now_departs = _departure(self.run, self.baseline), _departure(watched, self.baseline)
        # Imperatively it is another run, which must depart as early to be showing the same fault.
        return now_departs > departs and (depth == "blocks" or math.isinf(now_departs))

    def _announce(self, text: str) -> None:
        self.runs.listener.raise_if_stopped()
        self.runs.listener.progress("search", text)


def watchable(plan: Plan, depth: Depth) -> Plan:
    """A cached op never calls its blocks."""
    if depth == "blocks" and plan.program.flag_may_be_on(plan.spec, "hybridize"):
        return plan.changed({"hybridize": False})
    return plan


def _steps_worth_watching(run: Recording, baseline: Baseline) -> int | None:
    """None for all of them."""
    departs = _departure(run, baseline)
    steps = baseline.curves[str(main_metric(baseline.curves))].x
    until_it_departs = sum(step <= departs for step in steps) if math.isfinite(departs) else 0
    enough = max(_WATCHED_WHOLE, until_it_departs + 2)
    ran_out_of_time = run.spec.is_script and run.trace.is_cut and not run.spec.steps
    return min(enough, MAX_STEPS) if enough < len(steps) or ran_out_of_time else None


def _departure(run: Recording, baseline: Baseline) -> float:
    """The first training step outside the tolerance, or infinity."""
    points = overlay(align(run, baseline).run.curves, baseline, baseline.bands).points
    trained = [point for point in points if point.split != "eval"]
    measured = [point for point in trained if point.metric in MEASURED]
    return min((point.step for point in measured or trained if point.is_outside), default=math.inf)
