"""A verdict from lockstep on a chart and in a panel. The runs are made up."""

import json

import vl_convert

import repro_kit as kit
from repro_kit.charts.overlay import result_chart
from repro_kit.compare.curve_gaps import tolerances
from repro_kit.ui import run_panel
from tests.report.made_up import in_lockstep, result_of

ORDINARY = result_of(kit.Spec("ptb-lm"))
LOCKED = in_lockstep(ORDINARY)


def column(chart, dataset, field):
    return [row[field] for row in chart["datasets"][dataset]]


def test_both_ways_are_drawn_each_with_its_own_gap_and_tolerance():
    chart = result_chart(LOCKED)
    assert column(chart, "runs", "gap")[1:] == [0.25] and min(column(chart, "band", "tolerance")) >= 1
    assert column(chart, "lockstep_runs", "gap")[1:] == [0.5, 1.0]
    assert max(column(chart, "lockstep_band", "tolerance")) < 1e-3
    assert column(chart, "marks", "text") == ["nan from step 3"]
    assert column(chart, "lockstep_marks", "text") == ["loss differs from step 2"]
    drawing = vl_convert.vegalite_to_svg(chart)
    assert drawing.index("Running free") < drawing.index("Each step from the same weights")
    assert "The verdict is on these" in drawing


def test_an_ordinary_result_has_one_column():
    chart = result_chart(ORDINARY)
    assert set(chart["datasets"]) == {"runs", "marks", "band"} and "Running free" not in json.dumps(chart)


def test_the_second_pair_streams_beside_the_first_and_is_kept(bench, monkeypatch):
    live, free = [], LOCKED.free_runs

    def simulated(spec, listener, against, baseline):
        def look():
            bench.panel._ticked(listener.news)
            live.append(bench.charts[0])

        listener.baseline(free.good_side.curves, tolerances(free.good_side))
        listener.steps(free.curves)
        listener.steps_in_lockstep(LOCKED.recording.curves, is_leader=False)
        listener.steps_in_lockstep(LOCKED.good_side.curves, is_leader=True)
        look()
        listener.steps(free.curves)  # as where chance is taken out next
        look()
        return LOCKED

    monkeypatch.setattr(run_panel, "run_experiment", simulated)
    bench.run_cell(kit.run_panel, "ptb-lm")
    bench.finish()
    assert column(live[0], "runs", "value") == [3.0, 1.75]
    assert column(live[0], "lockstep_runs", "gap")[1:] == [0.5, 1.0]
    assert "lockstep_runs" not in live[1]["datasets"]

    drawn = bench.charts[0]
    bench.run_cell(kit.run_panel, "ptb-lm")
    bench.press("Stop")
    bench.finish()
    bench.find("Show its answer, and put its settings in the form").click()
    assert bench.charts[0]["datasets"].keys() == drawn["datasets"].keys()
    assert column(bench.charts[0], "runs", "gap") == column(drawn, "runs", "gap")
    assert "The loss at each step, from the same weights" in bench.text


def test_only_runs_that_were_judged_the_same_way_share_a_chart(bench, monkeypatch):
    results = [LOCKED, ORDINARY, LOCKED]
    monkeypatch.setattr(run_panel, "run_experiment", lambda *_: results.pop(0))
    bench.run_cell(kit.run_panel, "ptb-lm")
    bench.finish()
    for release, numbers in (("1.5.0", {"2"}), ("1.6.0", {"1", "3"})):
        bench.set("MXNet", release)
        bench.press("Run")
        bench.finish()
        assert {label[0] for label in column(bench.charts[0], "runs", "run")} == numbers
