"""Where free runs part by chaos, each step is compared from the same weights. The faults here are simulated."""

import textwrap

import pytest

import repro_kit
from repro_kit.compare import differences as diff

# The judged side's data is off in its last bit, as a release's rounding would be. The rate makes chaos of that.
DATA = """
    rows = np.random.RandomState(0).randn(16, 6).astype("float32")
    x = mx.nd.array(np.nextafter(rows, np.float32(9)) if BAD else rows)
    y = mx.nd.array(np.random.RandomState(1).randn(16, 1))
"""
GLUON = """
    net = mx.gluon.nn.Sequential()
    for layer, units in enumerate((12, 12, 12, 1)):
        net.add(mx.gluon.nn.Dense(units, activation="tanh" if layer < 3 else None, prefix="dense%d_" % layer))
    net.initialize(mx.init.Normal(1.0))
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", dict(learning_rate=0.4, momentum=0.5))
    for step in range(1, 91):
        with mx.autograd.record():
            loss = mx.nd.mean(mx.nd.abs(net(x) - y))
        loss.backward()
        if BAD and step == 85:
            {before}
        trainer.step(1)
        if BAD and step == 85:
            {after}
"""
MODULE = """
    net = mx.sym.Variable("data")
    for _ in range(3):
        net = mx.sym.tanh(mx.sym.FullyConnected(net, num_hidden=12))
    net = mx.sym.MAERegressionOutput(mx.sym.FullyConnected(net, num_hidden=1), name="softmax")
    module = mx.mod.Module(net, context=[mx.cpu(0), mx.cpu(1)])
    module.fit(
        mx.io.NDArrayIter(x, y, 16), eval_metric="mae", initializer=mx.init.Normal(1.0), num_epoch=90,
        optimizer_params=dict(learning_rate=1.5, momentum=0.5), kvstore={kvstore},
    )
"""


def script(training, before="pass", after="pass", **more):
    return textwrap.dedent(DATA) + textwrap.dedent(training).format(before=before, after=after, **more)


def widest_gap(curves, baseline):
    return max(abs(ours - theirs) for ours, theirs in zip(curves.y, baseline.y, strict=True))


@pytest.mark.parametrize(
    "source",
    [
        script(GLUON),
        script(MODULE, kvstore="'local'"),
        pytest.param(script(MODULE, kvstore="None"), marks=pytest.mark.full),
    ],
    ids=["Gluon", "a kvstore", "two devices"],
)
def test_healthy_chaos_matches_at_every_step(compared, source):
    result, loss = compared(source), "computed loss"
    assert (result.verdict, result.to_dict()["updates"]) == ("matches", 90), result.reason
    assert widest_gap(result.free_runs.curves[loss], result.free_runs.good_side.curves[loss]) > 1e-2
    assert widest_gap(result.recording.curves[loss], result.good_side.curves[loss]) < 1e-4
    assert len(result.to_dict()["free_runs"]["baseline"][loss]) == 90


@pytest.mark.parametrize(
    ("fault", "phase", "name", "step"),
    [
        ({"before": "net[0].bias.grad()[:] *= -1"}, "backward", "dense0_bias", 85),
        # Each of these would be wiped out by the handover, if that did not compare first.
        ({"before": "net[3].weight.lr_mult = 1.1"}, "update", "dense3_weight", 85),
        ({"after": "trainer._updaters[0].states[0][:] = 0"}, "update", "dense0_", 86),
        pytest.param(
            {"after": "net[1].weight.grad_req = 'null'"},
            "update",
            "dense1_weight",
            86,
            marks=pytest.mark.full,
        ),
    ],
    ids=["a gradient", "an update", "the state", "a frozen weight"],
)
def test_a_fault_long_after_chaos_is_found_at_its_step(compared, fault, phase, name, step):
    result = compared(script(GLUON, **fault))
    gap = next(each.gap for each in result.differences if isinstance(each, diff.TensorDiverges))
    assert (result.verdict, gap.update, gap.phase) == ("diverges", step, phase), result.reason
    assert gap.name.startswith(name) and step <= result.first_step <= step + 1


def test_a_saved_baseline_cannot_lead_and_says_so(compared):
    compared(script(GLUON), lambda *arguments, **settings: None)
    stack = {"mxnet": "1.0.0.post4", "device": "cpu"}
    repro_kit.save_baseline("my train.py", "good.json", env={"SIDE": "good"}, **stack)
    result = repro_kit.run("my train.py", baseline="good.json", env={"SIDE": "run"}, **stack)
    assert (result.verdict, result.differences[0]) == (
        "cannot-tell",
        diff.NoLockstep(diff.Obstacle.SAVED_BASELINE),
    )


@pytest.mark.full
def test_steps_ends_all_four_runs(compared):
    result = compared(script(GLUON).replace("range(1, 91)", "range(1, 10**9)"), steps=95)
    assert (result.verdict, result.to_dict()["updates"], bool(result.free_runs)) == ("matches", 95, True)


@pytest.mark.full
def test_mxnet_2_follows_mxnet_1_though_it_names_and_sorts_its_weights_otherwise(compared):
    source = script(GLUON).replace(', prefix="dense%d_" % layer))', "), mx.gluon.nn.BatchNorm())")
    source = "mx.npx.set_np()\n" + source.replace("mx.nd.", "mx.np.")
    result = compared(source, mxnet="2.0.0b1", against="mxnet=1.9.1 env.SIDE=good")
    assert (result.verdict, bool(result.free_runs)) == ("matches", True), result.reason
