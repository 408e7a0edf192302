"""What explain can find, as values. `wording` turns them into sentences."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from repro_kit.investigate.explain.tape import LeftOut
from repro_kit.operators.graph import Graph, Operator, Replayable
from repro_kit.operators.mismatch import Mismatch
from repro_kit.operators.oracles import Evidence
from repro_kit.operators.replay import Failure
from repro_kit.operators.sides import Label
from repro_kit.record.recording import Recording

MOST_OPERATORS, MOST_LINES = 6, 40  # of a reproducer that counts as small


@dataclass(frozen=True)
class Stage:
    """A case on its way down, with what the oracles say of it."""

    case: Replayable
    mismatch: Mismatch
    evidence: Evidence

    @property
    def failing_side(self) -> Label:
        return "good" if self.evidence.wrong == "good" or self.mismatch.is_their_failure else "run"

    @property
    def holds_user_data(self) -> bool:
        return isinstance(self.case, Graph) and self.case.holds_user_data

    @property
    def operator(self) -> Operator | None:
        """The one whose place in the run is shown."""
        return self.case.original_operators[-1] if isinstance(self.case, Graph) else None


@dataclass(frozen=True)
class Fault:
    """Operators, or an optimizer, that give a wrong or another answer from the same inputs."""

    stages: Sequence[Stage]  # the smallest first
    whole: Replayable  # before any cutting

    @property
    def smallest(self) -> Stage:
        return self.stages[0]


@dataclass(frozen=True)
class GraphDivergence:
    """The operators agree, and the two sides' graphs compute other values."""

    ours: Sequence[Operator]  # the last is where the graphs part, and the others lead up to it
    theirs: Sequence[Operator]
    differing_input: str = ""  # the argument, where it is a value that the step started with that differs
    fault: Fault | None = None  # where one of Gluon's own blocks shows it alone
    feeds: str = ""  # such as "bias of `FullyConnected`", where both graphs go on to one kind of operator
    source_lines: Mapping[Label, str] = field(default_factory=dict)  # of each last operator, where at hand


class OptimizerClass(NamedTuple):
    package: str
    name: str


OptimizerSetting = Literal["class", "rate", "decay", "rescale_grad"]


@dataclass(frozen=True)
class OptimizerMismatch:
    """The two sides ask different things of their optimizers."""

    turn: int  # from 1
    weight: str
    setting: OptimizerSetting
    ours: float | OptimizerClass
    theirs: float | OptimizerClass


class CoarseGradient(NamedTuple):
    """One that finite differences cannot check in its type."""

    operator: str
    dtype: str


@dataclass(frozen=True)
class NoFault:
    """One stack was checked."""

    side: Label
    checked: int  # kinds of operator and optimizer
    unchecked: Sequence[LeftOut | CoarseGradient | str] = ()  # a string names an operator or an optimizer
    unfinished: Recording | None = None  # the run, if it did not finish
    raising: Operator | None = None  # one that raised in the run, and does so alone


@dataclass(frozen=True)
class NothingChecked:
    unfinished: Recording | None = None
    raising: Operator | None = None
    unseen: Sequence[LeftOut] = ()


@dataclass(frozen=True)
class ReplayFailed:
    failure: Failure


@dataclass(frozen=True)
class ReplaysAgree:
    count: int  # of cases
    left_out: Sequence[LeftOut] = ()


@dataclass(frozen=True)
class FoundByTheVerdict:
    """In the run's dropout or shuffling, which a replay leaves out."""

    finding: str


NoOperator = OptimizerMismatch | NoFault | NothingChecked | ReplayFailed | ReplaysAgree | FoundByTheVerdict
Cause = Fault | GraphDivergence | NoOperator


def fault_of(cause: Cause) -> Fault | None:
    if isinstance(cause, GraphDivergence):
        return cause.fault
    return cause if isinstance(cause, Fault) else None


def is_clean(cause: Cause) -> bool:
    return isinstance(cause, NoFault) and not cause.unfinished


def clears_mxnet(cause: Cause) -> bool:
    """Then there is no release and no workaround to look for."""
    return is_clean(cause)


@dataclass(frozen=True)
class Confirmed:
    scripts: Mapping[Label, str]  # of each side that can run it
    failing: frozenset[Label]  # in a fresh process


class Unconfirmed(enum.Enum):
    NEEDS_USER_DATA = enum.auto()
    NO_RIGHT_VALUE = enum.auto()
    NOT_REPEATED = enum.auto()


@dataclass(frozen=True)
class Reproducer:
    stage: Stage
    outcome: Confirmed | Unconfirmed

    @property
    def code(self) -> str | None:
        return self.outcome.scripts[self.stage.failing_side] if isinstance(self.outcome, Confirmed) else None


Change = Mapping[str, Any]  # of the run's settings: a workaround, or a candidate for one


@dataclass(frozen=True)
class Workaround:
    """What the search for one came to."""

    change: Change | None
    side: Label = "run"  # that has the fault, and was changed
    in_vain: Sequence[Change] = ()  # the settings that did not help


@dataclass(frozen=True)
class Boundary:
    """Two releases with none between them that could be tried."""

    last_good: str
    first_bad: str
    suspects: Sequence[str] = ()  # that may have brought the change. Two builds of one release have none

    @property
    def is_a_fix(self) -> bool:
        return self.last_good in self.suspects


@dataclass(frozen=True)
class Suspects:
    commits: Sequence[Mapping[str, str]]  # each with its commit, date and subject
    older: str  # a tag, as is the next
    newer: str
    total: int  # of all the commits between them


@dataclass(frozen=True)
class NoSuspects:
    why: Literal["other_project", "no_good_release", "same_tag", "missing_tag", "no_source"]
    axis: str  # mxnet or gluonnlp: where the difference is
    tag: str = ""
