"""What JupyterLab would do to a chart that leaves too much open."""

import re
import subprocess
import sys

import pytest
import vl_convert

import repro_kit
from repro_kit.charts.logs import logs_chart
from repro_kit.charts.overlay import Trace, overlay_chart
from repro_kit.curves import Curve

LOSS = {"loss": Curve(tuple(range(20)), tuple(1 / (step + 1) for step in range(20)), "loss", "train")}


def overlay():
    return overlay_chart(LOSS, {"loss": (1e-5,) * 20}, [Trace("a run", LOSS, 3, is_bad=True)])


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


def test_only_the_kits_own_process_goes_without_jsonschemas_iri_grammar(tmp_path):
    (tmp_path / "rfc3987_syntax.py").write_text("print('the slow grammar'); is_valid_syntax = None")
    (tmp_path / "a.log").write_text("step 1 loss=2.5\nstep 2 loss=2.0")

    def said(*words):
        return subprocess.check_output([sys.executable, *words], text=True)

    command = said("-m", "repro_kit", "logs", "a.log")
    assert "Chart: " in command and "the slow grammar" not in command
    assert "the slow grammar" in said("-c", "import repro_kit.charts.overlay")
