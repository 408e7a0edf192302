"""A case of the gallery with its name hidden, for the learner to solve."""

from __future__ import annotations

import random
from dataclasses import dataclass, field
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.core.releases import short_name
from repro_kit.core.text import Shown
from repro_kit.gallery.cases import PHASES, Case, cases_of_values, stretches
from repro_kit.io import paths
from repro_kit.io.outputs import MYSTERY, Output, free_name
from repro_kit.stacks import catalog


@dataclass(frozen=True, repr=False)
class Mystery(Shown):
    """A case with its name hidden: `script` trains well on MXNet `good`, and not on `bad`."""

    number: int
    script: str
    good: str
    bad: str
    _case: Case = field(compare=False)
    _boundary: tuple[str, str]  # the good and the bad release that are next to each other

    @property
    def releases(self) -> list[str]:
        """From one end to the other, oldest first."""
        names = [release.name for release in catalog.ladder("mxnet")]
        first, last = sorted(map(names.index, (self.good, self.bad)))
        return names[first : last + 1]

    def is_solved_by(self, release: str, phase: str) -> bool:
        return self._is_the_release(release) and _phase(phase) == self._case.phase

    def check(self, release: str, phase: str) -> str:
        """Mark an answer: the release on either side of the change, and forward, backward or update."""
        good, bad = (short_name(name, self.releases) for name in self._boundary)
        if self.is_solved_by(release, phase):
            where = f"between {good} (good) and {bad} (bad), in the {self._case.phase} phase"
            return f"Right. Training changes {where}.\n\n{self._case}"
        marks = {True: "is right", False: "is not right"}
        return (
            f"Not yet. The release {marks[self._is_the_release(release)]}, and the phase "
            f"{marks[_phase(phase) == self._case.phase]}."
        )

    def _is_the_release(self, release: str) -> bool:
        return catalog.find_release("mxnet", release).number in map(catalog.version_number, self._boundary)

    def __str__(self) -> str:
        good, bad = (short_name(name, self.releases) for name in (self.good, self.bad))
        return (
            f"Mystery {self.number}. {Path(self.script).name} trains well on MXNet {good}, and differently on {bad}. "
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
    hidden = sorted(cases_of_values().values(), key=lambda case: case.name[::-1])  # not the gallery's order
    number = random.randint(1, len(hidden)) if number is None else number
    if number not in range(1, len(hidden) + 1):
        raise KitError(f"The mysteries are numbered 1 to {len(hidden)}, so there is no {number!r}.")
    case = hidden[number - 1]
    script = mysteries_folder() / f"mystery_{number}.py"
    if not script.is_file() or script.read_bytes() != case.source.encode():
        script = free_name(script, MYSTERY)  # a learner's edits stay
        Output.at(script, MYSTERY).write(case.source)
    # The ends are named, so of a case's changes it asks for the one that is furthest from both.
    good, bad = max(stretches(case), key=lambda sides: min(map(len, sides)))
    return Mystery(number, str(script), good[-1], bad[-1], case, (good[0], bad[0]))
