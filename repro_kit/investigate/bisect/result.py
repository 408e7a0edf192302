"""What a bisect found."""

from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import indent
from typing import Any

from repro_kit.core.errors import CANNOT_TELL
from repro_kit.core.text import clipped, printable, short_name
from repro_kit.investigate.boundary import Mark
from repro_kit.investigate.interface import SearchResult

_MOST_UNTRIED = 40  # a longer line is drawn with only what was tried
_TEXT_BUDGET = 20_000


@dataclass(frozen=True)
class Trial:
    release: str
    verdict: str
    counted: Mark
    reason: str
    first_step: float | None = None


@dataclass(frozen=True, repr=False)
class Bisection(SearchResult):
    """The good and the bad release or commit at a boundary, or None for both where none was found."""

    axis: str
    summary: str
    command: str
    tried: tuple[Trial, ...] = ()  # in the order of trying
    last_good: str | None = None
    first_bad: str | None = None
    suspects: tuple[str, ...] = ()  # the releases that may have brought the change, oldest first
    link: str | None = None  # to the upstream comparison of the two tags
    _line: tuple[str, ...] = ()
    # The suspects of a search of commits, with their subjects and files.
    commits: tuple[Mapping[str, Any], ...] = ()
    next_command: str | None = None  # that searches the commits between two releases

    @property
    def skipped(self) -> tuple[str, ...]:
        skips = {trial.release for trial in self.tried if trial.counted == "skip"}
        return tuple(name for name in self._line if name in skips)

    def exit_code(self) -> int:
        return 0 if self.first_bad else CANNOT_TELL

    def to_dict(self) -> dict[str, Any]:
        places = sorted(self._line.index(trial.release) for trial in self.tried)
        span = self._line[places[0] : places[-1] + 1] if places else ()
        length = min(400, _TEXT_BUDGET // max(1, len(self.tried)))
        return {
            "kind": "bisect",
            "axis": self.axis,
            "last_good": self.last_good,
            "first_bad": self.first_bad,
            "suspects": list(self.suspects),
            "skipped": list(self.skipped),
            "tried": [vars(trial) | {"reason": clipped(trial.reason, length)} for trial in self.tried],
            "releases": list(span) if len(span) <= _MOST_UNTRIED else [self._line[place] for place in places],
            "link": self.link,
            "commits": list(self.commits),
            "next_command": self.next_command,
            "summary": self.summary,
            "command": self.command,
        }

    def __str__(self) -> str:
        trials = sorted(self.tried, key=lambda trial: self._line.index(trial.release))
        width = max((len(short_name(trial.release)) for trial in trials), default=0)
        rows = []
        for trial in trials:
            row = f"  {short_name(trial.release):<{width}}  {trial.counted:<4}  {trial.verdict}"
            rows.append(row if trial.verdict == "matches" else f"{row}: {clipped(trial.reason, 160)}")
        parts = ["\n".join(rows), f"Upstream changes: {self.link}" if self.link else ""]
        parts += [f"{title}:\n{indent(text, '  ')}" for title, text in bisect_details(self.to_dict()).items()]
        return printable("\n\n".join(filter(None, [*parts, self.summary])))


def bisect_details(found: Mapping[str, Any]) -> dict[str, str]:
    """What is shown under the summary, by title. A stored search may lack these keys."""
    lines = []
    for commit in found.get("commits", ()):
        lines.append(f"{commit['commit']} {commit['date']} {commit['subject']}")
        lines += [f"  {file}" for file in commit["files"]]
        if commit["more_files"]:
            lines.append(f"  and {commit['more_files']} more")
    details = {
        "The commit" if len(found.get("commits", ())) == 1 else "The suspects": "\n".join(lines),
        "Next, to find the commit, put in your clone and run": found.get("next_command"),
    }
    return {title: text for title, text in details.items() if text}
