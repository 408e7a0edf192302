"""What a sweep found."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from repro_kit.core.errors import CANNOT_TELL
from repro_kit.core.spec import spelled
from repro_kit.core.text import as_cell, clipped, printable
from repro_kit.investigate.comparison import FAILING, PASSING
from repro_kit.investigate.interface import SearchResult

if TYPE_CHECKING:
    import pandas as pd

_TEXT_BUDGET = 16_000


@dataclass(frozen=True)
class Outcome:
    settings: Mapping[str, Any]
    verdict: str
    reason: str
    first_step: float | None = None
    stack: str = ""


@dataclass(frozen=True, repr=False)
class Sweep(SearchResult):
    """A verdict for each cell of a grid."""

    summary: str
    command: str
    over: Mapping[str, Sequence[Any]]
    runs: tuple[Outcome, ...]  # in the grid's order, with the last setting changing fastest

    def exit_code(self) -> int:
        verdicts = {run.verdict for run in self.runs}
        return 1 if verdicts & set(FAILING) else 0 if verdicts & set(PASSING) else CANNOT_TELL

    def table(self) -> pd.DataFrame:
        """A row a cell: its settings, then `verdict`, `first_step`, `stack` and `reason`."""
        import pandas as pd

        return pd.DataFrame(self._rows())

    def _rows(self) -> list[dict[str, Any]]:
        columns = ("verdict", "first_step", "stack", "reason")
        return [{**run.settings, **{name: getattr(run, name) for name in columns}} for run in self.runs]

    def to_csv(self) -> str:
        """Text is quoted, so that a version is not read as a number, and never starts a formula."""
        rows, text = self._rows(), io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        for row in [rows[0], *(row.values() for row in rows)]:
            writer.writerow(as_cell(value) if isinstance(value, str) else value for value in row)
        return text.getvalue()

    def to_dict(self) -> dict[str, Any]:
        length = min(400, _TEXT_BUDGET // max(1, len(self.runs)))
        runs = [
            {"settings": dict(run.settings), "verdict": run.verdict, "first_step": run.first_step}
            | {"reason": clipped(run.reason, length)}
            for run in self.runs
        ]
        over = {name: list(choices) for name, choices in self.over.items()}
        return {"kind": "sweep", "over": over, "runs": runs, "summary": self.summary, "command": self.command}

    def __str__(self) -> str:
        rows = [[*self.over, "verdict", ""]]
        for run in self.runs:
            reason = "" if run.verdict == "matches" else clipped(run.reason, 120)
            rows.append([*map(spelled, run.settings.values()), run.verdict, reason])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return printable("\n".join([*lines, "", self.summary]))
