"""The whole of explain's table, on a fault that is simulated and lies in no operator."""

from pathlib import Path

import pytest

import repro_kit
from repro_kit.investigate.answer import LABELS, of_findings

FLIPS_A_GRADIENT = """import os
import mxnet as mx
mx.random.seed(0)
net = mx.gluon.nn.Dense(1, in_units=2)
net.initialize()
trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
for step in range(4):
    with mx.autograd.record():
        loss = ((net(mx.nd.array([[1, 2], [3, 1]])) - 1) ** 2).mean()
    loss.backward()
    if os.environ["SIDE"] == "run":
        net.bias.grad()[:] = -net.bias.grad().asnumpy()
    trainer.step(1)
"""


class Follower(repro_kit.Listener):
    def __init__(self):
        super().__init__()
        self.row_counts = []

    def found(self, so_far):
        self.row_counts.append(len(of_findings(None, [so_far]).rows()))


@pytest.mark.full
def test_the_rows_come_one_after_another_and_the_first_tensor_stands_in_for_an_operator():
    Path("train.py").write_text(FLIPS_A_GRADIENT)
    follower, sides = Follower(), {"env": {"SIDE": "run"}, "against": "env.SIDE=good"}
    answer = repro_kit.explain("train.py", mxnet="1.5.0", device="cpu", listener=follower, **sides).answer
    assert follower.row_counts == [1, 3, 4, 5] and len(answer.rows()) == len(LABELS)
    assert "The first tensor that differs is the gradient of dense0_bias" in answer.cause
    assert answer.release.startswith("Not found") and answer.workaround == "Set SIDE=good."
