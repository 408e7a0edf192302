"""What it means for the verdict that a log ends in a failure."""

from dataclasses import replace

from repro_kit.log_comparison.pairing import pair_series
from repro_kit.log_comparison.verdicts import LogFinding, last_place
from repro_kit.logs.model import Failure, LogRun

_WHAT_HAPPENED = {"crash": "crashes", "memory": "runs out of memory", "outside": "is stopped from outside"}
_NO_EVIDENCE = "That may be the doing of the machine or a person, and says nothing certain of the release."


def with_own_ending(run: LogRun, curves: LogFinding) -> LogFinding:
    """`curves` is the finding on the values of a run that has no other beside it."""
    if not run.failure:
        return curves
    told = _told(run, run.failure)
    if run.failure.after_finish:
        return curves.followed_by(told)
    if run.failure.cause == "crash":
        return _before(LogFinding("crashes", told, worse=run.name), curves)
    return curves.followed_by(told) if curves.verdict else LogFinding("cannot-tell", f"{told} {_NO_EVIDENCE}")


def with_endings(reference: LogRun, other: LogRun, curves: LogFinding) -> LogFinding:
    """`curves` is the finding on the values that the two runs print."""
    failed = [(run, run.failure) for run in (other, reference) if run.failure]
    if not failed:
        return curves
    told = " ".join(_told(run, failure) for run, failure in failed)
    unfinished = [(run, failure) for run, failure in failed if not failure.after_finish]
    crashed = [run for run, failure in unfinished if failure.cause == "crash"]
    if len(crashed) == 1:
        run, rest = (other, reference) if crashed[0] is other else (reference, other)
        if _stops_short(run, rest):
            same = run.series and last_place(run) == last_place(rest)
            reason = f"{told} {rest.name} goes on to {'print more' if same else last_place(rest)}."
            return _before(LogFinding("crashes", reason, _first_missing(run, rest), run.name), curves)
    if curves.verdict == "diverges" or not unfinished:
        return curves.followed_by(told)
    if len(unfinished) == 2:
        doubt = "Neither run finishes, so the logs do not show that one is at fault."
    elif any(_stops_short(a, b) for a, b in ((reference, other), (other, reference))):
        doubt = "The other log ends sooner, so it might have crashed there too." if crashed else _NO_EVIDENCE
    else:
        return curves.followed_by(f"{told} Both logs end at that point, so training seems to have been over.")
    compared = f" {curves.reason}" if reference.series and other.series else ""
    return replace(curves, verdict="cannot-tell", reason=f"{told} {doubt}{compared}")


def _before(crash: LogFinding, curves: LogFinding) -> LogFinding:
    if curves.verdict == "matches":
        return crash.followed_by("Until then, every value that both print agrees.")
    return crash.followed_by(curves.reason) if curves.first_step is not None else crash


def _told(run: LogRun, failure: Failure) -> str:
    when = f"after {last_place(run)}" if run.series else "before its first metric"
    when = "after it has finished training" if failure.after_finish else when
    quoted = f', with "{failure.message}"' if failure.message else ", with a traceback"
    return f"{run.name} {_WHAT_HAPPENED[failure.cause]} {when}{quoted}."


def _stops_short(run: LogRun, rest: LogRun) -> bool:
    """Whether `rest` prints something later than all that `run` prints."""
    pairs = pair_series(run, rest)
    if not pairs:
        return bool(rest.series)
    if any(a.x[-1] > b.x[-1] for a, b in pairs):
        return False
    # A run that fails in its first evaluation has every training step, and lacks a whole curve.
    lacks_eval = {series.split for series in rest.series} > {series.split for series in run.series}
    return lacks_eval or any(a.x[-1] < b.x[-1] for a, b in pairs)


def _first_missing(run: LogRun, rest: LogRun) -> float | None:
    ends = [(a.x[-1], b) for a, b in pair_series(run, rest)] or [
        (-1, b) for b in rest.series if not run.series
    ]
    ends.sort(key=lambda end: (end[1].split == "eval", end[1].summary))
    return next((x for last, series in ends for x in series.x if x > last), None)
