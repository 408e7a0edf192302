"""The verdict on the curves of one run, or of one run beside another."""

import math
from typing import NamedTuple

from repro_kit.log_comparison.findings import (
    Agreement,
    FiniteLoss,
    GrossGap,
    Jump,
    LogFinding,
    NoMetrics,
    NonfiniteLoss,
    NothingShared,
    PrintedValue,
    Stall,
    UnclearGap,
)
from repro_kit.log_comparison.gaps import SeriesGap, measure
from repro_kit.log_comparison.pairing import pair_series
from repro_kit.log_comparison.symptoms import symptom_or_course
from repro_kit.logs.model import LogRun, Series
from repro_kit.logs.names import metric_kind

_KINDS = ("loss", "perplexity", "score", "other")  # the most telling first


def judge_alone(run: LogRun) -> LogFinding:
    """With nothing to compare with, only a NaN or an infinity in training is a verdict. The rest is only said."""
    if not run.series:
        return LogFinding(run, run, None, NoMetrics())
    losses = _losses(run)
    training_losses = [series for series in losses if series.split == "train"] or losses
    if nonfinite := _first_nonfinite(run, training_losses):
        before = symptom_or_course(run, [nonfinite.series])
        found = NonfiniteLoss(nonfinite, jump=before if isinstance(before, Jump) else None)
        return LogFinding(run, run, "diverges", found, nonfinite.x, worse=run)
    shape = symptom_or_course(run, sorted(run.series, key=_importance))
    unjudged = [series for series in run.series if not series.judged]
    evidence = FiniteLoss(
        shape,
        has_reset_totals=any(series.summary for series in unjudged),
        has_reset_callback=any(series.split == "train" and not series.summary for series in unjudged),
        nonfinite_eval=_first_nonfinite(run, losses),
    )
    return LogFinding(run, run, None, evidence, shape.at.x if isinstance(shape, Jump | Stall) else None)


def judge_pair(baseline: LogRun, run: LogRun) -> LogFinding:
    """The strongest evidence decides: a nonfinite loss, then a gross gap, then any difference at all."""
    pairs = pair_series(baseline, run)
    gaps = [gap for pair in pairs if (gap := measure(*pair))]
    gaps.sort(key=lambda gap: _importance(gap.baseline))
    nonfinite = [value for each in (run, baseline) if (value := _first_nonfinite(each, _losses(each)))]
    all_agree = bool(gaps) and all(gap.first_difference is None for gap in gaps)
    break_alike = len(nonfinite) == 2 and all_agree
    if nonfinite and not break_alike:
        return _with_nonfinite_loss(baseline, run, nonfinite, gaps)
    if not gaps:
        return LogFinding(run, baseline, "cannot-tell", NothingShared("step" if pairs else "metric"))
    if finding := _with_gap(baseline, run, gaps):
        return finding
    return LogFinding(run, baseline, "matches", Agreement(tuple(gaps), nonfinite[0] if nonfinite else None))


def main_series(run: LogRun) -> Series:
    """The one that shows best how far the run got."""
    return min(run.series, key=lambda series: (len(series.x) == 1, _importance(series)))


class _Standing(NamedTuple):
    """Sorts the curves of training's own batches first."""

    is_unknown: bool
    is_eval: bool
    is_total: bool


def _standing(series: Series) -> _Standing:
    return _Standing(metric_kind(series.metric) == "other", series.split == "eval", series.summary)


def _importance(series: Series) -> tuple[_Standing, int]:
    return _standing(series), _KINDS.index(metric_kind(series.metric))


def _earliness(value: PrintedValue) -> tuple[_Standing, float]:
    """Only curves of one standing are likely to share an axis."""
    return _standing(value.series), value.x


def _losses(run: LogRun) -> list[Series]:
    """The curves that must stay finite. A NaN F1, or a float16 gradient norm that overflows, is routine."""
    judged = [series for series in run.series if series.judged]
    if losses := [series for series in judged if metric_kind(series.metric) in ("loss", "perplexity")]:
        return losses
    unknown = [series for series in judged if metric_kind(series.metric) == "other"]
    return [series for series in unknown if "norm" not in series.metric.lower()]


def _first_nonfinite(run: LogRun, curves: list[Series]) -> PrintedValue | None:
    found = []
    for series in curves:
        start = 0
        if metric_kind(series.metric) == "perplexity":  # an untrained model's can overflow and then come down
            start = next((at for at, y in enumerate(series.y) if y != math.inf), 0)
        for at in range(start, len(series.y)):
            if not math.isfinite(series.y[at]):
                found.append(PrintedValue(run, series, at))
                break
    return min(found, key=_earliness, default=None)


def _with_nonfinite_loss(
    baseline: LogRun, run: LogRun, nonfinite: list[PrintedValue], gaps: list[SeriesGap]
) -> LogFinding:
    """The run that breaks first is the worse. `nonfinite` has a value for one run or for both."""
    if len(nonfinite) == 2:
        first, second = sorted(nonfinite, key=_earliness)
        worse = None if first.x == second.x else first.run
        return LogFinding(run, baseline, "diverges", NonfiniteLoss(first, second), first.x, worse)
    (first,) = nonfinite
    gap = next((gap for gap in gaps if first.series in (gap.baseline, gap.other)), None)
    first_step = first.x
    if gap and gap.opens is not None:  # the loss may have been climbing before it overflowed
        first_step = min(first.x, gap.x[gap.opens])
    return LogFinding(run, baseline, "diverges", NonfiniteLoss(first, gap=gap), first_step, first.run)


def _with_gap(baseline: LogRun, run: LogRun, gaps: list[SeriesGap]) -> LogFinding | None:
    # A gradient norm or an unknown name decides only where there is nothing better.
    deciding = [gap for gap in gaps if gap.kind != "other"] or gaps
    for gap in deciding:
        if gap.opens is not None:
            gross, worse = GrossGap(gap, gap.opens), gap.worse_of(baseline, run)
            return LogFinding(run, baseline, "diverges", gross, gap.x[gap.opens], worse)
    for gap in gaps:
        if gap.first_difference is not None:
            unclear, worse = UnclearGap(gap, gap.first_difference), gap.worse_of(baseline, run)
            return LogFinding(run, baseline, "cannot-tell", unclear, gap.x[gap.first_difference], worse)
    return None
