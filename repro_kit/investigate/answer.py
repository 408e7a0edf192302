"""The one answer to a failing run: a short table, the code to copy, and what folds away beneath them.

Nothing here is stored by itself. An answer is made again from a result and from the searches' `to_dict()`, which
panels and reports both keep. Those may be a stranger's, or older than the table, so no key is relied on.
"""

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from textwrap import TextWrapper
from typing import Any, NamedTuple

from repro_kit.core import releases
from repro_kit.core.text import clipped, listed, short_name
from repro_kit.experiment.result import Result
from repro_kit.investigate.comparison import AXES, FAILING
from repro_kit.stacks import catalog

Found = Mapping[str, Any]  # a search's `to_dict()`

LABELS = {
    "differs": "What differs",
    "line": "Your line",
    "cause": "The cause",
    "wrong": "Which is wrong",
    "release": "The release",
    "workaround": "Workaround",
}
NOT_FOUND = "Not found"
_LONGEST_ROW = 300


class Row(NamedTuple):
    label: str
    text: str


@dataclass(frozen=True)
class Answer:
    """A row is None until it has been looked for. One that was looked for in vain says so."""

    differs: str | None = None
    line: str | None = None
    cause: str | None = None
    wrong: str | None = None
    release: str | None = None  # that broke or fixed it
    workaround: str | None = None
    reproducer: str | None = None  # Python source
    diff: str | None = None  # of the functions that changed
    patch: str | None = None  # Python lines for the user's own script
    # These fold away.
    evidence: tuple[str, ...] = ()  # paragraphs
    covers: str = ""  # what the verdict covers
    commands: Mapping[str, str] = field(default_factory=dict)  # by verb

    def rows(self, pending: str | None = None) -> list[Row]:
        """In their order. One that is still looked for is left out, unless `pending` is given to stand for it."""
        texts = {label: getattr(self, name) or pending for name, label in LABELS.items()}
        return [Row(label, text) for label, text in texts.items() if text]

    def as_text(self) -> str:
        return aligned(self.rows())

    def to_dict(self) -> dict[str, str | None]:
        """The `answer` of explain's JSON, whose other keys have the rest."""
        return {name: getattr(self, name) for name in (*LABELS, "patch")}


def aligned(rows: Iterable[Row], width: int = sys.maxsize) -> str:
    """In two columns of plain text."""
    indent = " " * (2 + max(map(len, LABELS.values())))
    wrapper = TextWrapper(width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(label.ljust(len(indent)) + text) for label, text in rows)


def unfinished(answer: Answer, why: str) -> Answer:
    """With the first row that was not reached saying why."""
    missing = [name for name in LABELS if not getattr(answer, name)]
    rows: dict[str, Any] = dict.fromkeys(missing, "Not reached.")
    rows |= dict.fromkeys(missing[:1], f"Not reached, since {why}.")
    return replace(answer, **(rows or {"cause": f"{answer.cause} There may be more, but {why}."}))


def of_result(result: Result) -> Answer:
    """What the verdict alone knows."""
    differs = _opening(result.finding) if result.verdict in FAILING else result.finding
    run = result.recording
    place = run.ending.place if run and result.verdict == "crashes" else ""
    return Answer(
        differs=differs,
        line=f"It fails at {place}." if place else None,
        evidence=() if differs == result.finding else (result.finding,),
        covers=result.scope,
        commands={"run": result.command},
    )


def of_findings(result: Result | None, findings: Iterable[Found]) -> Answer:
    """With what explain and bisect have found, also so far. Of two findings of one kind, the later counts."""
    answer = of_result(result) if result else Answer()
    latest = {_text(found, "kind"): found for found in findings}
    if found := latest.get("explain"):
        answer = _with_evidence(_with_explanation(answer, found), found)
    if (found := latest.get("bisect")) and _text(found, "first_bad"):
        answer = _with_evidence(_with_bisection(answer, found), found)
    return answer


def release_names(axis: str, names: Iterable[str]) -> str:
    """Such as `MXNet 1.7.0`, or `one of MXNet 1.7.0 and 1.8.0`."""
    short = [releases.short_name(short_name(name), beside=()) for name in names]
    return f"{'one of ' * (len(short) > 1)}{catalog.title(axis)} {listed(short, 4)}"


def _opening(finding: str) -> str:
    """A failing verdict's first sentence says what decided it."""
    return clipped(re.split(r"(?<=[^.]\.) (?=[A-Z])", finding, maxsplit=1)[0], _LONGEST_ROW)


def _with_explanation(answer: Answer, found: Found) -> Answer:
    answer = replace(answer, reproducer=_text(found, "reproducer"))
    table = found.get("answer")
    if not (isinstance(table, Mapping) and any(table.values())):  # it was stored before there was a table
        return replace(answer, cause=_text(found, "summary"))
    rows: dict[str, Any] = {name: _text(table, name) or getattr(answer, name) for name in (*LABELS, "patch")}
    rows["diff"] = _text(found, "diff")
    # The table stays true to the verdict that it is shown under.
    rows["differs"] = answer.differs or rows["differs"]
    return replace(answer, **rows)


def _with_bisection(answer: Answer, found: Found) -> Answer:
    axis, suspects = _text(found, "axis"), found.get("suspects")
    if not (axis in AXES and isinstance(suspects, list) and suspects):
        return answer
    names = release_names(str(axis), map(str, suspects))
    known = "" if (answer.release or "").startswith(NOT_FOUND) else answer.release or ""
    return answer if names in known else replace(answer, release=f"{known} Changed in {names}.".lstrip())


def _with_evidence(answer: Answer, found: Found) -> Answer:
    summary, command = _text(found, "summary"), _text(found, "command")
    if summary and summary != answer.cause:
        answer = replace(answer, evidence=(*answer.evidence, summary))
    return replace(answer, commands={**answer.commands, found["kind"]: command}) if command else answer


def _text(found: Found, key: str) -> str | None:
    value = found.get(key)
    return value if value and isinstance(value, str) else None
