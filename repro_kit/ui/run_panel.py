"""The main panel: pick a stack and flags, train, and see the runs pile up over the baseline."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import ipywidgets as widgets

from repro_kit.charts.overlay import Trace, overlay_chart, result_trace, run_label
from repro_kit.charts.render import chart_bundle
from repro_kit.curves import Curves
from repro_kit.errors import KitError
from repro_kit.experiment.result import Result
from repro_kit.experiment.run import get_ready, run_experiment
from repro_kit.plan import make_plan
from repro_kit.spec import Spec
from repro_kit.ui.display import paragraph, text_bundle
from repro_kit.ui.examples import Example, examples_for
from repro_kit.ui.form import SpecForm
from repro_kit.ui.kernel import Slot, is_headless, show_widgets
from repro_kit.ui.next_steps import NextSteps
from repro_kit.ui.work import PanelListener, Work

_MOST_RUNS = 6  # on one chart, which is as many as there are colours


class RunPanel:
    """`results` holds every finished run, oldest first."""

    def __init__(self, spec: Spec, against: Mapping[str, Any], baseline: str | None) -> None:
        self.results: list[Result] = []
        self._is_watched = not is_headless()
        self._pile: list[Trace] = []
        self._pile_baseline: Curves | None = None
        self._started = 0
        self._form = SpecForm(spec, against, baseline, self._edited)
        self._story = widgets.HTML(layout={"max_width": "800px"})
        self._examples = widgets.Dropdown(
            description="Examples",
            options=[(example.title, example) for example in examples_for(spec)],
            value=None,
            style={"description_width": "90px"},
            layout={"width": "504px"},
        )
        self._examples.observe(lambda change: self._load(change["new"]), "value")
        button = widgets.Button(
            description="Run", icon="play", button_style="primary", layout={"width": "110px"}
        )
        button.on_click(lambda _: self._run())
        self._work = Work(button)
        show_widgets(widgets.VBox([self._examples, self._story, self._form.widget, self._work.widget]))
        self._chart, self._verdict = Slot(), Slot()
        self._next = NextSteps()
        self._run(from_cell=True)

    def _load(self, example: Example | None) -> None:
        self._story.value = paragraph(example.story) if example and example.story else ""
        if example is None:
            return
        self._form.load(example.spec, example.against)
        self._run()

    def _edited(self) -> None:
        self._examples.value = None

        def start(spec: Spec) -> None:
            with contextlib.suppress(KitError):  # Run will say what is wrong
                get_ready(spec)

        if self._is_watched and not self._work.is_busy:
            threading.Thread(target=start, args=(self._form.spec,), daemon=True).start()

    def _run(self, *, from_cell: bool = False) -> None:
        if self._work.is_busy:
            return
        spec, against, baseline = self._form.spec, self._form.against, self._form.baseline
        self._started += 1
        number = f"{self._started}. "
        judged: list[Result] = []
        drawn: list[object] = []

        def train(listener: PanelListener) -> None:
            self._form.require_valid()
            self._verdict.show(None)
            self._next.offer(None)
            judged.append(result := run_experiment(spec, listener, against, baseline))
            self.results.append(result)
            self._verdict.show(
                text_bundle(result, table_open=True), {"repro_kit": {"verdict": result.verdict}}
            )
            self._next.offer(result)
            if self._is_watched:
                with contextlib.suppress(KitError):
                    get_ready(self._form.spec)

        def redraw(listener: PanelListener, is_over: bool) -> None:
            if listener.good is None or (not is_over and drawn == [listener.curves]):
                return
            drawn[:] = [listener.curves]
            trace = Trace(
                f"{run_label(make_plan(spec).spec)}: {'stopped' if is_over else 'running'}", listener.curves
            )
            trace = result_trace(judged[0]) if judged else trace
            self._draw(*listener.good, replace(trace, label=number + trace.label), is_over)

        self._work.start(train, redraw, from_cell=from_cell)

    def _draw(
        self, baseline: Curves, tolerance: Mapping[str, tuple[float, ...]], newest: Trace, is_over: bool
    ) -> None:
        if baseline != self._pile_baseline:  # other maths have another right answer
            self._pile, self._pile_baseline = [], baseline
        traces = [*self._pile, newest][-_MOST_RUNS:]
        if is_over and newest.curves:
            self._pile = traces
        chart = overlay_chart(baseline, tolerance, traces)
        text = "A chart of the baseline and of " + "; ".join(trace.label for trace in traces)
        self._chart.show(chart_bundle(chart, text, with_picture=is_over) if chart else None)
