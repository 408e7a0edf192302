"""What the searches read from a result, whichever way it was judged."""

from collections.abc import Sequence

from repro_kit.compare import differences as diff
from repro_kit.compare.verdict import RANKING
from repro_kit.core.curves import main_metric
from repro_kit.experiment.result import FreeRuns, Result
from repro_kit.record.baseline import Baseline
from repro_kit.record.recording import Recording


def free_runs_of(result: Result) -> FreeRuns:
    """Only these can be laid beside another result's, which may not have been judged in lockstep."""
    assert result.recording and result.good_side
    return result.free_runs or FreeRuns(result.recording.curves, result.good_side)


def parts_by_chaos(result: Result) -> bool:
    """Then a difference between two fresh free runs says nothing."""
    return bool(result.free_runs) or any(isinstance(each, diff.TooNoisy) for each in result.differences)


def cause_of(result: Result) -> type[diff.Cause] | None:
    """The kind of cause that the verdict itself found, in the run's use of chance."""
    return next((type(each) for each in result.differences[:1] if isinstance(each, diff.Cause)), None)


def first_bad_update(result: Result) -> int | None:
    """Counted from 1. None where the verdict rests on no curve and no tensor."""
    assert result.good_side
    numbers, updates = step_numbers(result.good_side), []
    for each in result.differences:
        if RANKING[type(each)] != result.verdict:
            continue
        if isinstance(each, diff.TensorDiverges | diff.TensorDrifts):
            updates.append(each.gap.update)
        elif isinstance(each, diff.CurveDiverges | diff.CurveDrifts):
            step = each.first.step
            updates.append(sum(number <= step for number in numbers) if numbers else int(step))
    return min(updates, default=None)


def step_numbers(side: Recording | Baseline) -> Sequence[float] | None:
    """The run's own step numbers, if it has one for each update."""
    curve = side.curves[str(main_metric(side.curves))]
    has_one_for_each = not side.spec.is_script or side.trace.updates == len(curve.x)
    return curve.x if curve.split == "train" and has_one_for_each else None
