"""Lesson 4: the student's bisect, on a real change, with each build or two said not to install."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Sequence

from repro_kit.core.events import Listener
from repro_kit.core.releases import short_name
from repro_kit.core.text import listed
from repro_kit.exercises.feedback import NotYet, call
from repro_kit.gallery.cases import cases, stretches
from repro_kit.investigate.boundary import Mark, find_boundary

_Search = Callable[[list[str], Callable[[str], str]], object]
_VERDICTS: dict[Mark, str] = {"good": "matches", "bad": "diverges", "skip": "cannot-tell"}
_CASES = ("kldiv_sum", "gru_three_layers")  # each broke, one late and one early
_MOST_QUESTIONS = 1000  # after which a search is taken to be stuck


def check(_: Listener, suspects: _Search) -> str:
    searches = 0
    for case in _CASES:
        good, bad = stretches(cases()[case])[0]
        names = [*reversed(good), *bad]
        builds = [short_name(name, names) for name in names]
        for count in range(3):
            for skipped in itertools.combinations(builds[1:-1], count):
                marks: list[Mark] = [
                    "skip" if build in skipped else "good" if at < len(good) else "bad"
                    for at, build in enumerate(builds)
                ]
                _check_search(suspects, builds, marks, skipped)
                searches += 1
    return f"In all {searches} searches it names every build that may be guilty and no other, and it still halves."


def _check_search(
    suspects: _Search, builds: Sequence[str], marks: Sequence[Mark], skipped: Collection[str]
) -> None:
    scene = f"From {builds[0]} to {builds[-1]}" + (
        f", with {listed(skipped)} out of reach" if skipped else ""
    )
    asked: list[str] = []

    def verdict_of(build: str) -> str:
        if build not in builds:
            raise NotYet(f"verdict_of takes one of the builds, and it was given {build!r}.")
        asked.append(build)
        if len(asked) > _MOST_QUESTIONS:
            raise NotYet(f"{scene}, your search never ends: it keeps trying {build}.")
        return _VERDICTS[marks[builds.index(build)]]

    named = call(suspects, list(builds), verdict_of)
    if not isinstance(named, list | tuple | set) or not all(build in builds for build in named):
        raise NotYet("Your function must return a list of some of the builds.")
    last_good, first_bad = find_boundary(0, len(builds) - 1, marks.__getitem__)
    possible = set(builds[last_good + 1 : first_bad + 1])
    blames = f"{scene}, your search blames {listed(named) or 'no build'}"
    if possible - set(named):
        raise NotYet(f"{blames}. It has cleared a build that may be guilty.")
    if set(named) - possible:
        raise NotYet(f"{blames}. The builds that can be tested clear some of that.")
    # The two ends, the halvings, and for each build out of reach, itself and a neighbour.
    if len(set(asked)) > 2 + len(builds).bit_length() + 2 * len(skipped):
        raise NotYet(f"{scene}, your search is right, but tries {len(set(asked))} of {len(builds)} builds.")
