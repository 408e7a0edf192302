"""The main panel: pick a release and flags, train, and see the runs pile up over the baseline."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.experiment.comparison import get_ready, run_experiment
from repro_kit.runs.plan import make_plan
from repro_kit.ui import baseline_form, script_form, setting_rows, spec_form
from repro_kit.ui.examples import examples_for
from repro_kit.ui.fields import Choices, Form, Preset
from repro_kit.ui.panel import Panel


class RunPanel(Panel):
    def __init__(
        self, spec: Spec, against: Mapping[str, Any], baseline: str | None, *, opens_empty: bool = False
    ) -> None:
        """One that `opens_empty` has the spec's settings, and a box to paste a script into."""
        # The examples would name a mystery, a verdict hints at its phase, and earlier findings solve it.
        self._is_mystery = script_form.is_a_mystery(spec.workload)
        choices = spec_form.choices_for(spec, against, baseline)
        if opens_empty:
            choices |= {"workload": script_form.PASTED, script_form.FILE: ""}
        starts = not (opens_empty or self._is_mystery)
        super().__init__("Run", choices, starts=starts, remembers=not self._is_mystery)

    def _edited(self, choices: Choices, key: str, value: Any) -> Choices:
        return spec_form.after_edit(choices, key, value)

    def _form_for(self, choices: Choices) -> Form:
        form = Form()
        asked = spec_form.add_experiment(form, choices, for_a_script="pick one")
        spec = asked.spec
        if spec.is_script and choices["compare"] == baseline_form.REFERENCE:
            form.problems.append(f"Pick a release to compare your script with, under {Option('against')}.")
        with contextlib.suppress(KitError):
            if (
                asked.against
                and not form.problems
                and make_plan(spec.changed(asked.against)) == make_plan(spec)
            ):
                form.warnings.append(
                    "The run and its baseline have the same settings, so this only shows whether a run repeats."
                )
        if script_form.NOTHING_PASTED in form.problems:  # which is no mistake until Run is pressed
            form.problems.remove(script_form.NOTHING_PASTED)
            form.task = lambda _: KitError(script_form.NOTHING_PASTED)
        else:
            form.task = lambda listener: run_experiment(spec, listener, asked.against, asked.baseline)
            form.get_ready = lambda: get_ready(spec)
        if not self._is_mystery:
            _add_examples(form, asked)
        return form


def _add_examples(form: Form, asked: spec_form.Experiment) -> None:
    spec = asked.spec
    is_users_own = spec.is_script and not script_form.is_a_case(spec.workload)
    form.examples_row = setting_rows.SCRIPT if is_users_own else setting_rows.RELEASES
    for at, each in enumerate(examples_for(spec)):
        form.examples.append(Preset(each.title, spec_form.choices_for(each.spec, each.against, None)))
        is_loaded = spec_form.is_same(asked, each.spec, each.against)
        form.example = at if is_loaded else form.example
        if is_loaded or (spec.is_script and spec.workload == each.spec.workload):
            form.story = each.story
