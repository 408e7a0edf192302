"""The verdict on one run, or on one run beside another, in plain sentences."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from repro_kit.log_comparison.gaps import SeriesGap, measure
from repro_kit.log_comparison.pairing import pair_series
from repro_kit.logs.model import LogRun, Series
from repro_kit.logs.names import metric_kind

Verdict = Literal["matches", "diverges", "crashes", "cannot-tell"]


@dataclass(frozen=True)
class LogFinding:
    verdict: Verdict | None
    reason: str
    first_step: float | None = None
    worse: str | None = None

    def followed_by(self, sentence: str) -> "LogFinding":
        return replace(self, reason=f"{self.reason} {sentence}")


def judge_alone(run: LogRun) -> LogFinding:
    if not run.series:
        return LogFinding(
            None, f"{run.name} holds a command line and no metrics, so there is nothing to judge."
        )
    if broken := _first_broken(run, with_eval=False):
        series, at = broken
        reason = f"In {run.name}, {_state(series, at)}."
        return LogFinding("diverges", reason, series.x[at], run.name)
    reason = "One run, and no training loss in it is NaN or infinite. Add a second log to compare it with."
    if any(not series.judged and series.summary for series in run.series):
        reason += " Its NaN epoch totals are harmless: the metric had just been reset."
    if any(not series.judged and not series.summary and series.split == "train" for series in run.series):
        reason += " The NaNs of its second callback are harmless: Speedometer had just reset the metric."
    if broken := _first_broken(run, with_eval=True):
        series, at = broken
        reason += f" Note that {_state(series, at)}."
    return LogFinding(None, reason)


def judge_pair(reference: LogRun, other: LogRun) -> LogFinding:
    pairs = pair_series(reference, other)
    gaps = sorted(filter(None, (measure(a, b) for a, b in pairs)), key=lambda gap: _rank(gap.reference))
    if finding := _one_breaks(reference, other, gaps):
        return finding
    if not gaps:
        problem = "print no step in common" if pairs else "have no metric in common"
        return LogFinding("cannot-tell", f"{other.name} and {reference.name} {problem}.")
    # A gradient norm or an unknown name decides only where there is nothing better.
    telling = [gap for gap in gaps if gap.kind != "other"] or gaps
    for gap in telling:
        if gap.opens is not None:
            return _apart(reference, other, gap, gap.opens)
    for gap in gaps:
        if gap.first_difference is not None:
            return _unclear(reference, other, gap, gap.first_difference)
    return _same(reference, other, gaps)


def last_place(run: LogRun) -> str:
    """Where the main curve ends, as in `step 20`."""
    main = min(run.series, key=lambda series: (len(series.x) == 1, _rank(series)))
    return _where(main, main.x[-1])


def _rank(series: Series) -> tuple[bool, bool, bool, int]:
    """Training losses speak first."""
    kind = ("loss", "perplexity", "score", "other").index(metric_kind(series.metric))
    return kind == 3, series.split == "eval", series.summary, kind


def _first_broken(run: LogRun, with_eval: bool) -> tuple[Series, int] | None:
    """The first NaN or infinite loss. A NaN F1, or a float16 gradient norm that overflows, is routine."""
    judged = [series for series in run.series if series.judged]
    losses = [series for series in judged if metric_kind(series.metric) in ("loss", "perplexity")]
    losses = losses or [
        s for s in judged if metric_kind(s.metric) == "other" and "norm" not in s.metric.lower()
    ]
    if not with_eval:
        losses = [series for series in losses if series.split == "train"] or losses
    found = []
    for series in losses:
        # An untrained model's perplexity can overflow and then come down.
        start = 0
        if metric_kind(series.metric) == "perplexity":
            start = next((n for n, y in enumerate(series.y) if y != math.inf), 0)
        at = next((n for n in range(start, len(series.y)) if not math.isfinite(series.y[n])), None)
        if at is not None:
            found.append((series, at))
    return min(found, key=lambda hit: (_rank(hit[0])[:3], hit[0].x[hit[1]]), default=None)


def _one_breaks(reference: LogRun, other: LogRun, gaps: list[SeriesGap]) -> LogFinding | None:
    hits = [(run, hit) for run in (other, reference) if (hit := _first_broken(run, with_eval=True))]
    if len(hits) == 2 and gaps and all(gap.first_difference is None for gap in gaps):
        return None  # both break in the same way
    if not hits:
        return None
    hits.sort(key=lambda entry: (_rank(entry[1][0])[:3], entry[1][0].x[entry[1][1]]))
    run, (series, at) = hits[0]
    x = series.x[at]
    rest = reference if run is other else other
    reason = f"{_differs(reference, other)}: {_state(series, at)} in {run.name}"
    gap = next((gap for gap in gaps if series in (gap.reference, gap.other)), None)
    if len(hits) == 2:
        later, then = hits[1][1]
        reason += f", and {_state(later, then)} in {rest.name}."
        return LogFinding("diverges", reason, x, None if later.x[then] == x else run.name)
    if gap and x in gap.x:
        reason += f", where {rest.name} has {(gap.a if run is other else gap.b)[gap.x.index(x)]:g}"
    reason += f". {run.name} is worse."
    if gap and gap.x[-1] > x:
        reason += f" At {_values(reference, other, gap, -1)}."
    if gap and gap.opens is not None and gap.x[gap.opens] < x:
        x = gap.x[gap.opens]
        reason += f" The gap opens at {_where(series, x)}."
    return LogFinding("diverges", reason, x, run.name)


def _apart(reference: LogRun, other: LogRun, gap: SeriesGap, opens: int) -> LogFinding:
    worse = _worse(reference, other, gap)
    reason = f"{_differs(reference, other)}: a large gap in {_title(gap.reference)} opens at "
    reason += f"{_where(gap.reference, gap.x[opens])} and lasts.{_agreed(gap)}"
    reason += f" At {_values(reference, other, gap, -1)}."
    return LogFinding("diverges", f"{reason} {worse} is worse." if worse else reason, gap.x[opens], worse)


def _unclear(reference: LogRun, other: LogRun, gap: SeriesGap, first: int) -> LogFinding:
    worse = _worse(reference, other, gap)
    sizes = [abs(p - q) for p, q in zip(gap.a, gap.b, strict=True)]
    widest = max(range(len(sizes)), key=lambda n: sizes[n] if math.isfinite(sizes[n]) else -1)
    reason = f"{_differs(reference, other)} in {_title(gap.reference)}, first at "
    reason += f"{_where(gap.reference, gap.x[first])}. The widest gap is {sizes[widest]:.3g}: at "
    reason += f"{_values(reference, other, gap, widest)}."
    reason += f" {worse} ends worse." if worse else ""
    reason += " The gap is not both large and lasting, and a log does not show how far two good runs differ."
    return LogFinding("cannot-tell", reason, gap.x[first], worse)


def _same(reference: LogRun, other: LogRun, gaps: list[SeriesGap]) -> LogFinding:
    main = gaps[0]
    count = sum(len(gap.x) for gap in gaps)
    reason = (
        f"{other.name} matches {reference.name} to the last printed digit, in every value that both print "
        f"({count} in all, up to {_where(main.reference, main.x[-1])}). A smaller gap would not show, and "
        "identical curves also fit a change that never reached the code."
    )
    for run, series in ((reference, main.reference), (other, main.other)):
        if series.x[-1] > main.x[-1]:
            reason += f" Only {run.name} goes on, to {_where(series, series.x[-1])}."
    if broken := _first_broken(other, with_eval=True):
        series, at = broken
        reason += f" Neither run is healthy: {_state(series, at)}."
    return LogFinding("matches", reason)


def _worse(reference: LogRun, other: LogRun, gap: SeriesGap) -> str | None:
    return None if gap.other_is_worse is None else other.name if gap.other_is_worse else reference.name


def _differs(reference: LogRun, other: LogRun) -> str:
    return f"{other.name} differs from {reference.name}"


def _agreed(gap: SeriesGap) -> str:
    if not gap.first_difference:
        return ""
    return f" They agree up to {_where(gap.reference, gap.x[gap.first_difference - 1])}."


def _values(reference: LogRun, other: LogRun, gap: SeriesGap, at: int) -> str:
    where = _where(gap.reference, gap.x[at])
    return f"{where} it is {gap.b[at]:.10g} in {other.name} and {gap.a[at]:.10g} in {reference.name}"


def _state(series: Series, at: int) -> str:
    return f"{_title(series)} is {series.y[at]} at {_where(series, series.x[at])}"


def _title(series: Series) -> str:
    return series.metric if series.split == "train" else f"{series.metric} (eval)"


def _where(series: Series, x: float) -> str:
    """With the printed epoch and batch too, where x counts on through the epochs."""
    text = f"{series.axis} {x:.12g}"
    if series.axis == "step" and series.positions:
        epoch, step = series.positions[series.x.index(x)]
        if epoch is not None and step != math.floor(x):
            text += f" (epoch {epoch}, batch {step})"
    return text
