"""The main panel: pick a stack and flags, train, and see the runs pile up over the baseline."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.experiment.comparison import get_ready, run_experiment
from repro_kit.gallery.mysteries import mysteries_folder
from repro_kit.runs.plan import make_plan
from repro_kit.ui import spec_form
from repro_kit.ui.examples import examples_for
from repro_kit.ui.fields import Choices, Form, Preset
from repro_kit.ui.panel import Panel


class RunPanel(Panel):
    def __init__(self, spec: Spec, against: Mapping[str, Any], baseline: str | None) -> None:
        self._is_mystery = Path(spec.workload).parent == mysteries_folder()  # the examples would name it
        super().__init__("Run", spec_form.choices_for(spec, against, baseline))

    def _edited(self, choices: Choices, key: str, value: Any) -> Choices:
        return spec_form.after_edit(choices, key, value)

    def _form_for(self, choices: Choices) -> Form:
        form = Form()
        asked = spec_form.add_experiment(form, choices, for_a_script="nothing yet")
        spec = asked.spec
        if spec.is_script and choices["compare"] == "reference":
            form.problems.append(
                "A script has no stored baseline. Choose its good side under “compare with”."
            )
        with contextlib.suppress(KitError):
            if (
                asked.against
                and not form.problems
                and make_plan(spec.changed(asked.against)) == make_plan(spec)
            ):
                form.warnings.append(
                    "Both sides have the same settings, so this only shows whether a run repeats."
                )
        form.task = lambda listener: run_experiment(spec, listener, asked.against, asked.baseline)
        form.get_ready = lambda: get_ready(spec)
        for at, each in enumerate([] if self._is_mystery else examples_for(spec)):
            form.examples.append(Preset(each.title, spec_form.choices_for(each.spec, each.against, None)))
            is_loaded = spec_form.is_same(asked, each.spec, each.against)
            form.example = at if is_loaded else form.example
            if is_loaded or (spec.is_script and spec.workload == each.spec.workload):
                form.story = each.story
        return form
