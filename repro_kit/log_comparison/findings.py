"""What was found on one run, as values. `wording` turns them into sentences."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from repro_kit.log_comparison.gaps import SeriesGap
from repro_kit.logs.model import LogRun, Series, Split

LogVerdict = Literal["matches", "diverges", "crashes", "cannot-tell"]
SymptomKind = Literal["nonfinite", "jump", "stall"]


@dataclass(frozen=True)
class PrintedValue:
    run: LogRun
    series: Series
    index: int

    @property
    def x(self) -> float:
        return self.series.x[self.index]

    @property
    def y(self) -> float:
        return self.series.y[self.index]

    def as_symptom(self, kind: SymptomKind) -> "Symptom":
        return Symptom(kind, self.series.metric, self.series.split, self.series.axis, self.x)


@dataclass(frozen=True)
class NoMetrics:
    """A run alone, with no curve."""


@dataclass(frozen=True)
class Jump:
    """A curve gets grossly worse, and stays so to the end of the log."""

    before: PrintedValue
    at: PrintedValue


@dataclass(frozen=True)
class Stall:
    """A curve stays where it began, or stops dead."""

    at: PrintedValue


@dataclass(frozen=True)
class Course:
    """The main curve of a run with no symptom."""

    series: Series
    levels_off: int | None  # the index from which it is flat, which is no fault in itself


@dataclass(frozen=True)
class Symptom:
    """Where a log goes wrong by itself, as JSON and Python give it."""

    kind: SymptomKind
    metric: str
    split: Split
    axis: str
    step: float


@dataclass(frozen=True)
class FiniteLoss:
    """A run alone, whose training loss stays finite."""

    shape: Jump | Stall | Course | None
    has_reset_totals: bool  # NaNs that Speedometer left, in the totals of epochs
    has_reset_callback: bool  # or in the lines of a second callback
    nonfinite_eval: PrintedValue | None


@dataclass(frozen=True)
class NonfiniteLoss:
    first: PrintedValue
    second: PrintedValue | None = None  # in the other run
    gap: SeriesGap | None = None  # between the curve of `first` and its counterpart
    jump: Jump | None = None  # that came before it, in a run alone


@dataclass(frozen=True)
class NothingShared:
    missing: Literal["metric", "step"]


@dataclass(frozen=True)
class GrossGap:
    gap: SeriesGap
    opens: int


@dataclass(frozen=True)
class UnclearGap:
    """The curves differ, but not both grossly and lastingly."""

    gap: SeriesGap
    first_difference: int


@dataclass(frozen=True)
class Agreement:
    gaps: tuple[SeriesGap, ...]  # the main curve first
    nonfinite: PrintedValue | None  # where both runs turn NaN alike


Evidence = NoMetrics | FiniteLoss | NonfiniteLoss | NothingShared | GrossGap | UnclearGap | Agreement


class LogEnding(Enum):
    """How a failure at the end of a log bears on the verdict."""

    CRASH = auto()  # `crashes`: the run is alone, or the other one gets further
    # The curves' verdict stands.
    AFTER_FINISH = auto()
    AFTER_DIVERGING = auto()
    WHERE_BOTH_END = auto()
    # `cannot-tell`
    BOTH_FAIL = auto()
    OTHER_ENDS_SOONER = auto()
    NOT_A_CRASH = auto()  # lack of memory, or a stop from outside


@dataclass(frozen=True)
class LogFinding:
    run: LogRun
    baseline: LogRun  # the run itself, where it is alone
    verdict: LogVerdict | None
    evidence: Evidence  # what the curves show
    first_step: float | None = None
    worse: LogRun | None = None
    ending: LogEnding | None = None

    @property
    def is_alone(self) -> bool:
        return self.run is self.baseline

    def other_than(self, run: LogRun) -> LogRun:
        return self.baseline if run is self.run else self.run

    @property
    def symptoms(self) -> list[Symptom]:
        """Those of a run alone, the earliest first."""
        match self.evidence:
            case NonfiniteLoss(first, jump=jump) if self.is_alone:
                jumps = [jump.at.as_symptom("jump")] if jump else []
                return [*jumps, first.as_symptom("nonfinite")]
            case FiniteLoss(Jump(at=at)):
                return [at.as_symptom("jump")]
            case FiniteLoss(Stall(at)):
                return [at.as_symptom("stall")]
        return []

    @property
    def failed_runs(self) -> list[LogRun]:
        runs = [self.run] if self.is_alone else [self.run, self.baseline]
        return [run for run in runs if run.failure]
