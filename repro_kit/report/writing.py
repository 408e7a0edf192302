"""Writing a report's three files."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from repro_kit.core.advice import Option
from repro_kit.core.doors import ANYWHERE, through
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.core.text import Shown
from repro_kit.experiment.result import Result
from repro_kit.investigate.explain.data_file import DataFile
from repro_kit.investigate.explain.result import Explanation
from repro_kit.investigate.interface import SearchResult
from repro_kit.io.outputs import Output
from repro_kit.redact.scrubber import Scrubber
from repro_kit.report import sections
from repro_kit.report.consent import ALL, OUTPUT, VALUES, Consent, GivenPaths
from repro_kit.report.contents import MAX_BYTES, Contents, PrintedLines
from repro_kit.report.export import export
from repro_kit.report.issue import issue_text
from repro_kit.report.markdown import visible
from repro_kit.report.ownership import REPORT_FILE


@dataclass(frozen=True, repr=False)
class Report(Shown):
    """The files that `write_report` wrote, and what of the user's is inside them."""

    notebook: Path
    picture: Path
    issue: Path
    _contents: Contents
    offers: Mapping[str, str] = field(default_factory=dict)  # by name, the word that would include it

    @property
    def included(self) -> tuple[str, ...]:
        return sections.included(self._contents)

    @property
    def edited(self) -> tuple[str, ...]:
        """Those that had a path, a name or a token taken out."""
        return tuple(name for name, file in self._contents.files.items() if file.is_edited)

    @property
    def left_out(self) -> Mapping[str, str]:
        """Why, by name."""
        return self._contents.left_out

    @property
    def printed_lines(self) -> PrintedLines:
        return self._contents.printed or PrintedLines(0, 0)

    def to_dict(self) -> dict[str, Any]:
        printed = self.printed_lines
        return {
            "notebook": str(self.notebook),
            "picture": str(self.picture),
            "issue": str(self.issue),
            "included": list(self.included),
            "edited": list(self.edited),
            "left_out": dict(self.left_out),
            "printed_lines": {"included": printed.included, "left_out": printed.left_out},
        }

    def holdings(self) -> list[str]:
        """A line for each thing of the user's that is inside, or that was left out."""
        contents, spec = self._contents, self._contents.result.spec
        rows = [("Included", ", ".join(self.included) or "none of your files")]
        rows += [("Edited", f"{name}, to take out paths, names or secrets") for name in self.edited]
        if spec.args:
            rows.append(("Arguments", shlex.join(spec.args)))
        if spec.env:
            rows.append(("Variables", shlex.join(f"{name}={text}" for name, text in spec.env.items())))
        if printed := sections.printed_lines(self.printed_lines):
            rows.append(("Output", printed))
        rows += [("Left out", line) for line in sections.left_out_lines(contents.left_out, contents.withheld)]
        return [visible(f"{title + ':':<12}{text}") for title, text in rows]

    def __str__(self) -> str:
        lines = [
            f"Report:     {self.notebook}",
            f"Picture:    {self.picture}",
            f"Issue text: {self.issue}",
            *self.holdings(),
            "Paste the issue text into a new issue, and attach the other two."
            + (" Anyone who gets the report can read the included files." if self.included else ""),
        ]
        if set(self.offers.values()) - {OUTPUT, VALUES}:
            one, everything = Option("include", placeholder="PATH"), Option("include", ALL)
            lines.append(
                f"A replay will ask for what was left out. If it may be public, add {one} or {everything}."
            )
        elif OUTPUT in self.offers.values():
            lines.append(f"If all that the script printed may be public, add {Option('include', OUTPUT)}.")
        if VALUES in self.offers.values():
            lines.append(
                f"If the values that the reproducer loads may be public, add {Option('include', VALUES)}."
            )
        return visible("\n".join(lines))


def write_report(
    result: Result, out: str | Path, *, findings: Sequence[SearchResult] = (), include: GivenPaths = ()
) -> Report:
    """Write `out`, a notebook that `replay` can train again, and beside it a PNG and the issue text.

    Only code travels, and what `include` names: files or folders of data, "output" for what a script printed,
    "values" for a reproducer's data file, or "all".
    """
    data_files = [found.data_file for found in findings if isinstance(found, Explanation) and found.data_file]
    return write_with(
        result, out, [found.to_dict() for found in findings], Consent.given(include), data_files
    )


def write_with(
    result: Result,
    out: str | Path,
    findings: Sequence[Mapping[str, Any]],
    consent: Consent,
    data_files: Sequence[DataFile] = (),
) -> Report:
    """A finding is a search's `to_dict()`, which is all that a panel keeps of it."""
    from repro_kit.report.notebook import notebook_text
    from repro_kit.report.pictures import poster, report_charts

    notebook, picture, issue = report_outputs(out, result.spec)
    name, picture_name = (visible(Scrubber({}).name(each.path.name)) for each in (notebook, picture))
    with through(ANYWHERE):
        contents, offers = export(result.for_anywhere(), findings, consent, data_files)
        charts = report_charts(contents)
        text = notebook_text(contents, charts, name).encode(errors="replace")
        for_the_issue = issue_text(contents, name, picture_name)
    if len(text) > MAX_BYTES:
        raise KitError(
            f"The report would be over {MAX_BYTES / 1e6:g} MB, too much to attach. Lower {Option('steps')}."
        )
    notebook.write(text)
    picture.write(poster(contents.result, charts[0]))
    issue.write(for_the_issue)
    return Report(notebook.path, picture.path, issue.path, contents, offers)


def report_outputs(out: str | Path, spec: Spec) -> list[Output]:
    """The notebook, the picture and the issue text."""
    if Path(out).suffix != ".ipynb":
        raise KitError(f"A report is a notebook, so its name must end in .ipynb, and {out} does not.")
    names = (Path(out).with_suffix(suffix) for suffix in (".ipynb", ".png", ".md"))
    return [Output.at(name, REPORT_FILE, [spec.workload]) for name in names]
