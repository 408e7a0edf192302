"""The gallery of real MXNet regressions in data/cases, and the same cases as mysteries."""

from __future__ import annotations

import itertools
import json
import random
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from repro_kit import paths
from repro_kit.errors import KitError
from repro_kit.outputs import MYSTERY, Output, free_name
from repro_kit.shown import Shown
from repro_kit.stacks import catalog

PHASES = ("forward", "backward", "update")


@dataclass(frozen=True, repr=False)
class Case(Shown):
    """A small script whose loss depends on a real change in MXNet."""

    name: str
    title: str
    story: str
    upstream: str | None  # a link to a report whose symptom matches
    script: str
    phase: str
    good: tuple[str, ...]
    bad: tuple[str, ...]
    shown_good: str  # the pair that one click runs
    shown_bad: str

    @property
    def source(self) -> str:
        """The script's code, without the description at its top."""
        return re.sub(r'\A""".*?"""\s*', "", Path(self.script).read_text(), flags=re.DOTALL)

    def __str__(self) -> str:
        link = self.upstream or "none known"
        return f"{self.title}\n{self.story}\nUpstream: {link}\nGood: {_ranges(self.good)}\nBad: {_ranges(self.bad)}"


def _ranges(builds: Collection[str]) -> str:
    """Neighbours in the catalog as `1.2.0 to 1.9.1`."""
    groups = itertools.groupby(catalog.all_releases("mxnet"), lambda each: (each.name in builds, each.is_mkl))
    listed = ([each.name for each in group] for (is_listed, _), group in groups if is_listed)
    return ", ".join(" to ".join(dict.fromkeys([names[0], names[-1]])) for names in listed)


def cases() -> dict[str, Case]:
    """Every case, by name."""
    return {file.parent.name: _load(file) for file in sorted(paths.data_dir().glob("cases/*/case.json"))}


def _load(file: Path) -> Case:
    stored = json.loads(file.read_bytes())
    upstream = stored["upstream"] and "https://github.com/" + stored["upstream"].replace("#", "/issues/")
    good, bad = tuple(stored["good"]), tuple(stored["bad"])
    script, shown = str(file.with_name("train.py")), stored["shown"]
    return Case(
        file.parent.name,
        stored["title"],
        stored["story"],
        upstream,
        script,
        stored["phase"],
        good,
        bad,
        shown["good"],
        shown["bad"],
    )


@dataclass(frozen=True, repr=False)
class Mystery(Shown):
    """A case with its name hidden: `script` trains well on MXNet `good`, and not on `bad`."""

    number: int
    script: str
    good: str
    bad: str
    _case: Case = field(compare=False)
    _boundary: tuple[str, str]  # the good and the bad release that are next to each other

    def is_solved_by(self, release: str, phase: str) -> bool:
        return self._is_the_release(release) and _phase(phase) == self._case.phase

    def check(self, release: str, phase: str) -> str:
        """Mark an answer: the release on either side of the change, and forward, backward or update."""
        good, bad = self._boundary
        if self.is_solved_by(release, phase):
            where = f"between {good} (good) and {bad} (bad), in the {self._case.phase} phase"
            return f"Right. Training changes {where}.\n\n{self._case}"
        marks = {True: "is right", False: "is not right"}
        return (
            f"Not yet. The release {marks[self._is_the_release(release)]}, and the phase "
            f"{marks[_phase(phase) == self._case.phase]}. bisect finds the release, and locate the phase."
        )

    def _is_the_release(self, release: str) -> bool:
        return catalog.find_release("mxnet", release).number in map(catalog.version_number, self._boundary)

    def __str__(self) -> str:
        return (
            f"Mystery {self.number}. {self.script} trains well on MXNet {self.good}, and differently on {self.bad}. "
            "Between those two, where does it change? Name the release on either side of the change. And does "
            "the fault lie in the forward pass, the backward pass or the update?"
        )


def _phase(given: str) -> str:
    if (phase := given.strip().lower()) not in PHASES:
        raise KitError(f"The phase is one of {', '.join(PHASES)}, not {given!r}.")
    return phase


def mysteries_folder() -> Path:
    return paths.home() / "mysteries"


def mystery(number: int | None = None) -> Mystery:
    """Mystery `number`, from 1, or one picked by chance."""
    hidden = sorted(cases().values(), key=lambda case: case.name[::-1])  # not the gallery's order
    number = random.randint(1, len(hidden)) if number is None else number
    if number not in range(1, len(hidden) + 1):
        raise KitError(f"The mysteries are numbered 1 to {len(hidden)}, so there is no {number!r}.")
    case = hidden[number - 1]
    script = mysteries_folder() / f"mystery_{number}.py"
    if not script.is_file() or script.read_bytes() != case.source.encode():
        script = free_name(script, MYSTERY)  # a learner's edits stay
        Output.at(script, MYSTERY).write(case.source)
    good, bad = stretches(case)[0]
    return Mystery(number, str(script), good[-1], bad[-1], case, (good[0], bad[0]))


def stretches(case: Case) -> list[tuple[list[str], list[str]]]:
    """Each neighbouring run of good and of bad plain releases, both listed from their boundary outward."""
    known = [release.name for release in catalog.ladder("mxnet") if release.name in case.good + case.bad]
    groups = [list(group) for _, group in itertools.groupby(known, case.bad.__contains__)]
    return [
        (newer, older[::-1]) if older[0] in case.bad else (older[::-1], newer)
        for older, newer in itertools.pairwise(groups)
    ]
