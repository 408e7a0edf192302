"""When the policy asks for lockstep and what it makes of that, on made-up recordings."""

import math
from dataclasses import replace

import pytest
from made_up_runs import FALLING, VALUES, baseline, ended, follow, off, read, scripts, training, workload

from repro_kit import Spec
from repro_kit.compare import differences as diff
from repro_kit.compare.differences import Obstacle
from repro_kit.compare.noise import Rerun, baseline_from, cancelling_zeros
from repro_kit.compare.verdict import judge
from repro_kit.experiment.evidence import Evidence, Pair, TrainBoth
from repro_kit.experiment.policy import next_step
from repro_kit.experiment.wording import concluded
from repro_kit.programs.strays import Strays
from repro_kit.record.trace import HookFailed, Strayed, Trace
from repro_kit.worker.sketch import sketch

PLAIN, NOISE, LOCKSTEP = TrainBoth(), TrainBoth(with_noise=True), TrainBoth(in_lockstep=True)
CHAOS = off(0.05, 9, off(1e-4, 5))  # how a rerun, or a healthy run, leaves the baseline


def chaotic(lockstep, free=CHAOS):
    run, good = training(free), training()
    return follow({PLAIN: scripts(run, good), NOISE: scripts(run, good, training(CHAOS)), LOCKSTEP: lockstep})


def straying(phase, share, step=12):
    return training(strays=(Strayed(step, phase, "fc_weight", share, 1.0, 1.0),))


@pytest.mark.parametrize(
    ("run", "nudged", "name", "first_step"),
    [
        (training(off(1e-6)), training(), "matches", None),
        (training(off(0.02, 15)), training(), "diverges", 15),
        (straying("backward", 0.2), training(), "diverges", 12),
        (
            straying("backward", 0.2),
            straying("backward", 0.1),
            "matches",
            None,
        ),  # the nudge flipped that ReLU too
        (straying("backward", 0.2), straying("backward", 0.1, step=11), "diverges", 12),
        (straying("backward", 0.02), training(), "drifts", None),
        (straying("update", 0.02), training(), "diverges", 12),  # from one gradient, there is no flip in it
        (straying("update", math.inf), training(), "diverges", 12),
    ],
)
def test_runs_that_part_by_chaos_are_judged_in_lockstep(run, nudged, name, first_step):
    asked, conclusion = chaotic(scripts(run, training(), nudged))
    assert (asked, conclusion.free) == ([PLAIN, NOISE, LOCKSTEP], NOISE)
    assert (conclusion.verdict.name, conclusion.verdict.first_step) == (name, first_step)
    why = (
        "This training is chaotic" if first_step else "drift apart from step 9, as reruns of the baseline do"
    )
    assert f"{why}. So each step was compared from" in concluded(conclusion, Spec("s.py"))


def test_a_wide_gap_before_the_chaos_stands_since_writing_weights_could_hide_it():
    asked, conclusion = chaotic(None, free=off(0.05, 2))
    assert (asked, conclusion.verdict.name) == ([PLAIN, NOISE], "diverges")


def test_chaotic_reruns_do_not_excuse_a_value_of_two_runs_that_never_part():
    def evaluating(loss, value):
        return training(loss, read(value, step=20))

    run, good = evaluating(FALLING, 2.9), evaluating(FALLING, 0.7)
    answers = {PLAIN: scripts(run, good), NOISE: scripts(run, good, evaluating(CHAOS, 0.9))}
    _, conclusion = follow(answers | {LOCKSTEP: scripts(run, good)})
    assert (conclusion.request, type(conclusion.verdict.decisive)) == (LOCKSTEP, diff.ValueDiverges)


@pytest.mark.parametrize(("gradient", "name"), [(1e-9, "matches"), (1.0, "drifts")])
def test_a_drift_behind_a_gradient_that_is_mostly_rounding_is_judged_in_lockstep(gradient, name):
    tensors = ((sketch("forward", "loss", 0.7), sketch("backward", "fc_weight", gradient * VALUES)),)
    run, good = (training(loss, first=0 * VALUES, tensors=tensors) for loss in (off(1e-4, 2), FALLING))
    answers = {PLAIN: scripts(run, good), NOISE: scripts(run, good, good), LOCKSTEP: scripts(good, good)}
    assert follow(answers)[1].verdict.name == name


def test_chance_that_no_seed_reaches_counts_in_full_though_the_nudge_was_coarse():
    reruns = [Rerun(training(off(gap)), is_coarse=True) for gap in (0.01, -0.02)]
    assert judge(training(off(0.3)), baseline_from(training(), reruns)).name == "cannot-tell"


def test_a_narrow_divergence_must_show_from_the_same_weights_too():
    free, good = training(off(0.007, 3)), training()
    answers = {PLAIN: scripts(free, good), NOISE: scripts(free, good, training(off(1e-5, 2)))}
    for run, name in ((good, "matches"), (free, "diverges")):
        assert follow(answers | {LOCKSTEP: scripts(run, good)})[1].verdict.name == name


def test_a_run_that_blows_up_only_when_it_is_free_is_not_cleared():
    _, conclusion = chaotic(scripts(training(), training()), free=[*CHAOS[:15], *[math.nan] * 5])
    assert (conclusion.verdict.name, conclusion.verdict.decisive.free.step) == ("cannot-tell", 16)


@pytest.mark.parametrize(
    "failed",
    [
        ended(training(), "crashed", "raised", "OSError: the port is taken"),
        training(off(1), failed_hooks=(HookFailed("the weights", "OSError: the port is taken", True),)),
    ],
)
def test_a_failure_in_lockstep_is_no_finding(failed):
    _, conclusion = chaotic(scripts(failed, training()))
    assert conclusion.verdict.decisive == diff.NoLockstep(Obstacle.FAILED, "OSError: the port is taken")


@pytest.mark.parametrize(
    ("changes", "facts", "obstacle"),
    [
        ({}, {"saved": baseline(workload())}, Obstacle.SAVED_BASELINE),
        ({"spec": Spec("ptb-lm", dtype="float16")}, {}, Obstacle.OTHER_PRECISION),
        ({"memory_mb": 3000}, {"free_memory_mb": 10_000}, Obstacle.MEMORY),
    ],
)
def test_what_stands_in_the_way_is_named(changes, facts, obstacle):
    pair = Pair(replace(workload(CHAOS), **changes), baseline(workload(), workload(CHAOS)))
    assert next_step(Evidence(pairs={PLAIN: pair}, **facts)).verdict.decisive == diff.NoLockstep(obstacle)


def test_a_built_in_workload_gets_it_too_unless_its_runs_never_part():
    noisy = baseline(workload(), workload(CHAOS))
    assert next_step(Evidence(pairs={PLAIN: Pair(workload(CHAOS), noisy)})) == LOCKSTEP
    assert next_step(Evidence(pairs={PLAIN: Pair(workload(FALLING), noisy)})).verdict.name == "matches"


def test_a_million_steps_leave_a_few_hundred_gaps_and_the_widest_among_them():
    strays = Strays()
    for step in [*range(1, 1000), *range(1000, 10**6, 97)]:
        strays.add(Strayed(step, "backward", "fc_weight", 9.0 if step == 345 else 0.01, 1.0, 1.0))
    kept = strays.in_order()
    assert len(kept) < 500 and max(kept, key=lambda stray: stray.distance).step == 345


def test_only_a_zero_weight_with_next_to_no_gradient_is_nudged_off_zero():
    weights = {"small_bias 3": (0, 1e-6), "usual_bias": (0, 1), "weight": (1, 1e-6)}
    first = tuple(sketch("start", name, start * VALUES) for name, (start, _) in weights.items())
    gradients = [sketch("backward", name, size * VALUES) for name, (_, size) in weights.items()]
    trace = Trace(1, first_weights=first, tensors=((sketch("forward", "loss", 0.7), *gradients),))
    assert cancelling_zeros(trace) == ("small_bias",)
