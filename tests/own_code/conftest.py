import subprocess
from pathlib import Path

import pytest

import repro_kit

TRAIN = """\
import mxnet as mx
import numpy as np
import model
rows = np.loadtxt('data/rows.csv', delimiter=',')
x, y = mx.nd.array(rows[:, :3]), mx.nd.array(rows[:, 3:])
net = model.make()
trainer = mx.gluon.Trainer(net.collect_params(), 'sgd', {'learning_rate': 0.1})
for step in range(6):
    with mx.autograd.record():
        loss = mx.nd.square(net(x) - y)
    loss.backward()
    trainer.step(8)
    print('step %d loss %.6f' % (step, loss.mean().asscalar()))
print('score', net(x * 2).sum().asscalar())
"""
MODEL = """\
import mxnet as mx
def make():
    net = mx.gluon.nn.Sequential()
    net.add(mx.gluon.nn.Dense(3, activation='tanh'))
    net.add(mx.gluon.nn.Dense(3, activation='tanh'))
    net.add(mx.gluon.nn.Dense(1))
    net.initialize(mx.init.Uniform(0.7))
    return net
"""
RELEASE = {"mxnet": "1.0.0.post4", "device": "cpu"}


class Project:
    """A repository in the current folder. Its data is not tracked."""

    def __init__(self):
        Path("data").mkdir()
        Path("data/rows.csv").write_text(
            "".join(f"{n % 3 / 2},{n / 8},{n % 2},{n % 4 / 3}\n" for n in range(8))
        )
        Path("train.py").write_text(TRAIN)
        Path("model.py").write_text(MODEL)
        Path(".gitignore").write_text("data/\n*.json\n")
        self.git("init", "-q")
        self.commit("first")

    def git(self, *words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, subject):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def edit(self, name, old, new):
        text = Path(name).read_text()
        assert old in text
        Path(name).write_text(text.replace(old, new))

    def __call__(self, verb=repro_kit.run, script="train.py", **settings):
        return verb(script, **(RELEASE | settings))


@pytest.fixture
def project():
    return Project()
