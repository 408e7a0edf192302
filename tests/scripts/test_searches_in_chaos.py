"""The searches on training that turns chaotic. The faults are simulated, but for those of `tests/reproducers`."""

import pytest

import repro_kit
from repro_kit.investigate.explain.leads.workaround import WorkaroundSearch
from tests.scripts.test_lockstep import GLUON, script
from tools.reproducers import FOLDER

WRONG_GRADIENT = script(GLUON, before="net[0].bias.grad()[:] *= -1")
WRONG_BLOCK = script(GLUON).replace(
    "net.initialize(",
    """class Late(mx.gluon.Block):
    def forward(self, x):
        return x + 0.5 * (BAD and step >= 85)
net.add(Late(prefix="late_"))
net.initialize(""",
)
WRONG_LOSS = script(GLUON).replace("net(x) - y))", "net(x) - y)) + 0.5 * (BAD and step >= 85)")
RELEASES = {"mxnet": "1.9.1", "against": "mxnet=1.6.0", "device": "cpu"}


@pytest.fixture
def with_no_workaround(monkeypatch):
    """Which would install other builds, and judge each."""
    monkeypatch.setattr(WorkaroundSearch, "find", lambda *_, **__: None)
    monkeypatch.setattr(WorkaroundSearch, "boundaries", lambda *_: [])


@pytest.mark.parametrize(
    ("source", "phase", "name"),
    [
        (WRONG_GRADIENT, "backward", "dense0_bias"),
        pytest.param(WRONG_BLOCK, "forward", "late", marks=pytest.mark.full),
        pytest.param(WRONG_LOSS, "forward", "loss", marks=pytest.mark.full),
    ],
    ids=["a gradient", "a block", "the loss"],
)
def test_locate_passes_over_what_chaos_moved(compared, source, phase, name):
    found = compared(source, repro_kit.locate)
    assert (found.step, found.phase, found.name) == (85, phase, name), found.summary


@pytest.mark.full
def test_minimize_keeps_the_steps_up_to_the_fault(compared):
    found = compared(WRONG_GRADIENT, repro_kit.minimize)
    assert (found.steps, found.confirmed) == (85, True), found.summary


@pytest.mark.full
def test_cells_of_a_sweep_go_into_lockstep_side_by_side(compared):
    found = compared(WRONG_GRADIENT, repro_kit.sweep, over={"steps": [84, 85]})
    assert [(run.verdict, run.first_step) for run in found.runs] == [("matches", None), ("diverges", 85)]


@pytest.mark.full
def test_explain_blames_no_operator_for_chaos_and_says_what_it_could_not_compare(
    compared, with_no_workaround
):
    found = compared(WRONG_GRADIENT, repro_kit.explain, mxnet="1.6.0")
    assert (found.verdict, found.operators, found.wrong) == ("diverges", (), None), found.summary
    assert "graphs could not be compared" in found.summary and "at step 85" in found.summary
    assert "The first tensor that differs is the gradient of dense0_bias" in found.answer.cause


@pytest.mark.full
def test_explain_blames_nothing_where_a_saved_baseline_cannot_lead(compared):
    compared(script(GLUON), lambda *arguments, **settings: None)
    stack = {"mxnet": "1.6.0", "device": "cpu"}
    repro_kit.save_baseline("my train.py", "good.json", env={"SIDE": "good"}, **stack)
    found = repro_kit.explain("my train.py", baseline="good.json", env={"SIDE": "run"}, **stack)
    assert (found.verdict, found.operators, found.wrong) == ("cannot-tell", (), None), found.summary


@pytest.mark.full
@pytest.mark.parametrize(
    ("case", "wrong", "block"),
    [("chaotic_resnet", "neither", None), ("fault_after_chaos", None, "KLDivLoss")],
)
def test_explain_on_a_chaotic_resnet(case, wrong, block, with_no_workaround):
    found = repro_kit.explain(FOLDER / case / "script.py", **RELEASES)
    assert (found.wrong, found.block) == (wrong, block), found.summary


@pytest.mark.real_faults
def test_explain_repeats_the_cause_that_the_verdict_found(with_no_workaround):
    found = repro_kit.explain(FOLDER / "fused_rnn_dropout" / "script.py", **RELEASES)
    assert not found.operators and "ignores the dropout between the layers of a fused lstm" in found.summary
    assert found.answer.cause.startswith(
        "The dropout between the layers of a fused lstm is ignored on MXNet 1."
    )
