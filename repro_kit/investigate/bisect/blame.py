"""What a boundary between two builds does and does not show, in words."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace

from repro_kit.compare.aspects.curves import curves_diverge
from repro_kit.core.text import listed, short_name
from repro_kit.experiment.result import Result
from repro_kit.investigate.bisect.candidates import Line
from repro_kit.investigate.reading import cause_of, free_runs_of
from repro_kit.stacks import catalog


def build_name(axis: str, name: str) -> str:
    return f"{axis if axis == 'commit' else catalog.title(axis)} {short_name(name)}"


def upstream_link(axis: str, older: str, newer: str) -> str | None:
    if os.path.isabs(older) or os.path.isabs(newer):
        return None
    old_tag, new_tag = (catalog.find_release(axis, name).tag for name in (older, newer))
    if old_tag == new_tag:
        return None
    return f"https://github.com/{catalog.REPOSITORIES[axis]}/compare/{old_tag}...{new_tag}"


def blame(line: Line, good: int, bad: int, results: Mapping[int, Result]) -> str:
    return " ".join([_headline(line, good, bad, results[bad]), *doubts(line, good, bad, results)])


def _headline(line: Line, good: int, bad: int, failure: Result) -> str:
    older, newer = sorted((good, bad))
    names = list(map(short_name, line.names))
    title = catalog.title(line.axis)
    change = "fix" if good > bad else "change"
    boundary = f"{names[good]} is good, and {names[bad]} {failure.verdict}. {failure.finding}"
    if newer - older > 1:
        return (
            f"The {change} came in one of {title} {listed(names[older + 1 : newer + 1])}, since "
            f"{listed(names[older + 1 : newer])} had to be skipped: {boundary}"
        )
    is_release = not any(os.path.isabs(line.names[at]) for at in (good, bad))
    if is_release and not upstream_link(line.axis, line.names[older], line.names[newer]):
        return f"The difference is between two builds of one {title} release: {boundary}"
    return f"The {change} came in {title} {names[newer]}: {boundary}"


def doubts(line: Line, good: int, bad: int, results: Mapping[int, Result]) -> Iterator[str]:
    names = list(map(short_name, line.names))
    passing, failing, bad_end = results[good], results[bad], results[line.bad]
    if passing.verdict == "drifts":
        yield f"{names[good]} drifts, which counts as good, so a smaller change lies on its side."
    if _fail_differently(failing, bad_end):
        yield (
            f"{names[bad]} and {names[line.bad]} do not fail alike, so a second change may lie between them, "
            "unless the failure varies from run to run."
        )
    if passing.recording and failing.recording:
        one, other = passing.recording.spec.settings(), failing.recording.spec.settings()
        unlike = [name for name in one | other if name != line.axis and one.get(name) != other.get(name)]
        if unlike:
            yield f"The default of {listed(unlike)} changes there too. Set it, to rule it out."
    yield "This is one change, and there may be others."


def _fail_differently(one: Result, other: Result) -> bool:
    if one is other or not (one.recording and other.recording and other.good_side):
        return False
    if one.verdict == "crashes":
        return one.first_step != other.first_step
    if cause_of(one) != cause_of(other):
        return True
    if one.recording.determinism != other.recording.determinism:  # which alone gives another curve
        return False
    if one.free_runs and other.free_runs:  # chaos parts their free curves, and a fault may show in no curve
        return one.first_step != other.first_step
    ours, theirs = free_runs_of(one), free_runs_of(other)
    good = theirs.good_side
    if any(name not in theirs.curves for name in good.bands):
        return False
    # The good side's band stands in for the bad side's, which was never measured.
    same_steps = all(theirs.curves[name].x == good.curves[name].x for name in good.bands)
    return same_steps and curves_diverge(ours.curves, replace(good, curves=theirs.curves))
