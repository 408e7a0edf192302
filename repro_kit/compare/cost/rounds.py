"""The laps of both sides' rounds, cut to the steps that all of them made."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from repro_kit.compare import tolerance
from repro_kit.record.cost import Lap

Laps = Sequence[Lap]  # of one run


@dataclass(frozen=True)
class Rounds:
    run: Sequence[Laps]
    baseline: Sequence[Laps]

    def shared(self) -> "Rounds":
        """The end counts only where every run reached it after the same steps."""
        everyone = [*self.run, *self.baseline]
        count = min(sum(not lap.is_the_end for lap in laps) for laps in everyone)
        ends = {laps[-1].step if laps and laps[-1].is_the_end else None for laps in everyone}
        count += len(ends) == 1 and None not in ends
        return Rounds([laps[:count] for laps in self.run], [laps[:count] for laps in self.baseline])

    @property
    def warm_up(self) -> int:
        """How many laps are left out, in which MXNet plans, allocates and compiles. 0 where there is no loop."""
        steps = sum(not lap.is_the_end for lap in self.baseline[0])
        if steps < tolerance.LEAST_TIMED_LOOP:
            return 0
        return min(tolerance.LONGEST_WARM_UP, max(2, steps // 10))

    @property
    def warm_steps(self) -> int:
        laps = self.baseline[0]
        return laps[-1].step - laps[self.warm_up - 1].step if self.warm_up else 0

    def durations(self, laps: Laps) -> list[float]:
        """Of each warm lap. Where there is no loop, of each since the import."""
        start = laps[self.warm_up - 1].seconds if self.warm_up else 0.0
        return [now - was for was, now in pairwise([start, *(lap.seconds for lap in laps[self.warm_up :])])]

    def least_durations(self, side: Sequence[Laps]) -> list[float]:
        """Each lap at its fastest. A lap does the same work in every round, and a busy machine only adds to that."""
        return [min(each) for each in zip(*map(self.durations, side), strict=True)]
