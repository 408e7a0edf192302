"""Two boxes for training logs, pasted or uploaded."""

from __future__ import annotations

import os
from typing import Any

from repro_kit import logs
from repro_kit.core.events import Listener
from repro_kit.log_comparison.comparison import LogComparison, compare_runs
from repro_kit.ui import uploads
from repro_kit.ui.fields import Choices, Field, Form, Preset, action
from repro_kit.ui.panel import Panel

_HINTS = {
    "first log": "Paste a log. One is enough; beside a second, this is the baseline.",
    "second log": "Paste the log of the run to compare with it, if there is one.",
}
_MADE_UP = {
    "first log": "Namespace(batch_size=32, lr=0.001, optimizer='adam')\n"
    "step 100 loss=2.3026\nstep 200 loss=1.4170\nstep 300 loss=0.9012\nstep 400 loss=0.6458",
    "second log": "Namespace(batch_size=32, lr=0.1, optimizer='adam')\n"
    "step 100 loss=2.3026\nstep 200 loss=4.8853\nstep 300 loss=nan\nstep 400 loss=nan",
}


class LogsPanel(Panel):
    _NOUN, _TRAINS = "comparison", False

    def __init__(self, first: str, second: str) -> None:
        choices = _without_leftover_sample({"first log": first or "", "second log": second or ""})
        super().__init__("Compare", choices, starts=bool(first or second))

    def _edited(self, choices: Choices, key: str, value: Any) -> Choices:
        for name in _HINTS:
            if key == f"upload the {name}":
                key, value = f"{name} file", uploads.save(value)[0]
            elif key == f"drop the {name}":
                key, value = f"{name} file", None
        return _without_leftover_sample({**choices, key: value})

    def _form_for(self, choices: Choices) -> Form:
        form = Form(examples=[Preset("Two made-up logs, one of which ends in NaN", _MADE_UP)])
        files = {name: path for name in _HINTS if (path := choices.get(f"{name} file"))}
        pasted = {name: choices[name] for name in _HINTS if name not in files and choices[name].strip()}
        for name, hint in _HINTS.items():
            if name in files:
                form.fields.append(Field(f"{name} file", name, "text", "logs", files[name], is_wide=True))
                form.fields.append(action(f"drop the {name}", f"Paste {name}", "button", "uploads"))
            else:
                form.fields.append(Field(name, name, "area", "logs", choices[name], hint=hint))
            form.fields.append(action(f"upload the {name}", f"Upload {name}", "upload", "uploads"))
        form.files += files.values()
        if pasted == _MADE_UP:
            form.example, form.story = 0, "These two logs are made up. Both go once you paste or upload one."
        if not (files or pasted):
            form.problems.append("Paste a training log into one of the boxes, or upload one.")

        def compare(listener: Listener) -> LogComparison:
            listener.progress("prepare", "Reading")
            runs: list[logs.LogRun] = []
            for name in _HINTS:
                if name in files:
                    runs += logs.read_file(os.path.expanduser(files[name]))
                elif name in pasted:
                    runs += logs.require_runs(pasted[name], name)
            return compare_runs(runs)

        form.task = compare
        return form


def _without_leftover_sample(choices: Choices) -> Choices:
    """A made-up log must never be judged beside the user's own."""
    is_own = (choices.get(f"{n} file") or choices[n].strip() not in ("", *_MADE_UP.values()) for n in _HINTS)
    if not any(is_own):
        return choices
    return {**choices, **{name: "" for name in _HINTS if choices[name].strip() in _MADE_UP.values()}}
