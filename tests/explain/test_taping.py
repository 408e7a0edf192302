"""explain on healthy scripts: the tape disturbs nothing, reads what is there, and says what it missed."""

from pathlib import Path

import numpy as np

import repro_kit
from repro_kit.core.events import Listener
from repro_kit.investigate.explain.tape import record_tape
from repro_kit.io.temporary import temporary_folder
from repro_kit.runs.plan import make_plan

HERE = Path(__file__).parent


def tape_of_the_script():
    """Its arrays are gone."""
    plan = make_plan(repro_kit.Spec("script.py", mxnet="1.9.1", device="cpu"))
    with temporary_folder() as folder:
        return record_tape(plan, None, folder, Listener())


def explained(script):
    return repro_kit.explain(str(script), mxnet="1.9.1", device="cpu")


def test_a_gradient_in_float16_is_not_blamed_and_is_named_as_unchecked():
    found = explained(HERE / "half_precision_batchnorm.py")
    assert found.wrong == "neither"
    assert "the gradient of BatchNorm in float16" in found.answer.cause


def test_sparse_arrays_and_updates_that_no_replay_has_are_named_as_unchecked():
    Path("script.py").write_text(
        "import mxnet as mx\n"
        "table = mx.gluon.nn.Embedding(10, 3, sparse_grad=True)\n"
        "table.initialize()\n"
        "with mx.autograd.record():\n"
        "    rows = table(mx.nd.array([1, 2]))\n"
        "rows.backward()\n"
        "mx.gluon.Trainer(table.collect_params(), 'adam').step(1)\n"
        "half = mx.nd.ones(3, dtype='float16')\n"
        "mx.optimizer.SGD().update(0, half, half * 2, None)\n"
        "print(mx.nd.gammaln(mx.nd.array([1.5])), mx.nd.sin(mx.nd.array([1.5])))\n"
    )
    cause = explained("script.py").answer.cause
    for words in (
        "gradient of Embedding on sparse",
        "update of Adam on sparse",
        "SGD in float16",
        "gammaln",
    ):
        assert cause.count(words) == 1
    assert "sin" not in cause and cause.count("Embedding") == 1


def test_a_thread_with_none_of_the_users_code_is_recorded_under_the_line_that_waits_for_it():
    Path("script.py").write_text(
        "import mxnet as mx\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "block, x = mx.gluon.nn.LeakyReLU(0.1), mx.nd.ones(2)\n"
        "with mx.autograd.record():\n"
        "    ThreadPoolExecutor().submit(block, x).result()\n"
    )
    (call,) = tape_of_the_script().of("value")  # the thread does not record
    (operator,) = call.entry.graph.operators
    assert (operator.own_line, operator.block) == ("script.py:5", "LeakyReLU")
    assert operator.line.startswith("mxnet/gluon/nn/activations.py:")


def test_a_recorded_run_still_has_the_arrays_that_its_script_reads():
    Path("script.py").write_text("import mxnet as mx\nprint(mx.nd.log(mx.nd.array([-1, 1])))\n")
    tape = tape_of_the_script()
    assert [each.place for each in tape.run.trace.values if each.kind == "read"] == ["line 2"]
    assert [(each.kind, each.line) for each in tape.symptoms] == [("read", "script.py:2")]


def test_settings_in_an_unusual_spelling_are_checked_and_not_blamed():
    found = explained(HERE / "clipping_turned_off.py")
    assert found.wrong == "neither" and "could not check" not in found.summary


def test_what_the_tape_fails_to_read_is_named_and_the_script_goes_on():
    Path("script.py").write_text(
        "import mxnet as mx\n"
        "class Unprintable(float):\n"
        "    def __repr__(self):\n"
        "        raise RuntimeError('no repr')\n"
        "mx.gluon.loss.L2Loss(weight=Unprintable(1))\n"
        "wide = mx.nd.sparse.csr_matrix(([1.0], [7], [0, 1]), shape=(1, 10**9))\n"
        "assert (wide * 2).data.asscalar() == 2\n"
        "print(mx.nd.sin(mx.nd.array([1, 2])))\n"
    )
    found = explained("script.py")
    assert found.wrong == "neither"
    assert "one of Gluon's blocks that the kit failed to read (RuntimeError: no repr)" in found.summary
    assert "is too large to copy" in found.summary


def test_a_weight_is_read_only_once_the_deconvolution_has_finished_with_it():
    Path("script.py").write_text(
        "import mxnet as mx, numpy as np\n"
        "weight = mx.nd.array(np.arange(32 * 16 * 16).reshape(32, 16, 4, 4))\n"
        "x = mx.nd.ones((8, 32, 16, 16))\n"
        "x.attach_grad()\n"
        "for _ in range(10):\n"
        "    with mx.autograd.record():\n"
        "        y = mx.nd.Deconvolution(x, weight, kernel=(4, 4), num_filter=16)\n"
        "    mx.autograd.grad(y, [x])\n"
    )
    plan = make_plan(repro_kit.Spec("script.py", mxnet="1.9.1", device="cpu"))
    with temporary_folder() as folder:
        graphs = [each.graph() for each in record_tape(plan, None, folder, Listener()).of("gradient")]
    weights = [graph.leaves[graph.operators[0].inputs[1]].values.ravel() for graph in graphs]
    assert np.array_equal(weights, [np.arange(32 * 16 * 16)] * 10)
