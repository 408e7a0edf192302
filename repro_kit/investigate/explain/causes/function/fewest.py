"""The search itself: the fewest changes that cure a run. Pure, but for the trials that it is given.

Exchanging everything would cure any fault in Python, were it not that some functions cannot run beside the other
release's compiled code. A trial that breaks names such a function, and is tried again without it. What cures is then
cut down by delta debugging: first whole files, then classes, then single changes.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, groupby, pairwise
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
    completed: Callable[[tuple[Item, ...]], tuple[Item, ...]] = tuple  # with what they are known to need

    def fewest(self, items: Sequence[Item], guesses: Sequence[tuple[Item, ...]] = ()) -> tuple[Item, ...]:
        """No single one can be left out. Empty where nothing cures. Items of one file or class stand together."""
        guessed = self._first_cure(list(map(self.completed, guesses)))
        return self._smallest(guessed or self._any_cure(tuple(items)))

    def _smallest(self, cure: tuple[Item, ...]) -> tuple[Item, ...]:
        for key in (self.file_of, self.class_of, _itself):
            cure = self._cut_down(cure, key, self._self_sufficient)
        # What a function needs, it may need only on a path that this run does not take.
        cure = self._cut_down(cure, _itself, tuple, count=len(cure))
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
        return self._smallest(smaller) if smaller else cure

    def _any_cure(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        runnable, mark = self._runnable(items)
        if mark == "cured":
            return runnable
        untried = {item for item in items if mark == "broken" or item not in runnable}
        files, classes = _grouped(items, self.file_of), _grouped(items, self.class_of)
        all_but_a_file = [tuple(item for item in items if item not in file) for file in files]
        groups = map(self.completed, [*files, *all_but_a_file, *classes, *((item,) for item in items)])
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

    def _cut_down(
        self,
        cure: tuple[Item, ...],
        key: Callable[[Item], Hashable],
        repaired: Callable[[tuple[Item, ...]], tuple[Item, ...]],
        count: int = 2,
    ) -> tuple[Item, ...]:
        """Leaves out one of `count` parts at a time, and makes the parts smaller where none can go."""
        while len(groups := _grouped(cure, key)) > 1:
            count = min(count, len(groups))
            ends = [at * len(groups) // count for at in range(count + 1)]
            rests = (repaired(tuple(chain(*groups[:start], *groups[end:]))) for start, end in pairwise(ends))
            if smaller := self._first_cure([rest for rest in dict.fromkeys(rests) if rest]):
                cure, count = smaller, max(count - 1, 2)
            elif count == len(groups):
                break
            else:
                count *= 2
        return cure

    def _self_sufficient(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        return tuple(item for item in items if set(self.completed((item,))) <= set(items))


def _itself(item: Item) -> Item:
    return item


def _without(items: tuple[Item, ...], left_out: object) -> tuple[Item, ...]:
    return tuple(item for item in items if item != left_out)


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[tuple[Item, ...]]:
    return [tuple(group) for _, group in groupby(items, key)]
