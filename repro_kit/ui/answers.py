"""Every kind of result in the one shape that a page shows and a notebook keeps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from repro_kit.charts.investigation import investigation_chart
from repro_kit.charts.logs import logs_chart
from repro_kit.charts.render import ChartSpec
from repro_kit.exercises import Feedback
from repro_kit.experiment.result import Result
from repro_kit.gallery.cases import Case
from repro_kit.investigate.bisect.result import bisect_details
from repro_kit.investigate.explain.result import exhibits
from repro_kit.investigate.interface import SearchResult
from repro_kit.log_comparison.comparison import SUGGESTION_TITLE, LogComparison
from repro_kit.report import Replay, Report

ERROR, STOPPED = "error", "stopped"


@dataclass(frozen=True)
class Answer:
    text: str
    badge: str = ""  # a verdict, ERROR or STOPPED
    scope: str = ""
    command: str = ""
    notes: tuple[str, ...] = ()
    details: Mapping[str, str] = field(default_factory=dict)  # preformatted, by title
    links: Mapping[str, str] = field(default_factory=dict)  # files that it wrote: their paths, by title
    listing: str = ""  # of what a report holds
    to_copy: str = ""
    chart: ChartSpec | None = None  # where it has no `result` to draw
    result: Result | None = None
    reported: Result | None = None  # which a replay draws beside its own run
    found: Mapping[str, Any] | None = None  # a search's `to_dict()`
    holds: tuple[str, ...] = ()  # the summaries of the searches in a report
    offers: Mapping[str, str] = field(default_factory=dict)  # what may travel in a report: by name, its word
    included: tuple[str, ...] = ()  # the words of the offers that were taken

    @property
    def is_error(self) -> bool:
        return self.badge == ERROR

    @property
    def is_stopped(self) -> bool:
        return self.badge == STOPPED

    @property
    def is_whole_finding(self) -> bool:
        """Of a search that came to its end."""
        return bool(self.found and not self.found.get("partial"))

    @property
    def plain(self) -> str:
        return "\n".join(
            filter(None, [f"{self.badge}: {self.text}" if self.badge else self.text, self.scope])
        )


def answer_for(thing: object) -> Answer:
    if isinstance(thing, Answer):
        return thing
    if isinstance(thing, Result):
        return Answer(
            thing.finding,
            thing.verdict,
            thing.scope,
            thing.command,
            details=_last_output(thing),
            result=thing.for_anywhere(),  # for the Report button
        )
    if isinstance(thing, Replay):
        return _of_replay(thing)
    if isinstance(thing, SearchResult):
        return of_search(thing.to_dict())
    if isinstance(thing, LogComparison):
        read = {"The settings and metrics that were read": thing.describe_runs()}
        return Answer(
            thing.reason,
            thing.verdict or "",
            SUGGESTION_TITLE if thing.suggestion else "",
            thing.suggestion,
            tuple(thing.notes_on_the_suggestion()),
            details=read,
            chart=logs_chart(thing),
        )
    if isinstance(thing, Report):
        return of_report(thing)
    if isinstance(thing, Feedback):
        return Answer(thing.text, thing.mark)
    return Answer(str(thing), details={"The script": thing.source} if isinstance(thing, Case) else {})


def of_search(found: Mapping[str, Any]) -> Answer:
    link = f"Upstream changes: {found['link']}" if found.get("link") else ""
    return Answer(
        found["summary"],
        scope=link,
        command=found["command"],
        details=bisect_details(found) if found["kind"] == "bisect" else exhibits(found),
        chart=investigation_chart(found),
        found=found,
    )


def of_report(report: Report) -> Answer:
    written = {"notebook": report.notebook, "picture": report.picture, "issue text": report.issue}
    return Answer(
        "Paste the issue text into a new issue, and attach the notebook and the picture.",
        scope="Anyone who gets the report can read the included files." if report.included else "",
        listing="\n".join(report.holdings()),
        offers=report.offers,
        links={title: str(path) for title, path in written.items()},
        to_copy=report.issue.read_text() if report.issue.is_file() else "",
    )


def _of_replay(replay: Replay) -> Answer:
    result, reported = replay.result, replay.reported
    beside = [
        f"Reported: {reported.verdict}: {reported.finding}",
        *(f"{name}: {theirs} there, {ours} here" for name, (theirs, ours) in replay.differences.items()),
        *(
            []
            if replay.differences
            else ["No difference was found between the two machines or their releases."]
        ),
        *(f"The report left out {name}: {why}." for name, why in replay.left_out.items()),
    ]
    return Answer(
        replay.summary,
        result.verdict,
        result.reason,
        result.command,
        notes=(replay.warning,) if replay.warning else (),
        details={"Beside the reporter's run": "\n".join(beside), **_last_output(result)},
        result=result.for_anywhere(),
        reported=reported,
    )


def _last_output(result: Result) -> dict[str, str]:
    outputs = {
        "The error and the last output": result.recording.details if result.recording else "",
        "The baseline's error and last output": result.good_side_output,
    }
    return {title: text for title, text in outputs.items() if text}
