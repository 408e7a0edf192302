"""A verdict from lockstep in a report and in a replay. The runs are made up."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.report import write_report
from repro_kit.report.comparison import summary
from repro_kit.report.formats import report_from_dict, report_to_dict
from repro_kit.report.pictures import replay_chart
from repro_kit.report.reading import read_report
from tests.report.made_up import exported, in_lockstep, result_of, script

ORDINARY = result_of(Spec("ptb-lm"))


@pytest.mark.parametrize(("steps", "is_packed"), [(3, False), (2000, True)])
def test_the_free_runs_come_back(steps, is_packed):
    result = in_lockstep(ORDINARY, steps=steps)
    stored = json.loads(json.dumps(report_to_dict(exported(result)), allow_nan=False))
    assert ("packed" in stored, "free_runs" in stored) == (is_packed, not is_packed)
    read = report_from_dict(stored, "it").result
    assert read.to_dict()["free_runs"] == result.to_dict()["free_runs"]
    assert read.free_runs.good_side.bands == result.free_runs.good_side.bands


def test_a_report_with_no_free_runs_has_no_such_key():
    stored = report_to_dict(exported(ORDINARY))
    assert "free_runs" not in stored and report_from_dict(stored, "it").result.free_runs is None


@pytest.mark.parametrize("damage", [{"curves": 3}, {"baseline": {"kind": "baseline", "format": 3}}])
def test_damaged_free_runs_are_refused(damage):
    stored = report_to_dict(exported(in_lockstep(ORDINARY)))
    stored["free_runs"] |= damage
    with pytest.raises(KitError, match="damaged report"):
        report_from_dict(stored, "it")


@pytest.mark.parametrize("metric", ["Quillfeather", "Quillfeather loss"])
def test_they_give_no_data_secret_or_path_away(metric):
    Path("people.csv").write_text("name,weight\nQuillfeather,71.5\n")
    spec = script(env={"API_TOKEN": "hunter2hunter2"}, directory=str(Path.cwd()))
    result = in_lockstep(result_of(spec, read=["people.csv"]), metric)
    text = json.dumps(report_to_dict(exported(result))["free_runs"])
    private = ("Quillfeather", "hunter2", str(Path.cwd()), result.good_side.inputs["people.csv"])
    assert [each for each in private if each in text] == []
    assert metric in exported(result, include="all").result.free_runs.curves


def test_the_notebook_shows_both_ways_and_says_which_its_table_has():
    report = write_report(in_lockstep(ORDINARY), "bug.ipynb")
    text = report.notebook.read_text()
    assert "Running free" in text and "Each of these steps was taken from the baseline's weights." in text
    assert read_report(report.notebook).result.free_runs


def on_another_path(result):
    """As where another machine's rounding leads the good side elsewhere, and the run follows it."""

    def moved(side):
        loss = side.curves["loss"]
        return replace(side, curves={"loss": replace(loss, y=tuple(value + 1 for value in loss.y))})

    return replace(result, recording=moved(result.recording), good_side=moved(result.good_side))


def test_each_run_in_lockstep_is_held_against_its_own_leader():
    reported = in_lockstep(ORDINARY)
    replayed = on_another_path(reported)
    gaps = [row["gap"] for row in replay_chart(reported, replayed)["datasets"]["lockstep_runs"]]
    assert gaps[:3] == gaps[3:]
    assert summary(reported, replayed, "here").endswith("diverges from step 2, as reported.")
    assert summary(reported, reported, "here").endswith("the reporter's to the last digit.")


def test_a_replay_may_be_judged_the_other_way():
    locked = in_lockstep(ORDINARY)
    rows = replay_chart(locked, ORDINARY)["datasets"]["runs"]
    assert rows[1]["value"] == 1.75 and rows[1]["run"].endswith("(drawn running free)")
    drawn = replay_chart(ORDINARY, locked)["datasets"]
    assert {row["run"].partition(":")[0] for row in drawn["lockstep_runs"]} == {"replay"}
    assert {row["run"].partition(":")[0] for row in drawn["runs"]} == {"reporter", "replay"}
    assert "differs from the reporter's" not in summary(ORDINARY, on_another_path(locked), "here")
