"""What the exchange of functions can find, as values. `wording` turns them into sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from repro_kit.operators.sides import Label


class Neighbours(NamedTuple):
    """The two releases whose Python was compared, by their names in a sentence."""

    package: str  # mxnet or gluonnlp
    failing: str
    healthy: str


class Edit(NamedTuple):
    """What a change did to one file, as one of the two releases has it."""

    file: str  # such as mxnet/metric.py
    text: str
    lines: Sequence[int]  # that differ, or that stand around some which only the other release has
    missing: str = ""  # the name of a function that only the other release has there


@dataclass(frozen=True)
class ChangedFunctions:
    """With the healthy release's version of these, the run is healthy. None of them can be left out."""

    releases: Neighbours
    names: Sequence[str]  # those that matter most come first
    supporting: Sequence[str]  # of those, the ones that only let the others run
    file: str  # of the first
    diff: str
    line: str  # the user's, that leads to the first
    changed: int  # how many of the functions that ran differ
    patch: str | None  # None where it does not cure the user's own release
    failing_edits: Sequence[Edit] = ()
    healthy_edits: Sequence[Edit] = ()


@dataclass(frozen=True)
class AvoidedByFunctions:
    """Their exchange cures the run. But the healthy release does well with either, so the fault is elsewhere."""

    exchange: ChangedFunctions


@dataclass(frozen=True)
class FunctionLeads:
    """No exchange cured the run."""

    releases: Neighbours
    names: Sequence[str]  # of the functions that ran and differ, the likeliest first
    trials: int
    is_in_the_traceback: bool = False  # the first is the deepest there, and has the next two
    diff: str = ""
    line: str = ""


@dataclass(frozen=True)
class SoFar:
    """While the search goes on."""

    releases: Neighbours
    names: Sequence[str]
    is_a_cure: bool  # or else these are all that differ


FunctionFinding = ChangedFunctions | AvoidedByFunctions | FunctionLeads | SoFar


class OnlyNaN(NamedTuple):
    """The two sides agree until this one has a NaN where the other is finite."""

    side: Label
    what: str  # a metric, or the place of an array that the script reads
