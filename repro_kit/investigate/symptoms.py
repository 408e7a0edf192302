"""Whether two runs fail in the same way, so that a search does not slide from one fault to another."""

from repro_kit.compare.curve_gaps import lay_over
from repro_kit.core.curves import main_metric
from repro_kit.experiment.result import Result
from repro_kit.investigate.reading import cause_of, free_runs_of
from repro_kit.record.trace import MEASURED


def fails_alike(result: Result, failing: Result) -> bool:
    if result.verdict != failing.verdict or not (result.recording and failing.recording):
        return False
    if result.verdict == "crashes":
        return crash_alike(result, failing)
    if cause_of(result) != cause_of(failing):
        return False
    # Under other maths one fault can show at another time and place, so only the verdict can be held.
    return result.recording.spec.maths() != failing.recording.spec.maths() or _onset(result) == _onset(
        failing
    )


def crash_alike(result: Result, failing: Result) -> bool:
    """By the kind of error and its line. An operator's error aborts the old releases, and raises in later ones."""
    ours, theirs = (each.recording.ending.failure if each.recording else None for each in (result, failing))
    kinds = {failure.exception or failure.how for failure in (ours, theirs) if failure}
    return ours == theirs or kinds == {"MXNetError", "died"}


def _onset(result: Result) -> str | None:
    """What is far off in the very first step. This tells a forward, a backward and an update fault apart."""
    free = free_runs_of(result)  # in lockstep there is no update norm
    curves, baseline = free.curves, free.good_side
    for metric in (
        *(MEASURED if baseline.is_traced else ()),
        str(main_metric(baseline.curves)),
        "grad_norm",
        "update_norm",
    ):
        points = (
            lay_over(metric, curves[metric], baseline) if metric in curves.keys() & baseline.bands else []
        )
        if points and points[0].diverges:
            return metric
    return None
