"""Runs, findings and reports on a panel, and what outlives running its cell again. Training is real."""

import json
import math
import os
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import nbformat
import papermill
import pytest
from ipywidgets.widgets.widget import _instances
from panel_bench import without_tags
from report.made_up import result_of, script
from support import CASES, ROOT, eventually

import repro_kit as kit
from repro_kit.core.errors import Stopped
from repro_kit.report.discovery import report_written_as
from repro_kit.ui import work
from repro_kit.ui.display import bundle

KEPT_REPORT = ROOT / "tests" / "report" / "version-1.ipynb"
KEPT_PANEL = Path(__file__).with_name("panel-1.json")
MINE = "step 1 loss=2.5\nstep 2 loss=1.5"


def legend(chart):
    return list(dict.fromkeys(row["run"] for name in ("band", "runs") for row in chart["datasets"][name]))


def metric_of(chart):
    return chart["vconcat"][0]["layer"][0]["encoding"]["y"]["title"]


def test_runs_are_charted_hidden_selected_followed_up_and_brought_back(bench):
    bench.run_cell(kit.run_panel, "nmt", optimizer="nag")
    bench.finish()
    bench.set("MXNet", "1.0.0.post4")
    bench.press("Run")
    bench.finish()
    good, first, second = (
        "baseline: MXNet 1.9.1",
        "1. MXNet 1.9.1: matches",
        "2. MXNet 1.0.0: diverges",
    )
    assert legend(bench.charts[0]) == [good, first, second]
    assert metric_of(bench.charts[0]) == "update_norm" and "The update norm differs" in bench.text
    bench.set("chart of", "perplexity")
    assert metric_of(bench.charts[0]) == "perplexity" and legend(bench.charts[0]) == [good, first, second]
    bench.press("Hide 1 from the chart")
    assert legend(bench.charts[0]) == [good, second]

    bench.press("Write a report")
    bench.finish()
    bench.search("locate")
    bench.finish()
    assert "no finding of a search" in bench.text and "written before a later search finished" in bench.text
    bench.press("1. MXNet 1.9.1")
    assert (
        bench.find("MXNet").value == "1.9.1"
        and "first tensor" not in bench.text
        and not bench.find("More questions")
    )
    assert "The first tensor that differs" in bench.saved["data"]["text/html"]
    bench.set("steps", "7")

    bench.run_cell(kit.run_panel, "nmt", optimizer="nag")
    bench.finish()
    assert bench.find("1. MXNet 1.9.1") and not bench.find("3. MXNet 1.9.1")
    bench.press("Bring back my settings")
    assert bench.find("steps").value == "7"
    bench.press("2. MXNet 1.0.0")
    assert "Earlier" not in bench.text and "in the update of step 1" in bench.text
    bench.press("Write a report")
    bench.finish()
    assert "the findings of locate" in bench.text and "written before" not in bench.text
    assert "**Which layer, gradient or weight differs first?**" in Path("report-2.md").read_text()
    bench.press("Remove 2")
    assert (
        "diverges" not in bench.text
        and "Earlier result, of run 1. The settings changed: press Run" in bench.text
    )


def test_an_example_picked_during_a_run_runs_next(bench):
    bench.run_cell(kit.run_panel, "nmt")
    bench.set("Examples", "NAG runs as SGD on MXNet 1.0")
    assert "runs next" in bench.text and "Earlier settings" in bench.text
    bench.finish()
    assert "within the tolerance" not in bench.text and "identical" not in bench.text
    bench.finish()
    assert [result.verdict for result in bench.panel.results] == ["matches", "diverges"]
    assert "differs from the baseline" in bench.text and "Earlier" not in bench.text


@pytest.mark.full
def test_nan_reads_as_nan_in_the_table_of_steps():
    result = kit.run(CASES / "gelu_gradient" / "train.py", mxnet="1.5.0", against="mxnet=1.6.0")
    lost = sum(math.isnan(value) for curve in result.curves.values() for value in curve)
    assert lost and without_tags(bundle(result)["text/html"]).count(" NaN ") == lost


def test_a_made_up_log_never_joins_the_users_verdict(bench):
    bench.run_cell(kit.logs_panel)
    for give in (
        lambda: bench.set("first log", MINE),
        lambda: bench.upload("Upload first log", a__log=MINE.encode()),
    ):
        bench.set("Examples", "Two made-up logs, one of which ends in NaN")
        bench.finish()
        assert bench.text.count("diverges second log differs") == 1
        give()
        bench.press("Compare")
        bench.finish()
        assert len(bench.panel.results[-1].runs) == 1 and bench.find("second log").value == ""


def test_a_logs_verdict_comes_first():
    page = bundle(kit.compare_logs(MINE, MINE.replace("1.5", "nan")))["text/html"]
    assert without_tags(page).startswith("diverges ") and page.index("repro-badge") < page.index("<img")


def test_a_saved_notebook_brings_its_panel_back_on_another_machine(bench):
    """The kept output is in format 1, which every later release must read."""
    cells = [{"id": "a cell", "outputs": [json.loads(KEPT_PANEL.read_text())]}]
    Path(os.environ["JPY_SESSION_NAME"]).write_text(json.dumps({"cells": cells}))
    bench.run_cell(kit.run_panel, "nmt")
    bench.press("Back to run 1: MXNet 1.0.0, optimizer nag")
    assert (bench.find("MXNet").value, bench.find("optimizer").value) == ("1.0.0.post4", "nag")
    assert "The update norm differs" in bench.text and "in the update of step 1" in bench.text
    assert "Earlier" not in bench.text and len(bench.charts) == 2


@pytest.mark.parametrize(
    ("state", "said"), [('{"kind": "panel", "format": 99}', "Upgrade repro-kit"), ("{", "damaged")]
)
def test_a_state_that_cannot_be_read_is_said_to_be_so(bench, state, said):
    output = {"metadata": {"repro_kit": {"panel": "a", "key": "a", "time": 0, "state": state}}}
    Path(os.environ["JPY_SESSION_NAME"]).write_text(
        json.dumps({"cells": [{"id": "a cell", "outputs": [output]}]})
    )
    bench.run_cell(kit.logs_panel)
    assert said in bench.text


def report_on(metric, name):
    return kit.write_report(result_of(script(f"print('{metric}=1')"), metric=metric), name).notebook


def test_trust_is_for_one_report_only(bench):
    first, second = report_on("loss", "a.ipynb"), report_on("nll", "b.ipynb")
    bench.run_cell(kit.replay_panel, first)
    bench.press("Replay")
    assert not bench.jobs and "A replay would run the script" in bench.text
    bench.set("I trust it", True)
    shutil.copy(second, first)
    bench.press("Replay")
    assert not bench.jobs and not bench.find("I trust it").value
    bench.press("Unpack")
    assert "nll" in next(Path("uploads/1").rglob("train.py")).read_text()


def test_a_report_draws_its_own_charts_under_any_name():
    def pictures(notebook):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
        return [output.data["image/png"] for output in outputs if "image/png" in output.data]

    report_on("loss", "report-1.ipynb").rename("report-1 (1).ipynb")
    report_on("nll", "report-1.ipynb")
    done = papermill.execute_notebook("report-1 (1).ipynb", "run.ipynb", progress_bar=False)
    assert (
        pictures(done)
        == pictures(nbformat.read("report-1 (1).ipynb", 4))
        != pictures(nbformat.read("report-1.ipynb", 4))
    )
    assert "report: report-1 (1).ipynb" in str(done.cells)


def test_an_old_report_finds_its_data_when_renamed_and_never_takes_anothers(monkeypatch):
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    shutil.copy(KEPT_REPORT, "renamed.ipynb")
    assert report_written_as("version-1.ipynb") == Path("renamed.ipynb")
    Path("version-1.ipynb").write_text(KEPT_REPORT.read_text().replace("6eec9da55c50", "000000000000"))
    with pytest.raises(kit.KitError, match="2 reports in this folder"):
        report_written_as("version-1.ipynb")
    monkeypatch.setenv("JPY_SESSION_NAME", str(Path("renamed.ipynb").absolute()))
    assert report_written_as("version-1.ipynb").name == "renamed.ipynb"


def test_running_a_cell_again_leaves_no_widgets_for_a_reload_to_fetch(bench):
    before = len(_instances)
    for _ in range(3):
        bench.run_cell(kit.run_panel, "bert-pretrain")
    assert len(_instances) - before < 150


TRAINS = "import mxnet, model\nprint('step 1 loss=%s' % (model.LOSS + float(open('data/more.txt').read())))"


@pytest.fixture
def project(bench):
    Path("data").mkdir()
    for name, text in {"train.py": TRAINS, "model.py": "LOSS = 2.5", "data/more.txt": "1"}.items():
        Path(name).write_text(text)
    return lambda: bench.run_cell(kit.run_panel, "train.py", mxnet="1.0.0.post4", against="threads=2")


@pytest.mark.parametrize("edited", ["model.py", "data/more.txt"])
def test_a_file_that_is_saved_during_the_run_marks_its_verdict(bench, project, edited):
    project()
    bench.jobs[0][1].baseline = lambda *_: Path(edited).write_text(Path(edited).read_text() + "0")
    bench.finish()
    assert "Earlier result" in bench.text and f"{edited} has changed" in bench.text


def test_a_good_side_that_fails_shows_its_traceback_until_the_module_is_mended(bench, project):
    Path("model.py").write_text("LOSS = 2.5\nassert LOSS < 1")
    project()
    bench.finish()
    assert 'model.py", line 2' in bench.text and "Earlier" not in bench.text
    Path("model.py").write_text("LOSS = 2.5")
    bench.panel._look_at_files()
    assert "model.py has changed" in bench.text


def test_settings_that_were_never_run_outlive_later_ones(bench):
    for text in ("step 1 loss=1", "step 1 loss=2"):
        bench.run_cell(kit.logs_panel)
        bench.set("first log", text)
    bench.run_cell(kit.logs_panel)
    for text in ("step 1 loss=2", "step 1 loss=1", "step 1 loss=2"):
        bench.press("Bring back my settings")
        assert bench.find("first log").value == text


def test_stop_does_not_wait_for_a_log_to_be_read():
    is_read, ended, listener = threading.Event(), [], work.PanelListener()
    follower = SimpleNamespace(_ticked=lambda news: None, _ended=ended.append)
    work.in_background(lambda _: is_read.wait(), listener, follower, trains=False)
    listener.stop()
    assert isinstance(eventually(lambda: ended)[0], Stopped)
    is_read.set()
