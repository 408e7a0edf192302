"""A sweep with no baseline: which cells train alike, and where the groups part. No group is called right."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise, product
from string import ascii_uppercase
from typing import NamedTuple

from repro_kit.core.advice import Command, Option
from repro_kit.core.spec import change_words
from repro_kit.core.text import count_of, listed
from repro_kit.investigate.comparison import PASSING
from repro_kit.investigate.sweep.result import Outcome

# It judges the cells at these places in the grid against the one at that place.
Judge = Callable[[Sequence[int], int], Mapping[int, Outcome]]
_MOST_PARTINGS = 6


class Grouping(NamedTuple):
    runs: tuple[Outcome, ...]
    findings: Mapping[frozenset[str], str]  # for each two groups that are known to differ


@dataclass
class _Seen:
    """Each is by a cell's place in the grid."""

    outcomes: dict[int, Outcome] = field(default_factory=dict)  # its last
    firsts: dict[int, int] = field(default_factory=dict)  # the first cell of its group
    diverging: dict[tuple[int, int], str] = field(default_factory=dict)  # with a group's first
    doubts: dict[int, str] = field(default_factory=dict)  # why it could not be compared with another

    def add(self, at: int, first: int, outcome: Outcome) -> None:
        self.outcomes[at] = outcome
        if outcome.verdict in PASSING:
            self.firsts[at] = first
        elif outcome.verdict == "diverges":
            self.diverging[at, first] = outcome.reason
        elif outcome.verdict == "cannot-tell":
            self.doubts = dict.fromkeys((at, first), outcome.reason) | self.doubts


def in_groups(cells: int, judge: Judge) -> Grouping:
    """The first cell that has no group yet starts one, and all the others are judged against it."""
    seen = _Seen()
    for first in range(cells):
        has_crashed = first in seen.outcomes and seen.outcomes[first].verdict == "crashes"
        if first in seen.firsts or has_crashed:
            continue
        seen.add(first, first, judge([first], first)[first])
        if first in seen.firsts:
            # One that could not be a baseline is judged too, which shows how it fails.
            for at, outcome in judge([at for at in range(cells) if at not in seen.firsts], first).items():
                seen.add(at, first, outcome)
    return _grouping(seen)


def _grouping(seen: _Seen) -> Grouping:
    """A cell that could be compared with no other is no group."""
    compared = {at for pair in (*seen.diverging, *seen.firsts.items()) if pair[0] != pair[1] for at in pair}
    firsts = {at: first for at, first in seen.firsts.items() if at in compared or at not in seen.doubts}
    letters = dict(zip(sorted(set(firsts.values())), _letters(), strict=False))
    runs = dict(sorted(seen.outcomes.items()))
    for at in seen.firsts:
        if at in firsts:
            runs[at] = _member(runs[at], letters[firsts[at]])
        else:
            runs[at] = replace(runs[at], verdict="cannot-tell", reason=seen.doubts[at])
    findings: dict[frozenset[str], str] = {}
    for (at, first), finding in seen.diverging.items():
        if at in firsts:
            findings.setdefault(frozenset((letters[firsts[at]], letters[first])), finding)
    return Grouping(tuple(runs.values()), findings)


def described(grouping: Grouping) -> str:
    runs = grouping.runs
    groups = dict.fromkeys(run.group for run in runs if run.group)
    if not groups:
        return f"No cell could be judged. {runs[0].reason}"
    sentences = [f"{count_of(len(runs), 'cell')}, with no baseline."]
    sentences += [f"Group {group}: {_named(run for run in runs if run.group == group)}." for group in groups]
    for verdict, words in (("crashes", "Fails where another group does not"), ("cannot-tell", "Not judged")):
        if named := _named(run for run in runs if run.verdict == verdict):
            sentences.append(f"{words}: {named}.")
    sentences += list(_partings(grouping))[:_MOST_PARTINGS]
    if len(groups) > 1:
        sentences.append(
            "The size of a group does not show that it is right. To check two of them against an independent "
            f"computation, give {Command('explain')} one, and the other as {Option('against')}."
        )
    else:
        sentences.append("Training alike does not rule out a fault that they share.")
    return " ".join(sentences)


def _partings(grouping: Grouping) -> Iterator[str]:
    """Between neighbours that differ in one setting. What differs is said once for each two groups."""
    told = set()
    for one, other in pairwise(run for run in grouping.runs if run.group):
        pair = frozenset((str(one.group), str(other.group)))
        unlike = [name for name in one.settings if one.settings[name] != other.settings[name]]
        if len(pair) == 1 or len(unlike) > 1:
            continue
        between = f"between {_named([one])} and {_named([other])}"
        if pair not in grouping.findings:
            yield f"Groups {one.group} and {other.group} could not be compared, {between}."
        else:
            finding = "" if pair in told else grouping.findings[pair]
            yield f"Groups {one.group} and {other.group} part {between}. {finding}".rstrip()
        told.add(pair)


def _member(outcome: Outcome, group: str) -> Outcome:
    return replace(outcome, verdict=None, group=group, reason=f"It trains like the others of group {group}.")


def _named(runs: Iterator[Outcome] | Sequence[Outcome]) -> str:
    return listed((" ".join(change_words(run.settings)) for run in runs), 12)


def _letters() -> Iterator[str]:
    """A to Z, and then AA."""
    return ("".join(letters) for length in count(1) for letters in product(ascii_uppercase, repeat=length))
