"""Which value of the baseline is which of the run, after an edit that may have moved, added or removed lines.

Only values from the same moment of training are paired. Among those, the text of a line says most, and then the
value itself. What is left on both sides is taken to be one line that was edited.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from repro_kit.compare.tolerance import LEAST_LOOP
from repro_kit.compare.value_gaps import value_distance
from repro_kit.record.baseline import Baseline
from repro_kit.record.trace import Reading, Trace

_Pair = tuple[Reading, Reading]  # the run's, and then the baseline's
_EVERY_VALUE_UP_TO = 100  # of a line. Later ones are sampled by their number
_OF_THE_BASELINE = " of the baseline's code"


class Moved(NamedTuple):
    baseline: Baseline  # with each value at the place of its partner in the run
    on_edited_lines: frozenset[str]  # the keys of those whose two lines have other text


def with_the_runs_places(baseline: Baseline, run: Trace) -> Moved:
    good, noise = baseline.trace, baseline.noise
    partners = {expected.key: found for found, expected in _pairs(run, good)}
    values, edited = [], set()
    moves, lines = dict[str, float](), dict[str, int]()
    for value in good.values:
        moved = replace(value, place=value.place.removesuffix(_OF_THE_BASELINE) + _OF_THE_BASELINE)
        if partner := partners.get(value.key):
            moved = replace(value, place=partner.place, nth=partner.nth)
            if run.lines.get(partner.place) != good.lines.get(value.place):
                edited.add(moved.key)
        values.append(moved)
        moves |= {moved.key: noise.values[value.key]} if value.key in noise.values else {}
        lines |= {moved.place: good.lines[value.place]} if value.place in good.lines else {}
    # A caught error has no value to be known by, so only one more of them counts.
    errors = run.error_places[: len(good.error_places)]
    trace = replace(good, values=tuple(values), lines=lines, error_places=errors)
    return Moved(replace(baseline, trace=trace, noise=replace(noise, values=moves)), frozenset(edited))


def _pairs(run: Trace, good: Trace) -> Iterator[_Pair]:
    counts_passes = not good.updates and min(map(_backward_passes, (run, good))) >= LEAST_LOOP
    ours, theirs = (_by_moment(side, counts_passes=counts_passes) for side in (run, good))
    for moment in ours.keys() & theirs.keys():
        left = _Unpaired(ours[moment], theirs[moment])
        yield from left.take(_as_many, _line_in(run), _line_in(good))
        yield from left.take(zip, _rounded)
        yield from left.take(_nearest, _form)
        if not good.updates:  # a snippet's line may now give another shape
            yield from left.take(_as_many, lambda value: True)


def _line_in(trace: Trace) -> Callable[[Reading], Hashable]:
    return lambda value: trace.lines.get(value.place)


def _backward_passes(trace: Trace) -> int:
    return sum(value.kind == "differentiated" for value in trace.values)


def _by_moment(trace: Trace, *, counts_passes: bool) -> dict[Hashable, list[Reading]]:
    """A loop that updates its weights by hand has its backward passes for steps."""
    moments: dict[Hashable, list[Reading]] = defaultdict(list)
    passes = 0
    for value in trace.values:
        passes += counts_passes and value.kind == "differentiated"
        moments[value.step, passes, value.kind].append(value)
    return moments


class _Unpaired:
    def __init__(self, ours: list[Reading], theirs: list[Reading]) -> None:
        self._ours, self._theirs = ours, theirs

    def take(
        self,
        pair: Callable[[list[Reading], list[Reading]], Iterable[_Pair]],
        key: Callable[[Reading], Hashable],
        their_key: Callable[[Reading], Hashable] | None = None,
    ) -> list[_Pair]:
        """`pair` is given each two groups that share a key other than None."""
        ours, theirs = _grouped(self._ours, key), _grouped(self._theirs, their_key or key)
        pairs = [
            each
            for shared in (ours.keys() & theirs.keys()) - {None}
            for each in pair(ours[shared], theirs[shared])
        ]
        taken = {id(value) for each in pairs for value in each}
        self._ours = [value for value in self._ours if id(value) not in taken]
        self._theirs = [value for value in self._theirs if id(value) not in taken]
        return pairs


def _grouped(values: list[Reading], key: Callable[[Reading], Hashable]) -> dict[Hashable, list[Reading]]:
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return groups


def _as_many(ours: list[Reading], theirs: list[Reading]) -> Iterable[_Pair]:
    pairs = list(zip(ours, theirs, strict=False))
    return pairs if len(ours) == len(theirs) and all(map(_are_sampled_alike, pairs)) else ()


def _nearest(ours: list[Reading], theirs: list[Reading]) -> Iterator[_Pair]:
    """Where one side has more, those that are furthest from the other's were added or removed."""
    if len(ours) == len(theirs):
        yield from filter(_are_sampled_alike, zip(ours, theirs, strict=True))
        return
    early = [[value for value in side if value.nth <= _EVERY_VALUE_UP_TO] for side in (ours, theirs)]
    pairs = [(found, expected) for found in early[0] for expected in early[1]]
    taken: set[int] = set()
    for pair in sorted(pairs, key=lambda pair: value_distance(*map(_comparable, pair))):
        if not taken & set(map(id, pair)):
            taken |= set(map(id, pair))
            yield pair


def _are_sampled_alike(pair: _Pair) -> bool:
    found, expected = pair
    return found.nth == expected.nth or max(found.nth, expected.nth) <= _EVERY_VALUE_UP_TO


def _form(value: Reading) -> Hashable:
    return (value.words, len(value.numbers)) if value.is_printed else value.shape


def _rounded(value: Reading) -> Hashable:
    kept = _comparable(value)
    return _form(value), tuple(f"{number:.4g}" for number in kept.sketch or kept.numbers)


def _comparable(value: Reading) -> Reading:
    """As a saved baseline keeps it."""
    return value.with_checksums() if value.is_printed else value.condensed()
