"""The rule for curves, on made-up ones."""

import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import FALLING, STEPS, baseline, curve, off, on, snippet, training, verdict, workload

from repro_kit import Result, Spec
from repro_kit.compare import differences as diff
from repro_kit.compare.noise import measure_bands
from repro_kit.compare.verdict import judge
from repro_kit.record.baseline import FromFormat1
from repro_kit.record.trace import Shuffle


@pytest.mark.parametrize(
    ("loss", "name", "kind", "first_step"),
    [
        (FALLING, "matches", type(None), None),
        (off(9e-6), "matches", type(None), None),
        (off(1e-3, 4), "drifts", diff.CurveDrifts, 4),
        (off(0.01, 7), "diverges", diff.CurveDiverges, 7),
        (off(-0.01, 7), "diverges", diff.CurveDiverges, 7),
        ([*FALLING[:5], *[math.nan] * 15], "diverges", diff.CurveDiverges, 6),
        (off(0.1, 9, off(1e-4, 3)), "diverges", diff.CurveDiverges, 3),
        ([*FALLING, math.inf], "diverges", diff.BlowsUpLater, 21),
        (FALLING[:12], "cannot-tell", diff.StepsMissing, None),
    ],
)
def test_the_rule(loss, name, kind, first_step):
    judged = verdict(workload(loss), workload())
    assert (judged.name, type(judged.decisive), judged.first_step) == (name, kind, first_step)


def test_a_norm_can_diverge_while_the_loss_holds():
    good = workload(grad_norm=[2.0] * 20)
    assert verdict(workload(grad_norm=[2.005] * 20), good).name == "matches"
    assert verdict(workload(grad_norm=[2.02] * 20), good).decisive.first.metric == "grad_norm"


def test_perplexity_is_judged_as_its_logarithm():
    run, good = (workload([math.exp(5 * loss + gap) for loss in FALLING], "perplexity") for gap in (1e-5, 0))
    assert verdict(run, good).name == "matches"


def test_the_last_printed_digit_is_allowed_for():
    good = workload(digit=1e-3)
    assert verdict(workload(off(1e-3), digit=1e-3), good).name == "matches"
    assert verdict(workload(off(2e-2), digit=1e-3), good).name == "diverges"


@pytest.mark.parametrize(("gap", "name"), [(0.3, "cannot-tell"), (3, "diverges"), (math.nan, "diverges")])
def test_a_gap_that_opens_in_chaos_must_be_wider(gap, name):
    late = [*FALLING[:14], *(loss + gap for loss in FALLING[14:])]
    assert verdict(workload(late), workload(), workload(off(1e-3, 15))).name == name


def test_runs_that_part_by_chaos_cannot_show_a_match_but_can_show_an_earlier_divergence():
    chaotic = baseline(workload(), workload(off(0.05, 15)))
    assert judge(workload(), chaotic).name == "matches"  # it never left the baseline
    judged = judge(workload(off(0.01, 15)), chaotic)
    assert (judged.name, type(judged.decisive), judged.decisive.point.step) == (
        "cannot-tell",
        diff.TooNoisy,
        15,
    )
    assert judge(workload(off(0.05, 2)), chaotic).name == "diverges"


def test_chance_that_the_reruns_met_late_widens_a_scripts_band_throughout():
    good, rerun = workload().curves, workload(off(0.05, 15)).curves
    assert measure_bands(good, [rerun], "float32", may_be_random=True)["loss"][0] == pytest.approx(0.05)
    assert measure_bands(good, [rerun], "float32")["loss"][0] < 1e-5


@pytest.mark.parametrize("blown_up", [math.nan, math.inf])
def test_two_runs_that_both_blow_up_do_not_match(blown_up):
    good, run = (workload([*FALLING[:10], *[value] * 10]) for value in (math.nan, blown_up))
    judged = verdict(run, good, good)
    assert (judged.name, type(judged.decisive)) == ("cannot-tell", diff.BlowsUp)


@pytest.mark.parametrize("make", [workload, training])
def test_the_step_at_which_both_blow_up_is_no_finding_but_an_earlier_gap_is(make):
    def lost(since, values=FALLING):
        return make([*values[: since - 1], *[math.nan] * (21 - since)])

    assert type(verdict(lost(9), lost(14)).decisive) is diff.BlowsUp
    assert verdict(lost(9, off(0.1, 4)), lost(14)).first_step == 4
    assert verdict(lost(9), make()).name == "diverges"


def test_a_gradient_that_overflows_and_recovers_on_both_sides_is_no_blow_up():
    scaled, stuck = workload(grad_norm=[math.inf, *[2.0] * 19]), workload(grad_norm=[2.0, *[math.nan] * 19])
    assert (verdict(scaled, scaled).name, verdict(stuck, stuck).name) == ("matches", "cannot-tell")


@pytest.mark.parametrize(
    ("loss", "release", "shuffles", "kind"),
    [
        (off(0.1), "1.0.0", (), diff.Format1WithinSeedSpread),
        (off(0.1), "1.6.0", (), diff.CurveDiverges),  # one build has one stream
        (off(0.9), "1.0.0", (), diff.CurveDiverges),
        (off(0.1, 5), "1.0.0", (), diff.CurveDiverges),  # its first steps show that the stream is shared
        (off(0.9), "1.0.0", (Shuffle(0, 7),), diff.Format1OtherDataOrder),
        (FALLING, "1.0.0", (Shuffle(0, 7),), type(None)),
    ],
)
def test_other_seeds_explain_a_gap_to_a_baseline_of_format_1(loss, release, shuffles, kind):
    good = baseline(on(snippet(curves={"loss": curve(FALLING)}), "1.6.0"))
    good = replace(good, from_format_1=FromFormat1({"loss": (0.1,) * 20}))
    run = on(snippet(curves={"loss": curve(loss)}, shuffles=shuffles), release)
    assert type(judge(run, good).decisive) is kind


@given(st.floats(0, 1e-5), st.sampled_from(STEPS), st.sampled_from([1.01, 10, 1e4]), st.sampled_from([-1, 1]))
def test_the_gap_that_a_verdict_claims_to_see_is_seen(noise, step, factor, sign):
    good = baseline(workload(), workload(off(noise)))
    loss = list(FALLING)
    loss[step - 1] += sign * factor * judge(workload(), good).aligned.curves.smallest_gap_seen("loss")
    assert judge(workload(loss), good).first_step == step


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("matches", (0, 0, 0, 0)),
        ("drifts", (0, 1, 0, 0)),
        ("diverges", (1, 1, 1, 125)),
        ("crashes", (1, 1, 125, 1)),
        ("cannot-tell", (125,) * 4),
    ],
)
def test_exit_codes(name, codes):
    code = Result(Spec("nmt"), name, "").exit_code
    assert (code(), code(strict=True), code(hunt="diverges"), code(hunt="crashes")) == codes
