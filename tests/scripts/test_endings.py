"""How a script's end counts. The faults are simulated."""

import math
import signal

import pytest
from conclusions import deciding

import repro_kit
from repro_kit.compare.differences import BlowsUpLater, ChildCrash, CouldNotRun, Crash
from repro_kit.ui.display import bundle

IN_A_CHILD = (
    "import multiprocessing as m; p = m.Process(target=exec, args=['assert 1-%d' % BAD]); p.start(); p.join()"
)


@pytest.mark.parametrize(
    ("fault", "kind", "ending"),
    [
        ("assert not BAD", Crash, {"place": "line 2", "exception": "AssertionError"}),
        (
            "mx.nd.dot(mx.nd.ones((2, 3)), mx.nd.ones((3 + BAD, 2)))",
            Crash,
            {"place": "line 2", "exception": "MXNetError"},
        ),
        ("BAD and os.abort()", Crash, {"how": "died", "detail": signal.SIGABRT}),
        (IN_A_CHILD, ChildCrash, {"how": "finished"}),
        ("sys.exit(BAD)", Crash, {"how": "exited", "detail": 1}),
        ("BAD and mx.nd.no_such_operator", CouldNotRun, {"how": "lacked"}),
        ("BAD and mx.nd.LeakyReLU(mx.nd.ones(1), act_type='gelu')", CouldNotRun, {"how": "lacked"}),
    ],
)
def test_a_snippet_that_fails(compared, fault, kind, ending):
    result = compared(fault)
    assert deciding(result) is kind, result.finding
    assert result.verdict == ("cannot-tell" if kind is CouldNotRun else "crashes")
    assert ending.items() <= vars(result.recording.ending).items()


@pytest.mark.parametrize(
    ("fault", "cause"), [("assert BAD", "change places"), ("input()", "input at line 2")]
)
def test_a_snippet_whose_good_side_fails(compared, fault, cause):
    result = compared(fault)
    assert result.verdict == "cannot-tell" and cause in result.finding
    assert fault in result.to_dict()["good_side_details"]


@pytest.mark.parametrize(("end", "how"), [("sys.exit(1)", "exited"), ("input('press enter')", "prompted")])
def test_an_end_that_both_sides_share_is_judged(judged, end, how):
    result = judged(end=end)
    assert (result.verdict, result.recording.ending.how, result.good_side.ending.how) == ("matches", how, how)


def test_an_error_in_training_names_its_step_and_its_text_stays_text(judged):
    result = judged(
        show='print("step %d loss=%.7f" % (step, value)); assert step < 3 or not BAD, "<script>\\x1b[2J"'
    )
    assert (result.verdict, result.first_step, len(result.curves["loss"])) == ("crashes", 4, 4)
    assert "runpy" not in result.to_dict()["details"] and "outputs/" not in result.to_dict()["details"]
    shown = bundle(result)
    assert "&lt;script&gt;" in shown["text/html"] and "<script>" not in shown["text/html"]
    assert "\x1b" not in shown["text/plain"]


@pytest.mark.parametrize(
    ("seconds", "verdict"), [pytest.param("5.5", "matches", marks=pytest.mark.full), ("600 * BAD", "crashes")]
)
def test_silence_is_a_hang_only_where_the_good_side_has_none(judged, seconds, verdict):
    assert judged(end=f"import time; time.sleep({seconds})").verdict == verdict


@pytest.mark.full
def test_runs_that_are_out_of_time_are_judged_on_the_steps_that_both_made(judged):
    result = judged(length=10**9, show="", timeout=6)
    assert (result.verdict, result.recording.ending.how) == ("matches", "timed-out")


def test_a_nan_after_the_good_sides_last_step_is_seen(judged):
    result = judged(length="12 + 3 * BAD", show="x = x * (np.nan if step == 12 else 1)")
    assert (result.verdict, result.first_step, deciding(result)) == ("diverges", 14, BlowsUpLater)
    assert math.isnan(result.differences[0].value)


@pytest.mark.full
def test_a_bisect_passes_over_another_error(compared):
    source = """
        release = mx.__version__
        assert release != "1.5.0", "another fault"
        assert release != "1.9.1", "the one that is hunted"
    """
    ends = {"good": "mxnet=1.0.0.post4", "bad": "mxnet=1.9.1", "among": ["1.0.0.post4", "1.5.0", "1.9.1"]}
    found = compared(source, repro_kit.bisect, mxnet=None, against=None, **ends)
    assert (found.first_bad, found.skipped) == ("1.9.1", ("1.5.0",))
