"""Two boxes to paste training logs into."""

from __future__ import annotations

import ipywidgets as widgets

from repro_kit import logs
from repro_kit.charts.logs import logs_chart
from repro_kit.charts.render import chart_bundle
from repro_kit.compare.logs.comparison import LogComparison, compare_runs
from repro_kit.errors import KitError
from repro_kit.ui.display import text_bundle
from repro_kit.ui.kernel import Slot, show_widgets
from repro_kit.ui.work import PanelListener, Work


class LogsPanel:
    """`results` holds every comparison, oldest first."""

    def __init__(self, first: str, second: str) -> None:
        self.results: list[LogComparison] = []
        hints = {
            "first log": "Paste the log to compare with, or two runs in one paste.",
            "second log": "Paste the other log, if there is one.",
        }
        self._boxes = {
            name: widgets.Textarea(text, placeholder=hint, rows=10, layout={"width": "49%"})
            for (name, hint), text in zip(hints.items(), (first, second), strict=True)
        }
        button = widgets.Button(
            description="Compare", icon="play", button_style="primary", layout={"width": "110px"}
        )
        button.on_click(lambda _: self._work.start(self._compare, lambda *_: None))
        self._work: Work = Work(button)
        show_widgets(widgets.VBox([widgets.HBox(list(self._boxes.values())), self._work.widget]))
        self._words, self._chart = Slot(), Slot()
        if first or second:
            self._work.start(self._compare, lambda *_: None, from_cell=True)

    def _compare(self, listener: PanelListener) -> None:
        self._words.show(None)
        self._chart.show(None)
        listener.progress("prepare", "Reading")
        pasted = {name: box.value for name, box in self._boxes.items() if box.value.strip()}
        if not pasted:
            raise KitError("Paste a training log into one of the boxes first.")
        comparison = compare_runs(
            [run for name, text in pasted.items() for run in logs.require_runs(text, name)]
        )
        self.results.append(comparison)
        self._words.show(text_bundle(comparison))
        self._chart.show(chart_bundle(logs_chart(comparison), "A chart of each metric in the logs"))
