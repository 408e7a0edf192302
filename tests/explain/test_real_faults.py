"""explain on real faults of MXNet and GluonNLP.

The search for the nearest good release installs other builds, so the quick tests stop short of it.
"""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from support import CASES, ROOT, kit_json

import repro_kit
from repro_kit.core.events import Listener
from repro_kit.core.workloads import WORKLOADS
from repro_kit.investigate.explain.causes.diagnosis import diagnose_one_stack, diagnose_two_sides
from repro_kit.investigate.explain.explanation import explanation_of
from repro_kit.investigate.explain.findings import GraphDivergence, NothingChecked, ReplaysAgree, fault_of
from repro_kit.investigate.explain.reproducer import write_reproducer
from repro_kit.investigate.explain.session import open_session
from repro_kit.investigate.explain.tape_format import HigherOrderEntry
from repro_kit.operators.codegen import GeneratedCode
from repro_kit.operators.oracles import Aborts, Oracle
from repro_kit.operators.replay import ABORTED, Failure
from repro_kit.runs.plan import make_plan, stack_plan
from tools import score_explanations

HERE, REPRODUCERS = Path(__file__).parent, ROOT / "tests" / "reproducers"


@contextmanager
def session_for(script, bad, good=None):
    plans = [v and make_plan(repro_kit.Spec(str(script), mxnet=v, device="cpu")) for v in (bad, good)]
    with open_session(*plans, Listener()) as session:
        yield session


def cause_in(session):
    diagnose = diagnose_two_sides if "good" in session.sides else diagnose_one_stack
    return diagnose(session, session.tapes(list(session.sides)))


def explained_in(session):
    cause = cause_in(session)
    return cause, explanation_of(cause, write_reproducer(fault_of(cause), session), session.specs)


def error_of(code, release):
    stack = stack_plan({"mxnet": release}).stack(Listener())
    done = subprocess.run([stack.python, "-c", code], env=stack.environment(), capture_output=True, text=True)
    return done.stderr if done.returncode else ""


@pytest.mark.real_faults
def test_a_report_holds_the_reproducer_and_the_variable_that_heals_the_run():
    script = CASES / "mkldnn_predict_mode" / "train.py"
    sides = ("--mxnet", "1.9.1", "--against", "mxnet=1.6.0", "--device", "cpu", "--steps", "3")
    code, made = kit_json("report", script, *sides, "--explain", "--out", "bug.ipynb")
    (found,) = made["findings"]
    assert (code, found["wrong"], found["phase"], found["operators"]) == (0, "run", "backward", ["Pooling"])
    assert found["workaround"] == "--env MXNET_MKLDNN_ENABLED=0" and "finite differences" in found["values"]
    lines = found["reproducer"]
    assert lines in Path("bug.md").read_text().partition("## To Reproduce")[2]
    assert any(
        lines in "".join(cell["source"]) for cell in json.loads(Path("bug.ipynb").read_text())["cells"]
    )
    assert lines.count("\n") <= 40 and "AssertionError" in error_of(lines, "1.9.1")


@pytest.mark.real_faults
def test_the_side_given_as_good_is_blamed_when_it_is_the_wrong_one():
    script = CASES / "nag_runs_as_sgd" / "train.py"
    sides = ("--mxnet", "1.5.0", "--against", "mxnet=1.0.0.post4", "--device", "cpu", "--steps", "3")
    code, found = kit_json("explain", script, *sides, "--out", "bug.py")
    assert (code, found["wrong"], found["phase"], found["operators"]) == (0, "good", "update", ["NAG"])
    assert found["workaround"] is None  # its flags would be for the run
    assert found["answer"]["workaround"].startswith("On MXNet 1.0.0: move to MXNet 1.")
    assert "NAG(learning_rate=0.1, momentum=0.9)" in found["reproducer"]
    assert found["values"]["NumPy"] == [0.905]
    assert Path("bug.py").read_text().startswith(found["reproducer"])


def test_one_stack_shows_a_fault_that_every_release_has_even_after_a_trial_aborts():
    with session_for(REPRODUCERS / "prod_zero_gradient" / "script.py", "1.9.1") as session:
        replayer = session.sides["run"].replayer
        replayer.start(GeneratedCode("import os; os.abort()", {}), {})
        assert replayer.finish().failure == ABORTED
        replayer.start(GeneratedCode("raise ValueError('caf\u00e9')", {}), {})
        assert replayer.finish().failure == Failure("raised", "ValueError", "ValueError: caf\u00e9")
        fault, found = explained_in(session)
    assert (found.wrong, found.phase, found.operators) == ("run", "backward", ["prod"])
    evidence = fault.smallest.evidence
    assert (
        evidence.oracle is Oracle.GRADCHECK and np.isnan(evidence.answers["run"]).any() and found.reproducer
    )
    assert not session.folder.exists()


def test_an_abort_before_any_backward_pass_is_traced_to_its_operator():
    with session_for(HERE / "integer_division.py", "1.6.0") as session:
        fault, found = explained_in(session)
    assert (found.wrong, found.operators, found.line) == ("run", ["broadcast_div"], "integer_division.py:8")
    assert fault.smallest.evidence.reason == Aborts() and "int32" in found.reproducer


@pytest.mark.parametrize("mxnet", ["1.6.0", "1.9.1"])
def test_an_error_that_the_tape_meets_first_still_counts_against_the_run(mxnet):
    with session_for(HERE / "cumsum_last_axis.py", mxnet) as session:
        cause = cause_in(session)
    assert isinstance(cause, NothingChecked) and cause.unfinished.status == "crashed"
    assert (cause.raising.name, cause.raising.block) == ("cumsum", "Net")


@pytest.mark.real_faults
def test_imperative_numpy_is_taped_on_mxnet_2():
    Path("script.py").write_text(
        "import mxnet as mx\n"
        "x = mx.np.array([1.5, 2.5])\n"
        "x += 1\n"
        "x.attach_grad()\n"
        "with mx.autograd.record():\n"
        "    y = mx.np.repeat(mx.np.tanh(x), 2, axis=0)\n"
        "y.backward()\n"
    )
    with session_for("script.py", "2.0.0b1") as session:
        _, found = explained_in(session)
    assert (found.wrong, found.operators, found.line) == ("run", ["repeats"], "script.py:6")
    assert "AssertionError" in error_of(found.reproducer, "2.0.0b1")


@pytest.mark.real_faults
def test_a_difference_in_a_second_gradient_is_not_put_outside_the_operators():
    Path("script.py").write_text(
        "import mxnet as mx\n"
        "x = mx.nd.array([0.5, 1.5])\n"
        "x.attach_grad()\n"
        "with mx.autograd.record():\n"
        "    (slope,) = mx.autograd.grad(mx.nd.log(x), [x], mx.nd.array([2, 3]), create_graph=True)\n"
        "slope.backward()\n"
        "print(x.grad)\n"
    )
    with session_for("script.py", "1.5.0", "1.6.0") as session:
        cause = cause_in(session)
    assert isinstance(cause, ReplaysAgree) and cause.left_out == [HigherOrderEntry()]


@pytest.mark.real_faults
def test_an_intended_change_blames_nobody_and_names_its_block():
    with session_for(CASES / "kldiv_sum" / "train.py", "1.9.1", "1.6.0") as session:
        cause, found = explained_in(session)
    assert isinstance(cause, GraphDivergence)
    assert (found.wrong, found.operators, found.block) == (None, ["sum", "mean"], "KLDivLoss")
    assert found.line.startswith("train.py:") and "mx.gluon.loss.KLDivLoss(" in found.reproducer


def test_kinks_and_ties_raise_no_alarm():
    found = repro_kit.explain(str(HERE / "kinks_and_ties.py"), mxnet="1.9.1", device="cpu")
    assert (found.wrong, found.operators, found.reproducer, found.exit_code()) == ("neither", (), None, 0)


@pytest.mark.parametrize("good", [None, "1.6.0"])
def test_a_gradient_that_is_nearly_all_rounding_names_no_operator(good):
    with session_for(HERE / "cancelling_gradient.py", "1.9.1", good) as session:
        assert fault_of(cause_in(session)) is None


@pytest.mark.real_faults
@pytest.mark.parametrize("case", list(score_explanations.known_cases()), ids=lambda case: case.name)
def test_each_known_case_ends_in_its_operator_and_blames_the_wrong_side(case):
    score = score_explanations.score(case)
    assert score.is_right, score.row()


@pytest.mark.real_faults
def test_a_fault_outside_the_scored_cases_is_found_behind_dropout_and_accumulation():
    script = str(HERE / "batch_norm_accumulates.py")
    found = repro_kit.explain(script, mxnet="1.6.0", against="mxnet=1.9.1", device="cpu")
    assert (found.wrong, found.operators, found.workaround) == ("run", ["BatchNorm"], "--mxnet 1.7.0.post2")
    assert found.answer.release == "Fixed in MXNet 1.7.0."
    assert '.attach_grad("add")' in found.reproducer and not error_of(found.reproducer, "1.9.1")


@pytest.mark.real_faults
@pytest.mark.parametrize("workload", WORKLOADS)
def test_no_workload_raises_an_alarm(workload):
    assert repro_kit.explain(workload, device="cpu").wrong == "neither"


@pytest.mark.real_faults
def test_gluonnlps_attention_is_another_graph_and_the_fixed_release_is_the_workaround():
    found = repro_kit.explain("bert-pretrain", mxnet="1.6.0", gluonnlp="0.9.1", device="cpu")
    assert (found.operators, found.block) == (["Concat", "stack"], "DotProductSelfAttentionCell")
    assert found.line.startswith("gluonnlp/model/bert.py:") and found.reproducer is None
    assert (found.wrong, found.workaround) == (None, "--gluonnlp 0.10.0")
    answer = found.answer
    assert "`DotProductSelfAttentionCell`, the bias of `FullyConnected` comes from `Concat`" in answer.cause
    assert answer.release == "Fixed in GluonNLP 0.10.0." and answer.workaround.startswith(
        "Move to GluonNLP 0.10.0 (`pip install gluonnlp==0.10.0`)."
    )
    assert answer.wrong.startswith("GluonNLP 0.9.1. The bug is GluonNLP's")
    assert "F.concat(" in found.summary and "F.stack(" in found.summary
