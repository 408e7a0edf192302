"""What a log turns into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Split = Literal["train", "eval"]
Position = tuple[float | None, float | None]
"""(epoch, step), each None where the log did not print it."""


@dataclass(frozen=True)
class Series:
    """One curve. `x` is strictly increasing; `last_digit` is the size of each value's last printed digit."""

    metric: str
    split: Split
    x: tuple[float, ...]
    y: tuple[float, ...]
    last_digit: tuple[float, ...]
    axis: str
    judged: bool = True
    """False for a curve that is only shown, such as the NaN totals of a metric that was just reset."""
    summary: bool = False
    """A total for an epoch or an evaluation, printed under the same name as the batch values."""
    positions: tuple[Position, ...] = field(default=(), repr=False)
    """The counters behind `x`, so that logs which cover different epochs can share one axis."""
    steps_per_epoch: float = 0
    """The 44 of `Batch 10/44`, or 0."""
    first_epoch: float | None = None
    """Where the run's batches start again each epoch, the epoch from which its steps are counted on."""


@dataclass(frozen=True)
class Failure:
    """A traceback, a fatal signal or the like."""

    cause: Literal["crash", "memory", "outside"]
    """`outside` is a person, a scheduler or a full disk."""
    message: str = ""
    after_finish: bool = False
    """The log had already said that training was over."""


@dataclass(frozen=True)
class LogRun:
    """One training run. (metric, split) is unique among its series."""

    name: str
    series: tuple[Series, ...]
    settings: Mapping[str, str] = field(default_factory=dict)
    failure: Failure | None = None
    """What the run ends in, if training did not go on after it. Such a run may have no series."""
    script: str = ""
    """The file that a command line in the log ran. A command line alone is a run with no series too."""


@dataclass(slots=True)
class Value:
    """A named number. `loose` means that only a space tied the two together, as in prose."""

    name: str
    split: Split | None
    number: float
    last_digit: float
    loose: bool = False


@dataclass(slots=True)
class Record:
    """What one line or row said. Text, tables and JSON all come down to these."""

    values: list[Value] = field(default_factory=list)
    epoch: float | None = None
    step: float | None = None
    steps_per_epoch: float = 0
    step_is_batch: bool = False
    """A batch counter may start again each epoch; a step counter that does so starts a new run."""
    rank: str = ""
    run: str = ""
    tag: str = ""
    """A word in square brackets, which may name the set that is evaluated."""
    resets_metrics: bool = False
    """A line of MXNet's Speedometer, which empties the metrics that it prints."""
    announces: Split | None = None
    """Set by a sentence such as "Now we are doing evaluation", which marks the lines below it."""
    settings: dict[str, str] | None = None
    opens_run: bool = False
    """These settings are of the kind that a script prints once, as it starts."""
    failure: Failure | None = None
    finishes: bool = False
    """Set by a sentence such as "Training finished"."""

    @property
    def has_counter(self) -> bool:
        return self.epoch is not None or self.step is not None
