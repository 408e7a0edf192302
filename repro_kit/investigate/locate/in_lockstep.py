"""The tensors behind a verdict from lockstep. Running free, chaos would move every one of them.

That verdict has compared each gradient and each update already. Blocks are watched, in lockstep again, only where
the loss itself is off.
"""

from collections.abc import Sequence
from dataclasses import replace

from repro_kit.compare.curve_gaps import lay_over
from repro_kit.compare.tensor_gaps import TensorGap
from repro_kit.compare.tolerance import Level
from repro_kit.compare.weights import paired_names
from repro_kit.core.errors import Unsupported
from repro_kit.core.events import Listener
from repro_kit.core.spec import MAX_STEPS
from repro_kit.experiment.baselines import BaselineRuns
from repro_kit.experiment.lockstep import train_in_lockstep
from repro_kit.experiment.result import Result
from repro_kit.investigate.locate.watching import Watched, watchable
from repro_kit.investigate.reading import first_bad_update, step_numbers
from repro_kit.record.recording import Variation
from repro_kit.record.trace import LOSS, stretch_of
from repro_kit.runs.plan import make_plan

Gaps = list[list[TensorGap]]  # for each update, in the order of execution
_STEPS_AFTER = 2  # the first bad one, for the heat map
_SAME_WEIGHTS = "Each step was taken from the baseline's weights, so chaos moved none of them."
_NO_BLOCK = "No block's output differed when those were watched, so the loss may be computed outside them."


def watch_in_lockstep(result: Result, listener: Listener) -> Watched:
    """Raises Unsupported, with the reason, where the difference is in no loss, gradient or update."""
    assert result.good_side
    update, limit = first_bad_update(result), _SAME_WEIGHTS
    gaps: Gaps = []
    has_every_tensor = False
    if update and (loss := _loss_gap(result, update)):
        gaps = _block_gaps(result, update, listener)
        has_every_tensor = any(gap.differs for step in gaps[:update] for gap in step)
        if not has_every_tensor:
            gaps, limit = [*([] for _ in range(1, update)), [loss]], f"{limit} {_NO_BLOCK}"
    elif update:
        gaps = _stray_gaps(result.strays, update)
    if not gaps:
        raise Unsupported("From the same weights, no single loss, gradient or update stands out")
    numbers = step_numbers(result.good_side)
    steps = numbers[: len(gaps)] if numbers else range(1, len(gaps) + 1)
    return Watched(gaps[: len(steps)], steps, limit, not numbers, has_every_tensor)


def _loss_gap(result: Result, update: int) -> TensorGap | None:
    """If the loss is outside its tolerance in that update."""
    run, good = result.recording, result.good_side
    assert run and good
    metric, numbers = LOSS if good.is_traced else "loss", step_numbers(good)
    if metric not in run.curves.keys() & good.bands:
        return None
    step = numbers[update - 1] if numbers else update
    for point in lay_over(metric, run.curves[metric], good):
        if point.step == step and point.is_outside:
            size = abs(point.expected)
            return TensorGap(update, "forward", "loss", point.gap, point.tolerance, size, size)
    return None


def _block_gaps(result: Result, update: int, listener: Listener) -> Gaps:
    assert result.recording and result.good_side
    listener.progress("search", "Watching the blocks of both sides, from the same weights")
    bad = make_plan(result.recording.spec)
    plans = [bad, make_plan(result.good_side.spec, bad.program)]
    as_judged, names = Variation(determinism=result.recording.determinism), {}
    if bad.spec.is_script:
        runs = BaselineRuns(listener, cached=True)
        names = paired_names(*(runs.train(plan, as_judged).trace for plan in plans))
    steps = update + _STEPS_AFTER
    if steps < (bad.spec.steps or MAX_STEPS):
        plans = [plan.changed({"steps": steps}) for plan in plans]
    bad, good = (watchable(plan, "blocks") for plan in plans)
    pair = train_in_lockstep(bad, good, replace(as_judged, watch="blocks"), names, listener)
    runs_made = [pair.run, pair.baseline_run, *(rerun.run for rerun in pair.reruns)]
    if not all(run and run.can_be_a_baseline for run in runs_made):
        return []
    if any(hook.is_a_change for run in runs_made if run for hook in run.trace.failed_hooks):
        return []
    return [[gap for gap in gaps if gap.phase == "forward"] for gaps in pair.verdict.aligned.tensors]


def _stray_gaps(strays: Sequence[TensorGap], first_bad: int) -> Gaps:
    """The tensors that are off in the first bad update, there and around it.

    A flipped ReLU moves a healthy gradient now and then. So up to the phase with the widest gap, a tensor's
    tolerance is the gap at which the verdict would have diverged.
    """
    in_its_stretch = (gap for gap in strays if stretch_of(gap.update) == stretch_of(first_bad))
    off = [gap for gap in in_its_stretch if gap.level > Level.SAME]
    if not off:
        return []
    start = min(_moment(gap) for gap in off if gap.level == max(gap.level for gap in off))
    backward = [gap for gap in reversed(off) if gap.phase == "backward"]  # the optimizer takes them forwards
    rows = [*backward, *(gap for gap in off if gap.phase == "update")]
    known = {(gap.update, gap.phase, gap.name): gap for gap in strays}

    def cell(update: int, row: TensorGap) -> TensorGap | None:
        if gap := known.get((update, row.phase, row.name)):
            share = gap.shares.diverging if _moment(gap) < start else gap.shares.matching
            return replace(gap, allowed=max(gap.allowed, share * gap.size))
        is_a_stretch_by_itself = stretch_of(update) == update != stretch_of(update + 1)
        return replace(row, update=update, distance=0.0) if is_a_stretch_by_itself else None

    last = max(gap.update for gap in strays if gap.update <= start[0] + _STEPS_AFTER)
    return [[gap for row in rows if (gap := cell(update, row))] for update in range(1, last + 1)]


def _moment(gap: TensorGap) -> tuple[int, bool]:
    return gap.update, gap.phase == "update"
