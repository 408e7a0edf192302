"""Each sentence of a finding on logs, once. The other tests assert on the typed findings."""

import pytest

from repro_kit.log_comparison.comparison import compare_runs
from repro_kit.logs import require_runs

FALLING = "2.30 1.41 0.90 0.65 0.52 0.44"
SPEEDOMETER = "Epoch[0] Batch [1] Speed: 9.5 samples/sec mse=0.5\n"


def log(losses, ending=""):
    return "".join(f"step {step} loss={loss}\n" for step, loss in enumerate(losses.split(), 1)) + ending


# The logs a, b and so on, and the whole reason.
WHOLE = {
    "a command line": (
        ["python train.py --lr 0.1"],
        "a holds a command line and no metrics, so there is nothing to judge.",
    ),
    "one sound run": (
        [log(FALLING)],
        "In a, loss goes from 2.3 at step 1 to 0.44 at step 6, with no NaN loss and no lasting jump.",
    ),
    "one value": (
        [log("2.3")],
        "a has no NaN loss, and no curve of a loss or a score to show a jump or a stall.",
    ),
    "one run with a NaN": (
        [log("2.3 nan nan")],
        "In a, loss is nan at step 2, after 2.3 at step 1. It is never finite again.",
    ),
    "a jump": (
        [log(FALLING + " 7.1 7.3 7.2")],
        "In a, loss jumps from 0.44 at step 6 to 7.1 at step 7, and does not come back: it ends at 7.2.",
    ),
    "a stall": (
        [log("2.302 2.304 " * 5)],
        "In a, loss stalls from the start: it stays near 2.3 from step 1 to step 10.",
    ),
    "a dead stop": (
        [log("2.3026 1.9033" + " 1.4170" * 10)],
        "In a, loss stalls at step 3: it is exactly 1.417 from there to step 12.",
    ),
    "two runs with a NaN": (
        [log("2.3 1.4 nan"), log("2.3 inf inf")],
        "b differs from a: loss is inf at step 2 in b, and loss is nan at step 3 in a.",
    ),
    "a loss that climbs and then overflows": (
        [log(FALLING), log("2.30 9.10 40.5 300.2 inf inf")],
        "b differs from a: loss is inf at step 5 in b, where a has 0.52. b is worse. "
        "At step 6 it is inf in b and 0.44 in a. The gap opens at step 2.",
    ),
    "no shared metric": ([log("0.5"), "step 1 acc=0.5"], "b and a have no metric in common."),
    "no shared step": ([log("0.5"), "step 2 loss=0.5"], "b and a print no step in common."),
    "a gross gap": (
        [log(FALLING), log("2.30 2.25 2.21 2.22 2.19 2.20")],
        "b differs from a: a large gap in loss opens at step 2 and lasts. They agree up to step 1. "
        "At step 6 it is 2.2 in b and 0.44 in a. b is worse.",
    ),
    "a small gap": (
        [log(FALLING), log("2.30 1.41 0.95 0.73 0.55 0.47")],
        "b differs from a in loss, first at step 3. The widest gap is 0.08: at step 4 it is 0.73 in b and 0.65 in a. "
        "b ends worse. The gap is not both large and lasting, and a log does not show how far two healthy runs differ.",
    ),
    "agreement": (
        [log("2.3 nan nan"), log("2.3 nan")],
        "b matches a to the last printed digit, in every value that both print (2 in all, up to step 2). "
        "A smaller gap would not show, and identical curves also fit a change that never reached the code. "
        "Only a goes on, to step 3. Neither run is healthy: loss is nan at step 2.",
    ),
    "a crash": (
        [log(FALLING), log("2.30 1.41", "Bus error")],
        'b crashes after step 2, with "Bus error". a goes on to step 6. '
        "Until then, every value that both print agrees.",
    ),
    "a crash after a NaN": (
        [log("nan", "Bus error")],
        'a crashes after step 1, with "Bus error". In a, loss is nan at step 1.',
    ),
    "a stop from outside": (
        [log("2.3", "Killed")],
        'a is stopped from outside after step 1, with "Killed". '
        "That may be the doing of the machine or a person, and says nothing certain of the release.",
    ),
    "two failures": (
        ["Traceback (most recent call last):", "MemoryError"],
        'b runs out of memory before its first metric, with "MemoryError". '
        "a crashes before its first metric, with a traceback. "
        "Neither run finishes, so the logs do not show that one is at fault.",
    ),
}
# The logs, and what they add to sentences that are tested above.
ADDED = {
    "a NaN that passes": ([log("nan 2.3")], "It is finite again at step 2."),
    "a jump before a NaN": (
        [log(FALLING + " 900 inf")],
        "Before that, loss jumps from 0.44 at step 6 to 900 at step 7.",
    ),
    "a jump before a crash": ([log(FALLING + " 900", "Bus error")], '"Bus error". In a, loss jumps from'),
    "a plateau": (
        [log(FALLING + " 0.41 0.40" * 9)],
        "It levels off near 0.41 at step 6. That is normal if it has converged, and a stall only if a baseline's",
    ),
    "a flat loss that may be a trained model's": (
        [log("0.2301 0.2302 " * 5)],
        "It stays near 0.23 throughout. Only a baseline's log can show whether it should have moved.",
    ),
    "NaN totals": (
        [SPEEDOMETER + "Epoch[0] mse=nan"],
        "Its NaN epoch totals are harmless: the metric had just been reset.",
    ),
    "a second callback": (
        [SPEEDOMETER + "epoch 0 batch 1 Train-mse=nan"],
        "The NaNs of its second callback are harmless: Speedometer had just reset the metric.",
    ),
    "a NaN in evaluation": (
        [log("2.3", "step 1 val_loss=nan")],
        "Note that val_loss (eval) is nan at step 1.",
    ),
    "batches that are counted on": (
        ["Epoch[0] Batch [10] loss=0.9\nEpoch[0] Batch [20] loss=0.8\nEpoch[1] Batch [10] loss=nan"],
        "at step 30 (epoch 1, batch 10), after 0.8 at step 20.",
    ),
    "a crash in evaluation": (
        [log("2.3", "val acc=0.9"), log("2.3", "Bus error")],
        "a goes on to print more.",
    ),
    "a crash at shutdown": (
        [log("2.3", "Training finished.\nBus error")],
        'a crashes after it has finished training, with "Bus error".',
    ),
    "a crash where both end": (
        [log("2.3"), log("2.3", "Bus error")],
        "Both logs end at that point, so training seems to have been over.",
    ),
    "a crash beyond the other log": (
        [log("2.3"), log("2.3 1.4", "Bus error")],
        "The other log ends sooner, so it might have crashed there too. b matches a",
    ),
    "many runs": ([log("2.3")] * 8, "2 more runs were compared, and none has a graver verdict."),
    "other settings": (
        ["lr: 0.1\n" + log("2.3"), "lr: 0.2\n" + log("2.9")],
        "Their printed settings differ too, which may explain it: lr.",
    ),
}


def reason(texts):
    runs = [run for name, text in zip("abcdefgh", texts, strict=False) for run in require_runs(text, name)]
    return compare_runs(runs).reason


@pytest.mark.parametrize(("texts", "wanted"), WHOLE.values(), ids=WHOLE)
def test_the_reason(texts, wanted):
    assert reason(texts) == wanted


@pytest.mark.parametrize(("texts", "wanted"), ADDED.values(), ids=ADDED)
def test_what_the_reason_adds(texts, wanted):
    assert wanted in reason(texts)
