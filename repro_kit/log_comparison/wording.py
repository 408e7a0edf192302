"""A finding on printed logs, in plain sentences."""

import math
from statistics import median_low
from typing import NamedTuple, assert_never

from repro_kit.log_comparison.findings import (
    Agreement,
    Course,
    FiniteLoss,
    GrossGap,
    Jump,
    LogEnding,
    LogFinding,
    NoMetrics,
    NonfiniteLoss,
    NothingShared,
    PrintedValue,
    Stall,
    UnclearGap,
)
from repro_kit.log_comparison.gaps import SeriesGap
from repro_kit.log_comparison.verdicts import main_series
from repro_kit.logs.model import LogRun, Position, Series
from repro_kit.logs.names import metric_kind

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
        if finding.symptoms or (not finding.is_alone and finding.run.series and finding.baseline.series):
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
    elif isinstance(finding.evidence, NonfiniteLoss | GrossGap | UnclearGap) or finding.symptoms:
        sentences += _curves(finding)
    return sentences


def _curves(finding: LogFinding) -> list[str]:
    run, baseline, evidence = finding.run, finding.baseline, finding.evidence
    match evidence:
        case NoMetrics():
            return [f"{run.name} holds a command line and no metrics, so there is nothing to judge."]
        case FiniteLoss():
            return _finite_loss(run, evidence)
        case NonfiniteLoss():
            return _nonfinite_loss(finding, evidence)
        case NothingShared(missing):
            lack = "print no step" if missing == "step" else "have no metric"
            return [f"{run.name} and {baseline.name} {lack} in common."]
        case GrossGap(gap, opens):
            return _gross_gap(finding, gap, opens)
        case UnclearGap(gap, first_difference):
            return _unclear_gap(finding, gap, first_difference)
        case Agreement():
            return _agreement(finding, evidence)
        case _:
            assert_never(evidence)


def _finite_loss(run: LogRun, evidence: FiniteLoss) -> list[str]:
    match evidence.shape:
        case Jump() as jump:
            sentences = [
                f"In {run.name}, {_jump(jump)}, and does not come back: it ends at {jump.at.series.y[-1]:g}."
            ]
        case Stall(at):
            sentences = [f"In {run.name}, {_stall(at)}."]
        case Course() as course:
            sentences = _course(run, course)
        case _:
            sentences = [
                f"{run.name} has no NaN loss, and no curve of a loss or a score to show a jump or a stall."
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


def _jump(jump: Jump) -> str:
    before, at = jump.before, jump.at
    is_sudden = at.index - before.index <= 2
    is_score = metric_kind(at.series.metric) == "score"
    verb = "drops" if is_score else "jumps" if is_sudden else "climbs"
    return f"{_title(at.series)} {verb} from {_value_at(before)} to {_value_at(at)}"


def _stall(at: PrintedValue) -> str:
    series = at.series
    end = _where(series, series.x[-1])
    if at.index:
        return (
            f"{_title(series)} stalls at {_where(series, at.x)}: it is exactly {at.y:g} from there to {end}"
        )
    return f"{_title(series)} stalls from the start: it stays {_level(series, 0)} from {_where(series, at.x)} to {end}"


def _course(run: LogRun, course: Course) -> list[str]:
    series, at = course.series, course.levels_off
    first, last = (_value_at(PrintedValue(run, series, index)) for index in (0, -1))
    sentences = [
        f"In {run.name}, {_title(series)} goes from {first} to {last}, with no NaN loss and no lasting jump."
    ]
    if at:
        sentences.append(
            f"It levels off {_level(series, at)} at {_where(series, series.x[at])}. That is normal if it has "
            "converged, and a stall only if a baseline's log goes further."
        )
    elif at == 0:
        sentences.append(
            f"It stays {_level(series, 0)} throughout. Only a baseline's log can show whether it should have moved."
        )
    return sentences


def _level(series: Series, since: int) -> str:
    return f"near {median_low(filter(math.isfinite, series.y[since:])):.3g}"


def _nonfinite_alone(first: PrintedValue, jump: Jump | None) -> list[str]:
    series = first.series
    later = range(first.index + 1, len(series.y))
    text = f"In {first.run.name}, {_state(first)}"
    if first.index:
        text += f", after {_value_at(PrintedValue(first.run, series, first.index - 1))}"
    sentences = [f"{text}."]
    if (finite := next((at for at in later if math.isfinite(series.y[at])), None)) is not None:
        sentences.append(f"It is finite again at {_where(series, series.x[finite])}.")
    elif later:
        sentences.append("It is never finite again.")
    if jump:
        sentences.append(f"Before that, {_jump(jump)}.")
    return sentences


def _nonfinite_loss(finding: LogFinding, evidence: NonfiniteLoss) -> list[str]:
    first, second, gap = evidence.first, evidence.second, evidence.gap
    if finding.is_alone:
        return _nonfinite_alone(first, evidence.jump)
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
    where = _where(gap.baseline, gap.x[opens])
    sentences = [f"{_differs(finding)}: a large gap in {_title(gap.baseline)} opens at {where} and lasts."]
    if gap.first_difference:
        sentences.append(f"They agree up to {_where(gap.baseline, gap.x[gap.first_difference - 1])}.")
    sentences.append(f"At {_both_values(finding, gap, -1)}.")
    if worse := gap.worse_of(finding.baseline, finding.run):
        sentences.append(f"{worse.name} is worse.")
    return sentences


def _unclear_gap(finding: LogFinding, gap: SeriesGap, first_difference: int) -> list[str]:
    widest = gap.widest
    where = _where(gap.baseline, gap.x[first_difference])
    sentences = [
        f"{_differs(finding)} in {_title(gap.baseline)}, first at {where}.",
        f"The widest gap is {abs(gap.a[widest] - gap.b[widest]):.3g}: at {_both_values(finding, gap, widest)}.",
    ]
    if worse := gap.worse_of(finding.baseline, finding.run):
        sentences.append(f"{worse.name} ends worse.")
    sentences.append(
        "The gap is not both large and lasting, and a log does not show how far two healthy runs differ."
    )
    return sentences


def _agreement(finding: LogFinding, evidence: Agreement) -> list[str]:
    main = evidence.gaps[0]
    count = sum(len(gap.x) for gap in evidence.gaps)
    sentences = [
        f"{finding.run.name} matches {finding.baseline.name} to the last printed digit, in every value that both "
        f"print ({count} in all, up to {_where(main.baseline, main.x[-1])}).",
        "A smaller gap would not show, and identical curves also fit a change that never reached the code.",
    ]
    for run, series in ((finding.baseline, main.baseline), (finding.run, main.other)):
        if series.x[-1] > main.x[-1]:
            sentences.append(f"Only {run.name} goes on, to {_where(series, series.x[-1])}.")
    if evidence.nonfinite:
        sentences.append(f"Neither run is healthy: {_state(evidence.nonfinite)}.")
    return sentences


def _differs(finding: LogFinding) -> str:
    return f"{finding.run.name} differs from {finding.baseline.name}"


def _both_values(finding: LogFinding, gap: SeriesGap, at: int) -> str:
    where = _where(gap.baseline, gap.x[at])
    return f"{where} it is {gap.b[at]:.10g} in {finding.run.name} and {gap.a[at]:.10g} in {finding.baseline.name}"


def _state(value: PrintedValue) -> str:
    return f"{_title(value.series)} is {value.y} at {_where(value.series, value.x)}"


def _value_at(value: PrintedValue) -> str:
    return f"{value.y:g} at {_where(value.series, value.x)}"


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
