"""Clicks in any order. Training is simulated: each verdict only repeats the settings that it was given."""

import re
from pathlib import Path

import ipywidgets as widgets
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from panel_bench import Bench, without_tags

import repro_kit as kit
from repro_kit.core.errors import KitError
from repro_kit.ui import run_panel

EDITS = {
    "MXNet": ["1.9.1", "1.5.0"],
    "steps": ["", "5", "13", "many"],
    "hybridize": [True, False],
    "Baseline": ["stored: MXNet 1.9.1", "MXNet 1.6.0"],
}
GIVEN = re.compile(r"(\w[\w-]*) Simulated on <(.*?)>")


def simulated(spec, listener, against, baseline):
    if spec.steps == 13:
        raise KitError("Thirteen steps are unlucky.")
    facts = [spec.mxnet or "1.9.1", spec.steps or "", spec.hybridize is not False, bool(against)]
    facts += [spec.optimizer or "adam", Path(spec.dataset).read_text() if spec.dataset else ""]
    return kit.Result(spec, "cannot-tell" if spec.steps == 5 else "matches", f"Simulated on <{facts}>")


class Clicks(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.patch = pytest.MonkeyPatch()
        self.bench = Bench(self.patch)
        self.patch.setattr(run_panel, "run_experiment", simulated)
        self.data = Path("words.txt")
        self.data.write_text("a")
        self.run_the_cell()

    def teardown(self):
        self.patch.undo()
        widgets.Widget.close_all()

    def facts_on_the_form(self):
        value = {label: self.bench.find(label).value for label in (*EDITS, "optimizer", "dataset")}
        steps = int(value["steps"]) if value["steps"].isdigit() else value["steps"]
        facts = [value["MXNet"], steps, value["hybridize"], value["Baseline"] != "stored: MXNet 1.9.1"]
        return str([*facts, value["optimizer"], self.data.read_text() if "own" in value["dataset"] else ""])

    @rule()
    def run_the_cell(self):
        self.bench.run_cell(kit.run_panel, "ptb-lm", dataset="./words.txt")

    @rule(label=st.sampled_from(list(EDITS)), data=st.data())
    def edit(self, label, data):
        self.bench.set(label, data.draw(st.sampled_from(EDITS[label])))

    @rule()
    def edit_the_dataset(self):
        self.data.write_text(self.data.read_text() + "a")
        self.bench.panel._look_at_files()

    @rule(title=st.sampled_from(["NAG runs as SGD on MXNet 1.0", "Adam miscounts its steps on two devices"]))
    def pick_an_example(self, title):
        self.bench.set("Examples", title)

    @rule(data=st.data())
    def press_any_button(self, data):
        buttons = [
            b
            for b in self.bench.visible(widgets.Button)
            if not b.disabled and b.description != "Write a report"
        ]
        data.draw(st.sampled_from(range(len(buttons))).map(buttons.__getitem__)).click()

    @precondition(lambda self: not self.bench.find("Run").disabled)
    @rule()
    def press_run(self):
        self.bench.press("Run")

    @precondition(lambda self: self.bench.jobs)
    @rule()
    def let_a_job_end(self):
        self.bench.finish()

    @precondition(lambda self: self.bench.jobs)
    @rule()
    def let_every_job_end(self):
        while self.bench.jobs:
            self.bench.finish()
        assert not self.bench.find("Run").disabled

    @invariant()
    def a_verdict_is_the_forms_or_is_marked(self):
        saved = without_tags(self.bench.saved["data"]["text/html"].partition("<details")[0])
        for page in (self.bench.text, saved):
            for _, facts in GIVEN.findall(page):
                assert facts == self.facts_on_the_form() or "Earlier result" in page

    @invariant()
    def an_error_goes_with_its_cause(self):
        steps = self.bench.find("steps").value
        assert ("must be a whole number" in self.bench.text) == (steps == "many")
        assert steps == "13" or "unlucky" not in self.bench.text


def test_a_verdict_never_stands_beside_other_settings_unmarked():
    run_state_machine_as_test(Clicks, settings=settings(max_examples=12, stateful_step_count=25))


def test_those_clicks_catch_a_panel_that_forgets_a_setting(monkeypatch):
    def without_mxnet(form):
        return {label: text for label, text in whole(form).items() if label != "MXNet"}

    whole = run_panel.Form.settings.fget
    monkeypatch.setattr(run_panel.Form, "settings", property(without_mxnet))
    clicks = Clicks()
    try:
        clicks.let_a_job_end()
        clicks.bench.set("MXNet", "1.5.0")
        with pytest.raises(AssertionError):
            clicks.a_verdict_is_the_forms_or_is_marked()
    finally:
        clicks.teardown()
