"""What it means for the verdict that a log ends in a failure."""

from dataclasses import replace

from repro_kit.log_comparison.findings import LogEnding, LogFinding
from repro_kit.log_comparison.pairing import pair_series
from repro_kit.logs.model import LogRun


def with_ending(curves: LogFinding) -> LogFinding:
    """Amends the finding on the curves, where a log ends in a failure.

    Only a crash is held against a run, and beside another run only if that one gets past the same point. Any other
    failure that cuts training short leaves it open how the run would have gone on, unless it had diverged already.
    """
    if not curves.failed_runs:
        return curves
    unfinished = [run for run in curves.failed_runs if run.failure and not run.failure.after_finish]
    crashed = [run for run in unfinished if run.failure and run.failure.cause == "crash"]
    if len(crashed) == 1 and (crash := _as_a_crash(curves, crashed[0])):
        return crash
    if not unfinished:
        return replace(curves, ending=LogEnding.AFTER_FINISH)
    if curves.verdict == "diverges":
        return replace(curves, ending=LogEnding.AFTER_DIVERGING)
    if len(unfinished) == 2:
        return replace(curves, verdict="cannot-tell", ending=LogEnding.BOTH_FAIL)
    if not curves.is_alone and _end_together(curves.baseline, curves.run):
        return replace(curves, ending=LogEnding.WHERE_BOTH_END)
    doubt = LogEnding.OTHER_ENDS_SOONER if crashed else LogEnding.NOT_A_CRASH
    return replace(curves, verdict="cannot-tell", ending=doubt)


def _as_a_crash(curves: LogFinding, crashed: LogRun) -> LogFinding | None:
    """None unless the crash can be held against that run."""
    first_step = None
    if not curves.is_alone:
        survivor = curves.other_than(crashed)
        if not _stops_short(crashed, survivor):
            return None
        first_step = _first_missing(crashed, survivor)
    return replace(curves, verdict="crashes", first_step=first_step, worse=crashed, ending=LogEnding.CRASH)


def _end_together(one: LogRun, other: LogRun) -> bool:
    return not _stops_short(one, other) and not _stops_short(other, one)


def _stops_short(run: LogRun, other: LogRun) -> bool:
    """Whether `other` prints something later than all that `run` prints."""
    pairs = pair_series(run, other)
    if not pairs:
        return bool(other.series)
    if any(own.x[-1] > others.x[-1] for own, others in pairs):
        return False
    # A run that fails in its first evaluation has every training step, and lacks a whole curve.
    lacks_eval = {series.split for series in other.series} > {series.split for series in run.series}
    return lacks_eval or any(own.x[-1] < others.x[-1] for own, others in pairs)


def _first_missing(run: LogRun, other: LogRun) -> float | None:
    """The first x that only `other` prints, on a curve of training's batches if there is one."""
    if run.series:
        ends = [(others, own.x[-1]) for own, others in pair_series(run, other)]
    else:
        ends = [(others, -1) for others in other.series]
    ends.sort(key=lambda end: (end[0].split == "eval", end[0].summary))
    return next((x for others, last in ends for x in others.x if x > last), None)
