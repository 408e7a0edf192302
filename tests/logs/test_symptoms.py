"""One log alone: where it goes NaN, jumps or stalls, and all that must not be taken for that."""

import json
import math
import random
from pathlib import Path

import pytest

import repro_kit
from repro_kit.cli.main import main
from repro_kit.ui.answers import answer_for

SAMPLES = Path(__file__).parent / "samples"


def falling(count, start=2.3, floor=0.2, pace=8):
    return [floor + (start - floor) * math.exp(-n / pace) for n in range(count)]


def noisy(values, noise=0.02, seed=0):
    draw = random.Random(seed)
    return [value * draw.lognormvariate(0, noise) for value in values]


def log(first_step=1, epoch_length=0, **curves):
    lines = []
    for n, values in enumerate(zip(*curves.values(), strict=True)):
        counter = f"step {first_step + n}"
        if epoch_length:
            counter = f"Epoch[{n // epoch_length}] Batch [{n % epoch_length + 1}]"
        lines.append(counter + "".join(f" {name}={y:.4f}" for name, y in zip(curves, values, strict=True)))
    return "\n".join(lines)


def symptoms(text):
    return [(each.kind, each.metric, each.step) for each in repro_kit.compare_logs(text).symptoms]


RISING = [1 - loss / 2.5 for loss in falling(30)]
SICK = {
    "a collapse to guessing": (log(loss=noisy(falling(30) + [2.3] * 20)), [("jump", "loss", 31)]),
    "a peak that settles at guessing": (
        log(loss=falling(30) + [300, 40] + [2.3] * 20),
        [("jump", "loss", 31)],
    ),
    "a late jump in a long log": (log(loss=noisy(falling(2000) + [1.5] * 4)), [("jump", "loss", 2001)]),
    "an early jump in a long log": (log(loss=noisy(falling(20) + [2.3] * 2000)), [("jump", "loss", 21)]),
    "a jump after an earlier spike": (
        log(loss=falling(20) + [9] + [0.3] * 9 + [9] * 9),
        [("jump", "loss", 31)],
    ),
    "a slow climb": (log(loss=falling(30) + [0.3 * 1.2**n for n in range(20)]), [("jump", "loss", 36)]),
    "an explosion in the last value": (log(loss=[*falling(10), 900]), [("jump", "loss", 11)]),
    "an accuracy that collapses": (log(acc=noisy(RISING + [0.1] * 9)), [("jump", "acc", 31)]),
    "a jump at a new epoch": (
        log(epoch_length=10, ppl=falling(30, 900, 90) + [5000] * 9),
        [("jump", "ppl", 31)],
    ),
    "a loss and a score that jump at once": (
        log(loss=[1.7, 7.8, 7.7, 7.6, 7.7], acc=[48, 2.2, 2.7, 1.6, 2.3]),
        [("jump", "loss", 2)],
    ),
    "a jump and then NaN": (
        log(loss=[*falling(10), 40, 3e4, math.nan]),
        [("jump", "loss", 11), ("nonfinite", "loss", 13)],
    ),
    "a loss that never falls": (log(loss=noisy([2.3] * 40, 0.01)), [("stall", "loss", 1)]),
    "an accuracy at chance": (log(epoch_length=5, acc=noisy([0.1] * 15)), [("stall", "acc", 1)]),
    "a loss that stops dead": (log(loss=noisy(falling(8)) + [1.1042] * 12), [("stall", "loss", 9)]),
}
HEALTHY = {
    "a spike that passes": log(loss=falling(20) + [50] + [0.3] * 9),
    "a bad last batch": log(loss=[*falling(30), 1.5]),
    "a drop at a lower rate": log(loss=noisy(falling(40, floor=1) + [0.3] * 30)),
    "a drop at each new epoch": log(epoch_length=10, loss=[2 / (1 + n // 10) for n in range(40)]),
    "an accuracy that sinks in each epoch": log(
        epoch_length=8, acc=[0.9, 0.88, 0.85, 0.7, 0.55, 0.5, 0.5, 0.5] * 3
    ),
    "a converged plateau": log(loss=noisy(falling(300))),
    "a plateau to the last digit": log(loss=falling(300, floor=0.7)),
    "a plateau in a piece from the middle": log(first_step=9000, loss=noisy([2.3] * 40)),
    "trained weights": log(loss=noisy([0.05] * 40)),
    "a high loss beside a high accuracy": log(loss=noisy([1.2] * 40), acc=noisy([0.95] * 40, 0.002)),
    "slow, steady learning": log(loss=[2.3 - 0.001 * n for n in range(40)]),
    "a flat loss whose accuracy rises": log(loss=noisy([2.3] * 30, 0.01), acc=[n / 100 for n in range(30)]),
    "a restart": log(loss=noisy(falling(40) + falling(15))),
    "a restart that has only begun": log(loss=falling(60, floor=0.01) + falling(3)),
    "a rate that is raised in cycles": log(
        loss=falling(20) + falling(20, 0.9) + falling(20, 0.9) + [0.9] * 3
    ),
    "a first value that is a part of a sum": log(loss=[0.023, *falling(30, floor=1)]),
    "a loss near zero": log(loss=falling(99, floor=0.001) + [0.02] * 9),
    "a loss that reaches zero": log(loss=[2.3, 1.1, 0.4] + [0] * 20),
    "a loss below zero": log(loss=[1 - n / 5 for n in range(30)]),
    "a GAN": log(d_loss=falling(40, 1.4), g_loss=[0.7 + n / 8 for n in range(40)]),
    "overfitting": log(loss=falling(40), val_loss=falling(20) + [0.4 + n / 5 for n in range(20)]),
}


@pytest.mark.parametrize(("text", "wanted"), SICK.values(), ids=SICK)
def test_a_symptom_is_found_where_it_begins(text, wanted):
    assert symptoms(text) == wanted


@pytest.mark.parametrize("text", HEALTHY.values(), ids=HEALTHY)
def test_a_healthy_log_has_none(text):
    assert symptoms(text) == []


@pytest.mark.parametrize("noise", [0.03, 0.1, 0.3, 1])
def test_noise_is_no_symptom(noise):
    logs = (log(loss=noisy(falling(count), noise, seed)) for count in (8, 25, 120) for seed in range(20))
    assert [found for text in logs if (found := symptoms(text))] == []


def test_only_the_samples_that_go_wrong_have_one():
    paths = [path for path in SAMPLES.glob("*.log") if path.stem != "timings-called-cost"]
    assert {path.stem: found for path in paths if (found := symptoms(path))} == {
        "side-by-side": [("jump", "Loss using grad_req=add", 6)],
        "ssd-nan-per-class": [("nonfinite", "SmoothL1", 399)],
        "value-and-running-mean": [("nonfinite", "loss", 400)],
    }


def test_a_jump_comes_last_and_leaves_the_exit_code(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.log").write_text(log(loss=[2.3, 1.4, 0.9, 0.6, 5, 5, 5]))
    assert main(["logs", "a.log", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["verdict"], result["first_step"]) == (None, 5)
    assert result["symptoms"] == [
        {"kind": "jump", "metric": "loss", "split": "train", "axis": "step", "step": 5}
    ]
    assert main(["logs", "a.log"]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == result["reason"]


def test_the_page_says_it_first_and_marks_it_on_the_chart():
    answer = answer_for(repro_kit.compare_logs(log(loss=[2.3, 1.4, 0.9, 0.6, 5, 5, 5])))
    assert answer.plain.startswith("In log 1, loss jumps from 0.6 at step 4") and not answer.command
    assert [row["x"] for row in answer.chart["datasets"]["panel0"] if row.get("mark") == "jump"] == [5]
