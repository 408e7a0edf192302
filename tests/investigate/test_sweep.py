"""sweep on local cores and on a real Dask cluster."""

import contextlib
import csv
import json
import shlex
import subprocess
import sys
import time
import tomllib
import uuid
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support import ROOT, kit_json

from repro_kit.core.errors import KitError
from repro_kit.investigate.sweep.executors import dask_cluster
from repro_kit.investigate.sweep.grid import MAX_CELLS
from repro_kit.investigate.sweep.result import Outcome, Sweep
from repro_kit.investigate.sweep.search import sweep


def test_a_grid_with_impossible_cells(drawn, tmp_path):
    over = ("--over", "mxnet=1.0.0.post4,1.5.0", "--over", "optimizer=nag,lamb")
    code, found = kit_json("sweep", "ptb-lm", *over, "--device", "cpu", "--csv", "table.csv")
    assert code == 1
    assert [(*run["settings"].values(), run["verdict"]) for run in found["runs"]] == [
        ("1.0.0.post4", "nag", "diverges"),
        ("1.0.0.post4", "lamb", "cannot-tell"),
        ("1.5.0", "nag", "matches"),
        ("1.5.0", "lamb", "cannot-tell"),
    ]
    assert "Failures come only with mxnet = 1.0.0.post4." in found["summary"]
    assert "lamb needs MXNet 1.6.0" in drawn(found)
    assert (
        (tmp_path / "table.csv").read_text().splitlines()[1].startswith('"1.0.0.post4","nag","diverges",1,')
    )


def test_settings_that_contradict_each_other_are_a_cell_and_not_an_error():
    found = sweep(
        "ptb-lm", mxnet="1.0.0.post4", static_alloc=True, over={"devices": [1, 16], "accumulate": [2]}
    )
    assert "static_alloc needs MXNet 1.3.0" in found.runs[0].reason
    assert "cannot be split into 32 parts" in found.runs[1].reason
    assert list(found.table()["verdict"]) == ["cannot-tell"] * 2 and found.exit_code() == 125


@pytest.mark.parametrize(
    ("workload", "over", "message"),
    [
        ("ptb-lm", {}, "Say what to vary"),
        ("ptb-lm", {"colour": ["red"]}, "no setting 'colour'"),
        ("ptb-lm", {"mxnet": []}, "needs a list of values"),
        ("ptb-lm", {"mxnet": ["1.6.0", "7"]}, "not a release that the kit knows"),
        ("ptb-lm", {"mxnet": [1.6]}, "must be text"),
        ("ptb-lm", {"env.A B": ["1"]}, "not a variable"),
        ("ptb-lm", {"seed": range(MAX_CELLS + 1)}, f"the limit is {MAX_CELLS}"),
        ("ptb-lm", {"buckets": [1, 2]}, "would have no effect"),
    ],
)
def test_bad_arguments_are_refused(workload, over, message):
    with pytest.raises(KitError, match=message):
        sweep(workload, over=over)


def test_the_largest_grid_stays_small_and_its_text_stays_text(drawn):
    over = {"env.NOTE": ["=1+1", "0.10"], "seed": list(range(MAX_CELLS // 2))}
    cells = [{"env.NOTE": note, "seed": seed} for note in over["env.NOTE"] for seed in over["seed"]]
    found = Sweep("Done.", "repro-kit sweep x", over, tuple(Outcome(c, "crashes", "x" * 900) for c in cells))
    drawn(found.to_dict())
    rows = list(csv.reader(found.to_csv().splitlines(), quoting=csv.QUOTE_NONNUMERIC))
    assert (rows[1][:2], rows[-1][:2]) == (["'=1+1", 0], ["0.10", MAX_CELLS // 2 - 1])


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address and two worker processes, all on the loopback interface."""
    file, started = tmp_path / "scheduler.json", []

    def start(program, *words):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.{program}", "--scheduler-file", str(file), *local]
        started.append(psutil.Popen([*command, *words], stderr=subprocess.DEVNULL))

    try:
        start("dask_scheduler", "--port", "0")
        for _ in range(2):
            start("dask_worker", "--no-nanny", "--nthreads", "1", "--local-directory", str(tmp_path))
        deadline = time.monotonic() + 120
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        with pytest.importorskip("distributed").Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, started[1:]
    finally:
        for process in started:
            if process.poll() is None:
                process.kill()
            process.wait()


@pytest.mark.full
def test_dask_with_a_worker_killed_midway_gives_the_local_table(cluster, recorder):
    address, workers = cluster
    killed = []

    def kill_a_busy_worker(so_far):
        deadline = time.monotonic() + 30
        while not killed and time.monotonic() < deadline:
            if busy := next((worker for worker in workers if worker.children()), None):
                busy.kill()
                killed.append(len(so_far["runs"]))
            time.sleep(0.01)

    def table(**where):
        # A variable that no run has had keeps both sweeps away from the cache, and from each other's runs.
        fresh = {"UNREAD": uuid.uuid4().hex}
        over = {"optimizer": ["nag", "adam", "sgd"]}
        return sweep("ptb-lm", mxnet="1.0.0.post4", env=fresh, over=over, **where).table()

    recorder.found = kill_a_busy_worker
    on_dask = table(scheduler=address, listener=recorder)
    assert killed == [1]
    assert list(on_dask["verdict"]) == ["diverges", "matches", "matches"]
    assert on_dask.equals(table())


def test_without_dask_the_advice_installs_its_own_package_into_this_environment(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    (wanted,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"][
        "dask"
    ]
    with pytest.raises(KitError) as error, dask_cluster("never reached"):
        pass
    assert shlex.join([sys.executable, "-m", "pip", "install", wanted]) in str(error.value)


def test_a_worker_with_another_copy_of_a_module_judges_nothing(monkeypatch, tmp_path):
    (tmp_path / "train.py").write_text("import mxnet, model\nprint(model.RATE)")
    (tmp_path / "model.py").write_text("RATE = 0.1")

    @contextlib.contextmanager
    def simulated_cluster(scheduler):
        (tmp_path / "model.py").write_text("RATE = 0.2")
        with ThreadPoolExecutor(1) as executor:
            yield executor

    monkeypatch.setattr("repro_kit.investigate.sweep.search.dask_cluster", simulated_cluster)
    settings = {"mxnet": "1.0.0.post4", "device": "cpu", "against": "env.A=1"}
    (run,) = sweep("train.py", over={"seed": [0]}, scheduler="simulated", **settings).runs
    assert run.verdict == "cannot-tell" and "model.py" in run.reason
