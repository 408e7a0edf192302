"""Rerunning both sides of a comparison with their tensors watched, without hiding the difference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from repro_kit.compare.band import NUDGE
from repro_kit.compare.baseline import Baseline
from repro_kit.compare.points import lay_over
from repro_kit.curves import main_metric
from repro_kit.errors import Unsupported
from repro_kit.events import Listener
from repro_kit.investigate.locate.tensors import TensorGap, measure_gaps
from repro_kit.plan import Plan, make_plan
from repro_kit.programs.interface import Depth
from repro_kit.runs.recording import Recording, Variation
from repro_kit.runs.train import train
from repro_kit.spec import Spec

_NUDGED_RERUNS = 2
_WATCHED_WHOLE = 20  # steps; a longer run is watched only until just after it departs


@dataclass(frozen=True)
class Watched:
    gaps: list[list[TensorGap]]
    steps: Sequence[float]  # the number of each entry of `gaps`
    limit: str  # of the depth that they were watched at
    counts_updates: bool  # and not the steps that a script prints


def watch(run: Recording, baseline: Baseline, listener: Listener, *, is_against: bool) -> Watched:
    """Raises Unsupported, with the reason, where watching cannot show the difference."""
    bad = make_plan(run.spec)
    good = make_plan(baseline.spec if is_against else _on_this_machine(baseline.spec, run.spec), bad.program)
    departs = _departure(run, baseline)
    steps = baseline.curves[str(main_metric(baseline.curves))].x
    enough = max(_WATCHED_WHOLE, 2 + sum(step <= departs for step in steps))
    if enough < len(steps):
        bad, good = bad.changed({"steps": enough}), good.changed({"steps": enough})

    def watched(plan: Plan, depth: Depth, side: str, nudge_seed: int = 0) -> Recording:
        listener.raise_if_stopped()
        listener.progress("search", f"Watching the {depth} of the {side}")
        if depth == "blocks" and plan.spec.hybridize:  # a cached op never calls its blocks
            plan = plan.changed({"hybridize": False})
        nudge = NUDGE[baseline.dtype] if nudge_seed else 0.0
        return train(plan, listener, Variation(nudge, nudge_seed, watch=depth), cached=True)

    for depth, limit in bad.program.depths.items():
        theirs = watched(bad, depth, "failing side")
        if theirs.status != run.status and not (run.status == "timed-out" and theirs.status == "finished"):
            problem = f"Watched, the run ends otherwise: {theirs.problem.rstrip('.') or 'it finishes'}."
            continue
        if not theirs.tensors:
            raise Unsupported("The script never calls Gluon's Trainer.step, which is where tensors are read.")
        # Imperatively it is another run, which must depart as early to be showing the same fault.
        now_departs = _departure(theirs, baseline)
        if now_departs > departs and (depth == "blocks" or math.isinf(now_departs)):
            problem = "Watching hides the difference, as it can where timing or reused memory is at fault."
            continue
        ours = watched(good, depth, "good side")
        if ours.status != "finished" or math.isfinite(_departure(ours, baseline)):
            why = ours.problem.rstrip(".") or "its curve is another"
            problem = (
                f"The good side ({good.spec.stack_name}) does not repeat its baseline when watched: {why}."
            )
            continue
        nudged = [watched(good, depth, "good side, nudged", seed) for seed in range(1, _NUDGED_RERUNS + 1)]
        noise, is_late = [each.tensors for each in nudged], bad.program.nudged_late
        gaps = measure_gaps(theirs.tensors, ours.tensors, noise, baseline.dtype, nudged_late=is_late)
        if printed := _printed_steps(ours):
            return Watched(gaps[: len(printed)], printed[: len(gaps)], limit, False)
        return Watched(gaps, range(1, len(gaps) + 1), limit, True)
    raise Unsupported(problem)


def _on_this_machine(saved: Spec, ours: Spec) -> Spec:
    """A stored baseline names its files as they were where it was made. Their contents were found equal."""
    places = ("workload", "directory", "dataset", "weights", "timeout")
    return replace(saved, **{name: getattr(ours, name) for name in places})


def _departure(run: Recording, baseline: Baseline) -> float:
    """The first training step outside the tolerance, or infinity."""
    metrics = [name for name in baseline.bands if name in run.curves and run.curves[name].split == "train"]
    points = (point for name in metrics for point in lay_over(name, run.curves[name], baseline))
    return min((point.step for point in points if point.is_outside), default=math.inf)


def _printed_steps(run: Recording) -> Sequence[float] | None:
    """The run's own step numbers, if it made one update for each."""
    curve = run.curves[str(main_metric(run.curves))]
    if len(curve.x) == len(run.tensors):
        return curve.x
    if run.spec.steps != len(curve.x) or len(run.tensors) < len(curve.x):
        return None
    # Stopped early, it made some more updates than it has steps, so only the losses can tell.
    losses = [update[0]["norm"] for update in run.tensors if update and update[0]["phase"] == "forward"]
    ratios = [loss / abs(printed) for loss, printed in zip(losses, curve.y, strict=False) if printed]
    return curve.x if ratios and max(ratios) <= 1.001 * min(ratios) else None
