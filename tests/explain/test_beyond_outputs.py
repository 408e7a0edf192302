"""Real faults that no output of a first call shows, or that only the run's own values do."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import repro_kit
from repro_kit.core.events import Listener
from repro_kit.operators import shrink
from repro_kit.runs.plan import stack_plan

pytestmark = pytest.mark.real_faults

ADAM = """import sys
import mxnet as mx
net = mx.gluon.nn.Dense(1, in_units=2)
net.initialize()
trainer = mx.gluon.Trainer(net.collect_params(), "adam")
for step in range(6):
    with mx.autograd.record():
        loss = (net(mx.nd.array([[1, 2], [3, 4]])) - 1) ** 2
    loss.backward()
    trainer.step(2)
    if step == 4 and sys.argv[1:]:
        print("norm", net.weight.grad().norm().asscalar())
"""
LSTM = """import mxnet as mx
x = mx.nd.arange(24).reshape((3, 2, 4)) / 24
net = mx.gluon.rnn.LSTM(5, input_size=4)
net.initialize(mx.init.Uniform(0.5))
net.hybridize(static_alloc=True, static_shape=True)
print(net(x).asnumpy())
for weight in net.collect_params().values():
    weight.set_data(weight.data() * 2)
print(net(x).asnumpy())
"""
PREDICTS = """import sys
import mxnet as mx
module = mx.mod.Module(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3), label_names=None)
module.bind([("data", (2, 4))], for_training=False)
for turn in range(3):
    module.init_params(mx.init.Normal(1), force_init=bool(sys.argv[1:]))
    module.forward(mx.io.DataBatch([mx.nd.ones((2, 4)) * (turn + 0.5)]))
    print(module.get_outputs()[0])
"""
GRU = """import mxnet as mx, numpy as np
net = mx.gluon.rnn.GRU(16, num_layers=3, input_size=16)
net.initialize(mx.init.Xavier())
trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1})
for step in range(3):
    x = mx.nd.array(np.random.uniform(-0.1, 0.1, (10, 32, 16)))
    with mx.autograd.record():
        loss = ((net(x) - 1) ** 2).mean()
    loss.backward()
    trainer.step(1)
    print("step", step, "loss", loss.asscalar())
"""


def explained(source, mxnet, **settings):
    Path("train.py").write_text(source)
    return repro_kit.explain("train.py", mxnet=mxnet, device="cpu", **settings)


@pytest.mark.parametrize(
    ("mxnet", "against", "wrong"), [("1.5.0", None, "run"), ("1.6.0", "mxnet=1.5.0", "good")]
)
def test_a_gradient_that_adam_overwrites_is_a_fault_where_the_script_reads_it(mxnet, against, wrong):
    found = explained(ADAM, mxnet, against=against, args=["reads"])
    assert (found.wrong, found.operators, found.phase) == (wrong, ["adam_update"], "update")
    assert found.line == "train.py:10" and "got = grad.asnumpy()" in found.reproducer


def test_it_is_none_where_the_script_does_not():
    assert explained(ADAM, "1.5.0").wrong == "neither"


@pytest.mark.parametrize("against", [None, "mxnet=1.5.0"])
def test_an_lstm_that_keeps_its_old_weights(against):
    found = explained(LSTM, "mkl-1.5.0", against=against)
    assert (found.wrong, found.operators, found.workaround) == ("run", ["RNN"], "--no-static-shape")
    assert "an earlier call with other weights" in found.answer.cause


@pytest.mark.parametrize(("args", "wrong"), [(None, "neither"), (["new weights"], "run")])
def test_weights_that_a_bound_symbol_keeps_are_a_fault_only_where_they_change(args, wrong):
    assert explained(PREDICTS, "1.9.1", args=args).wrong == wrong


def test_an_optimizer_that_is_called_directly():
    source = (
        "import mxnet as mx\n"
        "optimizer, weight = mx.optimizer.NAG(momentum=0.9), mx.nd.ones(2)\n"
        "optimizer.update(0, weight, weight * 2, optimizer.create_state(0, weight))\n"
    )
    found = explained(source, "1.0.0.post4")
    assert (found.wrong, found.operators, found.line) == ("run", ["NAG"], "train.py:3")


def exit_code(script, release):
    stack = stack_plan({"mxnet": release}).stack(Listener())
    return subprocess.run([stack.python, script], env=stack.environment(), capture_output=True).returncode


def test_a_fault_that_needs_the_runs_values_gets_a_data_file_which_travels_only_if_asked(monkeypatch):
    """The fault is real. That made-up values hide it is simulated."""
    monkeypatch.setattr(shrink._Shrinker, "synthesize_values", lambda self: None)
    found = explained(GRU, "1.6.0", against="mxnet=1.9.1", out="out/bug.py")
    name = found.data_file.name
    assert "right" in np.load(Path("out", name)) and "holds values of the run itself" in found.reproducer
    assert [exit_code("out/bug.py", release) for release in ("1.6.0", "1.9.1")] == [1, 0]
    assert json.loads(json.dumps(found.to_dict()))["data_file"] == name
    result = repro_kit.run("train.py", mxnet="1.6.0", against="mxnet=1.9.1", device="cpu")
    private = repro_kit.write_report(result, "private.ipynb", findings=[found])
    assert name in private.left_out and name not in private.included and private.offers[name] == "values"
    assert name in repro_kit.write_report(result, "whole.ipynb", findings=[found], include="values").included
