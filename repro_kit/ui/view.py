"""What a panel's state looks like: the words, charts and rows that both the page and the saved notebook show."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from repro_kit.charts.overlay import (
    GoodSide,
    Trace,
    opening_metric,
    overlay_chart,
    result_chart,
    result_trace,
)
from repro_kit.charts.render import ChartSpec
from repro_kit.curves import Curves
from repro_kit.investigate.follow_ups import follow_ups
from repro_kit.investigate.registry import SEARCHES
from repro_kit.report.pictures import replay_chart
from repro_kit.shown import clipped
from repro_kit.ui import markup
from repro_kit.ui.answers import Answer, of_search
from repro_kit.ui.state import Entry, State, newest_first
from repro_kit.ui.wording import worded
from repro_kit.ui.work import News

NEXT_STEPS = {
    **{verb: search.purpose.capitalize() for verb, search in SEARCHES.items() if search.finds},
    "report": "Write one notebook to attach to an issue",
}
_MOST_RUNS = 6  # on one chart, which is as many as there are colours
_MOST_DIFFERENCES = 4
_LONGEST_VALUE = 48
_STACK = ("MXNet", "GluonNLP")


@dataclass(frozen=True)
class Passage:
    """An answer's HTML, above and below its chart."""

    above: str = ""
    chart: ChartSpec | None = None
    below: str = ""
    text: str = ""  # for readers of plain text


@dataclass(frozen=True)
class Row:
    number: int
    label: str
    badge: str
    remark: str
    story: str  # its settings, answer and findings, for where it cannot be selected
    is_selected: bool
    is_drawn: bool | None  # None where it does not belong on the chart
    is_running: bool


@dataclass(frozen=True)
class View:
    earlier: str = ""  # why the answer is not that of the settings on the form
    answer: Passage = Passage()
    metrics: Sequence[str] = ()
    metric: str | None = None
    rows: Sequence[Row] = ()
    next_steps: Sequence[str] = ()
    findings: tuple[tuple[str, Passage], ...] = ()


def view_of(state: State, news: News, noun: str) -> View:
    """`news` is from the job that is running. `noun` is what the panel calls an entry."""
    if (shown := state.shown) is None:
        return View()
    labels, result = _labels(state), shown.answer and shown.answer.result
    good = result.good_side.curves if result and result.good_side else None
    if shown.answer is None and news.good:
        good = news.good[0]
    fitting = [entry.number for entry in state.entries if good is not None and _shares(entry, good, shown)]
    unhidden = [entry.number for entry in state.entries if entry.number in fitting and not entry.is_hidden]
    drawn = sorted(unhidden, key=lambda number: number == shown.number)[-_MOST_RUNS:]
    traces = [_trace(entry, labels[entry.number], news) for entry in state.entries if entry.number in drawn]
    metrics = list(dict.fromkeys([*(good or ()), *(name for trace in traces for name in trace.curves)]))
    metric = state.metric if state.metric in metrics else opening_metric(result) if result else None

    if shown.answer:
        passage = _passage(shown.answer, chart_of(shown.answer, metric, traces), metric)
    else:
        chart = overlay_chart(GoodSide("the baseline", *news.good), traces, metric) if news.good else None
        words = f"{noun.title()} {shown.number} has no answer yet."
        passage = Passage(
            markup.paragraph(words, opening=markup.badge("running")), chart, text=f"running: {words}"
        )
    rows = [
        Row(
            entry.number,
            labels[entry.number],
            entry.answer.badge if entry.answer else "running",
            _remark(entry, state),
            _story(entry),
            entry is shown,
            entry.number in drawn if entry.number in fitting else None,
            state.running is not None and state.running.number == entry.number,
        )
        for entry in state.entries
        if not entry.has_failed
    ]
    steps = [verb for verb in NEXT_STEPS if result and verb in ("report", *follow_ups(result))]
    return View(
        _why_earlier(state, shown, noun),
        passage,
        metrics if passage.chart and result else (),
        metric,
        rows,
        () if state.changed_files(shown) else steps,
        _findings(state, shown, news),
    )


def chart_of(answer: Answer, metric: str | None, traces: Sequence[Trace] | None = None) -> ChartSpec | None:
    if answer.result and answer.reported:
        return replay_chart(answer.reported, answer.result, metric)
    return result_chart(answer.result, traces, metric) if answer.result else answer.chart


def _passage(answer: Answer, chart: ChartSpec | None, metric: str | None = None) -> Passage:
    answer = worded(answer)
    text = "\n".join(filter(None, [answer.plain, *answer.links.values()]))
    if answer.result is None:
        text = "\n".join(filter(None, [text, answer.command, *answer.details.values()]))
    return Passage(markup.verdict_html(answer), chart, markup.details_html(answer, metric), text)


def _shares(entry: Entry, good: Curves, shown: Entry) -> bool:
    """Other maths have another right answer, and so another chart."""
    if entry.answer is None:
        return entry is shown
    result = entry.answer.result
    if result is None or result.good_side is None or entry.answer.reported:
        return False
    return result.good_side.curves is good or repr(result.good_side.curves) == repr(
        good
    )  # NaN is itself here


def _trace(entry: Entry, label: str, news: News) -> Trace:
    if entry.answer and entry.answer.result:
        return result_trace(entry.answer.result, label)
    return Trace(f"{label}: running", news.curves)


def _labels(state: State) -> dict[int, str]:
    """Each entry's stack, and whatever else tells it from the others."""
    listed = [entry.request.settings for entry in state.entries if not entry.has_failed]
    labels = {}
    for entry in state.entries:
        settings, result = entry.request.settings, entry.answer and entry.answer.result
        stack = [f"{name} {_short(settings[name])}" for name in _STACK if name in settings]
        unlike = [
            f"{name} {_short(text)}"
            for name, text in settings.items()
            if name not in _STACK and any(other.get(name) != text for other in listed)
        ]
        parts = [*([result.recording.spec.stack_name] if result and result.recording else stack), *unlike]
        first = [f"{name} {_short(text)}" for name, text in list(settings.items())[:2]]
        labels[entry.number] = f"{entry.number}. {', '.join(parts or first)}"
    return labels


def _short(text: str) -> str:
    """A path keeps its folder's name, since many a script is called train.py."""
    text = text.partition(" (checksum ")[0]
    if os.path.isabs(text) and text.count(os.sep) > 2:
        text = os.sep.join(["…", *text.split(os.sep)[-2:]])
    return clipped(text, _LONGEST_VALUE)


def _remark(entry: Entry, state: State) -> str:
    remarks = [verb for verb, answer in entry.findings.items() if answer.found or answer.links]
    remarks += ["its files have changed"] if state.changed_files(entry) else []
    return ", ".join(remarks + (["kept from before"] if entry.is_restored else []))


def settings_line(settings: Mapping[str, str]) -> str:
    return "; ".join(f"{label}: {text}" for label, text in settings.items())


def _story(entry: Entry) -> str:
    parts = [
        f"Settings. {settings_line(entry.request.settings)}",
        worded(entry.answer).plain if entry.answer else "",
    ]
    parts += [f"{verb.title()}: {worded(answer).plain}" for verb, answer in entry.findings.items()]
    return "\n\n".join(filter(None, parts))


def _difference(label: str, then: str, now: str) -> str:
    then, now = (_short(text) or "not set" for text in (then, now))
    return f"“{label}” has changed" if then == now else f"“{label}” was {then} and is now {now}"


def _why_earlier(state: State, entry: Entry, noun: str) -> str:
    if state.is_current(entry):
        return ""
    differences = [_difference(label, *pair) for label, pair in state.other_settings(entry).items()]
    differences += [f"{_short(path)} has changed" for path in state.changed_files(entry)]
    if len(differences) > _MOST_DIFFERENCES:
        differences[_MOST_DIFFERENCES - 1 :] = [f"and {len(differences) - _MOST_DIFFERENCES + 1} more"]
    opening = "Earlier result" if entry.answer else "Earlier settings"
    return f"{opening}: what follows is {noun} {entry.number}, not the form above. {'; '.join(differences)}."


def _findings(state: State, entry: Entry, news: News) -> tuple[tuple[str, Passage], ...]:
    findings: Mapping[str, Answer] = entry.findings
    if state.running and state.running.number == entry.number and state.running.verb:
        so_far = of_search(news.so_far) if news.so_far else Answer("Starting.")
        findings = newest_first(
            findings, state.running.verb, replace(so_far, badge="running", command="", found=None)
        )
    if (report := findings.get("report")) and report.links:
        missing = [
            verb
            for verb, answer in findings.items()
            if answer.found and answer.found["summary"] not in report.holds
        ]
        if missing:
            note = f"It was written before {' and '.join(missing)} finished. Press Report again to add that."
            findings = {**findings, "report": replace(report, notes=(*report.notes, note))}
    passages = ((verb, _passage(answer, answer.chart)) for verb, answer in findings.items())
    return tuple(
        (verb, replace(passage, above=markup.heading(verb.title()) + passage.above))
        for verb, passage in passages
    )
