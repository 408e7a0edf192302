"""float16 training, as far as a CPU can show it. in_stack.py has the models."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from support import kit

from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.experiment.baselines import stored_path
from repro_kit.programs.builtin.prepared import prepare
from repro_kit.record.baseline_file import load_baseline
from repro_kit.record.recording import Variation
from repro_kit.runs.plan import make_plan

OPTIMIZERS = ("sgd", "nag", "adam", "bertadam", "adagrad", "rmsprop", "lamb")
CLIP = 0.1
SETTINGS = {
    **{name: {"optimizer": name, "lr": 0.02, "loss_scale": 1024} for name in OPTIMIZERS},
    "small steps": {"lr": 1e-4, "steps": 60},
    "small steps, no master weights": {"lr": 1e-4, "steps": 60, "master_weights": False},
    # The rate makes up for the flat loss, so in float32 these train as the others do.
    "flat": {"steepness": 2.0**-22, "lr": 0.05 * 2**22},
    "flat, scaled": {"steepness": 2.0**-22, "lr": 0.05 * 2**22, "loss_scale": 1024},
    "overflow": {"loss_scale": 2**24},
    "overflow, accumulated": {"loss_scale": 2**24, "accumulate": 2},
    "overflow, two devices": {"loss_scale": 2**24, "devices": 2},
    "overflow at any scale": {"steepness": 1e7, "loss_scale": 4, "steps": 1},
    "clipped": {"clip": CLIP, "lr": 1, "steps": 1},
    "clipped, scaled": {"clip": CLIP, "lr": 1, "steps": 1, "loss_scale": 1024},
    "clipped, overflow": {"clip": CLIP, "lr": 1, "steps": 1, "loss_scale": 2**24},
    "clipped, split": {"clip": CLIP, "lr": 1, "steps": 1, "loss_scale": 1024, "devices": 2, "accumulate": 2},
    "under the clip, scaled": {"clip": 10, "loss_scale": 1024},
}


def in_stack(kind, jobs, gluonnlp="0.10.0"):
    stack = ("--mxnet", "1.9.1", "--gluonnlp", gluonnlp, "--device", "cpu")
    script = Path(__file__).with_name("in_stack.py")
    done = kit("stacks", "python", *stack, "--", script, kind, input=json.dumps(jobs))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def runs():
    """Name -> the float16 run, and the same in unscaled float32. One process, since imports cost the most."""
    twins = {name + "32": each | {"dtype": "float32", "loss_scale": 1} for name, each in SETTINGS.items()}
    done = in_stack("regression", SETTINGS | twins)
    return {name: (done[name], done[name + "32"]) for name in SETTINGS}


def assert_follows(half, single):
    assert (half["readback"]["dtype"], single["readback"]["dtype"]) == ("float16", "float32")
    assert half["loss"] != single["loss"]
    np.testing.assert_allclose(half["loss"], single["loss"], rtol=2e-3)
    np.testing.assert_allclose(half["grad_norm"], single["grad_norm"], rtol=5e-3)
    np.testing.assert_allclose(half["moved"], single["moved"], atol=3e-3)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_the_curve_follows_float32(runs, optimizer):
    half, single = runs[optimizer]
    assert np.linalg.norm(single["moved"]) > 0.4
    assert_follows(half, single)


def test_master_weights_add_up_steps_below_float16s_spacing(runs):
    half, single = runs["small steps"]
    assert min(single["moved"]) > 5e-3
    np.testing.assert_allclose(half["moved"], single["moved"], atol=float(np.spacing(np.float16(1))))
    assert not any(runs["small steps, no master weights"][0]["moved"])


def test_loss_scaling_rescues_gradients_that_underflow(runs):
    unscaled, _ = runs["flat"]
    assert not any(unscaled["grad_norm"]) and not any(unscaled["moved"])
    assert_follows(*runs["flat, scaled"])


def test_an_overflow_halves_the_scale_and_redoes_the_batch(runs):
    half, single = runs["overflow"]
    assert half["readback"]["loss_scale"] == 2**24 / 2 ** (half["passes"].count(1) - 1) == 2**17
    assert half["passes"] == sorted(half["passes"]) and set(half["passes"]) == set(range(1, 21))
    assert half["passes"].count(20) == 1  # the lower scale is kept
    assert_follows(half, single)


def test_an_overflow_leaves_nothing_in_accumulated_gradients(runs):
    assert_follows(*runs["overflow, accumulated"])


def test_an_overflow_in_the_sum_over_devices_is_noticed(runs):
    assert_follows(*runs["overflow, two devices"])


def test_halving_stops_at_one_and_reports_the_overflow(runs):
    half, _ = runs["overflow at any scale"]
    assert (half["passes"], half["readback"]["loss_scale"]) == ([1, 1, 1], 1)
    assert not np.isfinite(half["grad_norm"][0])


@pytest.mark.parametrize("name", [name for name in SETTINGS if name.startswith("clipped")])
def test_clipping_is_at_the_true_norm_whatever_the_scale(runs, name):
    half, _ = runs[name]
    assert half["grad_norm"][0] > 10 * CLIP
    # One step of SGD at a rate of 1 moves the weights by the clipped gradient.
    assert np.linalg.norm(half["moved"]) == pytest.approx(CLIP, rel=0.01)


def test_a_gradient_that_only_scaling_lifts_over_the_limit_is_not_clipped(runs):
    assert_follows(*runs["under the clip, scaled"])


@pytest.mark.full
@pytest.mark.parametrize(
    ("workload", "gluonnlp", "tolerance"),
    [
        ("bert-pretrain", "0.8.3", 0.05),
        ("bert-pretrain", "0.10.0", 0.05),
        ("bert-rte", "0.8.3", 0.005),
        ("bert-rte", "0.10.0", 0.005),
        ("ptb-lm", "0.10.0", 0.001),
    ],
)
def test_a_workload_keeps_to_float16_and_follows_its_baseline(workload, gluonnlp, tolerance):
    """Matrix products and the LSTM are stand-ins, which refuse any other type. The rest is MXNet's own."""
    spec = make_plan(Spec(workload, dtype="float16", device="cpu", steps=4)).spec
    prepared = prepare(spec, Listener())
    job = {
        "model": prepared.model | {"eval_batches": 1},
        "inputs": str(prepared.arrays),
        "variation": asdict(Variation()),
    }
    settings = spec.to_dict() | {"flags": spec.cached_op_flags}
    jobs = {
        "hybridized": job | {"spec": settings},
        "imperative": job | {"spec": settings | {"hybridize": False}},
    }
    stored = load_baseline(stored_path(spec)).curves
    for name, run in in_stack("workload", jobs, gluonnlp).items():
        assert (run["readback"]["dtype"], run["readback"]["hybridize"]) == ("float16", name == "hybridized")
        np.testing.assert_allclose(run["loss"], stored["loss"].y[:4], atol=tolerance)
        np.testing.assert_allclose(run["grad_norm"], stored["grad_norm"].y[:4], rtol=0.05)
        assert np.isfinite(run["eval_loss"]).all()
