"""What released commits wrote, and code that ran against them. The files in kept/ are never made again.

Those at the top are from bdcc9da, in format 1. Those in 5683839/ are in format 2.
"""

import json
import re
import runpy
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

import repro_kit
from repro_kit.record.baseline_file import load_baseline
from repro_kit.report.formats import FORMAT, report_to_dict
from repro_kit.report.reading import read_report, stored_in
from repro_kit.runs import cache

KEPT = Path(__file__).with_name("kept")
NEWER = KEPT / "5683839"
BASELINES = sorted(KEPT.rglob("*-baseline.json"))


def numbers_in(stored):
    if isinstance(stored, dict | list):
        items = stored.values() if isinstance(stored, dict) else stored
        return {number for item in items for number in numbers_in(item)}
    return {stored} if type(stored) is float and stored else set()


def assert_is_whole(now, stored):
    """`now` is a run or a baseline as it is written today, after it was read from `stored`."""
    assert now["format"] == 3 and numbers_in(now) >= numbers_in(stored)
    assert [now[part] for part in ("spec", "stack", "inputs")] == [
        stored[p] for p in ("spec", "stack", "inputs")
    ]
    assert {name: curve["y"] for name, curve in now["curves"].items()} == {
        name: curve["y"] for name, curve in stored["curves"].items()
    }


@pytest.mark.parametrize("file", BASELINES, ids=lambda file: str(file.relative_to(KEPT)))
def test_a_kept_baseline_loads_whole_and_is_saved_in_the_newest_format(file, monkeypatch):
    monkeypatch.setenv("REPRO_KIT_HOME", "empty")  # the machine that made it knows its whole paths
    baseline = load_baseline(file)
    assert_is_whole(baseline.to_dict(), json.loads(file.read_bytes()))
    baseline.save("again.json")
    assert load_baseline("again.json").to_dict() == baseline.to_dict()


@pytest.mark.parametrize(
    ("workload", "file", "healthy", "faulty", "first_step"),
    [
        ("nmt", KEPT / "builtin-baseline.json", "1.5.0", "1.0.0.post4", 1),
        (KEPT / "train.py", KEPT / "script-baseline.json", "1.5.0", "1.0.0.post4", 1),
        (NEWER / "dropout.py", NEWER / "dropout-baseline.json", "mkl-1.5.0", "1.0.0.post4", 2),
        (NEWER / "snippet.py", NEWER / "snippet-baseline.json", "1.5.0", "1.0.0.post4", None),
    ],
    ids=["built-in", "script", "dropout", "snippet"],
)
def test_a_kept_baseline_gives_its_verdicts(workload, file, healthy, faulty, first_step):
    good, bad = (
        repro_kit.run(workload, mxnet=mxnet, device="cpu", baseline=file) for mxnet in (healthy, faulty)
    )
    assert (good.verdict, bad.verdict, bad.first_step) == ("matches", "diverges", first_step)


def test_a_kept_baseline_of_a_built_in_workload_still_takes_dropout_out():
    result = repro_kit.run(
        "ptb-lm", mxnet="mkl-1.5.0", device="cpu", baseline=NEWER / "builtin-baseline.json"
    )
    assert (result.verdict, result.to_dict()["evened"]) == ("matches", True)


@pytest.mark.parametrize(
    "report", [KEPT / "script-report.ipynb", NEWER / "snippet-report.ipynb"], ids=["1", "2"]
)
def test_a_kept_report_loads_whole_and_reproduces(report):
    now, stored = report_to_dict(read_report(report)), stored_in(report)
    for side in ("run", "baseline"):
        assert_is_whole(now.pop(side), stored.pop(side))
    assert now.items() >= (stored | {"format": FORMAT}).items()
    replayed = repro_kit.replay(report, trust=True)
    assert replayed.reproduces and replayed.result.first_step == replayed.reported.first_step


def test_a_program_that_uses_the_newer_public_names_runs():
    shutil.copy(NEWER / "snippet.py", ".")
    assert runpy.run_path(NEWER / "newer_public_names.py")["found"].reproducer


def test_a_replay_reads_no_cached_run_even_for_the_noise(monkeypatch):
    monkeypatch.setattr(cache, "load", lambda *entry: pytest.fail("it looked in the cache"))
    result = repro_kit.replay(KEPT / "script-report.ipynb", trust=True, against="mxnet=1.5.0").result
    assert result.verdict == "diverges" and result.good_side.noise.is_measured


def test_a_program_that_uses_each_public_name_runs_and_its_results_show_themselves(monkeypatch):
    program = (KEPT / "every_public_name.py").read_text()
    assert set(re.findall(r"\bkit\.(\w+)", program)) == set(repro_kit.__all__) - {
        "replay_panel",
        "explain",
        "Explanation",
        "check_exercise",
        "Feedback",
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
