"""What a run costs, in time and in memory."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from repro_kit.worker.protocol import Lap as Lap
from repro_kit.worker.protocol import OperatorCall as OperatorCall

Measure = Literal["time", "memory", "card memory"]
# The curves of a verdict on speed or memory. A run with no loop has one time for each round.
STEP_TIME, ROUND_TIME = "ms for each step", "ms in each round"
MEMORY, CARD_MEMORY = "MB above the import", "MB on the card"
COST_CURVES = (STEP_TIME, ROUND_TIME, MEMORY, CARD_MEMORY)


class Usage(NamedTuple):
    """Of an ordinary run after its import of MXNet, hooks and all. Too rough for a verdict."""

    seconds: float = 0.0
    memory_mb: float = 0.0


@dataclass(frozen=True)
class Cost:
    """Of a run beside its baseline's, from rounds in which the two took turns."""

    measure: Measure
    run: float  # seconds, or MB at the peak
    baseline: float
    ratio: float
    low: float  # the ratio's interval
    high: float
    rounds: int
    steps: int  # that were compared; 0 where there is no loop
    growth: tuple[float, float] | None = None  # MB for each step once warm, in the run and in the baseline

    def to_dict(self) -> dict[str, Any]:
        """For `--json`."""
        return {
            "measure": self.measure,
            "unit": "s" if self.measure == "time" else "MB",
            **{name: getattr(self, name) for name in ("run", "baseline", "ratio", "rounds", "steps")},
            "interval": [self.low, self.high],
            "growth": self.growth and dict(zip(("run", "baseline"), self.growth, strict=True)),
        }
