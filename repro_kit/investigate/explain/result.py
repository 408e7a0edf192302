"""What explain found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from repro_kit.core.errors import CANNOT_TELL, Stopped
from repro_kit.core.text import printable
from repro_kit.investigate.answer import Answer
from repro_kit.investigate.explain.data_file import DataFile
from repro_kit.investigate.interface import SearchResult

REPRODUCER = "The reproducer"
_MOST_SUSPECTS_PRINTED = 10


@dataclass(frozen=True, repr=False)
class Explanation(SearchResult):
    """The operators or functions at fault, the side that is wrong, a few lines that show it, and a workaround."""

    summary: str
    command: str
    verdict: str | None = None  # of the run itself. None where it had no baseline
    wrong: str | None = None  # run, good, both or neither. None where the evidence does not say
    evidence: str = ""
    phase: str | None = None  # forward, backward or update
    operators: Sequence[str] = ()
    block: str | None = None
    line: str | None = None  # as FILE:NUMBER
    reproducer: str | None = None  # Python source
    workaround: str | None = None  # flags to add to the run's command
    suspects: Sequence[Mapping[str, str]] = ()  # each with its commit, date and subject
    answer: Answer = field(default_factory=Answer)  # the same, as a short table
    functions: Sequence[str] = ()  # of MXNet's or GluonNLP's Python, whose exchange cures the run
    leads: Sequence[str] = ()  # functions that ran and differ, where no exchange showed them to be the cause
    update: int | None = None  # at which the first NaN arose
    data_file: DataFile | None = None  # the run's own values, which the reproducer loads
    shares: Sequence[Mapping[str, object]] = ()  # of a slowdown or a leak, by operator
    is_partial: bool = False  # the search was stopped, or ran out of time
    _growth: Mapping[str, Sequence[float]] = field(default_factory=dict)
    _graph: Sequence[Mapping[str, Any]] = ()
    _values: Mapping[str, Sequence[float | str | None]] = field(default_factory=dict)
    _blamed: Sequence[str] = ()  # of those

    @property
    def diff(self) -> str | None:
        return self.answer.diff

    @property
    def patch(self) -> str | None:
        return self.answer.patch

    def exit_code(self) -> int:
        return 0 if self.operators or self.functions or self.wrong else CANNOT_TELL

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. The picture is drawn from `graph`, each side's `values`, and those `blamed`."""
        plain = ("wrong", "evidence", "phase", "block", "line", "reproducer", "workaround", "verdict")
        return {
            "kind": "explain",
            **{name: getattr(self, name) for name in (*plain, "diff", "patch", "update")},
            "answer": self.answer.to_dict(),
            "operators": list(self.operators),
            "functions": list(self.functions),
            "leads": list(self.leads),
            "shares": [dict(share) for share in self.shares],
            "partial": self.is_partial,
            "data_file": self.data_file and self.data_file.name,
            "growth": {name: list(values) for name, values in self._growth.items()},
            "suspects": [dict(commit) for commit in self.suspects],
            "graph": [dict(box) for box in self._graph],
            "values": {name: list(values) for name, values in self._values.items()},
            "blamed": list(self._blamed),
            "summary": self.summary,
            "command": self.command,
        }

    def __str__(self) -> str:
        table = self.answer.as_text() or self.summary
        return printable(
            "\n\n".join([table, *filter(None, [self.diff, self.patch]), *exhibits(self.to_dict()).values()])
        )


class StoppedEarly(Stopped):
    def __init__(self, so_far: Explanation) -> None:
        super().__init__("Stopped.")
        self.so_far = so_far


def exhibits(found: Mapping[str, Any]) -> dict[str, str]:
    """The preformatted parts of an explanation's `to_dict()`, by title. It may come from a stranger's report."""
    suspects = found.get("suspects")
    commits = [each for each in suspects if isinstance(each, Mapping)] if isinstance(suspects, list) else []
    lines = [f"{str(c.get('commit'))[:10]} {c.get('date')} {c.get('subject')}" for c in commits]
    if len(lines) > _MOST_SUSPECTS_PRINTED:
        lines[_MOST_SUSPECTS_PRINTED:] = [f"and {len(lines) - _MOST_SUSPECTS_PRINTED} more"]
    parts = {
        REPRODUCER: str(found.get("reproducer") or "").rstrip(),
        "Suspects, as a lead only": "\n".join(lines),
    }
    return {title: text for title, text in parts.items() if text}
