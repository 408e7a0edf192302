"""What minimize found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from repro_kit.core.errors import CANNOT_TELL
from repro_kit.core.text import clipped, printable
from repro_kit.investigate.interface import SearchResult

_TEXT_BUDGET = 20_000


@dataclass(frozen=True)
class Attempt:
    change: str  # from the smallest failing case known at the time
    verdict: str
    still_fails: bool
    reason: str


@dataclass(frozen=True, repr=False)
class Minimized(SearchResult):
    """The settings that a failure needs, and the smallest command that shows it."""

    summary: str
    command: str
    needed: Mapping[str, Any] = field(default_factory=dict)
    verdict: str = "cannot-tell"
    steps: int | None = None
    layers: int | None = None
    confirmed: bool = False  # by a fresh run of `command`
    nearest_passing: str | None = None  # a command
    tried: tuple[Attempt, ...] = ()

    def exit_code(self) -> int:
        return 0 if self.confirmed else CANNOT_TELL

    def to_dict(self) -> dict[str, Any]:
        length = min(400, _TEXT_BUDGET // max(1, len(self.tried)))
        tried = [
            vars(each) | {"change": clipped(each.change, length), "reason": clipped(each.reason, length)}
            for each in self.tried
        ]
        return {"kind": "minimize", **vars(self), "needed": dict(self.needed), "tried": tried}

    def __str__(self) -> str:
        parts = []
        if self.verdict != "cannot-tell":
            parts.append("\n".join(f"  {each.verdict:<11}  {each.change}" for each in self.tried))
            parts.append(f"Smallest failing case:\n  {self.command}")
        if self.nearest_passing:
            parts.append(f"Nearest passing case:\n  {self.nearest_passing}")
        return printable("\n\n".join([*parts, self.summary]))
