"""Each kind of difference that an aspect can find. `verdict.py` ranks them, and `wording/` has a sentence for each."""

from dataclasses import dataclass
from enum import Enum, auto

from repro_kit.compare.curve_gaps import Point
from repro_kit.compare.tensor_gaps import TensorGap
from repro_kit.compare.value_gaps import ValueGap
from repro_kit.record.cost import Cost
from repro_kit.record.ending import Ending
from repro_kit.record.trace import Adaptation, Draw, HookFailed, Reading, Sketch


@dataclass(frozen=True, kw_only=True)
class Difference:
    step: float | None = None  # from which the run differs, where that is known


# How it ended. The ending itself is in the recording.


class Refused(Difference):
    """The stack would have ignored a setting."""


class CouldNotRun(Difference):
    """It lacks a feature, or failed before its first metric."""


class LacksFeatureLater(Difference):
    """It made some steps before it met something that its release lacks."""


class Unfinished(Difference):
    """It was killed from outside, or was out of time before its first step."""


class Crash(Difference):
    pass


@dataclass(frozen=True)
class ChildCrash(Difference):
    """In a thread or a child process."""

    error: str


@dataclass(frozen=True)
class RunsOnlyAdapted(Difference):
    """Python itself cannot run the edited script, though it can run the baseline's."""

    adaptations: tuple[Adaptation, ...]


# The kit's own faults.


@dataclass(frozen=True)
class FailsOnlyUnderHooks(Difference):
    """A run with no hooks did not confirm its failure."""

    bare: Ending


@dataclass(frozen=True)
class HooksFailed(Difference):
    hooks: tuple[HookFailed, ...]


class NothingSeen(Difference):
    """Those hooks left nothing to compare."""


# How it started.


@dataclass(frozen=True)
class OtherInputs(Difference):
    names: tuple[str, ...]


@dataclass(frozen=True)
class OtherDistribution(Difference):
    found: Draw
    expected: Draw


@dataclass(frozen=True)
class OtherFirstWeights(Difference):
    names: tuple[str, ...]


@dataclass(frozen=True)
class OtherModel(Difference):
    """After an edit, the weights that only the run trains, and those that only the baseline does."""

    added: tuple[Sketch, ...]
    removed: tuple[Sketch, ...]


# Its use of chance. `experiment/policy.py` looks for these behind a divergence, since taking chance out hides them.


class Cause(Difference):
    """It stands beside the gap that it explains."""


@dataclass(frozen=True)
class OtherShuffling(Cause):
    """How often each side shuffled its data."""

    found: int
    expected: int


@dataclass(frozen=True)
class OtherDropout(Cause):
    """The size of each side's masks at this rate, in all. None is an unknown size above 0."""

    rate: float
    found: int | None
    expected: int | None


class OtherDropoutRule(Cause):
    """The operator keeps, scales or differentiates otherwise."""


@dataclass(frozen=True)
class DropoutIgnored(Cause):
    mode: str  # of a fused RNN
    by_the_baseline: bool


# Its curves.


@dataclass(frozen=True)
class CurveDiverges(Difference):
    first: Point  # outside the tolerance
    diverging: Point  # the first that is far enough off to diverge


@dataclass(frozen=True)
class SeriesDiverges(CurveDiverges):
    """Of printed numbers whose name does not say that they are a loss."""


@dataclass(frozen=True)
class CurveDrifts(Difference):
    first: Point
    widest: Point


@dataclass(frozen=True)
class BlowsUpLater(Difference):
    """It is not finite at a step that the baseline did not reach."""

    metric: str
    value: float


class NoSharedLoss(Difference):
    pass


@dataclass(frozen=True)
class StepsMissing(Difference):
    metric: str
    found: int
    expected: int


@dataclass(frozen=True)
class TooNoisy(Difference):
    """The two sides part at this point, and the baseline differs from itself as much."""

    point: Point


@dataclass(frozen=True)
class BlowsUp(Difference):
    """The baseline's own training is not finite, so the steps from there on show nothing."""

    baselines: Point
    runs: Point | None


# Its updates and their tensors.


class OtherNumberOfUpdates(Difference):
    pass


class CutBeforeAnUpdate(Difference):
    """One side was stopped before its first update."""


@dataclass(frozen=True)
class TensorDiverges(Difference):
    gap: TensorGap


@dataclass(frozen=True)
class TensorDrifts(Difference):
    gap: TensorGap


# The arrays that it reads. For a script with no optimizer, also the numbers that it prints.


@dataclass(frozen=True)
class ValueDiverges(Difference):
    gap: ValueGap


@dataclass(frozen=True)
class ValueDrifts(Difference):
    gap: ValueGap


@dataclass(frozen=True)
class EditedValue(Difference):
    """A training script reads another value at a line that was edited, as it does if only its logging changed."""

    gap: ValueGap


@dataclass(frozen=True)
class ReportsOtherNumbers(Difference):
    """After an edit, a line that was not edited prints other numbers at the same steps, as of a broken score."""

    gap: ValueGap


@dataclass(frozen=True)
class MovedFactor(Difference):
    """An edit scales the loss or the gradients, and the optimizer makes up for it."""


@dataclass(frozen=True)
class NoisyValue(Difference):
    gap: ValueGap


@dataclass(frozen=True)
class OtherWords(Difference):
    """In a printed line, beside arrays that agree."""

    gap: ValueGap


@dataclass(frozen=True)
class CaughtError(Difference):
    place: str


@dataclass(frozen=True)
class BothDifferentiateNaN(Difference):
    """In a loop that updates its weights by hand, and need not print its loss."""

    value: Reading


@dataclass(frozen=True)
class NaNOnAnotherPath(Difference):
    """At a line that the baseline did not reach. A NaN at one that both reach is a `ValueDiverges`."""

    value: Reading


@dataclass(frozen=True)
class OneSidedValue(Difference):
    value: Reading
    is_the_baselines: bool


# What a script prints, where the kit has its updates to judge by.


@dataclass(frozen=True)
class PrintedLossDiffers(Difference):
    how: CurveDiverges | CurveDrifts | BlowsUpLater


@dataclass(frozen=True)
class PrintedMetricsDiffer(Difference):
    names: tuple[str, ...]


@dataclass(frozen=True)
class PrintedLineDiffers(Difference):
    gap: ValueGap


# Its speed and its memory, where those are judged.


@dataclass(frozen=True)
class OfCost(Difference):
    cost: Cost


class Leaks(OfCost):
    """Its memory grows for as long as it runs, and faster than the baseline's."""


class CostsMore(OfCost):
    pass


class TooLittleWork(OfCost):
    pass


class CostUnclear(OfCost):
    """The baseline's own repeats are too far apart."""


class CostsALittleMore(OfCost):
    """Clearly more, and too near the limit to be on either side of it."""


class CostsNoMore(OfCost):
    pass


# Doubts: there is a gap, but something other than the release may explain it.


class Chance(Enum):
    """A way in which the two sides were seen to draw differently."""

    SEEDS = auto()
    DRAWS = auto()
    DATA_ORDER = auto()
    DROPOUT_MASKS = auto()
    HIDDEN_DRAWS = auto()  # inside operators, where the kit can neither read nor replace them


class Doubt(Difference):
    pass


@dataclass(frozen=True)
class MissingInputs(Doubt):
    """Files that a saved baseline read, and that are no longer there."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class NewInputs(Doubt):
    """Files that only the run read, such as a new one under a glob."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class NoDeterministicBaseline(Doubt):
    ways: tuple[Chance, ...]


class SidesMayBeUnlike(Doubt):
    """A hook failed that was to give them the same start, or to see that they had it."""


class Obstacle(Enum):
    """Why two runs could not be compared from the same weights."""

    SAVED_BASELINE = auto()
    NO_OPTIMIZER = auto()
    OTHER_PRECISION = auto()
    MEMORY = auto()
    FAILED = auto()


@dataclass(frozen=True)
class NoLockstep(Doubt):
    obstacle: Obstacle
    error: str = ""


@dataclass(frozen=True)
class AgreesInLockstep(Doubt):
    """But running free, it is further off than chaos seems to explain. Writing weights can hide stale memory."""

    free: Point


class OtherHiddenDraws(Doubt):
    pass


class Format1OtherDataOrder(Doubt):
    pass


@dataclass(frozen=True)
class Format1WithinSeedSpread(Doubt):
    spread: float
