"""What commit bdcc9da wrote, and code that ran against it. The files in kept/ are never made again."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

import repro_kit
from repro_kit.compare.baseline import load_baseline
from repro_kit.report.formats import FORMAT, report_to_dict
from repro_kit.report.reading import read_report, stored_in
from repro_kit.runs import cache

KEPT = Path(__file__).with_name("kept")


@pytest.mark.parametrize(
    ("workload", "name", "gap"),
    [("nmt", "builtin-baseline.json", "by 0.461"), (KEPT / "train.py", "script-baseline.json", "by 0.126")],
    ids=["built-in", "script"],
)
def test_a_kept_baseline_loads_whole_and_gives_its_verdicts(workload, name, gap):
    assert load_baseline(KEPT / name).to_dict() == json.loads((KEPT / name).read_bytes())
    good, bad = (
        repro_kit.run(workload, mxnet=mxnet, device="cpu", baseline=KEPT / name)
        for mxnet in ("1.5.0", "1.0.0.post4")
    )
    assert (good.verdict, bad.verdict, bad.first_step) == ("matches", "diverges", 1)
    assert gap in bad.finding


def test_the_kept_report_loads_whole_and_reproduces():
    report = KEPT / "script-report.ipynb"
    assert report_to_dict(read_report(report)).items() >= (stored_in(report) | {"format": FORMAT}).items()
    replayed = repro_kit.replay(report, trust=True)
    assert replayed.summary.startswith("It reproduces here: the run diverges from step 1, as reported")


def test_a_replay_reads_no_cached_run_even_for_the_noise(monkeypatch):
    monkeypatch.setattr(cache, "load", lambda *entry: pytest.fail("it looked in the cache"))
    result = repro_kit.replay(KEPT / "script-report.ipynb", trust=True, against="mxnet=1.5.0").result
    assert result.verdict == "diverges" and result.good_side.noise_measured


def test_a_program_that_uses_each_public_name_runs_and_its_results_show_themselves(monkeypatch):
    program = (KEPT / "every_public_name.py").read_text()
    assert set(re.findall(r"\bkit\.(\w+)", program)) == set(repro_kit.__all__) - {
        "replay_panel",
        "explain",
        "Explanation",
    }  # which are newer
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "1")
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(source) for source in (program, "result", "display(found)")]
    )
    no_ports = Config({"KernelManager": {"transport": "ipc"}})
    NotebookClient(notebook, kernel_name="python3", config=no_ports).execute()
    for cell, words in zip(notebook.cells[1:], ("diverges", "The fix came in MXNet 1.5.0"), strict=True):
        (shown,) = (output["data"] for output in cell.outputs)
        assert words in shown["text/plain"] and words in shown["text/html"] and "<img" in shown["text/html"]
