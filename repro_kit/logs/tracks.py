"""The values gathered under one name while a log is read."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from repro_kit.logs.model import Position, Split, Value

LineShape = Literal["step", "epoch", "none"]
"""The finest counter on a value's own line. A batch value and an epoch's total differ only in this."""
TrackKey = tuple[str, Split, LineShape, str, str, bool]
"""A track's first six fields, with the name in lower case."""


@dataclass(slots=True)
class Track:
    name: str
    split: Split
    shape: LineShape
    rank: str
    tag: str = ""
    after_reset: bool = False
    """The NaNs that a second callback prints, having found the metric just emptied."""
    positions: list[Position] = field(default_factory=list)
    y: list[float] = field(default_factory=list)
    last_digit: list[float] = field(default_factory=list)
    steps_per_epoch: float = 0
    loose: bool = True
    laps: int = 0
    """How often the step counter has started again with no epoch to say so."""
    counts_on: bool = False
    """The step counter has been seen to run on into a new epoch."""
    counts_own_batches: bool = False
    """Its steps are the batches of an evaluation, and do not say where training is."""
    recent: deque[Position] = field(default_factory=lambda: deque(maxlen=3))
    """The furthest few positions."""

    def add(self, position: Position, value: Value) -> None:
        if not self.recent or order(position) > order(self.recent[-1]):
            if self.recent and position[0] != self.recent[-1][0]:
                self.counts_on = (position[1] or 0) > (self.recent[-1][1] or 0)
            self.recent.append(position)
        self.positions.append(position)
        self.y.append(value.number)
        self.last_digit.append(value.last_digit)
        self.loose = self.loose and value.loose

    def only(self, lines: Sequence[int]) -> "Track":
        return replace(
            self,
            positions=[self.positions[line] for line in lines],
            y=[self.y[line] for line in lines],
            last_digit=[self.last_digit[line] for line in lines],
        )

    def leads_to(self, position: Position) -> bool:
        """Whether this is plainly the next position: nothing goes back, and no batch counter starts again."""
        (epoch, step), (last_epoch, last_step) = position, self.recent[-1]
        if self.laps:
            return False
        if epoch == last_epoch:
            return step == last_step or (step is not None and last_step is not None and step > last_step)
        return self.shape == "epoch" and (epoch or 0) > (last_epoch or 0)


def order(position: Position) -> tuple[float, float]:
    """A key to sort by, in which a counter that was not printed comes first."""
    epoch, step = position
    return -1 if epoch is None else epoch, -1 if step is None else step


def is_behind(position: Position, other: Position) -> bool:
    """A line that names only its epoch is behind no batch of that epoch."""
    (epoch, step), (other_epoch, other_step) = order(position), order(other)
    if epoch != other_epoch:
        return epoch < other_epoch
    return position[1] is not None and step < other_step
