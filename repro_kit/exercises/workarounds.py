"""Lessons 3 and 6: the student's function goes into a script of the gallery, which then trains on the faulty release.

It must train as the script does on a healthy release with the function that it replaces.
"""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from repro_kit.compare.curve_gaps import first_outside, lay_over
from repro_kit.compare.noise import baseline_from
from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.exercises.feedback import NotYet
from repro_kit.gallery.cases import cases
from repro_kit.io import paths
from repro_kit.io.storage import json_hash, write_atomically
from repro_kit.record.recording import Recording
from repro_kit.runs.plan import make_plan
from repro_kit.runs.train import train


@dataclass(frozen=True)
class _Task:
    case: str
    faulty: str  # a release
    healthy: str
    line: str  # of the case's script
    calling: str  # takes that line's place, and calls `work`
    original: str  # a `work` that changes nothing
    metrics: dict[str, str]  # that must stay the same, each with its name in words


_VALIDATION = _Task(
    "static_alloc_validation",
    faulty="1.5.0",
    healthy="1.6.0",
    line='print("mean validation output %.4f" % nd.mean(net(x_val)).asscalar())',
    calling="""\
print("step %d val_loss=%.7f" % (step, nd.mean(nd.square(work(net, x_val))).asscalar()))
        assert net._active and dict(net._flags).get("static_alloc"), "training goes on without static_alloc"\
""",
    original="work = lambda net, x_val: net(x_val)",
    metrics={"loss": "training loss", "val_loss": "validation output"},
)
_PRELU = _Task(
    "prelu_hybridize",
    faulty="1.9.1",
    healthy="1.5.0",
    line="net.add(nn.PReLU())",
    calling="""\
class PReLU(nn.PReLU):
        def hybrid_forward(self, F, x, alpha):
            return work(F, x, alpha)
    net.add(PReLU())\
""",
    original='work = lambda F, data, gamma: F.LeakyReLU(data, gamma, act_type="prelu")',
    metrics={"loss": "loss"},
)


def check_validation(listener: Listener, validate: Callable[..., object]) -> str:
    return (
        f"{_check(_VALIDATION, validate, listener)} It still validates, and still trains with static_alloc."
    )


def check_prelu(listener: Listener, prelu: Callable[..., object]) -> str:
    return f"{_check(_PRELU, prelu, listener)} It is still hybridized, and its slope is still learned."


def _check(task: _Task, function: Callable[..., object], listener: Listener) -> str:
    run = _trained(task, _source_of(function), task.faulty, listener)
    if run.status != "finished":
        why = run.ending.detail if run.ending.how in ("raised", "lacked") else run.ending
        raise NotYet(f"With your function, the script fails on MXNet {task.faulty}: {why}")
    healthy = _trained(task, task.original, task.healthy, listener)
    if healthy.status != "finished":
        raise KitError(f"Your function cannot be checked, since the baseline did not run: {healthy.ending}.")
    baseline = baseline_from(healthy)
    points = [point for name in task.metrics for point in lay_over(name, run.curves[name], baseline)]
    if wrong := first_outside(points):
        clue = " That is before any update." if wrong.step == points[0].step else ""
        raise NotYet(
            f"The {task.metrics[wrong.metric]} first goes wrong at step {wrong.step:g}: it is {wrong.value:.6g} "
            f"on MXNet {task.faulty} with your function, and {wrong.expected:.6g} on MXNet {task.healthy} "
            f"without.{clue}"
        )
    return f"With your function, MXNet {task.faulty} trains as {task.healthy} does, at every step."


def _source_of(function: Callable[..., object]) -> str:
    """It runs in another Python, where only its text can go."""
    if not inspect.isfunction(function) or not function.__name__.isidentifier():
        raise NotYet("Hand in a function that is written with def.")
    try:
        source = textwrap.dedent(inspect.getsource(function))
    except OSError:
        raise NotYet(
            "Your function's code cannot be found. Write it in a notebook's cell or in a file."
        ) from None
    return f"{source}\nwork = {function.__name__}"


def _trained(task: _Task, work: str, release: str, listener: Listener) -> Recording:
    script = cases()[task.case].source.replace(task.line, task.calling)
    code = f"import mxnet as mx\n\n{work}\n\n{script}"
    file = paths.home() / "snippets" / json_hash(code)[:12] / "exercise.py"
    if not file.is_file():
        write_atomically(file, code)
    return train(make_plan(Spec(str(file), mxnet=release, device="cpu")), listener, cached=True)
