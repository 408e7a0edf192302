"""What every panel does: it holds one state, changes it for each click, and draws the page from it."""

from __future__ import annotations

import atexit
import contextlib
import math
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from repro_kit.charts.overlay import Trace
from repro_kit.core.doors import ANYWHERE, PANEL, call_through, through
from repro_kit.core.errors import KitError, Stopped
from repro_kit.core.events import Listener
from repro_kit.experiment.result import Result
from repro_kit.investigate.explain.result import StoppedEarly
from repro_kit.ui import state_format, work
from repro_kit.ui.answers import ERROR, STOPPED, Answer, answer_for
from repro_kit.ui.cell import Place
from repro_kit.ui.fields import Choices, Field, Form, Preset
from repro_kit.ui.kernel import execute_request, is_colab, show_widgets
from repro_kit.ui.next_steps import files_read, next_step
from repro_kit.ui.page import Page
from repro_kit.ui.saved_view import SavedView, hiding_style
from repro_kit.ui.state import Job, Request, State
from repro_kit.ui.view import View, unfinished_chart, view_of
from repro_kit.ui.work import News, PanelListener, Task

_LOOK_AT_FILES_SECONDS = 1.5


class Panel(ABC):
    """`results` holds all that has finished since the cell was run, oldest first."""

    _NOUN: ClassVar[str] = "run"
    _TRAINS: ClassVar[bool] = True  # and so takes turns with the other panels

    def __init__(
        self, verb: str, choices: Choices, *, starts: bool = True, button: str = "", remembers: bool = True
    ) -> None:
        """`verb` names the kind of panel in a saved notebook, and its main button unless `button` does.

        One that `remembers` brings back what its cell held before.
        """
        self.results: list[Any] = []
        self._verb, self._button = verb, button or verb
        self._door = PANEL if execute_request().is_interactive else ANYWHERE  # no browser, so no controls
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._listener, self._news = PanelListener(), News()
        self._page: Page | None = None
        self._place = Place(self._close)
        self._saved = SavedView(self._place.panel_id, self._NOUN)
        given = self._read(choices)
        self._state = State(given, given)
        try:
            if remembers and (earlier := self._place.earlier_state()):
                self._state = state_format.state_from_json(earlier, verb, given)
        except KitError as error:
            self._form.warnings.append(f"Its earlier runs cannot be brought back. {error}")
        with self._lock:
            self._page = self._open_page() if execute_request().is_interactive else None
            self._place.open()
            if starts and self._page is None:
                self._run_to_its_end()
            elif starts and not self._form.problems:
                self._start(self._state, given, self._form.task)
            else:
                self._change(self._state)

    @abstractmethod
    def _form_for(self, choices: Choices) -> Form: ...

    def _edited(self, choices: Choices, key: str, value: Any) -> Choices:
        """`value` is the files by name for an upload, and True for a button."""
        return {**choices, key: value}

    # What the page's controls do.

    def _edit(self, key: str, value: Any) -> None:
        with self._lock:
            if key == "example":
                self._try_example(self._form.examples[value] if value is not None else None)
                return
            try:
                with through(self._door):
                    choices = self._edited(self._state.form.choices, key, value)
                self._change(self._state.edited(self._read(choices)))
            except KitError as error:  # an upload that cannot be taken
                self._form.warnings.append(str(error))
                self._change(self._state)
            self._get_ready()

    def _try_example(self, example: Preset | None) -> None:
        if example is None:
            self._change(self._state)
            return
        state = self._state.loaded(self._read(example.choices))
        if state.running:
            self._change(replace(state, queued=state.form))
        else:
            self._start(state, state.form, self._form.task)

    def _press(self) -> None:
        with self._lock:
            if not self._state.running:
                state = self._state.edited(self._read(self._state.form.choices))
                if self._form.problems:
                    self._change(state)
                else:
                    self._start(replace(state, is_offering=False), state.form, self._form.task)

    def _install(self) -> None:
        with self._lock:
            if not self._state.running and (packages := self._view(self._state).to_install):
                typed = self._state.form.choices.get("packages") or ""
                self._edit("packages", " ".join([typed, *packages]).strip())
                self._press()

    def _stop(self) -> None:
        self._listener.stop()

    def _follow_up(self, verb: str) -> None:
        with self._lock:
            state = self._state.with_stamps(self._stamps_now(self._state))
            if state.running is None and verb in self._view(state).next_steps:
                assert state.shown
                self._launch(state.followed_up(Job(state.shown.number, verb)), next_step(verb, state.shown))

    def _select(self, number: int) -> None:
        with self._lock:
            if entry := self._state.entry(number):
                state = self._state.loaded(self._read(entry.request.choices))
                self._change(replace(state, selected=number, metric=None))

    def _set_hidden(self, number: int, is_hidden: bool) -> None:
        with self._lock:
            if entry := self._state.entry(number):
                self._change(self._state.updated(replace(entry, is_hidden=is_hidden)))

    def _set_included(self, word: str, is_included: bool) -> None:
        with self._lock:
            if entry := self._state.shown:
                others = tuple(each for each in entry.included if each != word)
                included = (*others, word) if is_included else others
                self._change(self._state.updated(replace(entry, included=included)))

    def _remove(self, number: int) -> None:
        with self._lock:
            self._change(self._state.removed(number))

    def _undo_removal(self) -> None:
        with self._lock:
            self._change(self._state.with_removal_undone())

    def _redraw(self) -> None:
        with self._lock:
            if self._page and not self._closed.is_set():
                self._page.show(self._state, self._view(self._state))

    def _chart_metric(self, metric: str) -> None:
        with self._lock:
            self._change(replace(self._state, metric=metric))

    def _take_offer(self) -> None:
        with self._lock:
            if offered := self._state.offer:
                state = self._state.loaded(self._read(offered.choices))
                run = state.last_run_of(state.form)
                self._change(replace(state, selected=run.number if run else state.selected))

    # The work.

    def _start(self, state: State, request: Request, task: Task) -> None:
        self._launch(state.started(replace(request, files=_stamps(request.files))), task)

    def _launch(self, state: State, task: Task) -> None:
        def worded_for_this_panel(listener: Listener) -> object:
            return call_through(self._door, task, listener)

        self._listener, self._news = PanelListener(), News()
        with work.interrupt_stops(self._listener):
            self._change(state)
            work.in_background(worded_for_this_panel, self._listener, self, trains=self._TRAINS)

    def _run_to_its_end(self) -> None:
        """With no browser the notebook is saved as soon as the cell ends, and an error must fail it."""
        if self._form.problems:
            raise KitError(" ".join(self._form.problems))
        outcome = self._form.task(self._listener)
        self._state = self._state.started(self._state.given)
        self._ended(outcome)

    def _ticked(self, news: News | None) -> None:
        with self._lock:
            if self._page and not self._closed.is_set():
                if news:
                    self._news = news
                    self._redraw()
                self._page.show_progress(self._state, self._listener, "")

    def _ended(self, outcome: object) -> None:
        try:
            answer = self._stopped(outcome) if isinstance(outcome, Stopped) else _answer_or_error(outcome)
        except Exception as error:  # or the panel would stay busy for ever
            answer = _answer_or_error(error)
        with self._lock:
            is_main = self._state.running is not None and self._state.running.verb is None
            if is_main and not isinstance(outcome, Exception):
                self.results.append(outcome.for_anywhere() if isinstance(outcome, Result) else outcome)
            answer = replace(answer, notes=(*answer.notes, *self._listener.notes))
            state = self._state.finished(answer, _stamps(files_read(answer), before=self._listener.started))
            if state.queued and not self._closed.is_set():
                self._start(state, state.queued, self._form_for(state.queued.choices).task)
            else:
                self._change(state)
                self._get_ready()

    def _stopped(self, stop: Stopped) -> Answer:
        if isinstance(stop, StoppedEarly):
            return answer_for(stop.so_far)
        news = self._listener.news
        traces = [Trace("stopped", news.curves, lockstep=news.lockstep)]
        chart = unfinished_chart(news, traces) if news.curves else None
        return Answer("It was stopped before it had an answer.", STOPPED, chart=chart)

    def _get_ready(self) -> None:
        def prepare(form: Form) -> None:
            with contextlib.suppress(KitError):  # the run will say what is wrong
                form.get_ready()

        if self._page and not (self._state.running or self._form.problems or self._closed.is_set()):
            threading.Thread(target=prepare, args=(self._form,), daemon=True).start()

    # The state and its drawing.

    def _read(self, choices: Choices) -> Request:
        """Makes these choices the form."""
        with through(self._door):
            self._form: Form = self._form_for(choices)
        return Request(choices, self._form.settings, _stamps(self._form.files), self._form.brief_settings)

    def _view(self, state: State) -> View:
        return view_of(state, self._news, self._NOUN, self._button)

    def _change(self, state: State) -> None:
        self._state = state = state.with_stamps(self._stamps_now(state))
        if self._closed.is_set():
            return
        form, view = self._form, self._view(state)
        shown = state.shown
        if self._page:
            self._page.show_form(form, self._with_examples(form))
            self._page.show(state, view)
            is_done = (
                shown and shown.answer and shown.answer.badge not in (ERROR, STOPPED) and not view.earlier
            )
            idle = "Not ready to run." if form.problems else "Done." if is_done else ""
            self._page.show_progress(state, self._listener, idle)
        stored = state_format.state_to_json(state, self._verb)
        answer = shown.answer if shown else None
        self._keep(self._saved.bundle(form, view), stored, answer)
        if self._saved.draw_pictures(view):
            self._keep(self._saved.bundle(form, view), stored, answer)

    def _keep(self, bundle: Mapping[str, Any], stored: str, answer: Answer | None) -> None:
        output = self._place.keep(bundle, stored, answer)
        if self._page:
            self._page.keep(output)

    def _with_examples(self, form: Form) -> list[Field]:
        if not form.examples:
            return form.fields
        options = (
            ("pick one, and it runs", None),
            *((each.title, at) for at, each in enumerate(form.examples)),
        )
        menu = Field("example", "Examples", "menu", form.examples_row, form.example, options, is_wide=True)
        return [*form.fields, menu]

    def _stamps_now(self, state: State) -> dict[str, str]:
        requests = (state.form, *(entry.request for entry in state.entries))
        return _stamps(path for request in requests for path in request.files)

    def _open_page(self) -> Page:
        page = Page(self, self._button, self._NOUN, hiding_style(self._place.panel_id))
        show_widgets(page.widget.add_class(f"repro-{self._place.panel_id}"))
        atexit.register(self._close)  # or after a shutdown its widgets would still look alive
        if not is_colab():  # there a changed file is noticed at the next click
            threading.Thread(target=self._watch_files, daemon=True).start()
        return page

    def _watch_files(self) -> None:
        while not self._closed.wait(_LOOK_AT_FILES_SECONDS):
            self._look_at_files()

    def _look_at_files(self) -> None:
        """A script that is edited in another tab makes its verdict an earlier one too."""
        with self._lock:
            if self._stamps_now(self._state) != self._state.stamps:
                self._change(self._state.edited(self._read(self._state.form.choices)))

    def _close(self) -> None:
        with self._lock:
            atexit.unregister(self._close)
            self._closed.set()
            self._listener.stop()
            if self._page:
                self._page.close()


def _answer_or_error(outcome: object) -> Answer:
    return Answer(work.explained(outcome), ERROR) if isinstance(outcome, Exception) else answer_for(outcome)


def _stamps(paths: Iterable[str], before: float = math.inf) -> dict[str, str]:
    """A file that was saved after `before` gets a stamp that none has."""
    stamps = dict.fromkeys(paths, "missing")
    for path in stamps:
        with contextlib.suppress(OSError, ValueError):
            found = os.stat(os.path.expanduser(path))
            stamps[path] = (
                f"{found.st_size} bytes at {found.st_mtime_ns}" if found.st_ctime < before else "unknown"
            )
    return stamps
