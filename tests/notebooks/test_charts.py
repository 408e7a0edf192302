"""What JupyterLab would do to a chart that leaves too much open."""

import re
import subprocess
import sys
from dataclasses import replace

import pytest
import vl_convert
from hypothesis import given
from hypothesis import strategies as st

import repro_kit
from repro_kit.charts.logs import logs_chart
from repro_kit.charts.overlay import GoodSide, Trace, metric_title, overlay_chart, result_chart
from repro_kit.core.curves import Curve
from tests.report.made_up import result_of

LOSS = {"loss": Curve(tuple(range(20)), tuple(1 / (step + 1) for step in range(20)), "loss", "train")}


def overlay():
    return overlay_chart(
        GoodSide("MXNet 1.9.1", LOSS, {"loss": (1e-5,) * 20}), [Trace("a run", LOSS, 3, is_bad=True)]
    )


def logs():
    return logs_chart(
        repro_kit.compare_logs("step 1 loss=2.5\nstep 2 loss=1.5", "step 1 loss=2.5\nstep 2 loss=nan")
    )


def test_the_step_axis_is_never_stacked():
    """JupyterLab's Vega-Lite 5.6 would add up the steps that share a tolerance. Later ones do not."""
    areas = [
        layer for part in overlay()["vconcat"] for layer in part["layer"] if layer["mark"]["type"] == "area"
    ]
    assert [area["encoding"]["x"]["stack"] for area in areas] == [None, None]


@pytest.mark.parametrize("chart", [overlay, logs])
def test_no_text_turns_white_in_the_dark_theme(chart):
    drawing = vl_convert.vegalite_to_svg(chart(), theme="dark")
    inks = set(re.findall(r'<text [^>]*fill="([^"]+)"', drawing))
    assert "black" in inks and not inks & {"white", "#fff", "#ffffff"}


@given(st.integers(0, 1999), st.sampled_from([50.0, -50.0]))
def test_a_spike_of_one_step_survives_thinning(at, height):
    steps = tuple(range(1, 2001))
    good = Curve(steps, tuple(3 + step % 7 / 10 for step in steps), "loss")
    spiked = Curve(steps, (*good.y[:at], height, *good.y[at + 1 :]), "loss")
    side = GoodSide("", {"loss": good}, {"loss": (1e-5,) * 2000})
    rows = overlay_chart(side, [Trace("a run", {"loss": spiked})])["datasets"]["runs"]
    assert len(rows) <= 402 and (at + 1, height) in [(row["step"], row["value"]) for row in rows]


def test_a_gap_too_small_to_see_survives_thinning_too():
    steps = tuple(range(2000))
    good = Curve(steps, tuple(3 + step % 7 for step in steps), "loss")
    nudged = Curve(steps, tuple(y + 0.01 * (x == 1004) for x, y in zip(steps, good.y, strict=True)), "loss")
    side = GoodSide("", {"loss": good}, {"loss": (1e-5,) * 2000})
    rows = overlay_chart(side, [Trace("a run", {"loss": nudged})])["datasets"]["runs"]
    assert [row["step"] for row in rows if row["gap"] > 1e-5] == [1004]


def test_a_mark_stands_once_where_its_own_curve_leaves_the_band():
    def marks(*curves):
        side = GoodSide("", LOSS, {"loss": (1e-5,) * 20})
        traces = [Trace(f"run {at}", {"loss": curve}, 1, is_bad=True) for at, curve in enumerate(curves)]
        return [(row["step"], row["text"]) for row in overlay_chart(side, traces)["datasets"]["marks"]]

    healthy = LOSS["loss"]
    late = replace(healthy, y=(*healthy.y[:5], *(y + 1 for y in healthy.y[5:])))
    assert marks(late, late) == [(5, "loss differs from step 5")]
    assert marks(healthy) == []
    assert marks(healthy.head(1)) == [(1, "first bad step 1")]


def test_a_legend_names_only_the_settings_that_were_compared():
    def legend(result):
        rows = result_chart(result)["datasets"]
        return rows["band"][0]["run"], rows["runs"][0]["run"]

    result = result_of(repro_kit.Spec("ptb-lm", mxnet="1.6.0", hybridize=True, static_alloc=True))
    assert "static_alloc" not in " ".join(legend(replace(result, against={})))
    good, run = legend(replace(result, against={"static_alloc": False}))
    assert good.endswith("static_alloc=false") and run == "MXNet 1.6.0, static_alloc=true: diverges"


def test_a_curve_is_called_computed_only_beside_a_printed_one():
    assert metric_title("computed loss", ["computed loss", "accuracy"]) == "loss"
    assert metric_title("computed loss", ["computed loss", "loss"]) == "computed loss"


def test_a_spike_in_a_long_log_is_drawn():
    log = "\n".join(f"step {step} loss={50 if 1002 <= step <= 1004 else 2.5}" for step in range(1, 2001))
    assert max(row["y"] for row in logs_chart(repro_kit.compare_logs(log))["datasets"]["panel0"]) == 50


def test_a_metrics_name_cannot_break_its_chart():
    name = 'loss" + datum.x + \\'
    curves = {name: LOSS["loss"]}
    chart = overlay_chart(GoodSide(name, curves, {name: (1e-5,) * 20}), [Trace(name, curves)])
    assert "baseline: loss' + datum.x + /" in vl_convert.vegalite_to_svg(chart)


def test_only_the_kits_own_process_goes_without_jsonschemas_iri_grammar(tmp_path):
    (tmp_path / "rfc3987_syntax.py").write_text("print('the slow grammar'); is_valid_syntax = None")
    (tmp_path / "a.log").write_text("step 1 loss=2.5\nstep 2 loss=2.0")

    def said(*words):
        return subprocess.check_output([sys.executable, *words], text=True)

    command = said("-m", "repro_kit", "logs", "a.log")
    assert "Chart: " in command and "the slow grammar" not in command
    assert "the slow grammar" in said("-c", "import repro_kit.charts.overlay")
