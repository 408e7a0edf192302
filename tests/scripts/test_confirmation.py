"""A failure is confirmed by a run with no hooks. A script that looks for a hook SIMULATES one that breaks it."""

import pytest
from conclusions import deciding

import repro_kit
from repro_kit.compare.differences import FailsOnlyUnderHooks
from repro_kit.core.errors import Unsupported
from repro_kit.experiment import bare_runs

HOOKED = "HOOKED = hasattr(mx.nd.NDArray.asnumpy, '__wrapped__')\n"


def test_a_failure_under_the_hooks_alone_blames_the_kit(compared):
    result = compared(HOOKED + "assert not (BAD and HOOKED)")
    assert (result.verdict, deciding(result)) == ("cannot-tell", FailsOnlyUnderHooks)


def test_the_bare_failure_is_the_one_that_is_shown(compared):
    result = compared(HOOKED + "assert not (BAD and HOOKED)\nassert not BAD, 'real'")
    assert (result.verdict, result.recording.ending.place) == ("crashes", "line 4")
    assert "real" in result.to_dict()["details"]


@pytest.mark.parametrize(
    ("fault", "words"), [("not HOOKED", "kit's own hooks"), ("False", "Mend the script")]
)
def test_a_script_that_fails_on_both_sides(compared, fault, words):
    result = compared(f"{HOOKED}assert {fault}")
    assert result.verdict == "cannot-tell" and words in result.finding
    assert ("Mend the script" in result.finding) == (fault == "False")


def test_a_baseline_that_fails_under_the_hooks_alone(tmp_path):
    (tmp_path / "s.py").write_text(f"import mxnet as mx\n{HOOKED}assert not HOOKED")
    with pytest.raises(Unsupported, match="kit's own hooks"):
        repro_kit.save_baseline("s.py", out="s.json", mxnet="1.0.0.post4", device="cpu")


@pytest.mark.parametrize(("rate", "verdict"), [("0.05", "matches"), ("0.05 + BAD / 10", "diverges")])
def test_training_is_judged_on_the_rest_where_one_side_cannot_be_read(judged, rate, verdict):
    blind = "if BAD: sys.modules['_repro_worker.script.updates']._read_gradients = None  # a simulated fault"
    result = judged(blind, update=f"trainer.set_learning_rate({rate}); trainer.step(1)")
    assert (
        result.verdict == verdict and "could not see the gradients, which is its own fault" in result.finding
    )


@pytest.mark.full
def test_with_steps_a_silent_bare_run_is_ended_by_the_clock(judged, monkeypatch):
    monkeypatch.setattr(bare_runs, "_LEAST_SECONDS", 0)
    result = judged(HOOKED, show="assert step < 2 or not (BAD and HOOKED)", length=10**9, steps=5)
    assert (deciding(result), result.differences[0].bare.how) == (FailsOnlyUnderHooks, "timed-out")
