"""The real MXNet regressions in data/cases."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from repro_kit.core.releases import short_name
from repro_kit.core.text import Shown
from repro_kit.io import paths
from repro_kit.stacks import catalog

PHASES = ("forward", "backward", "update")


@dataclass(frozen=True, repr=False)
class Case(Shown):
    """A small script whose loss, speed or memory depends on a real change in MXNet."""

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
    judge: str | None = None  # speed or memory, for a case whose values are right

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
    listed = ([short_name(each.name) for each in group] for (is_listed, _), group in groups if is_listed)
    return ", ".join(" to ".join(dict.fromkeys([names[0], names[-1]])) for names in listed)


def cases() -> dict[str, Case]:
    """Every case, by name."""
    return {file.parent.name: _load(file) for file in sorted(paths.data_dir().glob("cases/*/case.json"))}


def cases_of_values() -> dict[str, Case]:
    """Those that show in the loss. Only they were tried on every build, and hold on every machine."""
    return {name: case for name, case in cases().items() if not case.judge}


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
        stored.get("judge"),
    )


def stretches(case: Case) -> list[tuple[list[str], list[str]]]:
    """Each neighbouring run of good and of bad plain releases, both listed from their boundary outward."""
    known = [release.name for release in catalog.ladder("mxnet") if release.name in case.good + case.bad]
    groups = [list(group) for _, group in itertools.groupby(known, case.bad.__contains__)]
    return [
        (newer, older[::-1]) if older[0] in case.bad else (older[::-1], newer)
        for older, newer in itertools.pairwise(groups)
    ]
