"""Lesson 5: the student's report, read and replayed as a maintainer would."""

from __future__ import annotations

from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.exercises.feedback import NotYet
from repro_kit.report import Report, replay
from repro_kit.report.contents import Contents
from repro_kit.report.reading import read_report

_OPTIMIZER = "nag"  # whose fault the lesson reports


def check(listener: Listener, report: Report, private: str | Path) -> str:
    if not isinstance(report, Report):
        raise NotYet("Hand in what kit.write_report returns.")
    contents = read_report(report.notebook)
    if leaked := _file_with_a_line_of(Path(private), contents):
        raise NotYet(f"Your notes would be public: the report holds lines of them, in {leaked}.")
    if contents.withheld:
        raise NotYet(
            f"A maintainer cannot replay it: the run needs {min(contents.withheld)}, which stays with you."
        )
    if contents.result.verdict != "diverges" or contents.result.spec.optimizer != _OPTIMIZER:
        raise NotYet("The run in this report does not show the fault of NAG that you set out to report.")
    if not any(finding.get("phase") for finding in contents.findings):
        raise NotYet(
            "It does not say whether the fault is in the forward pass, the backward pass or the update."
        )
    try:
        replayed = replay(report.notebook, listener=listener)
    except KitError as error:
        raise NotYet(f"A maintainer cannot replay it as it is. {error}") from None
    if not replayed.reproduces:
        raise NotYet(f"A maintainer would not get your result. {replayed.summary}")
    return "It holds no line of your notes and says where the fault is. Replayed just now, it diverged again."


def _file_with_a_line_of(private: Path, contents: Contents) -> str | None:
    lines = {line.strip() for line in private.read_bytes().splitlines()} - {b""}
    holding = (name for name, file in contents.files.items() if any(line in file.content for line in lines))
    return next(holding, None)
