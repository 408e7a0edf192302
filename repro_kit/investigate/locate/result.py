"""What locate found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from repro_kit.compare.tensor_gaps import TensorGap
from repro_kit.core.curves import to_json_number
from repro_kit.core.errors import CANNOT_TELL
from repro_kit.core.text import clipped, printable
from repro_kit.investigate.interface import SearchResult

# Of the heat map. A larger one is cut to the part around the first difference.
_MOST_STEPS = 20
_MOST_TENSORS = 120


@dataclass(frozen=True, repr=False)
class Location(SearchResult):
    """The first tensor that differs. `step`, `phase` and `name` are None where none does."""

    summary: str
    command: str
    verdict: str  # of the run itself
    step: float | None = None
    phase: str | None = None  # forward, backward or update
    name: str | None = None
    _steps: Sequence[float] = ()
    _gaps: Sequence[Sequence[TensorGap]] = ()

    def exit_code(self) -> int:
        return 0 if self.name or self.verdict in ("matches", "drifts") else CANNOT_TELL

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. A tensor's `gaps` are in its own tolerances, one for each of `steps`."""
        first = self._steps.index(self.step) if self.step is not None else 0
        columns = _around(len(self._gaps), first, _MOST_STEPS)
        by_step = [{(gap.phase, gap.name): gap.tolerances for gap in gaps} for gaps in self._gaps[columns]]
        keys = list(dict.fromkeys(key for gaps in by_step for key in gaps))
        named = keys.index((self.phase, self.name)) if self.phase and self.name else 0
        tensors = [
            {
                "phase": phase,
                "name": clipped(name, 120),
                "gaps": [_short(g.get((phase, name))) for g in by_step],
            }
            for phase, name in keys[_around(len(keys), named, _MOST_TENSORS)]
        ]
        return {
            "kind": "locate",
            "step": self.step,
            "phase": self.phase,
            "name": self.name,
            "verdict": self.verdict,
            "steps": list(self._steps[columns]),
            "tensors": tensors,
            "summary": self.summary,
            "command": self.command,
        }

    def __str__(self) -> str:
        return printable(self.summary)


def _around(count: int, at: int, most: int) -> slice:
    start = max(0, min(at - most // 2, count - most))
    return slice(start, min(count, start + most))


def _short(value: float | None) -> float | str | None:
    if value is None:
        return None
    return float(f"{value:.3g}") if math.isfinite(value) else to_json_number(value)
