"""A finding on printed logs, in plain sentences."""

import math
from typing import NamedTuple, assert_never

from repro_kit.log_comparison.findings import (
    Agreement,
    FiniteLoss,
    GrossGap,
    LogEnding,
    LogFinding,
    NoMetrics,
    NonfiniteLoss,
    NothingShared,
    PrintedValue,
    UnclearGap,
)
from repro_kit.log_comparison.gaps import SeriesGap
from repro_kit.log_comparison.verdicts import main_series
from repro_kit.logs.model import LogRun, Position, Series

_WHAT_HAPPENED = {"crash": "crashes", "memory": "runs out of memory", "outside": "is stopped from outside"}
_DOUBTS = {
    LogEnding.BOTH_FAIL: "Neither run finishes, so the logs do not show that one is at fault.",
    LogEnding.OTHER_ENDS_SOONER: "The other log ends sooner, so it might have crashed there too.",
    LogEnding.NOT_A_CRASH: "That may be the doing of the machine or a person, and says nothing certain of the release.",
}


def reason_for(finding: LogFinding) -> str:
    """What decided the verdict comes first: the curves, or how a log ends."""
    curves = _curves(finding)
    failures = [_failure(run) for run in finding.failed_runs]
    if finding.ending is LogEnding.CRASH:
        sentences = [*failures, *_around_a_crash(finding)]
    elif finding.ending in _DOUBTS:
        sentences = [*failures, _DOUBTS[finding.ending]]
        if not finding.is_alone and finding.run.series and finding.reference.series:
            sentences += curves
    else:
        sentences = [*curves, *failures]
        if finding.ending is LogEnding.WHERE_BOTH_END:
            sentences.append("Both logs end at that point, so training seems to have been over.")
    return " ".join(sentences)


def _failure(run: LogRun) -> str:
    assert run.failure
    if run.failure.after_finish:
        when = "after it has finished training"
    elif run.series:
        when = f"after {_last_place(run)}"
    else:
        when = "before its first metric"
    sign = f'"{run.failure.message}"' if run.failure.message else "a traceback"
    return f"{run.name} {_WHAT_HAPPENED[run.failure.cause]} {when}, with {sign}."


def _around_a_crash(finding: LogFinding) -> list[str]:
    crashed = finding.worse
    assert crashed
    sentences = []
    if not finding.is_alone:
        survivor = finding.other_than(crashed)
        if crashed.series and _last_place(crashed) == _last_place(survivor):
            sentences.append(f"{survivor.name} goes on to print more.")
        else:
            sentences.append(f"{survivor.name} goes on to {_last_place(survivor)}.")
    if isinstance(finding.evidence, Agreement):
        sentences.append("Until then, every value that both print agrees.")
    elif isinstance(finding.evidence, NonfiniteLoss | GrossGap | UnclearGap):
        sentences += _curves(finding)
    return sentences


def _curves(finding: LogFinding) -> list[str]:
    run, reference, evidence = finding.run, finding.reference, finding.evidence
    match evidence:
        case NoMetrics():
            return [f"{run.name} holds a command line and no metrics, so there is nothing to judge."]
        case FiniteLoss():
            return _finite_loss(evidence)
        case NonfiniteLoss():
            return _nonfinite_loss(finding, evidence)
        case NothingShared(missing):
            lack = "print no step" if missing == "step" else "have no metric"
            return [f"{run.name} and {reference.name} {lack} in common."]
        case GrossGap(gap, opens):
            return _gross_gap(finding, gap, opens)
        case UnclearGap(gap, first_difference):
            return _unclear_gap(finding, gap, first_difference)
        case Agreement():
            return _agreement(finding, evidence)
        case _:
            assert_never(evidence)


def _finite_loss(evidence: FiniteLoss) -> list[str]:
    sentences = [
        "One run, and no training loss in it is NaN or infinite. Add a second log to compare it with."
    ]
    if evidence.has_reset_totals:
        sentences.append("Its NaN epoch totals are harmless: the metric had just been reset.")
    if evidence.has_reset_callback:
        sentences.append(
            "The NaNs of its second callback are harmless: Speedometer had just reset the metric."
        )
    if evidence.nonfinite_eval:
        sentences.append(f"Note that {_state(evidence.nonfinite_eval)}.")
    return sentences


def _nonfinite_loss(finding: LogFinding, evidence: NonfiniteLoss) -> list[str]:
    first, second, gap = evidence.first, evidence.second, evidence.gap
    if finding.is_alone:
        return [f"In {first.run.name}, {_state(first)}."]
    opening = f"{_differs(finding)}: {_state(first)} in {first.run.name}"
    if second:
        return [f"{opening}, and {_state(second)} in {second.run.name}."]
    if gap and first.x in gap.x:
        finite_values = gap.a if first.run is finding.run else gap.b
        opening += f", where {finding.other_than(first.run).name} has {finite_values[gap.x.index(first.x)]:g}"
    sentences = [f"{opening}.", f"{first.run.name} is worse."]
    if gap and gap.x[-1] > first.x:
        sentences.append(f"At {_both_values(finding, gap, -1)}.")
    if gap and gap.opens is not None and gap.x[gap.opens] < first.x:
        sentences.append(f"The gap opens at {_where(first.series, gap.x[gap.opens])}.")
    return sentences


def _gross_gap(finding: LogFinding, gap: SeriesGap, opens: int) -> list[str]:
    where = _where(gap.reference, gap.x[opens])
    sentences = [f"{_differs(finding)}: a large gap in {_title(gap.reference)} opens at {where} and lasts."]
    if gap.first_difference:
        sentences.append(f"They agree up to {_where(gap.reference, gap.x[gap.first_difference - 1])}.")
    sentences.append(f"At {_both_values(finding, gap, -1)}.")
    if worse := gap.worse_of(finding.reference, finding.run):
        sentences.append(f"{worse.name} is worse.")
    return sentences


def _unclear_gap(finding: LogFinding, gap: SeriesGap, first_difference: int) -> list[str]:
    widest = gap.widest
    where = _where(gap.reference, gap.x[first_difference])
    sentences = [
        f"{_differs(finding)} in {_title(gap.reference)}, first at {where}.",
        f"The widest gap is {abs(gap.a[widest] - gap.b[widest]):.3g}: at {_both_values(finding, gap, widest)}.",
    ]
    if worse := gap.worse_of(finding.reference, finding.run):
        sentences.append(f"{worse.name} ends worse.")
    sentences.append(
        "The gap is not both large and lasting, and a log does not show how far two good runs differ."
    )
    return sentences


def _agreement(finding: LogFinding, evidence: Agreement) -> list[str]:
    main = evidence.gaps[0]
    count = sum(len(gap.x) for gap in evidence.gaps)
    sentences = [
        f"{finding.run.name} matches {finding.reference.name} to the last printed digit, in every value that both "
        f"print ({count} in all, up to {_where(main.reference, main.x[-1])}).",
        "A smaller gap would not show, and identical curves also fit a change that never reached the code.",
    ]
    for run, series in ((finding.reference, main.reference), (finding.run, main.other)):
        if series.x[-1] > main.x[-1]:
            sentences.append(f"Only {run.name} goes on, to {_where(series, series.x[-1])}.")
    if evidence.nonfinite:
        sentences.append(f"Neither run is healthy: {_state(evidence.nonfinite)}.")
    return sentences


def _differs(finding: LogFinding) -> str:
    return f"{finding.run.name} differs from {finding.reference.name}"


def _both_values(finding: LogFinding, gap: SeriesGap, at: int) -> str:
    where = _where(gap.reference, gap.x[at])
    return f"{where} it is {gap.b[at]:.10g} in {finding.run.name} and {gap.a[at]:.10g} in {finding.reference.name}"


def _state(value: PrintedValue) -> str:
    return f"{_title(value.series)} is {value.y} at {_where(value.series, value.x)}"


def _title(series: Series) -> str:
    return series.metric if series.split == "train" else f"{series.metric} (eval)"


class _Place(NamedTuple):
    axis: str
    x: float
    printed: Position | None  # the epoch and batch, where x counts on through the epochs

    def __str__(self) -> str:
        text = f"{self.axis} {self.x:.12g}"
        if self.printed:
            epoch, batch = self.printed
            text += f" (epoch {epoch}, batch {batch})"
        return text


def _where(series: Series, x: float) -> _Place:
    if series.axis == "step" and series.positions:
        epoch, step = series.positions[series.x.index(x)]
        if epoch is not None and step != math.floor(x):
            return _Place(series.axis, x, (epoch, step))
    return _Place(series.axis, x, None)


def _last_place(run: LogRun) -> _Place:
    main = main_series(run)
    return _where(main, main.x[-1])
