"""Users' own scripts. Faults that a script plants in itself are simulated; the gallery's are real."""

import shutil
import subprocess
import sys
import textwrap
import zipfile

import pytest
from support import CASES, ROOT, kit_json, trained

import repro_kit
from repro_kit.ui.display import bundle

TEMPLATE = """
import os, sys
import mxnet as mx
import numpy as np
x, y = mx.nd.array(np.random.randn(32, 4)), mx.nd.array(np.random.randn(32, 1))
net = mx.gluon.nn.Dense(1, in_units=4)
net.initialize()
net.weight.set_data(mx.nd.array(np.random.randn(1, 4)))
{setup}
trainer = mx.gluon.Trainer(net.collect_params(), "sgd", dict(learning_rate=0.05))
for step in range({steps}):
    with mx.autograd.record():
        loss = mx.nd.mean(mx.nd.square(net(x) - y))
    loss.backward()
    {update}
    value = float(loss.asscalar())
    {show}
"""


@pytest.fixture
def judged(tmp_path):
    def judge(
        setup="",
        show='print("step %d loss=%.7f" % (step, value))',
        update="trainer.step(1)",
        length=12,
        **settings,
    ):
        (tmp_path / "my train.py").write_text(
            TEMPLATE.format(setup=textwrap.dedent(setup), show=show, update=update, steps=length)
        )
        defaults = {
            "mxnet": "1.0.0.post4",
            "device": "cpu",
            "env": {"SIDE": "run"},
            "against": "env.SIDE=good",
        }
        return repro_kit.run("my train.py", **(defaults | settings))

    return judge


@pytest.mark.parametrize(
    ("mxnet", "code", "verdict", "first_step"),
    [("1.5.0", 1, "diverges", 1), ("1.9.1", 0, "matches", None), ("1.0.0.post4", 125, "cannot-tell", None)],
)
def test_a_real_regression(mxnet, code, verdict, first_step):
    exit_code, found = kit_json(
        "run",
        CASES / "gelu_gradient/train.py",
        "--mxnet",
        mxnet,
        "--against",
        "mxnet=1.6.0",
        "--device",
        "cpu",
    )
    assert (exit_code, found["verdict"], found["first_step"]) == (code, verdict, first_step)
    assert (found["curves"].get("loss", [0, 0])[1] == "nan") == (verdict == "diverges")


def test_a_script_is_seeded_and_gets_its_arguments_and_its_neighbours(judged, tmp_path):
    (tmp_path / "main.py").write_text("RATE = 2")  # the worker has a module of this name too
    setup = """
        import main, random
        assert __name__ == "__main__" and sys.argv[1:] == ["--rate", "a b"]
        y = y * main.RATE * random.random()
    """
    before = judged(setup, args=["--rate", "a b"])
    assert (
        before.verdict == "matches" and "identical" in before.reason and "not measured" not in before.reason
    )
    (tmp_path / "main.py").write_text("RATE = 3.0")
    after = judged(setup, args=["--rate", "a b"])
    assert after.verdict == "matches" and after.baseline != before.baseline


def test_a_script_that_differs_from_itself_is_never_said_to_diverge(judged):
    result = judged("y = y + int.from_bytes(os.urandom(4), 'big') / 2**32")
    assert result.verdict == "cannot-tell" and "differs from itself" in result.reason


def test_dropout_from_another_random_stream_is_not_a_divergence(judged):
    result = judged("x = mx.nd.Dropout(x, p=0.5, mode='always')", mxnet="mkl-1.5.0", against="mxnet=1.5.0")
    assert result.verdict == "cannot-tell" and "other random numbers" in result.reason


MODULE = """
import logging, sys
import mxnet as mx
import numpy as np
logging.basicConfig(level=logging.INFO)
x = np.random.randn(400, 10)
net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.Variable("data"), num_hidden=2, name="fc"), name="softmax")
mx.mod.Module(net).fit(
    mx.io.NDArrayIter(x, x[:, 0] > 0, 20, shuffle="shuffle" in sys.argv),
    eval_metric="ce",
    optimizer=sys.argv[1],
    optimizer_params=dict(learning_rate=0.1, momentum=0.9),
    initializer=mx.init.Zero(),
    num_epoch=3,
    batch_end_callback=mx.callback.Speedometer(20, 5),
)
"""


@pytest.mark.parametrize(
    ("mxnet", "good", "args", "verdict", "words"),
    [
        ("1.0.0.post4", "1.5.0", ["sgd"], "matches", "cross-entropy"),
        ("1.0.0.post4", "1.5.0", ["nag"], "diverges", "cross-entropy"),
        ("1.0.0.post4", "1.5.0", ["sgd", "shuffle"], "cannot-tell", "different orders"),
        pytest.param("0.9.5", "1.5.0", ["sgd"], "matches", "The cross-entropy", marks=pytest.mark.full),
        pytest.param("1.5.0", "0.9.5", ["sgd"], "matches", "The Train-cross-entropy", marks=pytest.mark.full),
        pytest.param("1.3.1", "1.5.0", ["sgd", "shuffle"], "cannot-tell", "orders", marks=pytest.mark.full),
        pytest.param(
            "1.9.1", "1.5.0", ["sgd", "shuffle"], "matches", "cross-entropy", marks=pytest.mark.full
        ),
    ],
)
def test_how_module_prints_and_shuffles_is_no_divergence(tmp_path, mxnet, good, args, verdict, words):
    (tmp_path / "fit.py").write_text(MODULE)
    result = repro_kit.run("fit.py", mxnet=mxnet, against={"mxnet": good}, args=args, device="cpu")
    assert result.verdict == verdict and words in result.finding, result.reason


def test_a_script_with_its_own_update_and_its_own_metric_name_and_no_end(judged):
    update = "net.weight.set_data(net.weight.data() - 0.05 * net.weight.grad())"
    result = judged(
        update=update,
        show='print("iter %d badness: %.6f" % (step, value), file=sys.stderr)',
        length=10**9,
        steps=5,
    )
    assert result.verdict == "matches" and "Noise was not measured" in result.reason
    assert len(result.curves["badness"]) == 5


@pytest.mark.parametrize("steps", [None, 3])
def test_a_flag_that_the_script_never_uses_is_refused_however_the_run_ends(judged, steps):
    result = judged(length=10**9 if steps else 12, steps=steps, hybridize=True)
    assert result.verdict == "cannot-tell" and "never calls hybridize()" in result.finding


def test_a_flag_that_the_script_uses_is_not_refused_when_it_is_cut_short(tmp_path):
    source = TEMPLATE.format(
        setup="net.hybridize()", steps=10**9, update="", show='print("step %d loss=%.7f" % (step, value))'
    )
    (tmp_path / "train.py").write_text(source)
    assert trained("train.py", mxnet="1.0.0.post4", hybridize=True, steps=3).readback["hybridize"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            "import time\nfor n in range(9999): print('step %d loss=0.5' % n); time.sleep(0.02)",
            "never imported MXNet",
        ),
        ("import mxnet_extras", "--with PACKAGE installs"),
    ],
)
def test_a_script_that_gets_no_further_than_its_imports_is_told_why(tmp_path, source, words):
    (tmp_path / "train.py").write_text(source)
    result = repro_kit.run("train.py", mxnet="1.0.0.post4", device="cpu", steps=3, against="threads=1")
    assert result.verdict == "cannot-tell" and words in result.finding


def test_a_cached_run_is_read_again_by_a_changed_log_reader(tmp_path):
    shutil.copytree(ROOT / "repro_kit", tmp_path / "repro_kit")
    (tmp_path / "data").symlink_to(ROOT / "data")
    code = (
        f"import sys; sys.path.append({str(ROOT / 'tests')!r}); from support import trained; "
        f"print(*trained({str(CASES / 'nag_runs_as_sgd/train.py')!r}, mxnet='1.0.0.post4').curves)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "loss\n"
    with (tmp_path / "repro_kit" / "logs" / "cleaning.py").open("a") as reader:
        reader.write("_LOOK_ALIKES['loss'] = 'cost'")
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "cost\n"


def test_a_script_that_prints_no_loss_is_told_what_to_print(judged):
    result = judged(show="print('hello')")
    assert result.verdict == "cannot-tell" and "step 3 loss=" in result.reason


def test_an_error_after_the_first_metric_is_a_crash_and_its_text_stays_text(judged):
    fault = 'assert step < 3 or os.environ["SIDE"] == "good", "<script>\\x1b[2J"'
    show = f'print("step %d loss=%.7f" % (step, value)); {fault}'
    result = judged(show=show)
    assert (result.verdict, result.first_step, len(result.curves["loss"])) == ("crashes", 4, 4)
    assert "runpy" not in result.to_dict()["details"]
    shown = bundle(result)
    assert (
        "&lt;script&gt;" in shown["text/html"]
        and "<script>" not in shown["text/html"]
        and "\x1b" not in shown["text/plain"]
    )


@pytest.mark.parametrize(("step_in_order", "verdict"), [(0, "cannot-tell"), (1, "crashes")])
def test_an_abort_that_raced_the_first_loss_is_placed_by_the_naive_engine(judged, step_in_order, verdict):
    fatal = f'{step_in_order} if "MXNET_ENGINE_TYPE" in os.environ else 1'
    update = f'trainer.step(1); os.environ["SIDE"] == "run" and step == ({fatal}) and os.abort()'
    result = judged(update=update)
    assert result.verdict == verdict and "Aborted" in result.reason


@pytest.mark.full
def test_a_real_abort_in_the_first_backward_pass_always_gets_the_same_verdict():
    script = CASES / "mkldnn_predict_mode/train.py"
    runs = [repro_kit.run(script, mxnet="mkl-1.3.1", against="mxnet=1.6.0", device="cpu") for _ in range(8)]
    assert {result.verdict for result in runs} == {"cannot-tell"}


def test_a_flood_of_output_loses_no_metric(judged):
    flood = (
        'os.environ["SIDE"] == "run" and [print("noise 1234 " * 100) for _ in range(20000)]'  # 260 MB in all
    )
    result = judged(show=f'{flood}; print("step %d loss=%.7f" % (step, value))')
    assert (result.verdict, len(result.curves["loss"])) == ("matches", 12)


def test_a_script_gets_the_packages_that_it_asks_for(judged, tmp_path):
    with zipfile.ZipFile(tmp_path / "extra-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(zipfile.ZipInfo("extra.py"), "SCALE = 2")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: extra\nVersion: 1.0",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true",
            "RECORD": "",
        }.items():
            wheel.writestr(zipfile.ZipInfo(f"extra-1.0.dist-info/{name}"), text)
    assert judged("import extra", packages=[wheel.filename]).verdict == "matches"


@pytest.mark.full
def test_mxnet_2_runs_scripts(tmp_path):
    source = TEMPLATE.format(
        setup="", steps=12, update="trainer.step(1)", show='print("step %d loss=%.7f" % (step, value))'
    )
    in_numpy_style = (
        source.replace("mx.nd.", "mx.np.")
        .replace("loss.asscalar()", "loss")
        .replace("np.random.randn", "randn")
        .replace("x, y =", "randn = lambda *shape: np.random.randn(*shape).astype('float32')\nx, y =")
        .replace("import numpy", "mx.npx.set_np()\nimport numpy")
    )
    (tmp_path / "train.py").write_text(in_numpy_style)
    result = repro_kit.run("train.py", mxnet="1.9.1", against="mxnet=2.0.0b1", device="cpu")
    assert result.verdict == "matches" and "not measured" not in result.reason, result.reason
