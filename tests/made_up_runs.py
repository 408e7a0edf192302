"""Recordings that are made up, for testing the verdict with no MXNet."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from repro_kit.compare.noise import Rerun, baseline_from
from repro_kit.compare.verdict import judge
from repro_kit.core.curves import Curve
from repro_kit.core.spec import Spec
from repro_kit.experiment.evidence import Conclusion, Evidence, Pair, ProbeStreams
from repro_kit.experiment.policy import next_step
from repro_kit.record.cost import Lap
from repro_kit.record.ending import Ending
from repro_kit.record.recording import Recording
from repro_kit.record.trace import GRADIENT_NORM, LOSS, Reading, Trace
from repro_kit.worker.sketch import sketch

STEPS = tuple(range(1, 21))
FALLING = tuple(3 - step / 10 for step in STEPS)
VALUES = np.random.RandomState(0).randn(5000)


def off(by, since=1, values=FALLING):
    return [value + by * (step >= since) for step, value in zip(STEPS, values, strict=True)]


def curve(y, role="loss", split="train", digit=None):
    return Curve(tuple(range(1, len(y) + 1)), tuple(y), role, split, (digit,) * len(y) if digit else ())


def workload(loss=FALLING, role="loss", digit=None, spec=None, **norms):
    """A built-in workload's run."""
    curves = {"loss": curve(loss, role, digit=digit)} | {name: curve(y, "norm") for name, y in norms.items()}
    return Recording(spec or Spec("ptb-lm"), "finished", curves, stack={"mxnet_version": "1.6.0"})


def snippet(*values, curves=None, **trace):
    trace = Trace(values=values, **trace)
    return Recording(Spec("s.py"), "finished", curves or {}, trace=trace, stack={"mxnet_version": "1.6.0"})


def training(loss=FALLING, *values, printed=None, gradient=VALUES, first=VALUES, **trace):
    """A script's run that updates one weight."""
    curves = {LOSS: curve(loss, split="update"), GRADIENT_NORM: curve([2.0] * len(loss), "norm", "update")}
    tensors = ((sketch("backward", "fc_weight", gradient),),)
    trace = {"first_weights": (sketch("start", "fc_weight", first),), "tensors": tensors, **trace}
    return snippet(*values, curves=(printed or {}) | curves, updates=len(loss), **trace)


def laps(seconds=0.01, size=lambda step: 20.0, steps=100):
    """A measured run. `seconds` is each step's time, or gives it."""
    taken = accumulate(seconds(step) if callable(seconds) else seconds for step in range(1, steps + 1))
    sizes = [size(step) for step in range(1, steps + 1)]
    measured = zip(taken, sizes, accumulate(sizes, max), strict=True)
    return [Lap(step, *each, 0.0, False) for step, each in enumerate(measured, 1)]


def ended(run, status, *ending, **more):
    return replace(run, status=status, ending=Ending(*ending, **more))


def on(run, release):
    return replace(run, stack={"mxnet_version": release, "identity": release})


def read(*numbers, shape=None, dtype="float32", place="line 8", kind="read", nth=1, step=0):
    return Reading(kind, place, nth, step, tuple(map(float, numbers)), dtype, shape or (len(numbers),))


def printed(text):
    return Reading.of_line("line 3", 1, 0, text)


def baseline(good, *reruns):
    return baseline_from(good, [Rerun(rerun) for rerun in reruns])


def verdict(run, good, *reruns):
    return judge(run, baseline(good, *reruns))


def scripts(run, good, *reruns):
    return Pair(run, baseline(good, *reruns), good, tuple(map(Rerun, reruns)))


def follow(answers, saved=None):
    """What the policy asks for, in order, and what it concludes."""
    evidence, asked = Evidence(saved), []
    while not isinstance(step := next_step(evidence), Conclusion):
        assert step not in asked, "it asks twice"
        asked.append(step)
        if step == ProbeStreams():
            evidence = replace(evidence, streams=answers[step])
        else:
            evidence = replace(evidence, pairs={**evidence.pairs, step: answers[step]})
    return asked, step
