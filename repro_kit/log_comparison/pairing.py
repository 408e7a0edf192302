"""Which series of different runs are the same curve."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from repro_kit.logs.axis import lay_out
from repro_kit.logs.model import LogRun, Series
from repro_kit.logs.names import metric_kind, pairing_key

_Key = tuple[object, ...]


def _keyed(run: LogRun) -> dict[_Key, Series]:
    """By meaning where that is unambiguous in the run, else by exact name."""
    groups: dict[_Key, list[Series]] = defaultdict(list)
    for series in run.series:
        groups[series.split, *pairing_key(series.metric)].append(series)
    keyed = {}
    for key, (first, *namesakes) in groups.items():
        keyed[key] = first
        for series in namesakes:
            keyed[*key, series.metric] = series
    return keyed


def pair_series(baseline: LogRun, other: LogRun) -> list[tuple[Series, Series]]:
    left, right = _keyed(baseline), _keyed(other)
    pairs = [(series, right[key]) for key, series in left.items() if key in right]
    if not pairs and len(left) == len(right) == 1:
        # An export that calls its only column `Value` may hold any metric.
        a, b = baseline.series[0], other.series[0]
        if "value" in (a.metric.lower(), b.metric.lower()):
            named = b if metric_kind(a.metric) == "other" else a
            pairs = [(replace(a, metric=named.metric), b)]
    return [(a, b) for a, b in pairs if a.judged and b.judged and not _total_and_batches(a, b)]


def _total_and_batches(a: Series, b: Series) -> bool:
    """In a log that stops before an evaluation's total, its batch values carry the total's name."""
    if a.summary == b.summary:
        return False
    batches = b if a.summary else a
    return batches.axis == "step"


def share_axes(runs: Sequence[LogRun]) -> list[LogRun]:
    """Give the same epoch and batch the same x in every run, though the runs cover different epochs."""
    if len(runs) < 2:
        return list(runs)
    groups: dict[_Key, list[tuple[int, Series]]] = defaultdict(list)
    for number, run in enumerate(runs):
        for key, series in _keyed(run).items():
            if series.positions and series.axis != "line":
                groups[key].append((number, series))
    moved: dict[tuple[int, int], Series] = {}
    for group in groups.values():
        length = max(series.steps_per_epoch for _, series in group)
        firsts = [series.first_epoch for _, series in group if series.first_epoch is not None]
        axis, xs = lay_out([series.positions for _, series in group], length, min(firsts, default=None))
        if axis != "line":
            for (number, series), x in zip(group, xs, strict=True):
                moved[number, id(series)] = replace(series, x=x, axis=axis)
    return [
        replace(run, series=tuple(moved.get((number, id(series)), series) for series in run.series))
        for number, run in enumerate(runs)
    ]
