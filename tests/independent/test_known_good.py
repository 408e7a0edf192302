"""The stored baselines against PyTorch. Run with -s to see the gaps that docs/accuracy.md lists."""

import numpy as np
import pytest
from support import ROOT

from repro_kit.record.baseline_file import load_baseline

BASELINES = ROOT / "data" / "baselines"
CHECKED = sorted(path.stem for path in BASELINES.glob("*.json") if not path.name.startswith("nmt."))
# Losses are absolute, in nats. Norms are relative.
TOLERANCE = {"loss": 2e-5, "grad_norm": 2e-4, "update_norm": 2e-4, "evaluation": 2e-5}


def gaps(name, **stand_ins):
    """The widest gap of each kind between a stored baseline and PyTorch."""
    from independent.torch_training import recompute  # here, so that collection needs no PyTorch

    baseline = load_baseline(BASELINES / f"{name}.json")
    ours, found = recompute(baseline, **stand_ins), {kind: [] for kind in TOLERANCE}
    for metric, curve in baseline.curves.items():
        if not metric.endswith(("loss", "norm")):
            continue
        assert len(ours[metric]) == len(curve.y) == (20 if curve.split == "train" else 1)
        gap = np.abs(np.subtract(ours[metric], curve.y))
        if curve.role == "norm":
            found[metric].extend(gap / curve.y)
        else:
            found["loss" if curve.split == "train" else "evaluation"].extend(gap)
    widest = {kind: np.max(values) for kind, values in found.items()}
    print(f"\n{name}", *stand_ins.values(), *(f"{kind}={gap:.1e}" for kind, gap in widest.items()))
    return widest


def with_its_mark(name):
    """The other data comes from sites that a machine with only package indexes cannot reach."""
    is_in_reach = name.split(".")[1] in ("builtin", "ptb")
    return pytest.param(name, marks=pytest.mark.real_faults if is_in_reach else pytest.mark.full)


@pytest.mark.parametrize("name", list(map(with_its_mark, CHECKED)))
def test_pytorch_agrees_with_the_stored_baseline(name):
    assert {kind: gap for kind, gap in gaps(name).items() if not gap <= TOLERANCE[kind]} == {}


@pytest.mark.real_faults
@pytest.mark.parametrize(
    ("name", "mistake", "kind"),
    [
        ("bert-pretrain.builtin.adam", {"model": "BertWithBiasesEndToEnd"}, "loss"),
        ("bert-pretrain.builtin.adam", {"model": "BertWithTanhGelu"}, "loss"),
        ("bert-pretrain.builtin.adam", {"optimizer": "adam_as_in_pytorch"}, "update_norm"),
        ("ptb-lm.ptb.adam", {"model": "WordModelWithGatesSwapped"}, "loss"),
        ("ptb-lm.ptb.adam", {"optimizer": "adam_as_in_pytorch"}, "loss"),
        ("ptb-lm.ptb.nag", {"optimizer": "sgd"}, "loss"),
    ],
    ids=lambda value: next(iter(value.values())) if isinstance(value, dict) else value,
)
def test_a_mistake_is_far_outside_the_tolerance(name, mistake, kind):
    assert gaps(name, **mistake)[kind] > 10 * TOLERANCE[kind]
