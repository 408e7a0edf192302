"""What a run with no hooks says of a script's failure under them. Pure: `bare_runs.py` makes that run."""

from dataclasses import replace

from repro_kit.compare import differences as diff
from repro_kit.compare.align import ends_alike
from repro_kit.compare.verdict import Verdict, judge
from repro_kit.record.baseline import Baseline
from repro_kit.record.recording import Recording

_BUSY_HANG = 2  # times what the baseline took


def needs_confirming(verdict: Verdict) -> bool:
    """A test runner that the hooks break on both sides exits with one status on both."""
    run, baseline = verdict.aligned.run, verdict.aligned.baseline
    both_exit = run.ending.how == "exited" and ends_alike(run, baseline) and verdict.name == "matches"
    has_failed = verdict.name == "crashes" and not isinstance(verdict.decisive, diff.RunsOnlyAdapted)
    return run.spec.is_script and (has_failed or both_exit)


def may_be_the_hooks(good: Recording) -> bool:
    """For a baseline that failed. Not where a line of the script asks for what its release lacks."""
    lacks_a_feature = good.ending.how == "lacked" and bool(good.ending.place)
    cannot_be_read = good.ending.exception in ("SyntaxError", "IndentationError", "TabError")
    has_failed = good.status in ("crashed", "failed")
    return good.spec.is_script and has_failed and not (lacks_a_feature or cannot_be_read)


def confirmed(verdict: Verdict, bare: Recording, good: Recording | None) -> Verdict:
    """Judged again with the bare run's ending. `good` is the baseline's run, if that was made here."""
    run, baseline = verdict.aligned.run, verdict.aligned.baseline
    if run.ending.how == "hung" and bare.status == "timed-out":
        # With no hooks, a loop that never ends is as silent as work. It only takes too long.
        is_overdue = not baseline.trace.is_cut and bare.seconds > _BUSY_HANG * good_side_seconds(
            baseline, good
        )
        return verdict if is_overdue else verdict.also(diff.FailsOnlyUnderHooks(bare.ending))
    again = judge(ending_as(run, bare), baseline)
    if verdict.name != "crashes":
        holds = ends_alike(bare, baseline)
    elif baseline.trace.is_cut:
        # A bare run cannot count its updates, so it may go on to a failure that the baseline never reached.
        holds = again.name == "crashes" and fails_alike(run, bare)
    else:
        holds = again.name == "crashes" or bare.status == "failed"
    return again if holds else verdict.also(diff.FailsOnlyUnderHooks(bare.ending))


def good_side_seconds(baseline: Baseline, good: Recording | None) -> float:
    """A saved baseline knows only its longest pause."""
    return good.seconds if good else baseline.longest_pause * (baseline.trace.updates + 1)


def ending_as(hooked: Recording, bare: Recording) -> Recording:
    """What the hooks recorded, with the failure that the user would see."""
    trace = replace(hooked.trace, child_errors=bare.trace.child_errors)
    return replace(
        hooked, status=bare.status, ending=bare.ending, details=bare.details, output=bare.output, trace=trace
    )


def fails_alike(hooked: Recording, bare: Recording) -> bool:
    if hooked.ending.failure:
        return hooked.ending.failure == bare.ending.failure
    return bool(bare.trace.child_errors)
