"""The first NaN on one release: where it arises, whose fault it is, and where there is none to report."""

from pathlib import Path

import pytest

import repro_kit
from repro_kit.charts.investigation import investigation_chart
from repro_kit.core.events import Listener
from repro_kit.investigate.explain.causes.nonfinite.search import first_nan
from repro_kit.investigate.explain.findings import Blame, CameIn
from repro_kit.investigate.explain.session import open_session
from repro_kit.runs.plan import make_plan

SCRIPT = Path(__file__).with_name("goes_nan.py")
LINEAR = """import mxnet as mx, numpy as np
net = mx.gluon.nn.Dense(1, in_units=2)
net.initialize()
trainer = mx.gluon.Trainer(net.collect_params(), {optimizer})
x = mx.nd.array({data})
for step in range(40):
    with mx.autograd.record():
        loss = (net(x) - 1) ** 2 * {scale}
    loss.backward()
    if np.isfinite(net.weight.grad().asnumpy()).all() or not {skips}:
        trainer.step(1)
"""


def line_of(mark):
    lines = SCRIPT.read_text().splitlines()
    return next(f"goes_nan.py:{at}" for at, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))


def explained(script, *arguments):
    return repro_kit.explain(str(script), mxnet="1.9.1", device="cpu", args=arguments or None)


def linear(optimizer="'sgd'", data="[[1, 2]]", scale="1", skips=False):
    Path("train.py").write_text(LINEAR.format(optimizer=optimizer, data=data, scale=scale, skips=skips))
    return explained("train.py")


@pytest.mark.parametrize(
    "way", ["hybridized", *(pytest.param(way, marks=pytest.mark.full) for way in ("imperative", "module"))]
)
def test_a_late_nan_in_a_gradient_is_found_behind_a_mask_and_no_pass_is_kept_for_it(way):
    plan = make_plan(repro_kit.Spec(str(SCRIPT), mxnet="1.9.1", device="cpu", args=(way, "sqrt")))
    with open_session(plan, None, Listener()) as session:
        tape = session.tapes(["run"])["run"]
        before = set(session.folder.glob("tmp*/*.npz"))
        found = first_nan(session, "run", tape)
        assert len(set(session.folder.glob("tmp*/*.npz")) - before) <= 3
    assert (found.update, found.operator.name, found.phase, found.line) == (
        231,
        "sqrt",
        "backward",
        line_of("sqrt"),
    )
    assert found.source.blame is Blame.NO_DERIVATIVE and found.source.inputs[0].lowest == 0
    assert (found.nan_maker.operator.name, found.clears_mxnet) == ("square", True)


def test_a_mask_of_minus_infinity_raises_no_alarm():
    found = explained(SCRIPT, "hybridized", "nothing")
    assert (found.wrong, found.operators, found.update) == ("neither", (), None)
    assert "NaN" not in found.summary and "softmax" not in found.answer.cause


@pytest.mark.full
@pytest.mark.parametrize(("trouble", "operators"), [("data", []), ("row", ["softmax"])])
def test_what_comes_in_with_a_late_batch_is_said_to(trouble, operators):
    found = explained(SCRIPT, "imperative", trouble)
    assert (found.wrong, found.operators, found.update) == ("neither", operators, 231)
    assert f"came in with the data, in an array that is filled at {line_of('data')}." in found.answer.cause


@pytest.mark.real_faults
def test_a_late_nan_of_mxnets_own_gets_a_reproducer():
    found = explained(SCRIPT, "hybridized", "prod")
    assert (found.wrong, found.operators, found.update, found.line) == ("run", ["prod"], 231, line_of("prod"))
    assert "mx.nd.prod(" in found.reproducer and "ranges from 0 to" in found.answer.cause


def test_weights_that_explode_are_charted_and_are_the_models_fault():
    found = linear(optimizer="'sgd', {'learning_rate': 10}")
    assert (found.wrong, found.line, found.exit_code()) == ("neither", "train.py:8", 0)
    assert "the norm of the weights had grown" in found.answer.cause
    points = [each for data in investigation_chart(found.to_dict())["datasets"].values() for each in data]
    norms = [each["norm"] for each in points if each.get("of") == "weights"]
    assert norms == sorted(norms) and len(norms) == found.update and norms[-1] > 1e15


def test_a_nan_that_an_update_makes_is_put_down_to_it():
    found = linear(optimizer="'adam', {'epsilon': 0}", data="[[0, 2]]")
    assert (found.operators, found.phase, found.update, found.line) == (
        ["adam_update"],
        "update",
        1,
        "train.py:11",
    )
    assert found.wrong == "neither" and investigation_chart(found.to_dict()) is None


def test_an_overflow_whose_update_the_script_skips_raises_no_alarm():
    found = linear(scale="(3e38 if step == 3 else 1)", skips=True)
    assert (found.wrong, found.operators) == ("neither", ()) and "infinit" not in found.summary


@pytest.mark.full
def test_a_nan_from_a_file_is_not_put_down_to_the_operator_that_first_takes_it():
    Path("data.csv").write_text("1,2\n3,nan\n")
    Path("train.py").write_text(
        "import mxnet as mx\n"
        "for batch in mx.io.CSVIter(data_csv='data.csv', data_shape=(2,), batch_size=1):\n"
        "    print(mx.nd.log(batch.data[0]))\n"
    )
    with open_session(
        make_plan(repro_kit.Spec("train.py", mxnet="1.9.1", device="cpu")), None, Listener()
    ) as session:
        found = first_nan(session, "run", session.tapes(["run"])["run"])
    assert found.source == CameIn("unseen", "train.py:3", is_nan=True) and found.is_harmless
