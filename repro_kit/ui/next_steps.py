"""The buttons under a verdict: bisect, minimize, locate and report."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from repro_kit.events import Listener
from repro_kit.experiment.result import Result
from repro_kit.investigate.follow_ups import follow_ups, next_commands
from repro_kit.investigate.registry import SEARCHES
from repro_kit.report import write_report
from repro_kit.ui.findings import Findings
from repro_kit.ui.kernel import show_widgets
from repro_kit.ui.work import Work

_TOOLTIPS = {
    "bisect": "Find the release where it changed",
    "minimize": "Find the fewest settings that still fail",
    "locate": "Name the first tensor that differs",
    "report": "Write one notebook to attach to an issue",
}


class NextSteps:
    def __init__(self) -> None:
        self._result: Result | None = None
        self._found: dict[str, Any] = {}
        self._buttons = {
            verb: widgets.Button(description=verb.title(), tooltip=tooltip, layout={"width": "110px"})
            for verb, tooltip in _TOOLTIPS.items()
        }
        for verb, button in self._buttons.items():
            button.on_click(lambda _, verb=verb: self._start(verb))
        self._work = Work(*self._buttons.values())
        self._work.widget.layout.display = "none"
        show_widgets(self._work.widget, "")
        self._findings = Findings(self._work)

    def offer(self, result: Result | None, found: Any = None) -> None:
        """`found` is a search that has already been done on this result."""
        self._result, self._found = result, {found.to_dict()["kind"]: found} if found else {}
        self._findings.clear()
        self._work.say("")
        self._work.widget.layout.display = None if result else "none"
        for verb, button in self._buttons.items():
            button.layout.display = None if result and verb in ("report", *next_commands(result)) else "none"

    def _start(self, verb: str) -> None:
        result, found = self._result, self._found
        if result is None:
            return

        def step(listener: Listener) -> Any:
            if verb == "report":
                names = (Path(f"report-{number}.ipynb") for number in itertools.count(1))
                return write_report(
                    result, next(name for name in names if not name.exists()), findings=list(found.values())
                )
            found[verb] = SEARCHES[verb](listener=listener, **follow_ups(result)[verb].arguments)
            return found[verb]

        self._findings.search(step, lambda _: None)
