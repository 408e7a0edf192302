"""What a panel's state looks like: the words, charts and rows that both the page and the saved notebook show."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from repro_kit.charts.overlay import (
    GoodSide,
    Trace,
    opening_metric,
    overlay_chart,
    result_chart,
    result_trace,
)
from repro_kit.charts.render import ChartSpec
from repro_kit.core.advice import label_of
from repro_kit.core.curves import Curves
from repro_kit.core.releases import short_name
from repro_kit.core.spec import spelled
from repro_kit.core.text import clipped
from repro_kit.investigate.comparison import FAILING
from repro_kit.investigate.follow_ups import follow_ups
from repro_kit.investigate.registry import SEARCHES
from repro_kit.report.pictures import replay_chart
from repro_kit.ui import markup
from repro_kit.ui.answers import Answer, of_search
from repro_kit.ui.passages import Passage, evidence_of, of_run, passage_of, table_of
from repro_kit.ui.state import Entry, Job, Request, State, newest_first
from repro_kit.ui.work import News

EXPLAIN, REPORT = "explain", "report"
NEXT_STEPS = {
    **{verb: search.question for verb, search in SEARCHES.items() if search.finds},
    REPORT: "Report",
}
_MOST_RUNS = 6  # on one chart, which is as many as there are colours
_MOST_DIFFERENCES = 4
_LONGEST_VALUE = 48
_LONGEST_VALUE_IN_A_LABEL, _MOST_SETTINGS_IN_A_LABEL = 28, 2
_RELEASES = ("MXNet", "GluonNLP")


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
class Tick:
    name: str
    word: str  # for `include`
    is_on: bool


@dataclass(frozen=True)
class View:
    earlier: str = ""  # why the answer is not that of the settings on the form
    answer: Passage = field(default_factory=Passage)
    metrics: Sequence[str] = ()
    metric: str | None = None
    rows: Sequence[Row] = ()
    next_steps: Sequence[str] = ()
    main_step: str | None = None  # the one of those that is advised
    findings: tuple[tuple[str, Passage], ...] = ()  # but for those in the answer's table
    evidence: Passage = field(default_factory=Passage)  # for that table
    ticks: Sequence[Tick] = ()
    offer: str = ""  # the words on the button that brings other settings back
    to_install: Sequence[str] = ()  # the packages that the run lacked, which one button adds

    @property
    def passages(self) -> list[Passage]:
        return [self.answer, self.evidence, *(passage for _, passage in self.findings)]


def view_of(state: State, news: News, noun: str, button: str) -> View:
    """`news` is from the job that is running. `noun` is what the panel calls an entry, and `button` starts one."""
    labels = _labels(state)
    offer = _offer(state, labels, noun)
    if (shown := state.shown) is None:
        return View(offer=offer)
    result = shown.answer and shown.answer.result
    good = _good_curves(shown, news)
    on_chart = _on_chart(state, shown, news)
    drawn = (each for each in state.entries if on_chart.get(each.number))
    traces = [_trace(each, labels[each.number], state, news) for each in drawn]
    metrics = list(
        dict.fromkeys([*(good or ()), *(name for trace in traces for name in trace.judged_curves)])
    )
    metric = state.metric
    if metric not in metrics:
        metric = opening_metric(result) if result else None
    if shown.answer:
        passage, evidence = _answer(state, shown, news, chart_of(shown.answer, metric, traces), metric)
    else:
        passage, evidence = _running(news, traces, metric), Passage()
    steps = _next_steps(state, shown)
    return View(
        earlier=_why_earlier(state, shown, noun, button),
        answer=_named(passage, noun, labels[shown.number]) if len(state.entries) > 1 else passage,
        offer=offer,
        metrics=metrics if passage.chart and result else (),
        metric=metric,
        rows=_rows(state, labels, on_chart),
        next_steps=steps,
        main_step=_main_step(shown, steps),
        evidence=evidence,
        findings=_findings(state, shown, news),
        ticks=_ticks(shown) if REPORT in steps else (),
        to_install=result.missing_packages if result and _is_the_forms_run(state, shown) else (),
    )


def _is_the_forms_run(state: State, entry: Entry) -> bool:
    """A replay has no box for packages."""
    return state.is_current(entry) and not (entry.answer and entry.answer.reported)


def _offer(state: State, labels: Mapping[int, str], noun: str) -> str:
    run = state.offer and state.last_run_of(state.offer)
    return f"Back to {_name(noun, labels[run.number])}" if run else "Bring back my settings"


def _name(noun: str, label: str) -> str:
    return f"{noun} {label.replace('. ', ': ', 1)}"


def _named(passage: Passage, noun: str, label: str) -> Passage:
    name = _name(noun.title(), label)
    above = markup.paragraph(name, "font-weight:bold;margin:2px 0 0") + passage.above
    return replace(passage, above=above, text=f"{name}\n{passage.text}")


def _answer(
    state: State, entry: Entry, news: News, chart: ChartSpec | None, metric: str | None
) -> tuple[Passage, Passage]:
    """With the evidence for its table."""
    assert entry.answer
    if entry.answer.result is None:
        return passage_of(entry.answer, chart), Passage()
    is_filling = state.running == Job(entry.number, EXPLAIN)
    found = {verb: each.found for verb, each in entry.findings.items()}
    found |= {EXPLAIN: news.so_far} if is_filling else {}
    # A bisect adds to the table, but makes none by itself.
    table = table_of(entry.answer, filter(None, found.values()) if found.get(EXPLAIN) else ())
    passage = of_run(entry.answer, table, chart, metric, is_filling=is_filling)
    has_evidence = found.get(EXPLAIN) and not is_filling
    return passage, evidence_of(table, entry.findings[EXPLAIN]) if has_evidence else Passage()


def _good_curves(shown: Entry, news: News) -> Curves | None:
    if shown.answer is None:
        return news.good[0] if news.good else None
    result = shown.answer.result
    return result.good_side.curves if result and result.good_side else None


def _on_chart(state: State, shown: Entry, news: News) -> dict[int, bool]:
    """For each entry that belongs on the chart, whether it is drawn."""
    ours = _chart_key(shown, news)
    fitting = [entry for entry in state.entries if ours and _shares(entry, ours, shown, news)]
    unhidden = [entry.number for entry in fitting if not entry.is_hidden]
    drawn = sorted(unhidden, key=lambda number: number == shown.number)[-_MOST_RUNS:]
    return {entry.number: entry.number in drawn for entry in fitting}


def unfinished_chart(news: News, traces: Sequence[Trace], metric: str | None = None) -> ChartSpec | None:
    """Runs in lockstep get their tolerance only at the end."""
    if news.good is None:
        return None
    leader = GoodSide("", news.lockstep.leader, {}) if news.lockstep else None
    return overlay_chart(GoodSide("", *news.good), traces, metric, leader=leader)


def _running(news: News, traces: Sequence[Trace], metric: str | None) -> Passage:
    chart = unfinished_chart(news, traces, metric)
    return Passage(markup.paragraph("Running…"), chart, text="Running…")


def _rows(state: State, labels: Mapping[int, str], on_chart: Mapping[int, bool]) -> list[Row]:
    return [
        Row(
            number=entry.number,
            label=labels[entry.number],
            badge=entry.answer.badge if entry.answer else "running",
            remark=_remark(entry, state),
            story=_story(entry),
            is_selected=entry is state.shown,
            is_drawn=on_chart.get(entry.number),
            is_running=state.running is not None and state.running.number == entry.number,
        )
        for entry in state.entries
        if not entry.has_failed
    ]


def _next_steps(state: State, shown: Entry) -> list[str]:
    result = shown.answer and shown.answer.result
    if not result or state.changed_files(shown):
        return []
    return [verb for verb in NEXT_STEPS if verb in (REPORT, *follow_ups(result))]


def _main_step(entry: Entry, steps: Sequence[str]) -> str | None:
    """After a failing run: its cause, and then its report."""
    if not (entry.answer and entry.answer.badge in FAILING):
        return None
    done = {verb for verb, answer in entry.findings.items() if answer.is_whole_finding or answer.links}
    return next((verb for verb in (EXPLAIN, REPORT) if verb in steps and verb not in done), None)


def _ticks(entry: Entry) -> list[Tick]:
    offers = entry.findings["report"].offers if "report" in entry.findings else {}
    return [Tick(name, word, word in entry.included) for name, word in offers.items()]


def chart_of(answer: Answer, metric: str | None, traces: Sequence[Trace] | None = None) -> ChartSpec | None:
    if answer.result and answer.reported:
        return replay_chart(answer.reported, answer.result, metric)
    return result_chart(answer.result, traces, metric) if answer.result else answer.chart


class _ChartKey(NamedTuple):
    """Other maths have another right answer, and so another chart. So has another way of judging."""

    free_good_side: Curves
    is_in_lockstep: bool


def _chart_key(entry: Entry, news: News) -> _ChartKey | None:
    if entry.answer is None:
        return _ChartKey(news.good[0], bool(news.lockstep)) if news.good else None
    result = entry.answer.result
    if result is None or result.good_side is None:
        return None
    good = result.free_runs.good_side if result.free_runs else result.good_side
    return _ChartKey(good.curves, bool(result.free_runs))


def _shares(entry: Entry, ours: _ChartKey, shown: Entry, news: News) -> bool:
    if entry.answer is None:
        return entry is shown
    theirs = None if entry.answer.reported else _chart_key(entry, news)
    return theirs == ours or repr(theirs) == repr(ours)  # NaN is itself here


def _trace(entry: Entry, label: str, state: State, news: News) -> Trace:
    if entry.answer and entry.answer.result:
        return replace(result_trace(entry.answer.result, label), colour=entry.colour)
    return Trace(f"{label}: running", news.curves, lockstep=news.lockstep, colour=state.next_colour())


def _labels(state: State) -> dict[int, str]:
    """Each entry's releases, and the first of whatever else tells it from the others."""
    listed = [entry for entry in state.entries if not entry.has_failed]
    releases = {entry.number: _releases(entry) for entry in state.entries}
    labels = {}
    for entry in state.entries:
        settings = entry.request.settings
        unlike = [
            name
            for name, text in settings.items()
            if name not in _RELEASES and any(_has_another(other, name, text) for other in listed)
        ]
        parts = [
            f"{name} {short_name(release, beside=[each.get(name, '') for each in releases.values()])}"
            for name, release in releases[entry.number].items()
        ]
        named = (unlike if parts or unlike else list(settings))[:_MOST_SETTINGS_IN_A_LABEL]
        parts += [f"{name} {_setting(entry.request, name, _LONGEST_VALUE_IN_A_LABEL)}" for name in named]
        labels[entry.number] = f"{entry.number}. {', '.join(parts)}"
    return labels


def _has_another(entry: Entry, label: str, text: str) -> bool:
    """A default that is typed in is the same as one that is left out."""
    if label in entry.request.settings:
        return entry.request.settings[label] != text
    if entry.answer is None:  # what it comes to is not known yet
        return False
    run = entry.answer.result and entry.answer.result.recording
    in_force = run.spec.settings() if run else {}
    return (label, text) not in ((label_of(name), spelled(value)) for name, value in in_force.items())


def _releases(entry: Entry) -> dict[str, str]:
    """Those that it ran on, or until that is known, those that were asked for."""
    run = entry.answer and entry.answer.result and entry.answer.result.recording
    names = (run.spec.mxnet, run.spec.gluonnlp) if run else map(entry.request.settings.get, _RELEASES)
    pairs = zip(_RELEASES, names, strict=True)
    return {library: os.path.basename(name.rstrip("/")) for library, name in pairs if name}


def _setting(request: Request, label: str, longest: int = _LONGEST_VALUE) -> str:
    if brief := request.brief_settings.get(label):
        return _short(brief)
    return _short(request.settings.get(label, ""), longest)


def _short(text: str, longest: int = _LONGEST_VALUE) -> str:
    """A path keeps its folder's name, since many a script is called train.py."""
    if os.path.isabs(text) and text.count(os.sep) > 2:
        text = os.sep.join(["…", *text.split(os.sep)[-2:]])
    return clipped(text, longest)


def _remark(entry: Entry, state: State) -> str:
    remarks = ["its files have changed"] if state.changed_files(entry) else []
    return ", ".join(remarks + (["kept from before"] if entry.is_restored else []))


def settings_line(settings: Mapping[str, str]) -> str:
    return "; ".join(f"{label}: {text}" for label, text in settings.items())


def _story(entry: Entry) -> str:
    parts = [
        f"Settings. {settings_line(entry.request.settings)}",
        entry.answer.plain if entry.answer else "",
    ]
    parts += [f"{verb.title()}: {answer.plain}" for verb, answer in entry.findings.items()]
    return "\n\n".join(filter(None, parts))


def _difference(label: str, earlier: Request, form: Request) -> str:
    then, now = (_setting(request, label) for request in (earlier, form))
    if not (then and now):
        return f"“{label}” is now {now}" if now else f"“{label}” is no longer {then}"
    return f"“{label}” has changed" if then == now else f"“{label}” was {then} and is now {now}"


def _why_earlier(state: State, entry: Entry, noun: str, button: str) -> str:
    if state.is_current(entry):
        return ""
    differences = [_difference(label, entry.request, state.form) for label in state.other_settings(entry)]
    differences += [f"{_short(path)} has changed" for path in state.changed_files(entry)]
    if len(differences) > _MOST_DIFFERENCES:
        differences[_MOST_DIFFERENCES - 1 :] = [f"and {len(differences) - _MOST_DIFFERENCES + 1} more"]
    opening = "Earlier result" if entry.answer else "Earlier settings"
    changed = "The settings changed" if state.other_settings(entry) else "Its files changed"
    advice = "" if state.running else f": press {button}"
    return f"{opening}, of {noun} {entry.number}. {changed}{advice}. {'; '.join(differences)}."


def _what_came_after(report: Answer, entry: Entry, findings: Mapping[str, Answer]) -> Iterator[str]:
    if any(each.found and each.found["summary"] not in report.holds for each in findings.values()):
        yield "It was written before a later search finished. Press “Write a report” again to add that."
    if set(report.included) != set(entry.included):
        yield "It was written before you changed the ticks below, and holds what the list above says."


def _findings(state: State, entry: Entry, news: News) -> tuple[tuple[str, Passage], ...]:
    findings: Mapping[str, Answer] = entry.findings
    if state.running and state.running.number == entry.number and state.running.verb:
        so_far = of_search(news.so_far) if news.so_far else Answer("Starting.")
        findings = newest_first(
            findings, state.running.verb, replace(so_far, badge="running", command="", found=None)
        )
    if (report := findings.get("report")) and report.links:
        notes = (*report.notes, *_what_came_after(report, entry, findings))
        findings = {**findings, "report": replace(report, notes=notes)}
    passages = {
        verb: passage_of(answer, answer.chart)
        for verb, answer in findings.items()
        if verb != EXPLAIN or answer.is_error or answer.is_stopped
    }
    return tuple(
        (verb, replace(passage, above=markup.heading(NEXT_STEPS.get(verb, verb)) + passage.above))
        for verb, passage in passages.items()
    )
