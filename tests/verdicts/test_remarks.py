"""The sentences around a finding, each once: how a run ended, which reruns it took, and its scope."""

from dataclasses import replace

import pytest
from made_up_runs import FALLING, baseline, curve, ended, off, snippet, training, verdict, workload

from repro_kit import Spec
from repro_kit.compare.differences import Chance
from repro_kit.experiment.baselines import failed_baseline
from repro_kit.experiment.evidence import Conclusion, TrainBoth, Unsteady
from repro_kit.experiment.on_card import where_it_ran, with_the_builds_own_noise, with_the_references_gap
from repro_kit.experiment.result import Origin, Result
from repro_kit.experiment.wording import concluded, coverage
from repro_kit.record.determinism import Determinism
from repro_kit.record.ending import Ending
from repro_kit.record.trace import RandomSource

PTB = Spec("ptb-lm", mxnet="1.6.0", dataset="ptb")
RAISED = "crashed", "raised", "ValueError: no", "line 2", "ValueError"


@pytest.mark.parametrize(
    ("ending", "clause"),
    [
        (Ending(), ""),
        (Ending("exited", 3), "it exited with status 3"),
        (Ending("prompted", place="line 2"), "it asked for keyboard input at line 2, and a run has none"),
        (Ending("died", 6), "it died of Aborted (signal 6)"),
        (Ending("killed", 9), "it was killed from outside by SIGKILL, by a person or for memory"),
        (
            Ending("starved"),
            "the card ran out of memory; wait for room on it, use smaller batches, or use --device cpu",
        ),
        (Ending("hung", 5.2), "it hung, and was ended after 5 s of silence"),
        (Ending("timed-out", 0.5), "it ran out of time after 0.5 s; raise --timeout or lower --steps"),
        (Ending("raised", "ValueError: no."), "ValueError: no"),
        (
            Ending("raised", "AssertionError", "line 2", "AssertionError", True),
            "line 2 raised MXNet's own AssertionError",
        ),
    ],
)
def test_an_ending(ending, clause):
    assert str(ending) == clause


@pytest.mark.parametrize(
    ("good", "run", "end"),
    [
        (ended(snippet(), *RAISED), None, "did not finish: line 2 raised ValueError: no"),
        (ended(snippet(), *RAISED), snippet(), "does finish, so the two sides may need to change places"),
        (
            ended(snippet(), *RAISED),
            ended(snippet(), *RAISED),
            "choose a baseline that is free of it",
        ),
        (ended(training(), *RAISED), None, "ValueError: no. To judge the steps before that, give --steps"),
        (ended(training(), "killed", "killed", 9), training(), "by a person or for memory"),
        (
            ended(snippet(), *RAISED),
            ended(snippet(), "refused", "refused", "no such switch"),
            "no such switch",
        ),
    ],
)
def test_a_good_side_that_failed(good, run, end):
    assert failed_baseline(good, run).clause.endswith(end)


@pytest.mark.parametrize(
    ("why", "source", "pins_seeds", "words"),
    [
        (
            (Chance.DROPOUT_MASKS,),
            RandomSource("dropout", 0.5),
            False,
            "The two sides may use different dropout masks, so both sides were run again with dropout off,",
        ),
        ((Chance.DRAWS,), RandomSource("draws"), False, "run again with the same draws,"),
        (
            Unsteady.DIFFERS_FROM_ITSELF,
            RandomSource("orders"),
            True,
            "differs from itself, so both sides were run again with the same seeds and the same data order,",
        ),
        (
            Unsteady.SAVED_WITHOUT_CHANCE,
            None,
            False,
            "The saved baseline was made without chance, so both sides were run again with the same start,",
        ),
        (
            Unsteady.DROPOUT_ON_THE_CARD,
            None,
            False,
            "The baseline's dropout does not repeat on this card, so",
        ),
    ],
)
def test_why_chance_was_taken_out(why, source, pins_seeds, words):
    run = training(random_sources=(source,) if source else ())
    request = TrainBoth(Determinism("name", pins_seeds))
    assert words in concluded(Conclusion(request, verdict(run, run), why), run.spec)


def test_a_shortened_rerun():
    conclusion = Conclusion(TrainBoth(steps=22), verdict(training(off(1)), training()))
    assert concluded(conclusion, Spec("s.py")).endswith(
        "The gap opens early, so it was confirmed with --steps 22."
    )


@pytest.mark.parametrize(
    ("origin", "name"),
    [
        (Origin("made", "MXNet 1.9.1"), "a baseline made here on MXNet 1.9.1"),
        (Origin("card", "MXNet 1.9.1"), "a baseline made with MXNet 1.9.1 on this card"),
        (Origin("saved", "MXNet 1.5.0"), "the saved baseline (MXNet 1.5.0)"),
        (Origin("against", "lr=0.1"), "the same run with lr=0.1"),
        (
            Origin("stored", widened_on_card=True),
            "the stored baseline, with a tolerance from reruns on this card",
        ),
    ],
)
def test_where_a_good_side_came_from(origin, name):
    assert str(origin) == name


def scope(run, good, remark="", **against):
    result = Result(
        run.spec,
        verdict(run, good).name,
        "",
        against=against,
        recording=run,
        good_side=baseline(good),
        origin=Origin("stored", remark=remark),
    )
    return coverage(result, verdict(run, good), "on the CPU")


def test_the_scope_of_a_match():
    run = workload(spec=PTB)
    assert scope(run, run, "A remark.") == (
        "This covers 20 steps of ptb-lm on ptb data, dropout off, with MXNet 1.6.0, against the stored baseline. "
        "It ran on the CPU. A remark. The check catches a gap of over 2.9e-05 in the loss at any step. "
        "Speed and memory were not judged."
    )


def test_the_scope_of_a_script():
    run = replace(training(printed={"loss": curve(FALLING)}), spec=Spec("s.py", dropout=0))
    assert scope(run, run).startswith(
        "This covers 20 printed steps and 20 updates of s.py, dropout off, with"
    )
    assert scope(snippet(), snippet()).startswith("This covers one run of s.py, with")


@pytest.mark.parametrize(
    ("loss", "against", "limit"),
    [
        (off(1), {}, "Noise was not measured, so the least tolerance was used."),
        (
            FALLING,
            {"threads": 1},
            "Identical curves also fit a change that never reached the code this run uses.",
        ),
        (off(1), {"lr": 0.1}, "A change of lr is meant to change the curve."),
    ],
)
def test_the_limits_of_a_verdict(loss, against, limit):
    assert limit in scope(workload(loss, spec=PTB), workload(spec=PTB), **against)


def test_the_references_own_gap_on_a_card():
    near, far = (
        with_the_references_gap(baseline(workload()), baseline(workload(off(by))))[1] for by in (1e-5, 0.2)
    )
    assert near == "The baseline's own loss on this card is within 1e-05 of its curve on the CPU."
    assert far.startswith("The baseline itself diverges on this card, with a loss up to 0.2 from its curve")


def test_a_card_that_the_reference_has_no_build_for():
    on_cpu = baseline(workload())
    assert with_the_builds_own_noise(on_cpu, None)[1].endswith(
        "the curve is from the CPU, and so is the noise."
    )
    assert (
        "the noise is from reruns of this build on the card, up to"
        in with_the_builds_own_noise(on_cpu, on_cpu)[1]
    )


@pytest.mark.parametrize(
    ("device", "context", "where"),
    [
        ("gpu", "gpu(0)", "as settled"),
        ("cpu", "cpu(0)", "as settled"),
        (
            "gpu",
            "cpu(0)",
            "on the CPU: its build has CUDA, but no array that it read or trained was on the GPU",
        ),
    ],
)
def test_a_script_chooses_where_it_runs(device, context, where):
    run = replace(snippet(), spec=Spec("s.py", device=device), readback={"contexts": [context]})
    assert where_it_ran(run, "as settled") == where
