"""Runs that end badly. Nothing is stored as a result, and nothing is left running."""

import json
import os
import signal
import subprocess
import uuid
from types import SimpleNamespace

import pytest
from support import KIT, eventually, home_with, source_tree, workers_of

import repro_kit
from repro_kit import Listener, Spec
from repro_kit.experiment.comparison import run_experiment
from repro_kit.record.ending import Ending

OLD = Spec("nmt", mxnet="1.0.0.post4", device="cpu")
# A simulated fault in the second update, as the cached-op commit of 2019 had.
SECOND_STEP = """
import ctypes, os, subprocess, time
_step, _calls = gluon.Trainer.step, []
def _simulated_fault(self, size):
    _calls.append(size)
    if len(_calls) == 2:
        subprocess.Popen(["sleep", "600"], env=dict(os.environ, IN_STEP_2="1"))
        {fault}
    _step(self, size)
gluon.Trainer.step = _simulated_fault
"""


@pytest.fixture
def marker():
    name = f"MARK_{uuid.uuid4().hex}"
    yield name
    eventually(lambda: not workers_of(name))


@pytest.mark.parametrize(
    ("fault", "ending"),
    [
        ("ctypes.string_at(0)", {"how": "died", "detail": signal.SIGSEGV}),
        ("time.sleep(600)", {"how": "hung"}),
        ("while True: pass", {"how": "hung"}),
        ("os.abort()", {"how": "died", "detail": signal.SIGABRT}),
    ],
)
def test_a_death_or_hang_after_step_1_is_a_crash(tmp_path, marker, fault, ending):
    tree = source_tree(tmp_path / "tree", patch=SECOND_STEP.format(fault=fault))
    result = repro_kit.run("ptb-lm", mxnet=tree, device="cpu", env={marker: 1})
    assert (result.verdict, result.first_step, len(result.curves["loss"])) == ("crashes", 2, 1)
    assert ending.items() <= vars(result.recording.ending).items()
    assert "in _simulated_fault" in result.to_dict()["details"]


@pytest.fixture
def in_step_2(tmp_path, marker):
    """The command, with its worker busy in step 2."""
    tree = source_tree(tmp_path / "tree", patch=SECOND_STEP.format(fault="while True: pass"))
    home = home_with(tmp_path / "home", OLD)
    words = ["run", "ptb-lm", "--mxnet", tree, "--device", "cpu", "--env", f"{marker}=1", "--json"]
    host = subprocess.Popen([*KIT, *words], env=os.environ | home, stdout=subprocess.PIPE, text=True)
    child = eventually(lambda: [each for each in workers_of(marker) if each in workers_of("IN_STEP_2")])[0]
    yield SimpleNamespace(host=host, worker=child.parent())
    host.kill()
    assert not list((tmp_path / "home").glob("runs/*"))


def test_a_killed_worker_is_cannot_tell(in_step_2):
    in_step_2.worker.kill()
    found = json.loads(in_step_2.host.communicate()[0])
    assert (in_step_2.host.returncode, found["verdict"]) == (125, "cannot-tell")
    assert "SIGKILL" in found["reason"]


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_the_worker_and_its_children_go_with_the_host(in_step_2, marker, sent, code):
    in_step_2.host.send_signal(sent)
    assert in_step_2.host.wait() == code
    eventually(lambda: not workers_of(marker))


def test_running_out_of_time_is_cannot_tell(tmp_path):
    never_steps = "import time\ngluon.Trainer.step = lambda *given: time.sleep(600)\n"
    tree = source_tree(tmp_path / "tree", patch=never_steps)
    result = repro_kit.run("ptb-lm", mxnet=str(tree), device="cpu", timeout=0.1)
    assert (result.verdict, result.recording.ending) == ("cannot-tell", Ending("timed-out", 0.1))


def test_a_damaged_cache_is_made_again_and_a_sound_one_is_used(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_KIT_HOME", home_with(tmp_path / "home", OLD)["REPRO_KIT_HOME"])
    first = run_experiment(OLD, Listener(), cached_run=True)
    (entry,) = (tmp_path / "home").glob("runs/*")
    stored = entry.read_text()
    assert run_experiment(OLD, Listener(), cached_run=True).recording.seconds == first.recording.seconds
    entry.write_text(stored.replace(str(first.curves["loss"][3]), "9.5"))
    next((tmp_path / "home").glob("inputs/*/inputs.npz")).write_bytes(b"cut short")
    assert run_experiment(OLD, Listener(), cached_run=True).curves == first.curves


def test_a_cache_that_cannot_be_written_does_not_cost_the_result(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_KIT_HOME", home_with(tmp_path / "home", OLD)["REPRO_KIT_HOME"])
    (tmp_path / "home" / "runs").symlink_to("/dev/full")
    assert repro_kit.run(OLD).verdict == "matches"
