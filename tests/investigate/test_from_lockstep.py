"""What the searches make of a verdict from lockstep, and of one with a cause. The runs are made up."""

from dataclasses import replace

import pytest
from made_up_runs import FALLING, baseline, curve, off, training, verdict

import repro_kit
from repro_kit.compare import differences as diff
from repro_kit.experiment.result import FreeRuns, Result
from repro_kit.investigate.bisect.blame import doubts
from repro_kit.investigate.bisect.candidates import Line
from repro_kit.investigate.comparison import Comparison
from repro_kit.investigate.follow_ups import follow_ups
from repro_kit.investigate.symptoms import fails_alike
from repro_kit.record.trace import UPDATE_NORM, Strayed

CHAOS = off(0.05, 9, off(1e-4, 5))
CHAOTIC = FreeRuns(training(CHAOS).curves, baseline(training(), training(CHAOS)))
IGNORED = diff.DropoutIgnored("lstm", by_the_baseline=False)


def result_of(run, good=None, free=None, cause=None):
    judged = verdict(run, good or training())
    judged = judged.also(cause) if cause else judged
    return Result(
        run.spec,
        judged.name,
        "Its finding.",
        first_step=judged.first_step,
        recording=judged.aligned.run,
        good_side=judged.aligned.baseline,
        free_runs=free,
        differences=judged.differences,
        strays=tuple(judged.aligned.strays),
    )


def straying(*strays, steps=20):
    """Each is a step, a phase, a name and the share by which it is off."""
    loss = [3 - step / steps for step in range(steps)]
    run = training(loss, strays=tuple(Strayed(*each, 1.0, 1.0) for each in strays))
    return result_of(run, training(loss), CHAOTIC)


@pytest.fixture
def located(monkeypatch):
    def locate(result):
        monkeypatch.setattr(Comparison, "judge", lambda *_: result)
        return repro_kit.locate("ptb-lm", device="cpu")

    return locate


@pytest.mark.parametrize(
    ("strays", "place"),
    [
        ([(4, "backward", "flipped", 0.03), (12, "backward", "wrong", 0.5)], (12, "backward", "wrong")),
        ([(12, "backward", "flipped", 0.03), (12, "update", "wrong", 0.5)], (12, "update", "wrong")),
        ([(12, "backward", "first", 0.5), (12, "backward", "last", 0.03)], (12, "backward", "last")),
        ([(12, "update", "both", 0.5), (12, "backward", "both", 0.5)], (12, "backward", "both")),
        ([(4, "backward", "tiny", 0.002), (7, "backward", "small", 0.03)], (7, "backward", "small")),
        ([(121, "backward", "flipped", 0.03), (125, "update", "wrong", 0.5)], (125, "update", "wrong")),
    ],
    ids=["an earlier flip", "a flip beside it", "the last layer", "the gradient", "a drift", "a long run"],
)
def test_locate_names_the_tensor_that_decided(located, strays, place):
    found = located(straying(*strays, steps=130))
    assert (found.step, found.phase, found.name) == place, found.summary
    assert found.step in found.to_dict()["steps"] and "chaos moved none" in found.summary


def test_locate_names_nothing_where_no_tensor_decided(located):
    result = replace(straying((4, "backward", "flipped", 0.03)), verdict="diverges")
    found = located(result)
    assert found.name is None and "no single loss, gradient or update stands out" in found.summary


def test_locate_repeats_a_cause_and_is_not_offered_for_one(located):
    plain, caused = (result_of(training(off(0.1)), cause=cause) for cause in (None, IGNORED))
    found = located(caused)
    assert found.name is None and "has found the cause. The run diverges. Its finding." in found.summary
    assert "locate" in follow_ups(plain).keys() - follow_ups(caused).keys()


def test_another_cause_is_another_failure():
    plain, caused = (result_of(training(off(0.1)), cause=cause) for cause in (None, IGNORED))
    assert fails_alike(caused, caused) and not fails_alike(plain, caused) and not fails_alike(caused, plain)


def test_a_wrong_update_is_one_failure_whichever_way_it_was_judged():
    def moving(by):
        return replace(
            training(), curves=training().curves | {UPDATE_NORM: curve([by] * 20, "norm", "update")}
        )

    free = result_of(moving(2.0), moving(1.0))
    locked = replace(
        straying((1, "update", "w", 0.5)), free_runs=FreeRuns(free.recording.curves, free.good_side)
    )
    assert fails_alike(locked, free) and fails_alike(free, locked)


def suggests_a_second_change(at_the_boundary, at_the_bad_end):
    results = {0: result_of(training(FALLING)), 1: at_the_boundary, 2: at_the_bad_end}
    line = Line("mxnet", ["1.4.1", "1.5.0", "1.6.0"], good=0, bad=2)
    return any("do not fail alike" in doubt for doubt in doubts(line, 0, 1, results))


def test_bisect_compares_two_failures_only_like_with_like():
    early, late = (straying((step, "backward", "w", 0.5)) for step in (12, 17))
    assert suggests_a_second_change(early, late) and not suggests_a_second_change(early, replace(early))
    free = result_of(training(off(0.1)))
    locked = replace(early, free_runs=FreeRuns(free.recording.curves, free.good_side))
    assert not suggests_a_second_change(locked, free) and not suggests_a_second_change(free, locked)
    assert suggests_a_second_change(free, result_of(training(off(0.1)), cause=IGNORED))
