"""The search itself: the fewest changes that cure a run. Pure, but for the trials that it is given.

Exchanging everything would cure any fault in Python, were it not that some functions cannot run beside the other
release's compiled code. A trial that breaks names such a function, and is tried again without it. What cures is then
cut down by delta debugging: first whole files, then classes, then single changes.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, groupby
from typing import Generic, Literal, NamedTuple, TypeVar

Item = TypeVar("Item", bound=Hashable)


class Outcome(NamedTuple):
    mark: Literal["cured", "same", "broken"]  # the last is for any other way to fail
    culprit: Hashable = None  # the item that it broke in, where that is known


@dataclass(frozen=True)
class Search(Generic[Item]):
    """`trials` gives the outcome of each set in turn. It may run a few ahead, and is not always read to its end."""

    trials: Callable[[Iterable[tuple[Item, ...]]], Iterator[Outcome]]
    file_of: Callable[[Item], Hashable]
    class_of: Callable[[Item], Hashable]

    def fewest(self, items: Sequence[Item], guesses: Sequence[tuple[Item, ...]] = ()) -> tuple[Item, ...]:
        """No single one can be left out. Empty where nothing cures. Items of one file or class stand together."""
        cure = self._first_cure(guesses) or self._any_cure(tuple(items))
        for key in (self.file_of, self.class_of, lambda item: item):
            cure = self._cut_down(_grouped(cure, key))
        return self._without_idle_pairs(cure)

    def essential(self, cure: tuple[Item, ...]) -> list[Item]:
        """Those without which the run is as it was. The others only let these run."""
        if len(cure) == 1:
            return list(cure)
        outcomes = self.trials(_without(cure, item) for item in cure)
        return [item for item, outcome in zip(cure, outcomes, strict=True) if outcome.mark == "same"]

    def _without_idle_pairs(self, cure: tuple[Item, ...]) -> tuple[Item, ...]:
        """Two that only need each other cannot be left out one at a time."""
        essential = self.essential(cure)
        pairs = combinations([item for item in cure if item not in essential], 2) if len(cure) > 2 else ()
        smaller = self._first_cure([_without(_without(cure, one), other) for one, other in pairs])
        return self.fewest(smaller, [smaller]) if smaller else cure

    def _any_cure(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        runnable, mark = self._runnable(items)
        if mark == "cured":
            return runnable
        untried = {item for item in items if mark == "broken" or item not in runnable}
        groups = chain(*(_grouped(items, key) for key in (self.file_of, self.class_of, lambda item: item)))
        return self._first_cure([group for group in dict.fromkeys(groups) if untried.intersection(group)])

    def _runnable(self, items: tuple[Item, ...]) -> tuple[tuple[Item, ...], str]:
        while items:
            outcome = next(self.trials([items]))
            if outcome.mark != "broken" or outcome.culprit not in items:
                return items, outcome.mark
            items = _without(items, outcome.culprit)
        return (), "broken"

    def _first_cure(self, sets: Sequence[tuple[Item, ...]]) -> tuple[Item, ...]:
        outcomes = zip(sets, self.trials(sets), strict=True)
        return next((items for items, outcome in outcomes if outcome.mark == "cured"), ())

    def _cut_down(self, groups: list[tuple[Item, ...]]) -> tuple[Item, ...]:
        count = 2
        while len(groups) > 1:
            count = min(count, len(groups))
            parts = [
                groups[at * len(groups) // count : (at + 1) * len(groups) // count] for at in range(count)
            ]
            rests = [[group for group in groups if group not in part] for part in parts]
            smaller = {tuple(chain(*each)): each for each in (*parts, *rests)}
            if cure := self._first_cure(list(smaller)):
                groups, count = smaller[cure], 2 if smaller[cure] in parts else max(count - 1, 2)
            elif count == len(groups):
                break
            else:
                count *= 2
        return tuple(chain(*groups))


def _without(items: tuple[Item, ...], left_out: object) -> tuple[Item, ...]:
    return tuple(item for item in items if item != left_out)


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[tuple[Item, ...]]:
    return [tuple(group) for _, group in groupby(items, key)]
