"""A run as the cache, a report and a panel store it. Formats 1 and 2 did not state their number."""

from typing import Any, Final, Literal

from msgspec import field

from repro_kit.io.storage import validated
from repro_kit.record.formats.parts import (
    DETERMINISM_OF,
    Computed2,
    Cost,
    Curve,
    Determinism,
    Ending,
    Evened2,
    Stored,
    Trace,
)

FORMAT: Final = 3


class _InEveryFormat(Stored, kw_only=True):
    spec: dict[str, Any]
    status: Literal["finished", "refused", "failed", "crashed", "killed", "timed-out"]
    curves: dict[str, Curve]
    details: str = ""
    output: str = ""
    outputs: str = ""
    stack: dict[str, Any] = field(default_factory=dict)
    readback: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    machine: dict[str, str] = field(default_factory=dict)
    seconds: float = 0.0
    longest_pause: float = 0.0
    memory_mb: int = 0


class Run(_InEveryFormat, kw_only=True):
    format: Literal[3]
    ending: Ending
    trace: Trace
    determinism: Determinism | None = None
    usage: tuple[float, float] = (0.0, 0.0)  # seconds and MB
    cost: Cost | None = None


class _Run2(_InEveryFormat, kw_only=True):
    """Format 1 is this without `computed` and `evened`."""

    problem: str = ""
    computed: Computed2 | None = None
    evened: Evened2 = ""

    def migrated(self) -> Run:
        return Run(
            format=FORMAT,
            ending=Ending("described", self.problem) if self.problem else Ending(),
            trace=self.computed.migrated() if self.computed else Trace(),
            determinism=DETERMINISM_OF[self.evened],
            **{name: getattr(self, name) for name in _InEveryFormat.__struct_fields__},
        )


def read_run(stored: Any) -> Run:
    """In the newest format. Raises ValueError with the place of what does not fit."""
    if isinstance(stored, dict) and "format" not in stored:
        return validated(stored, _Run2).migrated()
    return validated(stored, Run)
