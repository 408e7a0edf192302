"""The whole of explain on a cause in Python: real ones, and some that are simulated in a copy of a release."""

import os
import shlex
import signal
import subprocess
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import CASES, KIT, eventually, kit, kit_json, source_tree, workers_of

import repro_kit
from repro_kit.core.errors import Stopped
from repro_kit.investigate.answer import LABELS
from repro_kit.investigate.explain import partial
from tools import score_causes

SCORES = "import mxnet as mx\nfrom mxnet import scores\nprint(scores.total(mx.nd.array([1, 2])).asnumpy())\n"
SUM, MEAN = "def total(x):\n    return x.sum()\n", "def total(x):\n    return x.mean()\n"
SIDES = ("--mxnet", "./bad", "--against", "mxnet=./good", "--device", "cpu")


def simulated(bad, good):
    """Two builds that differ in one more module."""
    Path("train.py").write_text(SCORES)
    for name, code in (("bad", bad), ("good", good)):
        (source_tree(Path(name)) / "python" / "mxnet" / "scores.py").write_text(code)


def test_the_terminal_gives_the_function_its_diff_and_a_patch_that_works_as_printed():
    simulated(MEAN, SUM)
    done = kit("explain", "train.py", *SIDES)
    assert done.returncode == 0 and "`total`, in mxnet/scores.py, differs between" in done.stdout
    assert "-    return x.mean()\n+    return x.sum()" in done.stdout
    assert "train.py:3 (`print(" in done.stdout and "Which is wrong  Not known" in done.stdout
    patch = done.stdout.partition("The workaround, as code:\n")[2].partition("{})\n")
    Path("train.py").write_text(SCORES.replace("mx\n", f"mx\n{patch[0]}{patch[1]}", 1))
    assert kit_json("run", "train.py", *SIDES)[1]["verdict"] == "matches"


@pytest.mark.real_faults
def test_a_function_that_only_avoids_the_fault_is_a_lead_with_a_patch():
    """What is made at import stands in for a kernel here, since no exchange reaches it."""
    made = "def _made(factor):\n    return lambda x: x.sum() * factor\nglobals().update(kernel=_made({}))\n"
    simulated(made.format(2) + "def total(x):\n    return kernel(x)\n", made.format(1) + SUM)
    found = repro_kit.explain("train.py", mxnet="./bad", against="mxnet=./good", device="cpu")
    assert (found.functions, found.leads) == ((), ["total"]) and "x.sum()" in found.patch
    assert "A lead, and not the cause: `total`" in found.answer.cause


@pytest.mark.real_faults
def test_where_no_exchange_cures_the_deepest_changed_function_of_the_traceback_is_a_lead():
    code = (
        "globals().update(LIMIT={})\n"
        "def total(x):\n    return _checked(x){}\n"
        "def _checked(x):\n    assert x.size < LIMIT{}\n    return x\n"
    )
    simulated(code.format(0, "", ""), code.format(9, " + 0", ", x"))
    code, found = kit_json("explain", "train.py", *SIDES)
    assert (code, found["functions"], found["leads"], found["patch"]) == (
        125,
        [],
        ["_checked", "total"],
        None,
    )
    assert "A lead, and not a finding: `_checked` is the deepest" in found["answer"]["cause"]
    assert found["line"] == "train.py:3" and "+    assert x.size < LIMIT, x" in found["diff"]


@pytest.mark.real_faults
@pytest.mark.parametrize(("values", "wrong"), [("1, 2", "run"), ("1, float('nan')", None)])
def test_a_nan_is_wrong_only_where_it_comes_from_finite_values(values, wrong):
    simulated("def total(x):\n    return (x - x) / (x - x)\n", "def total(x):\n    return x == x\n")
    Path("train.py").write_text(SCORES.replace("1, 2", values))
    found = repro_kit.explain("train.py", mxnet="./bad", against="mxnet=./good", device="cpu")
    assert (found.functions, found.wrong) == (["total"], wrong)


class Impatient(repro_kit.Listener):
    def found(self, so_far):
        if so_far["leads"]:
            self.stop()


def test_stop_gives_what_has_been_found_so_far():
    simulated(MEAN, SUM)
    with pytest.raises(Stopped) as stopped:
        repro_kit.explain(
            "train.py", mxnet="./bad", against="mxnet=./good", device="cpu", listener=Impatient()
        )
    found = stopped.value.so_far
    assert found.is_partial and (found.functions, found.leads) == ((), ["total"])
    assert found.answer.release == "Not reached, since it was stopped." and len(found.answer.rows()) == len(
        LABELS
    )


def test_the_timeout_ends_the_search_with_a_partial_answer(monkeypatch):
    """By a clock on which an hour passes between any two looks."""
    monkeypatch.setattr(partial, "time", SimpleNamespace(monotonic=count(step=3600).__next__))
    simulated(MEAN, SUM)
    found = repro_kit.explain("train.py", mxnet="./bad", against="mxnet=./good", device="cpu", timeout=500)
    assert (found.exit_code(), found.verdict, found.to_dict()["partial"]) == (125, "diverges", True)
    assert found.answer.line.startswith("Not reached, since its 500 s ran out; raise --timeout")


SLOW = "import os, time\nimport mxnet as mx\nprint(mx.nd.ones(1) * int(os.environ['SIDE']))\ntime.sleep(4)\n"
SLOW_SIDES = ("--mxnet", "1.0.0.post4", "--env", "SIDE=1", "--against", "env.SIDE=2", "--device", "cpu")


@pytest.mark.full
def test_ctrl_c_prints_the_partial_answer_and_leaves_no_process():
    Path("train.py").write_text(SLOW)
    command = [*KIT, "explain", "train.py", *SLOW_SIDES, "--verbose", "--env", f"MARK_{os.getpid()}=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Recording the operators"))
        process.send_signal(signal.SIGINT)
        printed = process.stdout.read()
    assert process.returncode == 130 and "What differs" in printed and "since it was stopped" in printed
    eventually(lambda: not workers_of(f"MARK_{os.getpid()}"))


@pytest.mark.real_faults
@pytest.mark.parametrize("case", list(score_causes.known_causes()), ids=lambda case: case.name)
def test_each_known_cause_is_named_and_no_right_side_is_blamed(case):
    score = score_causes.score_cause(case)
    assert score.is_right, score.row()


@pytest.mark.real_faults
def test_a_kernels_fault_names_no_function_and_its_workaround_works_as_printed():
    """The baseline never reads the switch, which the kit cannot know beforehand of a build of one's own."""
    source_tree(Path("good"), "1.5.0")
    script = CASES / "mkldnn_predict_mode" / "train.py"
    command = (script, "--mxnet", "1.9.1", "--against", "mxnet=./good", "--device", "cpu", "--steps", "3")
    _, found = kit_json("explain", *command)
    assert (found["operators"], found["functions"], found["leads"]) == (["Pooling"], [], [])
    assert found["workaround"].startswith("--env MXNET_MKLDNN_ENABLED=0 --against")
    assert kit_json("run", *command, *shlex.split(found["workaround"]))[1]["verdict"] == "matches"
