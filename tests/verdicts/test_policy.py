"""Which runs the policy asks for, on made-up recordings."""

from dataclasses import replace

import pytest
from made_up_runs import FALLING, baseline, follow, off, on, scripts, snippet, training, workload

from repro_kit import Spec
from repro_kit.compare import differences as diff
from repro_kit.compare.differences import Chance
from repro_kit.experiment.evidence import Pair, ProbeStreams, TrainBoth, Unsteady
from repro_kit.experiment.wording import concluded
from repro_kit.record.determinism import Determinism
from repro_kit.record.trace import Draw, RandomSource, Shuffle

BY_NAME = Determinism("name")
PLAIN, NOISE = TrainBoth(), TrainBoth(with_noise=True)
DETERMINISTIC, DETERMINISTIC_NOISE = TrainBoth(BY_NAME), TrainBoth(BY_NAME, with_noise=True)
DROPOUT, HIDDEN = (RandomSource("dropout", 0.5),), (RandomSource("hidden draws"),)
ORDERS = (RandomSource("orders"),)


def test_a_match_needs_no_rerun():
    asked, conclusion = follow({PLAIN: scripts(training(), training())})
    assert (asked, conclusion.verdict.name) == ([PLAIN], "matches")


def test_a_built_in_workloads_baseline_comes_with_its_noise():
    asked, conclusion = follow({PLAIN: Pair(workload(off(1)), baseline(workload()))})
    assert (asked, conclusion.verdict.name) == ([PLAIN], "diverges")


@pytest.mark.parametrize(("noise", "name"), [(0, "drifts"), (1e-5, "matches")])
def test_a_scripts_gap_is_held_against_its_noise(noise, name):
    run, good = training(off(5e-5)), training()
    asked, conclusion = follow({PLAIN: scripts(run, good), NOISE: scripts(run, good, training(off(noise)))})
    assert (asked, conclusion.verdict.name) == ([PLAIN, NOISE], name)


def test_another_distribution_is_certain():
    run, good = (snippet(draws=(Draw("normal(0, 1)", 10_000, 0, (), 0, spread),)) for spread in (2, 1))
    assert follow({PLAIN: scripts(run, good)})[0] == [PLAIN]


@pytest.mark.parametrize(
    ("loss", "more", "name"), [(FALLING, [], "matches"), (off(1), [DETERMINISTIC_NOISE], "diverges")]
)
def test_another_data_order_is_taken_out(loss, more, name):
    shuffled, good = (
        training(off(1), shuffles=(Shuffle(0, 7),), random_sources=ORDERS),
        training(shuffles=(Shuffle(0, 8),)),
    )
    again = scripts(training(loss, random_sources=ORDERS), training())
    asked, conclusion = follow(
        {PLAIN: scripts(shuffled, good), DETERMINISTIC: again, DETERMINISTIC_NOISE: again}
    )
    assert (asked, conclusion.verdict.name) == ([PLAIN, DETERMINISTIC, *more], name)
    assert conclusion.made_deterministic_for == (Chance.DATA_ORDER,)
    assert concluded(conclusion, Spec("s.py")).endswith(
        "The two sides put the data in different orders, or transform it differently, so both sides were run "
        "again with the same data order, and this verdict is on those runs."
    )


def test_one_build_draws_one_stream_of_masks():
    pair = scripts(training(off(1), random_sources=DROPOUT), training(random_sources=DROPOUT))
    assert follow({PLAIN: pair, NOISE: pair})[0] == [PLAIN, NOISE]


def test_draws_that_cannot_be_replaced_leave_a_divergence_in_doubt():
    pair = scripts(on(training(off(1), random_sources=HIDDEN), "1.5.0"), on(training(), "1.6.0"))
    answers = dict.fromkeys([PLAIN, DETERMINISTIC, DETERMINISTIC_NOISE], pair)
    _, conclusion = follow(answers | {ProbeStreams(): ({"hidden draws": "a"}, {"hidden draws": "b"})})
    assert (conclusion.verdict.name, conclusion.verdict.decisive) == ("cannot-tell", diff.OtherHiddenDraws())


def test_a_baseline_that_differs_from_itself_gets_its_seeds_pinned():
    run, good = training(off(0.1), seeds=("1",)), training(seeds=("1",))
    pinned = TrainBoth(Determinism("name", pins_seeds=True))
    answers = {PLAIN: scripts(run, good), NOISE: scripts(run, good, training(off(0.1), seeds=("2",)))}
    asked, conclusion = follow(answers | {pinned: scripts(good, good)})
    assert (asked, conclusion.made_deterministic_for) == (
        [PLAIN, NOISE, pinned],
        Unsteady.DIFFERS_FROM_ITSELF,
    )


def test_dropout_that_does_not_repeat_on_a_card_is_turned_off():
    on_card = workload(spec=Spec("ptb-lm", dropout=0.1, device="gpu"))
    without = TrainBoth(Determinism())
    answers = {
        PLAIN: Pair(replace(on_card, curves=workload(off(0.1)).curves), baseline(on_card, workload(off(0.1))))
    }
    _, conclusion = follow(answers | {without: Pair(workload(), baseline(workload()))})
    assert (conclusion.verdict.name, conclusion.made_deterministic_for) == (
        "matches",
        Unsteady.DROPOUT_ON_THE_CARD,
    )


@pytest.mark.parametrize(("short_run", "steps"), [(off(1, 3), 22), (FALLING, None)], ids=["shows", "hides"])
def test_a_long_scripts_early_gap_is_confirmed_on_its_first_steps(short_run, steps):
    long = [3 - step / 100 for step in range(100)]
    whole = scripts(
        training([*long[:2], *(loss + 1 for loss in long[2:])]), replace(training(long), seconds=60)
    )
    short = scripts(training(short_run), training())
    shortened = {TrainBoth(steps=22): short, TrainBoth(steps=22, with_noise=True): short}
    asked, conclusion = follow({PLAIN: whole, NOISE: whole} | shortened)
    assert (conclusion.verdict.name, conclusion.request.steps, NOISE in asked) == (
        "diverges",
        steps,
        not steps,
    )


@pytest.mark.parametrize(
    ("stored", "kind"),
    [
        (BY_NAME, type(None)),
        (Determinism("size"), diff.NoDeterministicBaseline),
        (None, diff.NoDeterministicBaseline),
    ],
)
def test_a_saved_baseline_serves_only_the_determinism_that_it_holds(stored, kind):
    deterministic = stored and replace(baseline(training()), determinism=stored)
    saved = replace(baseline(training(shuffles=(Shuffle(0, 8),))), deterministic=deterministic)
    shuffled = training(off(1), shuffles=(Shuffle(0, 7),))
    _, conclusion = follow(
        {PLAIN: Pair(shuffled, saved), DETERMINISTIC: Pair(training(), deterministic)}, saved
    )
    assert type(conclusion.verdict.decisive) is kind


@pytest.mark.parametrize(
    ("inputs", "decisive"),
    [
        ({"a.txt": "1", "b.txt": "2"}, diff.NewInputs),
        ({"a.txt": "1", "copy.txt": "1"}, diff.NewInputs),
        ({"moved.txt": "1"}, diff.CurveDiverges),
    ],
)
def test_a_file_that_a_saved_baseline_never_read_puts_a_gap_in_doubt(inputs, decisive):
    saved = baseline(replace(training(), inputs={"a.txt": "1"}))
    _, conclusion = follow({PLAIN: Pair(replace(training(off(1)), inputs=inputs), saved)}, saved)
    assert type(conclusion.verdict.decisive) is decisive


def test_a_script_that_is_saved_between_its_two_runs_is_not_judged():
    run, good = (replace(training(), inputs={"<script>": text}) for text in ("new", "old"))
    _, conclusion = follow({TrainBoth(): scripts(run, good)})
    assert conclusion.verdict.decisive == diff.OtherInputs(("the script",))
