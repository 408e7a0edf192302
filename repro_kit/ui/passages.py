"""An answer as a passage: a sentence or the table first, then its chart, then all that folds away."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from repro_kit.charts.overlay import metric_title
from repro_kit.charts.render import ChartSpec
from repro_kit.compare.curve_gaps import lay_over
from repro_kit.experiment.result import Result
from repro_kit.investigate import answer as tables
from repro_kit.ui import markup, uploads
from repro_kit.ui.answers import Answer

_PENDING = "…"
_LONGEST_ERROR = 3  # lines, beyond which all but its first fold away


@dataclass(frozen=True)
class Passage:
    """HTML above and below a chart."""

    above: str = ""
    chart: ChartSpec | None = None
    below: str = ""
    text: str = ""  # for readers of plain text
    fold: str = ""  # the title under which it all folds away


def is_explanation(answer: Answer) -> bool:
    return answer.found is not None and answer.found.get("kind") == "explain"


def passage_of(answer: Answer, chart: ChartSpec | None, metric: str | None = None) -> Passage:
    if answer.result:
        return of_run(answer, table_of(answer, ()), chart, metric)
    if is_explanation(answer):
        table = tables.of_findings(None, [answer.found or {}])
        evidence = evidence_of(table, answer)
        rows = table.rows()
        below = markup.folded(evidence.fold, evidence.above, scrolls=False) if evidence.above else ""
        above = markup.answer_table(rows) + _code(table) + _notes(answer)
        return Passage(above, chart, below, _table_text(table, rows))
    return _of_other(answer, chart)


def table_of(answer: Answer, findings: Iterable[tables.Found]) -> tables.Answer:
    """In the words of the answer, whose advice names this panel's controls."""
    assert answer.result
    result = answer.result if answer.reported else replace(answer.result, finding=answer.text)
    return tables.of_findings(result, findings)


def of_run(
    answer: Answer,
    table: tables.Answer,
    chart: ChartSpec | None,
    metric: str | None,
    *,
    is_filling: bool = False,
) -> Passage:
    """The verdict is a sentence until more than that is known."""
    assert answer.result
    rows = table.rows(_PENDING if is_filling else None)
    above, text = _sentence(answer), answer.plain
    if len(rows) > 1:
        opening = above if answer.reported else ""
        above = opening + markup.answer_table(rows, "" if opening else answer.badge) + _code(table)
        text = f"{text}\n\n{_table_text(table, rows)}"
    finding = answer.text if len(rows) > 1 and answer.text != table.differs else ""
    compared = markup.paragraph(finding) + markup.paragraph(answer.scope)
    below = [
        *_folds(answer.details),
        markup.folded("What was compared", compared, scrolls=False) if finding or answer.scope else "",
        _steps(answer.result, metric),
        _command("The command for this run", answer.command),
    ]
    return Passage(above + _notes(answer), chart, "".join(below), text)


def evidence_of(table: tables.Answer, explanation: Answer) -> Passage:
    """What the table rests on."""
    code = {(text or "").strip() for text in (table.reproducer, table.patch)}
    leads = {title: text for title, text in explanation.details.items() if text.strip() not in code}
    summary = "" if explanation.text == table.cause else explanation.text
    parts = [
        markup.paragraph(summary),
        *_folds(leads),
        _command("The command that finds the cause", explanation.command),
    ]
    return Passage("".join(parts), explanation.chart, text=summary, fold="The evidence for the cause")


def _of_other(answer: Answer, chart: ChartSpec | None) -> Passage:
    text = [answer.plain, answer.listing, *answer.links.values(), answer.command, *answer.details.values()]
    first, *rest = answer.text.splitlines() or [""]
    if answer.is_error and len(rest) >= _LONGEST_ERROR:
        answer = replace(answer, text=first, details={"The rest of the error": "\n".join(rest)})
    # The smallest failing command is minimize's answer. Any other search's only repeats it.
    is_command_an_aside = answer.found is not None and answer.found.get("kind") != "minimize"
    title = "The command for this search" if is_command_an_aside else "The command to try"
    command = _command(title, answer.command, is_open=not is_command_an_aside)
    above = [
        _sentence(answer),
        markup.preformatted(answer.listing),
        markup.paragraph(answer.scope, markup.QUIET),
        "" if is_command_an_aside else command,
        _notes(answer),
        *(markup.file_links(title, path) for title, path in answer.links.items()),
        markup.to_copy("The issue text", answer.to_copy),
    ]
    below = [
        *_folds(answer.details, is_open=not (answer.found or answer.is_error)),
        command if is_command_an_aside else "",
    ]
    return Passage("".join(above), chart, "".join(below), "\n".join(filter(None, text)))


def _command(title: str, command: str, *, is_open: bool = False) -> str:
    portable = uploads.with_snippet_by_name(command)
    advice = "" if portable == command else f", once the code is saved as {uploads.SNIPPET}"
    return markup.to_copy(title + advice, portable, is_open=is_open)


def _sentence(answer: Answer) -> str:
    look = "font-size:107%;margin:6px 0" if answer.badge else ""
    return markup.paragraph(answer.text, look, markup.badge(answer.badge))


def _notes(answer: Answer) -> str:
    return "".join(markup.paragraph(note, markup.QUIET) for note in answer.notes)


def _folds(details: Mapping[str, str], *, is_open: bool = False) -> list[str]:
    return [
        markup.folded(title, markup.preformatted(text), is_open=is_open) for title, text in details.items()
    ]


def _code(table: tables.Answer) -> str:
    return (
        markup.to_copy("The diff", table.diff or "")
        + markup.to_copy("The patch", table.patch or "")
        + markup.to_copy("The reproducer", table.reproducer or "")
    )


def _table_text(table: tables.Answer, rows: Sequence[tables.Row]) -> str:
    lines = "\n".join(f"{row.label}: {row.text}" for row in rows)
    return "\n\n".join(filter(None, [lines, table.diff, table.patch, table.reproducer]))


def _steps(result: Result, metric: str | None) -> str:
    """A step with no value is left empty, so that it cannot be taken for a NaN."""
    run, baseline = result.recording, result.good_side
    if run is None or not run.curves:
        return ""
    metric = metric if metric and metric in run.curves else next(iter(run.curves))
    own = {name: _numbers(zip(c.x, c.y, strict=True), ".6g") for name, c in run.curves.items()}
    columns = [(metric, own.pop(metric))]
    if baseline and (good := baseline.curves.get(metric)):
        columns.append(("baseline", _numbers(zip(good.x, good.y, strict=True), ".6g")))
    if baseline and metric in baseline.bands:
        points = lay_over(metric, run.curves[metric], baseline)
        columns.append(("gap", _numbers(((p.step, p.gap) for p in points), ".1e")))
        columns.append(("tolerance", _numbers(((p.step, p.tolerance) for p in points), ".1e")))
    columns += own.items()
    steps = sorted({step for _, column in columns for step in column})
    rows = ([f"{step:.10g}", *(column.get(step, "") for _, column in columns)] for step in steps)
    header = [metric_title(name, run.curves) for name, _ in columns]
    memory = f" and {run.memory_mb:.0f} MB of memory" if run.memory_mb else ""
    cost = markup.paragraph(f"The run took {run.seconds:.1f} s{memory}.", markup.QUIET)
    title = f"The {header[0]} at each step" + (", from the same weights" if result.free_runs else "")
    return markup.folded(title, cost + markup.html_table(["step", *header], rows))


def _numbers(points: Iterable[tuple[float, float]], form: str) -> dict[float, str]:
    return {step: "NaN" if math.isnan(value) else format(value, form) for step, value in points}
