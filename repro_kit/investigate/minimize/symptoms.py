"""Whether two runs fail in the same way, so that a reduction does not slide from one fault to another."""

import re

from repro_kit.compare.points import lay_over
from repro_kit.curves import main_metric
from repro_kit.experiment.result import Result


def fails_alike(result: Result, failing: Result) -> bool:
    if result.verdict != failing.verdict or not (result.recording and failing.recording):
        return False
    if result.verdict == "crashes":
        return _without_numbers(result.recording.problem) == _without_numbers(failing.recording.problem)
    # Under other maths one fault can show at another time and place, so only the verdict can be held.
    return result.recording.spec.maths() != failing.recording.spec.maths() or _onset(result) == _onset(
        failing
    )


def _without_numbers(problem: str) -> str:
    """Sizes, addresses and times differ between two cases of one error."""
    return re.sub(r"0x[0-9a-f]+|\d+", "", problem)


def _onset(result: Result) -> str | None:
    """What is far off in the very first step. This tells a forward, a backward and an update fault apart."""
    assert result.recording and result.good_side
    curves, baseline = result.recording.curves, result.good_side
    for metric in (str(main_metric(baseline.curves)), "grad_norm", "update_norm"):
        points = (
            lay_over(metric, curves[metric], baseline) if metric in curves.keys() & baseline.bands else []
        )
        if points and points[0].diverges:
            return metric
    return None
