"""A panel's widgets. They hold no state of their own, and reconnect to the kernel when the page is reloaded."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import Any, Protocol

import ipywidgets as widgets

from repro_kit.charts.overlay import metric_title
from repro_kit.charts.render import CHART_STYLE
from repro_kit.core.text import listed
from repro_kit.ui import markup
from repro_kit.ui.browser import Browser
from repro_kit.ui.fields import Field, Form
from repro_kit.ui.form_view import FormView, form_style
from repro_kit.ui.kernel import is_colab
from repro_kit.ui.outputs import SourceView, passage_view
from repro_kit.ui.state import Job, State
from repro_kit.ui.view import EXPLAIN, NEXT_STEPS, REPORT, Row, Tick, View
from repro_kit.ui.widget_factory import IS_WIDGETS_7, WidgetFactory, set_class, set_visible
from repro_kit.ui.work import PanelListener, stop_whoever_works

_STOP_ON_COLAB = "To stop it, choose Runtime > Interrupt execution."
_SMALL = {"width": "42px", "flex": "none"}


class Actions(Protocol):
    def _edit(self, key: str, value: Any) -> None: ...
    def _press(self) -> None: ...
    def _stop(self) -> None: ...
    def _follow_up(self, verb: str) -> None: ...
    def _select(self, number: int) -> None: ...
    def _set_hidden(self, number: int, is_hidden: bool) -> None: ...
    def _set_included(self, word: str, is_included: bool) -> None: ...
    def _remove(self, number: int) -> None: ...
    def _undo_removal(self) -> None: ...
    def _redraw(self) -> None: ...
    def _chart_metric(self, metric: str) -> None: ...
    def _take_offer(self) -> None: ...
    def _install(self) -> None: ...


class Page:
    def __init__(self, actions: Actions, verb: str, noun: str, style: str) -> None:
        """`style` is CSS that holds for as long as the page is there."""
        self._actions, self._noun = actions, noun
        factory = self._factory = WidgetFactory()
        self._form = FormView(factory, actions._edit)
        self._main = factory.button(
            verb,
            actions._press,
            icon="play",
            button_style="primary",
            layout={"min_width": "110px", "width": "auto"},
        )
        self._offer = factory.button("", actions._take_offer, icon="undo", button_style="info")
        self._progress = _Progress(factory, actions)
        self._story, self._messages, self._earlier = (factory.make(widgets.HTML) for _ in range(3))
        self._question = factory.make(widgets.HTML)
        self._sources = SourceView(factory)
        self._more = _Drawer(factory, "More settings", self._form.folded)
        self._source = _Drawer(factory, "Source", self._sources.widget)

        self._answer, self._evidence = passage_view(factory), passage_view(factory)
        self._next = _NextSteps(factory, actions)
        self._passages = {step: passage_view(factory) for step in NEXT_STEPS}
        self._ticks = _Ticks(factory, actions)
        self._findings = factory.column()
        self._metric = _Menu(factory, "chart of", "230px", actions._chart_metric)
        self._rows: dict[int, _RowView] = {}
        self._list = factory.column()
        self._undo = factory.button("", actions._undo_removal, icon="undo")

        above, chart, below = self._answer.parts
        evidence = factory.column(*self._evidence.parts).add_class("repro-evidence")
        self._dimmable = (above, self._findings, chart, evidence, below)
        answer = factory.column(self._earlier, above, self._next.widget, self._findings, chart)
        runs = factory.row(factory.column(self._list, factory.row(self._undo)), self._metric.widget)
        self._browser = None if is_colab() else factory.make(Browser).add_class("repro-browser")
        if self._browser:
            self._browser.observe(lambda _: actions._redraw(), "width")
        sheet = Path(__file__).with_name("panel.css").read_text() + form_style() + CHART_STYLE + style
        self.widget = factory.make(
            widgets.VBox,
            [
                factory.make(widgets.HTML, f"<style>{sheet}</style>", layout={"display": "none"}),
                *([self._browser] if self._browser else []),
                *(self._question, self._form.front),
                factory.row(
                    self._main, self._more.toggle, self._source.toggle, self._offer, *self._progress.parts
                ),
                *(self._story, self._messages, self._more.box, self._source.box),
                *(answer.add_class("repro-answer"), runs.add_class("repro-runs"), evidence, below),
            ],
        ).add_class("repro-live")

    def show_form(self, form: Form, fields: Sequence[Field]) -> None:
        self._form.show(fields)
        _set_html(self._question, markup.paragraph(form.question))
        _set_html(self._story, markup.paragraph(form.story))
        _set_html(
            self._messages,
            *(markup.paragraph(problem, markup.ALARM) for problem in form.problems),
            *(markup.banner(warning) for warning in form.warnings),
        )
        self._more.offer(bool(self._form.folded.children))
        self._source.offer(bool(form.sources))
        self._sources.show(form.sources)

    def show(self, state: State, view: View) -> None:
        is_busy, room = state.running is not None, self._browser.width if self._browser else 0
        if self._browser:
            self._browser.is_working = is_busy
        _set_html(self._earlier, markup.banner(view.earlier))
        for box in self._dimmable:
            set_class(box, "repro-earlier", view.earlier)
        self._answer.show(view.answer, room)
        self._evidence.show(view.evidence, room)
        self._next.show(view, state.running)
        self._show_findings(view, room, is_busy=is_busy)
        titles = {name: metric_title(name, view.metrics) for name in view.metrics}
        self._metric.show({title: name for name, title in titles.items()}, titles.get(view.metric or ""))
        self._show_rows(view.rows)
        set_visible(self._undo, state.bin)
        if state.bin:
            self._undo.description = f"Bring back {self._noun} {state.bin[-1].number}"

        self._main.disabled = is_busy
        self._main.button_style = (
            "" if (view.main_step or view.to_install) and not view.earlier else "primary"
        )
        offered = state.offer
        set_visible(self._offer, offered)
        if offered:
            self._offer.description = view.offer
            unlike = offered.settings.items() - state.form.settings.items()
            self._offer.tooltip = ", ".join(f"{label} {text}" for label, text in sorted(unlike))

    def show_progress(self, state: State, listener: PanelListener, idle: str) -> None:
        """`idle` is said where nothing runs."""
        coming = " The example that you picked runs next." if state.queued else ""
        is_following_up = state.running is not None and state.running.verb is not None
        self._progress.show(listener if state.running and not is_following_up else None, coming, idle)
        self._next.progress.show(listener if is_following_up else None, coming, "")

    def keep(self, output: Mapping[str, Any]) -> None:
        """Sees to it that the notebook has this output, also after a reload."""
        if self._browser:
            self._browser.output = output

    def close(self) -> None:
        self._factory.close()

    def _show_findings(self, view: View, room: int, *, is_busy: bool) -> None:
        self._ticks.show(view.ticks, is_busy=is_busy)
        parts = []
        for step, passage in view.findings:
            self._passages[step].show(passage, room)
            parts += [*self._passages[step].parts, *([self._ticks.widget] if step == REPORT else [])]
        self._findings.children = parts

    def _show_rows(self, rows: Sequence[Row]) -> None:
        for each in rows:
            if each.number not in self._rows:
                self._rows[each.number] = _RowView(self._factory, each.number, self._actions)
            self._rows[each.number].show(each, has_overlay=any(r.is_drawn is not None for r in rows))
        self._list.children = [self._rows[each.number].widget for each in rows]


def _set_html(widget: widgets.HTML, *parts: str) -> None:
    widget.value = markup.framed(*parts) if any(parts) else ""
    set_visible(widget, any(parts))


class _Drawer:
    def __init__(self, factory: WidgetFactory, title: str, *content: Any) -> None:
        self.toggle = factory.make(
            widgets.ToggleButton, description=title, icon="caret-down", layout={"width": "auto"}
        )
        self.box = factory.make(widgets.VBox, content).add_class("repro-drawer")
        self.toggle.observe(lambda change: set_visible(self.box, change["new"]), "value")

    def offer(self, has_content: bool) -> None:
        set_visible(self.toggle, has_content)
        set_visible(self.box, has_content and self.toggle.value)


class _Menu:
    """It is there only while it has something to choose between."""

    def __init__(self, factory: WidgetFactory, label: str, width: str, pick: Callable[[str], None]) -> None:
        look = {"layout": {"width": width}, "style": {"description_width": "auto"}}
        self.widget = factory.make(widgets.Dropdown, description=label, **look)
        self._options: Mapping[str, str] = {}
        self._pick, self._writer = pick, 0
        self.widget.observe(lambda change: self._changed(change["new"]), "value")

    def show(self, options: Mapping[str, str], text: str | None) -> None:
        """`options` has each value by its text."""
        self._options, self._writer = options, threading.get_ident()
        with self.widget.hold_sync():
            if self.widget.options != tuple(options):
                self.widget.options = tuple(options)
            self.widget.value = text if text in options else next(iter(options), None)
        self._writer = 0
        set_visible(self.widget, len(options) > 1)

    def _changed(self, text: str) -> None:
        if self._writer != threading.get_ident() and text in self._options:
            self._pick(self._options[text])


class _NextSteps:
    """One step stands out. While a step is at work, its progress takes the row."""

    def __init__(self, factory: WidgetFactory, actions: Actions) -> None:
        tooltip = "Find your line, the cause, which side is wrong, the release and a workaround"
        self._explain = factory.button(
            "Find the cause", partial(actions._follow_up, EXPLAIN), icon="search", tooltip=tooltip
        )
        tooltip = "Write one notebook to attach to an issue, with the issue's text"
        self._report = factory.button("Write a report", partial(actions._follow_up, REPORT), tooltip=tooltip)
        self._others = _Menu(factory, "More questions", "470px", actions._follow_up)
        self._others.widget.add_class("repro-aside")
        self.progress = _Progress(factory, actions)
        self._install = factory.button("", actions._install, icon="download", button_style="primary")
        buttons = self._install, self._explain, self._report
        self.widget = factory.row(*buttons, self._others.widget, *self.progress.parts)

    def show(self, view: View, running: Job | None) -> None:
        is_following_up = running is not None and running.verb is not None
        steps = () if is_following_up else view.next_steps
        set_visible(self.widget, steps or is_following_up)
        set_visible(self._explain, EXPLAIN in steps and view.main_step == EXPLAIN)
        set_visible(self._report, REPORT in steps)
        set_visible(self._install, view.to_install and not is_following_up)
        self._install.description = f"Install {listed(view.to_install)}, and run again"
        for step, button in ((EXPLAIN, self._explain), (REPORT, self._report)):
            button.button_style = "primary" if step == view.main_step and not view.earlier else ""
        others = {f"{NEXT_STEPS[step]} ({step})": step for step in steps if step not in (EXPLAIN, REPORT)}
        self._others.show({"pick a question": "", **others}, None)
        for each in (self._install, self._explain, self._report, self._others.widget):
            each.disabled = running is not None


class _Ticks:
    """A tick beside the name of each thing that a report leaves out unless it is asked for."""

    def __init__(self, factory: WidgetFactory, actions: Actions) -> None:
        self._factory, self._actions = factory, actions
        self._boxes: dict[str, widgets.Checkbox] = {}
        self._ticked: set[str] = set()
        text = "Tick what may be public too. A replay has to ask you for any file that stays behind."
        self._title = factory.make(widgets.HTML, markup.paragraph(text))
        self._again = factory.button("Write it again", partial(actions._follow_up, REPORT))
        self._again_row = factory.row(self._again)
        self.widget = factory.column()

    def show(self, ticks: Sequence[Tick], *, is_busy: bool) -> None:
        self._ticked = {tick.word for tick in ticks if tick.is_on}
        boxes = [self._box(tick) for tick in ticks]
        for each in (*boxes, self._again):
            each.disabled = is_busy
        self.widget.children = [self._title, *boxes, self._again_row] if ticks else []

    def _box(self, tick: Tick) -> widgets.Checkbox:
        if tick.word not in self._boxes:
            box = self._factory.make(widgets.Checkbox, indent=False, layout={"width": "auto"})
            box.observe(lambda change: self._changed(tick.word, change["new"]), "value")
            self._boxes[tick.word] = box
        box = self._boxes[tick.word]
        # ipywidgets 7 takes a description for HTML.
        box.description = escape(tick.name) if IS_WIDGETS_7 else tick.name
        box.value = tick.is_on
        return box

    def _changed(self, word: str, is_on: bool) -> None:
        if is_on != (word in self._ticked):  # or else `show` set it
            self._actions._set_included(word, is_on)


class _Progress:
    def __init__(self, factory: WidgetFactory, actions: Actions) -> None:
        self._stop = factory.button("Stop", actions._stop, icon="stop")
        self._stop_other = factory.button("Stop the other panel", stop_whoever_works)
        self._bar = factory.make(widgets.FloatProgress, max=1, layout={"width": "110px"})
        self._status = factory.make(widgets.HTML, layout={"margin": "0 8px", "flex": "1 1 120px"})
        self.parts = (self._stop, self._bar, self._status, self._stop_other)

    def show(self, listener: PanelListener | None, coming: str, idle: str) -> None:
        self._stop.disabled = listener is None or is_colab()
        set_visible(self._stop, listener)
        set_visible(self._bar, listener)
        set_visible(self._status, listener or idle)
        set_visible(self._stop_other, listener and listener.is_waiting)
        self._bar.value = listener.share if listener else 0.0
        doing = listener and ("Stopping…" if listener.is_stopping else listener.status)
        notes = list(listener.notes) if listener else []
        if listener and is_colab():
            notes.append(_STOP_ON_COLAB)
        self._status.value = markup.paragraph(f"{doing}{coming}" if listener else idle) + "".join(
            markup.paragraph(note, markup.QUIET) for note in notes
        )


class _RowView:
    def __init__(self, factory: WidgetFactory, number: int, actions: Actions) -> None:
        self._is_drawn = False
        self._eye = factory.button("", lambda: actions._set_hidden(number, self._is_drawn), layout=_SMALL)
        self._pick = factory.button(
            "", lambda: actions._select(number), layout={"width": "auto", "flex": "0 1 auto"}
        )
        self._pick.tooltip = "Show its answer, and put its settings in the form"
        self._badge = factory.make(widgets.HTML, layout={"flex": "0 1 auto"})
        self._remove = factory.button("", lambda: actions._remove(number), icon="trash", layout=_SMALL)
        self._remove.tooltip = f"Remove {number}"
        self._number = number
        self.widget = factory.make(
            widgets.HBox, [self._eye, self._remove, self._pick.add_class("repro-pick"), self._badge]
        )

    def show(self, shown: Row, *, has_overlay: bool) -> None:
        set_visible(self._eye, has_overlay)
        self._is_drawn = bool(shown.is_drawn)
        self._eye.icon = "eye" if shown.is_drawn else "eye-slash"
        self._eye.disabled = shown.is_drawn is None
        self._eye.tooltip = {
            True: f"Hide {self._number} from the chart",
            False: f"Show {self._number} on the chart",
            None: "It has no curve on this chart. Select it to see its own.",
        }[shown.is_drawn]
        self._pick.description = shown.label
        set_class(self._pick, "repro-chosen", shown.is_selected)
        self._badge.value = markup.paragraph(shown.remark, "font-size:92%", markup.badge(shown.badge))
        self._remove.disabled = shown.is_running
