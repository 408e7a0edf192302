"""Runs on a stack's Python 3.6: the worker's own loop in float16, on a CPU. JSON in, JSON out."""

import importlib
import json
import sys
import types
from collections import OrderedDict
from pathlib import Path

import mxnet as mx
import numpy as np

# As start.py loads it: the host's package needs a newer Python.
sys.modules["_repro_worker"] = types.ModuleType("_repro_worker")
sys.modules["_repro_worker"].__path__ = [str(Path(__file__).resolve().parents[2] / "repro_kit" / "worker")]
protocol = importlib.import_module("_repro_worker.protocol")
training = importlib.import_module("_repro_worker.builtin.training")
gluon_learner = importlib.import_module("_repro_worker.builtin.gluon_learner")

UNITS, ROWS = 8, 16
SPEC = {
    "dtype": "float16",
    "device": "cpu",
    "devices": 1,
    "accumulate": 1,
    "hybridize": True,
    "flags": {},
    "optimizer": "sgd",
    "lr": 0.05,
    "weight_decay": 0.0,
    "clip": 0.0,
    "steps": 20,
}


class Recorder:
    def __init__(self):
        self.seen = {}

    def send(self, message):
        if isinstance(message, protocol.Readback):
            self.seen["readback"] = message.settings
        elif isinstance(message, protocol.Step):
            for name, value in message.metrics.items():
                prefix = "eval_" if message.split == "eval" else ""
                self.seen.setdefault(prefix + name, []).append(value)


class Regression(gluon_learner.Model):
    """One LayerNorm, which a CPU has in float16. `steepness` multiplies the loss, and so the gradients."""

    def __init__(self, dtype, steepness):
        self._dtype, self._steepness = dtype, steepness
        self.net = mx.gluon.nn.LayerNorm(in_channels=UNITS)
        self.parameters = {"gamma": self.net.gamma, "beta": self.net.beta}
        self.passes = []

    def measure(self, part):
        self.passes.append(int(part["number"][0].asscalar()))
        errors = self.net(part["inputs"].astype(self._dtype)).astype("float32") - part["targets"]
        return {"loss": errors**2 * (self._steepness / (ROWS * UNITS))}


def batches(count):
    random = np.random.RandomState(0)
    for number in range(1, count + 1):
        inputs = random.normal(size=(ROWS, UNITS))
        yield {"inputs": inputs, "targets": 2 * inputs + 2, "number": np.full(ROWS, number)}


def regression(steepness=1.0, master_weights=True, **settings):
    spec = dict(SPEC, **settings)
    model, recorder = Regression(spec["dtype"], steepness), Recorder()
    learner = gluon_learner.GluonLearner(model, spec, OrderedDict(gamma=np.ones(UNITS), beta=np.ones(UNITS)))
    if not master_weights:
        learner._optimizer.multi_precision = False
    job = {"spec": spec, "model": {"warmup_steps": 1}, "variation": {"watch": None}}
    list(training.train(learner, batches(spec["steps"]), job, recorder, lockstep=None))
    moved = np.concatenate(list(learner.weights().values())).astype("float64") - 1
    return dict(recorder.seen, moved=moved.tolist(), passes=model.passes)


def in_float32(operator, tensors):
    """A stand-in for a GPU's kernel: float16 in and out, and float32 sums."""

    def convert(value):
        if isinstance(value, mx.nd.NDArray):
            assert value.dtype == np.float16, f"{operator.__name__} was given {value.dtype}"
        return value.astype("float32") if isinstance(value, tensors) else value

    def stand_in(*arguments, **options):
        result = operator(*map(convert, arguments), **{key: convert(options[key]) for key in options})
        if operator.__name__ == "RNN":
            return [result[index].astype("float16") for index in range(3)]
        return result.astype("float16")

    return stand_in


def stand_in_for_gpu_kernels():
    for api, tensors in ((mx.nd, mx.nd.NDArray), (mx.sym, mx.sym.Symbol)):
        for name in ("FullyConnected", "batch_dot", "RNN"):
            setattr(api, name, in_float32(getattr(api, name), tensors))
        for name in dir(api.contrib):
            if name.startswith("interleaved_matmul_selfatt"):
                setattr(api.contrib, name, in_float32(getattr(api.contrib, name), tensors))


def workload(**job):
    recorder = Recorder()
    training.run(job, recorder)
    return recorder.seen


if __name__ == "__main__":
    if sys.argv[1] == "workload":
        stand_in_for_gpu_kernels()
    run = {"regression": regression, "workload": workload}[sys.argv[1]]
    json.dump({name: run(**options) for name, options in json.load(sys.stdin).items()}, sys.stdout)
