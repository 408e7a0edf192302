"""Real runs that are measured. Their memory is judged, and of their time only the steps are counted."""

import json
from pathlib import Path

import pytest

import repro_kit as kit
from repro_kit.core.spec import Spec
from repro_kit.record.recording import Variation
from repro_kit.runs import spare_memory
from repro_kit.runs.plan import make_plan
from repro_kit.runs.train import train

RELEASE = {"mxnet": "1.0.0.post4", "device": "cpu"}
# A simulated leak: the script itself keeps 1 MB in each step.
LEAKING = """\
import os
import mxnet as mx
kept = []
for step in range(40):
    (mx.nd.ones((4, 4)) + step).wait_to_read()
    if os.environ.get('LEAK') == '1':
        kept.append(b'x' * 2**20)
"""
TWO_TRAINERS = """\
import mxnet as mx
nets = [mx.gluon.nn.Dense(1) for _ in 'ab']
trainers = []
for net in nets:
    net.initialize()
    trainers.append(mx.gluon.Trainer(net.collect_params(), 'sgd'))
for step in range(7):
    for net, trainer in zip(nets, trainers):
        with mx.autograd.record():
            loss = net(mx.nd.ones((2, 3)))
        loss.backward()
        trainer.step(2)
        loss.asnumpy()
"""
WITH_A_CHILD = """\
import subprocess, sys
import mxnet as mx
holding = "import time; kept = b'x' * (80 << 20); time.sleep(1.5)"
subprocess.check_call([sys.executable, '-c', holding])
"""


def script(text):
    Path("s.py").write_text(text)
    return "s.py"


def measured(workload, judge, steps_are, **settings):
    plan = make_plan(Spec(workload, judge=judge, **RELEASE, **settings))
    return train(plan, kit.Listener(), Variation(is_bare=True, laps=steps_are))


@pytest.mark.parametrize(
    ("text", "steps_are", "steps"),
    [(TWO_TRAINERS, "updates", 7), (LEAKING, "waits", 39)],
    ids=["a GAN", "a loop"],
)
def test_steps_are_counted(text, steps_are, steps):
    laps = measured(script(text), "speed", steps_are).laps
    assert [lap.step for lap in laps] == [*range(1, steps + 1), steps] and laps[-1].is_the_end


def test_a_child_process_counts():
    assert measured(script(WITH_A_CHILD), "memory", "waits").laps[-1].peak_mb > 80


def test_a_run_is_ended_before_it_takes_the_last_of_a_simulated_machine(monkeypatch):
    monkeypatch.setattr(spare_memory, "free_and_total", lambda: (0, 1 << 30))
    run = measured(script("import mxnet, time\nkept = b'x' * (300 << 20)\ntime.sleep(60)"), "memory", "waits")
    assert run.ending.how == "too large" and "before it used up" in str(run.ending)


def test_a_simulated_leak_diverges_and_its_report_replays():
    result = kit.run(script(LEAKING), env={"LEAK": "1"}, against="env.LEAK=0", judge="memory", **RELEASE)
    cost = result.to_dict()["cost"]
    assert result.verdict == "diverges" and "keeps growing" in result.finding
    assert cost["growth"]["run"] == pytest.approx(1, rel=0.2) and cost["growth"]["baseline"] < 0.1
    assert "--judge memory" in result.command and list(result.curves) == ["MB above the import"]
    report = kit.write_report(result, out="leak.ipynb")
    assert "s.py takes more memory on MXNet" in Path(report.notebook).read_text()
    again = kit.replay(report.notebook, trust=True)
    assert again.reproduces, again.summary


def test_a_crash_is_still_a_crash():
    text = LEAKING + "assert os.environ['LEAK'] == '0'"
    result = kit.run(script(text), env={"LEAK": "1"}, against="env.LEAK=0", judge="speed", **RELEASE)
    assert result.verdict == "crashes" and "speed was not measured" in result.reason


def test_a_baseline_from_another_machine_is_refused_for_speed():
    kit.save_baseline(script(LEAKING), out="good.json", **RELEASE)
    stored = json.loads(Path("good.json").read_text())
    stored["machine"]["cpu"] = "another processor"
    Path("other.json").write_text(json.dumps(stored))
    result = kit.run("s.py", baseline="other.json", judge="speed", **RELEASE)
    assert result.verdict == "cannot-tell" and "another machine (cpu another processor)" in result.finding


@pytest.mark.real_faults
def test_bisect_finds_where_the_real_leak_came():
    script = kit.cases()["grows_with_shapes"].script
    found = kit.bisect(script, good="mxnet=1.5.0", bad="mxnet=1.9.1", judge="memory", device="cpu")
    assert (found.last_good, found.first_bad) == ("1.6.0", "1.7.0.post2")


@pytest.mark.real_faults
def test_the_real_leak_ends_in_its_operator_its_release_and_a_switch():
    case = kit.cases()["grows_with_shapes"]
    sides = {"mxnet": case.shown_bad, "against": {"mxnet": case.shown_good}}
    found = kit.explain(case.script, judge=case.judge, device="cpu", **sides)
    assert (found.operators, found.line) == (["Convolution"], "train.py:8")
    assert found.workaround == "--env MXNET_MKLDNN_CACHE_NUM=16" and "mx.nd.Convolution" in found.reproducer
    assert "1.7.0" in found.to_dict()["answer"]["release"]
