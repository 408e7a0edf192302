"""Writing a report's three files."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from repro_kit.errors import KitError
from repro_kit.experiment.result import Result
from repro_kit.investigate.interface import SearchResult
from repro_kit.outputs import Output, OutputKind
from repro_kit.redact.scrubber import Scrubber
from repro_kit.report import sections
from repro_kit.report.contents import MAX_BYTES
from repro_kit.report.export import export
from repro_kit.report.issue import MARK, issue_text
from repro_kit.report.markdown import visible
from repro_kit.shown import Shown
from repro_kit.spec import Spec

_SOFTWARE = "repro-kit report"
_IN_A_NOTEBOOK = r'\\"kind\\": *\\"report\\"'  # its data cell, as JSON inside JSON


@dataclass(frozen=True, repr=False)
class Report(Shown):
    """The files that `write_report` wrote, and which of the user's files are inside the notebook."""

    notebook: Path
    picture: Path
    issue: Path
    included: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()  # those that had a path, a name or a token taken out
    left_out: Mapping[str, str] = field(default_factory=dict)  # why, by name

    def to_dict(self) -> dict[str, Any]:
        written = {name: str(getattr(self, name)) for name in ("notebook", "picture", "issue")}
        inside = {"included": list(self.included), "edited": list(self.edited)}
        return {**written, **inside, "left_out": dict(self.left_out)}

    def __str__(self) -> str:
        lines = [
            f"Report:     {self.notebook}",
            f"Picture:    {self.picture}",
            f"Issue text: {self.issue}",
            f"Included:   {', '.join(self.included) or 'none of your files'}",
            *(f"Edited:     {name}, to take out paths, names or secrets" for name in self.edited),
            *(f"Left out:   {name}: {why}" for name, why in self.left_out.items()),
            "Paste the issue text into a new issue, and attach the other two."
            + (" Anyone who gets the report can read the included files." if self.included else ""),
        ]
        return visible("\n".join(lines))


def write_report(result: Result, out: str | Path, *, findings: Sequence[SearchResult] = ()) -> Report:
    """Write `out`, a notebook that `replay` can train again, and beside it a PNG and the issue text."""
    return write_with(result, out, [found.to_dict() for found in findings])


def write_with(result: Result, out: str | Path, findings: Sequence[Mapping[str, Any]]) -> Report:
    """A finding is a search's `to_dict()`, which is all that a panel keeps of it."""
    from repro_kit.report.notebook import notebook_text
    from repro_kit.report.pictures import poster, report_charts

    outputs = report_outputs(out, result.spec)
    notebook, picture, issue = (each.path for each in outputs)
    contents = export(result, findings)
    name, picture_name = (visible(Scrubber({}).name(path.name)) for path in (notebook, picture))
    charts = report_charts(contents)
    text = notebook_text(contents, charts, name).encode(errors="replace")
    if len(text) > MAX_BYTES:
        raise KitError(f"The report would be over {MAX_BYTES / 1e6:g} MB, too much to attach. Lower --steps.")
    outputs[0].write(text)
    outputs[1].write(poster(contents.result, charts[0], _SOFTWARE))
    outputs[2].write(issue_text(contents, name, picture_name))
    edited = tuple(name for name, file in contents.files.items() if file.is_edited)
    return Report(notebook, picture, issue, sections.included(contents), edited, contents.left_out)


def report_outputs(out: str | Path, spec: Spec) -> list[Output]:
    """The notebook, the picture and the issue text."""
    if Path(out).suffix != ".ipynb":
        raise KitError(f"A report is a notebook, so its name must end in .ipynb, and {out} does not.")
    marks = {".ipynb": _IN_A_NOTEBOOK, ".png": re.escape(f"Software\0{_SOFTWARE}"), ".md": re.escape(MARK)}
    return [
        Output.at(
            Path(out).with_suffix(suffix), OutputKind("part of a report", mark.encode()), [spec.workload]
        )
        for suffix, mark in marks.items()
    ]
