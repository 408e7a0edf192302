"""locate on real faults."""

import json
import math

import pytest
from support import CASES, kit_json

from repro_kit.charts.investigation import investigation_chart
from repro_kit.compare.tensor_gaps import TensorGap
from repro_kit.investigate.locate.result import Location
from repro_kit.investigate.locate.search import locate


@pytest.mark.real_faults  # lesson 2 shows the same in the everyday check
def test_names_the_first_layers_attention(drawn):
    code, found = kit_json("locate", "bert-pretrain", "--mxnet", "1.6.0", "--gluonnlp", "0.9.2")
    name = "encoder.transformer_cells.0.attention_cell"
    assert (code, found["step"], found["phase"], found["name"]) == (0, 1, "forward", name)
    assert [tensor["gaps"][0] > 1 for tensor in found["tensors"][:3]] == [False, False, True]
    assert f"First difference: {name}" in drawn(found)


def test_a_healthy_pair_names_nothing():
    found = locate("bert-pretrain", mxnet="1.6.0", gluonnlp="0.8.3")
    assert (found.step, found.phase, found.name, found.exit_code()) == (None, None, None, 0)
    assert investigation_chart(found.to_dict()) is None


@pytest.mark.real_faults
def test_a_scripts_step_is_the_one_that_it_prints():
    script = str(CASES / "static_alloc_validation" / "train.py")
    found = locate(script, mxnet="1.5.0", against="mxnet=1.9.1", device="cpu")
    assert (found.step, found.phase) == (5, "backward") and "dense0" in found.name


def test_a_scripts_optimizer_fault_is_in_its_first_update():
    script = str(CASES / "nag_runs_as_sgd" / "train.py")
    found = locate(script, mxnet="1.0.0.post4", against="mxnet=1.5.0", steps=3, device="cpu")
    assert (found.step, found.phase) == (0, "update") and "counted from 1" not in found.summary


def test_a_run_that_cannot_be_judged_exits_125():
    found = locate("ptb-lm", mxnet="1.5.0", optimizer="lamb")
    assert (found.name, found.exit_code()) == (None, 125) and "lamb needs MXNet 1.6.0" in found.summary


@pytest.mark.real_faults
@pytest.mark.parametrize(
    ("workload", "settings"),
    [
        ("ptb-lm", {"mxnet": "1.0.0.post4", "optimizer": "nag"}),
        ("ptb-lm", {"mxnet": "1.4.1", "devices": 2, "update_on_kvstore": False}),
        ("bert-pretrain", {"mxnet": "1.4.1", "devices": 2, "update_on_kvstore": False}),
    ],
)
def test_an_optimizer_fault_is_in_the_update(workload, settings):
    found = locate(workload, device="cpu", **settings)
    assert found.phase == "update" and found.step <= 2


@pytest.mark.real_faults
def test_blocks_are_not_watched_where_that_would_hide_the_fault():
    found = locate("ptb-lm", mxnet="1.0.0.post4", accumulate=2, device="cpu")
    assert (found.step, found.phase) == (1, "backward") and "Blocks were not watched" in found.summary


def test_a_large_model_keeps_the_json_small_and_the_culprit_in_it():
    gaps = [
        [TensorGap(1, "backward", f"{'block.' * 15}{n}", math.inf, 1, 1, 1) for n in range(600)]
        for _ in range(100)
    ]
    found = Location(
        "Found.", "repro-kit locate x", "diverges", 70, "backward", gaps[0][400].name, range(100), gaps
    )
    assert len(json.dumps(found.to_dict(), allow_nan=False)) < 60_000 and 70 in found.to_dict()["steps"]
    assert "First difference" in investigation_chart(found.to_dict())["title"]["text"]
