"""A flag of `hybridize()` that cannot act is never reported as tried."""

from pathlib import Path

import pytest

import repro_kit
from repro_kit import Spec
from repro_kit.cli.main import main
from repro_kit.core.events import Listener
from repro_kit.experiment.saved_maths import on_this_machine
from repro_kit.runs.plan import make_plan
from repro_kit.runs.train import train

NAIVE = {"MXNET_ENGINE_TYPE": "NaiveEngine"}
NO_BULKS = NAIVE | {"MXNET_EXEC_BULK_EXEC_TRAIN": "0"}
BULK_SIZES = ["forward_bulk_size", "backward_bulk_size"]
SCRIPT = """
import mxnet as mx

class Net(mx.gluon.HybridBlock):
    def hybrid_forward(self, F, x):
        return {output}

for flags in {own_flags}:
    net = Net()
    net.hybridize(**flags)
    print(net(mx.nd.ones(3)).asnumpy())
"""


def idle(spec):
    return [refusal.setting for refusal in make_plan(spec).idle_flags()]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["inline_limit"]),
        ({"mxnet": "1.3.0"}, ["inline_limit"]),
        ({"static_shape": True}, ["inline_limit"]),
        ({"mxnet": "1.2.1"}, []),
        ({"static_alloc": False}, []),
        ({"static_alloc": False, "env": NAIVE}, BULK_SIZES),
        ({"mxnet": "1.1.0", "env": NAIVE}, BULK_SIZES),
        ({"static_shape": True, "env": NAIVE}, ["inline_limit"]),
        ({"static_shape": True, "env": NO_BULKS}, ["inline_limit", *BULK_SIZES]),
        ({"static_shape": True, "env": NO_BULKS, "mxnet": "1.4.1"}, ["inline_limit"]),
    ],
)
def test_the_settings_alone_show_most_idle_flags(settings, expected):
    spec = Spec("ptb-lm", inline_limit=0, forward_bulk_size=1, backward_bulk_size=1, **settings)
    assert idle(spec) == expected and bool(make_plan(spec).refusal) == bool(expected)


@pytest.mark.parametrize(
    "words",
    [
        "--inline-limit 0",
        "--against inline_limit=0",
        "--inline-limit 0 --no-static-alloc --against static_alloc=true",
    ],
)
def test_either_side_is_refused(words, capsys):
    assert main(["run", "ptb-lm", "--device", "cpu", *words.split()]) == 125
    assert "inline_limit has no effect under static_alloc" in capsys.readouterr().out


def test_a_sweep_judges_only_the_cells_where_the_flag_acts():
    over = {"static_alloc": [True, False], "inline_limit": [1000]}
    found = repro_kit.sweep("ptb-lm", mxnet="1.5.0", device="cpu", over=over)
    assert [run.verdict for run in found.runs] == ["cannot-tell", "matches"]


@pytest.mark.parametrize(
    ("own_flags", "output", "settings", "expected"),
    [
        ([{"static_alloc": True}], "x + 1", {"inline_limit": 0}, ["inline_limit"]),
        ([{"static_alloc": True}, {}], "x + 1", {"inline_limit": 0}, []),
        ([{}], "x + 1", {"backward_bulk_size": 1}, ["backward_bulk_size"]),
        ([{}], "x + 1", {"static_shape": True}, []),
        ([{"active": False}], "x + 1", {"static_alloc": True}, ["static_alloc"]),
        ([{}], "F.contrib.boolean_mask(x, x)", {"static_alloc": True}, ["static_alloc"]),
    ],
)
def test_a_scripts_own_flags_and_graph_show_the_rest(own_flags, output, settings, expected):
    Path("train.py").write_text(SCRIPT.format(own_flags=own_flags, output=output))
    plan = make_plan(Spec("train.py", mxnet="1.5.0", device="cpu", **settings))
    run = train(plan, Listener())
    assert plan.refusal is None and run.status == ("refused" if expected else "finished")
    assert [refusal.setting for refusal in plan.idle_flags(run.readback)] == expected


def test_a_saved_baseline_with_an_idle_flag_can_still_be_run_again():
    saved = make_plan(Spec("ptb-lm", inline_limit=0)).spec
    assert Spec.from_dict(saved.to_dict()) == saved
    assert on_this_machine(saved, saved) == make_plan(Spec("ptb-lm")).spec


@pytest.mark.full
def test_the_flags_reach_the_layers_of_mxnet_2():
    Path("train.py").write_text(
        "import mxnet as mx\nnet = mx.gluon.nn.Dense(2)\nnet.initialize()\nnet.hybridize()\nnet(mx.np.ones((1, 3)))"
    )
    run = train(make_plan(Spec("train.py", mxnet="2.0.0b1", device="cpu", static_alloc=True)), Listener())
    assert [facts["static_alloc"] for facts in run.readback["cached_ops"]] == [True]
