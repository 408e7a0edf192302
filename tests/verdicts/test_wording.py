"""Each kind of difference: a made-up run that shows it, its verdict, and the one test of its sentence."""

import math
from dataclasses import replace

import pytest
from made_up_runs import (
    FALLING,
    VALUES,
    baseline,
    curve,
    ended,
    laps,
    off,
    on,
    printed,
    read,
    snippet,
    training,
    verdict,
    workload,
)

from repro_kit import Baseline, Spec
from repro_kit.compare import differences as diff
from repro_kit.compare.cost import memory, speed
from repro_kit.compare.cost.rounds import Rounds
from repro_kit.compare.differences import Chance
from repro_kit.compare.verdict import RANKING, decide, judge
from repro_kit.compare.wording.finding import finding, smallest_gap_seen
from repro_kit.core.curves import unit_of
from repro_kit.record.ending import Ending
from repro_kit.record.trace import Adaptation, Draw, HookFailed, Reading
from repro_kit.worker.sketch import signed_sums, sketch

NAN = math.nan
GAP = verdict(workload(off(0.01, 7)), workload())
CHAOTIC = verdict(workload(off(0.01, 15)), workload(), workload(off(0.05, 15)))
LACKS = "lacked", "AttributeError: no np", "line 2", "AttributeError"
DECLINED = (
    "crashed",
    "raised",
    "MXNetError: not supported",
    "line 2",
    "MXNetError",
    False,
    None,
    "not supported",
)


def drawn(spread):
    return snippet(draws=(Draw("normal(0, 1)", 10_000, 0, (), 0.0, spread),))


def series(values):
    return snippet(curves={"width": curve(values)})


def prints(loss, **shown):
    return {"loss": curve(loss)} | {name: curve(y, "shown", digit=0.01) for name, y in shown.items()}


def large(values, nonfinite=()):
    return Reading("read", "line 8", 1, 0, (1, 2), "float32", (50, 100), signed_sums(values), 4.0, nonfinite)


def against_saved(run, good):
    return judge(run, Baseline.from_dict(baseline(good).to_dict()))


def across_an_edit(run, good):
    return verdict(replace(run, inputs={"<script>": "new"}), replace(good, inputs={"<script>": "old"}))


def updating(loss):
    weight = sketch("update", "fc_weight", VALUES)._replace(moved=1.0)
    return training(loss, tensors=((sketch("backward", "fc_weight", VALUES), weight),))


def costing(aspect, ours, theirs):
    return decide(aspect.differences(Rounds(ours, theirs)), GAP.aligned)


DECIDING = {
    diff.CostsMore: (
        costing(speed, [laps(0.02)] * 3, [laps(0.01)] * 3),
        "It takes 2.00 times as long (between 1.96 and 2.04): for each step 20 ms in the run against 10 ms",
    ),
    diff.CostsALittleMore: (
        costing(speed, [laps(0.012)] * 3, [laps(0.01)] * 3),
        "That is not clearly over 1.2 times.",
    ),
    diff.CostsNoMore: (costing(speed, [laps(0.005)] * 3, [laps(0.01)] * 3), "which is a gain"),
    diff.CostUnclear: (
        costing(speed, [laps(0.013)] * 3, [laps(each) for each in (0.01, 0.02, 0.04)]),
        "After 3 rounds the baseline still differs from itself too much, so this machine is too busy to tell.",
    ),
    diff.TooLittleWork: (costing(speed, [laps(2e-5)] * 3, [laps(1e-5)] * 3), "too little work to time"),
    diff.Leaks: (
        costing(memory, [laps(size=lambda step: 20 + step)] * 2, [laps()] * 2),
        "Its memory keeps growing, as a leak does: for each step by 1 MB in the run against 0 kB",
    ),
    diff.ReportsOtherNumbers: (
        across_an_edit(
            *(training(FALLING, printed(f"acc {n}"), lines={"line 3": 1}) for n in (0.011, 0.751))
        ),
        "prints other numbers at line 3: “acc 0.011” in the run against “acc 0.751” in the baseline. That line was not",
    ),
    diff.MovedFactor: (
        across_an_edit(updating([8 * each for each in FALLING]), updating(FALLING)),
        "the edit scales the computed loss by 8, and the optimizer makes up for it.",
    ),
    diff.Refused: (
        verdict(ended(workload(), "refused", "refused", "it has no such switch"), workload()),
        "Nothing was judged: it has no such switch.",
    ),
    diff.CouldNotRun: (
        verdict(ended(snippet(), "failed", *LACKS), snippet()),
        "seems to lack something that the script uses: line 2 raised AttributeError: no np. Try a release nearer",
    ),
    diff.OtherInputs: (
        verdict(workload(spec=Spec("ptb-lm", seed=1)), workload()),
        "differ in their inputs (the seed), so their curves are not compared.",
    ),
    diff.MissingInputs: (
        GAP.also(diff.MissingInputs(("a.rec",))),
        "baseline read a.rec, which the run could not",
    ),
    diff.Crash: (
        verdict(ended(workload(FALLING[:4]), "crashed", "died", 11), workload()),
        "ended after step 4, where the baseline went on: it died of Segmentation fault (signal 11).",
    ),
    diff.FailsOnlyUnderHooks: (
        verdict(ended(snippet(), "crashed", "died", 11), snippet()).also(diff.FailsOnlyUnderHooks(Ending())),
        "(signal 11)), but with no hooks it does not fail. The likely cause is the kit's own hooks, or else a",
    ),
    diff.HooksFailed: (
        verdict(
            snippet(read(1), failed_hooks=(HookFailed("the predictions", "KeyError: 1"),)), snippet(read(1))
        ),
        "1 array. The kit could not see the predictions, which is its own fault (KeyError: 1).",
    ),
    diff.NothingSeen: (
        verdict(snippet(failed_hooks=(HookFailed("the predictions", ""),)), snippet()),
        "Nothing that the script computed was compared. Have it print",
    ),
    diff.SidesMayBeUnlike: (
        GAP.also(diff.SidesMayBeUnlike()),
        "But a hook failed, so the kit cannot rule out chance or rounding.",
    ),
    diff.Unfinished: (
        verdict(ended(workload(), "killed", "killed", 9), workload()),
        "did not finish: it was killed from outside by SIGKILL",
    ),
    diff.ChildCrash: (
        verdict(snippet(child_errors=("AssertionError",)), snippet()),
        "A thread or a child process fails in the run, and not in the baseline: AssertionError.",
    ),
    diff.NewInputs: (
        GAP.also(diff.NewInputs(("b.txt",))),
        "by 0.01. But it read b.txt, and the baseline did not.",
    ),
    diff.NoDeterministicBaseline: (
        GAP.also(diff.NoDeterministicBaseline((Chance.SEEDS, Chance.DRAWS))),
        "set different seeds and draw different random numbers, and the saved baseline cannot be run without that.",
    ),
    diff.OtherHiddenDraws: (
        GAP.also(diff.OtherHiddenDraws()),
        "inside operators, which the kit cannot replace.",
    ),
    diff.Format1OtherDataOrder: (
        GAP.also(diff.Format1OtherDataOrder()),
        "data in different orders. Make the",
    ),
    diff.Format1WithinSeedSpread: (
        GAP.also(diff.Format1WithinSeedSpread(0.3)),
        "about as much (0.3). Make the",
    ),
    diff.OtherDistribution: (
        verdict(drawn(1.4), drawn(1)),
        "mean and spread are 0 and 1.4 in the run against 0 and 1 in the baseline.",
    ),
    diff.CutBeforeAnUpdate: (
        verdict(snippet(is_cut=True), training()),
        "The run made 0 updates, where the baseline made 20.",
    ),
    diff.CurveDiverges: (
        GAP,
        "The loss differs from the baseline from step 7: at that step it is 2.31 in the run against 2.3 "
        "in the baseline, where the tolerance is 2.3e-05. The loss ends higher, by 0.01.",
    ),
    diff.BlowsUpLater: (
        verdict(workload([*FALLING, NAN]), workload()),
        "goes on after the baseline's last step, 20, and its loss is nan at 21.",
    ),
    diff.RunsOnlyAdapted: (
        across_an_edit(snippet(adaptations=(Adaptation("python 2"),)), snippet()),
        "and not the run's. It ran here only because it was translated from Python 2.",
    ),
    diff.OtherModel: (
        across_an_edit(training(first=VALUES[:9]), training()),
        "only the run trains fc_weight (of size 9); only the baseline trains fc_weight (of size 5,000).",
    ),
    diff.EditedValue: (
        across_an_edit(
            training(FALLING, read(2, place="line 9"), lines={"line 9": 1}),
            training(FALLING, read(1), lines={"line 8": 2}),
        ),
        "it reads another value at line 9: 2 in the run against 1 in the baseline. That line was edited",
    ),
    diff.OtherFirstWeights: (
        verdict(training(first=2 * VALUES), training()),
        "The first values of fc_weight differ before any update, which points at an initializer",
    ),
    diff.TensorDiverges: (
        verdict(training(gradient=1.1 * VALUES), training()),
        "The curves hardly show it, but the gradient of fc_weight is off by 10% at step 1.",
    ),
    diff.OtherNumberOfUpdates: (
        verdict(training(FALLING[:12]), training()),
        "made 12 updates, where the baseline made 20. The steps that both made agree.",
    ),
    diff.ValueDiverges: (
        verdict(snippet(read(0, 0, 1)), snippet(read(0, 0, 3))),
        "A value differs at line 8: [0 0 1] in the run against [0 0 3] in the baseline.",
    ),
    diff.SeriesDiverges: (verdict(series(off(1)), series(FALLING)), "The width differs from the baseline"),
    diff.LacksFeatureLater: (
        verdict(ended(training(FALLING[:5]), "failed", *LACKS), training()),
        "seems to lack",
    ),
    diff.NoSharedLoss: (
        verdict(replace(workload(), curves={"acc": curve([1], "shown")}), workload()),
        "There is no loss that both runs report. Only 'acc' could be read",
    ),
    diff.StepsMissing: (
        verdict(workload(FALLING[:12]), workload()),
        "12 of the baseline's 20 values of loss.",
    ),
    diff.TooNoisy: (
        CHAOTIC,
        "from step 15 the baseline differs from itself too much to show a match. No divergence showed before that.",
    ),
    diff.NoLockstep: (
        CHAOTIC.also(diff.NoLockstep(diff.Obstacle.SAVED_BASELINE)),
        "not be compared from the same weights, since a saved baseline holds none. Compare with --against instead.",
    ),
    diff.AgreesInLockstep: (
        verdict(workload(), workload()).also(diff.AgreesInLockstep(GAP.decisive.first)),
        "But running free, its loss is 2.31 in the run against 2.3 in the baseline at step 7, which no rerun",
    ),
    diff.BlowsUp: (
        verdict(*[training([*FALLING[:10], math.inf, NAN])] * 2),
        "The run and the baseline both go NaN at step 12, so later steps cannot show a match.",
    ),
    diff.BothDifferentiateNaN: (
        verdict(
            *[snippet(*(read(y, kind="differentiated", nth=n) for n, y in enumerate((2, 1, NAN), 1)))] * 2
        ),
        "both go NaN, the baseline by backward pass 3 of line 8",
    ),
    diff.OtherShuffling: (
        GAP.also(diff.OtherShuffling(1, 5)),
        "by 0.01. The run shuffles its data 1 time and the baseline 5 times.",
    ),
    diff.OtherDropout: (
        GAP.also(diff.OtherDropout(0.1, 2400, 0)),
        "by 0.01. The run applies dropout at a rate of 0.1, and the baseline does not.",
    ),
    diff.OtherDropoutRule: (GAP.also(diff.OtherDropoutRule()), "The Dropout operator keeps, scales or"),
    diff.DropoutIgnored: (
        GAP.also(diff.DropoutIgnored("lstm", by_the_baseline=False)),
        "ignores the dropout between the layers of a fused lstm",
    ),
    diff.CurveDrifts: (
        verdict(workload(off(1e-3, 4)), workload()),
        "The gap stays small, at most 0.001, which does not prove it harmless.",
    ),
    diff.NoisyValue: (
        verdict(snippet(read(5)), snippet(read(1)), snippet(read(3))),
        "At line 8 the baseline differs from itself as much",
    ),
    diff.CaughtError: (
        verdict(snippet(error_places=("line 7",)), snippet(read(1))),
        "MXNet raised an error at line 7, which the script caught.",
    ),
    diff.NaNOnAnotherPath: (
        verdict(snippet(read(NAN)), snippet()),
        "where the baseline did not, to a NaN at line 8.",
    ),
    diff.OneSidedValue: (verdict(snippet(), snippet(read(1))), "only the baseline has a number at line 8."),
    diff.TensorDrifts: (
        verdict(training(gradient=1.02 * VALUES), training()),
        "at every step. But the gradient of fc_weight is off by 2% at step 1.",
    ),
    diff.PrintedLossDiffers: (
        verdict(training(printed=prints(off(1))), training(printed=prints(FALLING))),
        "the script trains the same, and only what it prints differs. The loss differs from the baseline",
    ),
    diff.ValueDrifts: (
        verdict(snippet(printed("PASS")), snippet(printed("FAIL"))),
        "difference at line 3: “PASS” in the run against “FAIL” in the baseline. That does not",
    ),
    diff.OtherWords: (
        verdict(
            *(snippet(read(1), printed(f"{'Layer(3) ' * 30}Pool({end})")) for end in ("2, mode=max", "2"))
        ),
        "Layer(3) Pool(2, mode=max)” in the run against “...",
    ),
    diff.PrintedMetricsDiffer: (
        verdict(*(training(printed=prints(FALLING, acc=[score])) for score in (0.5, 0.9))),
        "agree too. The script trains the same, and only what it prints differs: the printed acc.",
    ),
    diff.PrintedLineDiffers: (
        verdict(training(FALLING, printed("n 1")), training(FALLING, printed("n 2"))),
        "only what it prints differs: line 3: “n 1” in the run against “n 2” in the baseline.",
    ),
}


def test_each_kind_is_ranked_and_no_remark_can_mask_a_difference():
    declared = {
        kind for kind in vars(diff).values() if isinstance(kind, type) and issubclass(kind, diff.Difference)
    }
    assert declared - {diff.Difference, diff.Doubt, diff.Cause, diff.OfCost} == set(RANKING)
    are_remarks = [name == "matches" for name in RANKING.values()]
    assert are_remarks == sorted(are_remarks)


@pytest.mark.parametrize("kind", RANKING, ids=lambda kind: kind.__name__)
def test_each_kind_decides_and_has_its_sentence(kind):
    judged, words = DECIDING[kind]
    assert (type(judged.decisive), judged.name) == (kind, RANKING[kind])
    assert words in finding(judged)


@pytest.mark.parametrize(
    ("judged", "words"),
    [
        (
            verdict(training(FALLING, read(2), gradient=1.02 * VALUES), training(FALLING, read(1))),
            "weights nearly agree, but a value differs",
        ),
        (
            verdict(snippet(read(1.0005)), snippet(read(1), read(1, place="line 9"))),
            "have nearly agree, but only",
        ),
        (
            costing(memory, *[[laps(size=lambda step: 20 + step)] * 2] * 2),
            "Both sides keep growing, for each step by 1 MB in the run against 1 MB in the baseline, so they may share",
        ),
        (
            verdict(snippet(read(7.2914841, dtype="float64")), snippet(read(7.291484))),
            "float64 in the run against float32",
        ),
        (verdict(workload(), workload()), "The loss is identical to the baseline's, to the last digit"),
        (
            verdict(workload(off(9e-6)), workload()),
            "within the tolerance at every step; the widest gap is 9e-06.",
        ),
        (verdict(workload(off(-0.01, 7)), workload()), "The loss ends lower, by 0.01."),
        (
            verdict(workload([*FALLING[:5], *[NAN] * 15]), workload()),
            "step 6: at that step it is nan in the run against 2.4 in the baseline.",
        ),
        (verdict(workload(off(0.1, 9, off(1e-4, 3))), workload()), "At step 9 the loss is off by 0.1."),
        (verdict(training(off(1), gradient=2 * VALUES), training()), "In its first steps, the gradient of"),
        (
            verdict(training(FALLING, read(2)), training(FALLING, read(1))),
            "weights agree, but a value differs",
        ),
        (
            verdict(*(training(FALLING, read(n, kind="predicted")) for n in (2, 1))),
            "but a prediction differs",
        ),
        (
            verdict(ended(snippet(), "crashed", "exited", 1), snippet()),
            "It fails in the run, and not in the baseline: it exited",
        ),
        (
            verdict(ended(workload(()), "failed", "exited", 1), workload()),
            "The run failed before its first metric: it exited",
        ),
        (
            verdict(workload(off(0.01)), workload(), workload(off(0.05))),
            "a match. Lower the rate or --steps.",
        ),
        (
            verdict(training(off(0.01)), training(), training(off(0.05))),
            "a match. Seed every source of chance",
        ),
        (
            verdict(workload([3, NAN, NAN]), workload([3, 2, NAN])),
            "both go NaN, the run at step 2 and the baseline at step 3",
        ),
        (
            GAP.also(diff.OtherDropout(0.1, 2400, 1200)),
            "2,400 numbers for dropout at a rate of 0.1, and the baseline 1,200.",
        ),
        (
            verdict(*[ended(training(), "crashed", "exited", 1)] * 2),
            "Both sides end alike: it exited with status 1.",
        ),
        (
            verdict(ended(training(), "timed-out", "timed-out", 6), training()),
            "The run ran out of time, so this is",
        ),
        (
            verdict(snippet(), snippet()),
            "It reads no array and prints no number, so nothing else was compared.",
        ),
        (
            verdict(*[snippet(read(NAN), printed("n 1"))] * 2),
            "1 array and 1 printed line. Both sides give NaN at",
        ),
        (
            verdict(*(snippet(printed(n)) for n in ("0.52", "0.11", "0.19"))),
            "changes from run to run, and was left",
        ),
        (
            verdict(*(snippet(read(1, 2, 3, n, shape=(2, 2))) for n in (5, 4))),
            "[3 5] in the run against [3 4] in the baseline, in row 1 of",
        ),
        (
            verdict(snippet(read(1, 2)), snippet(read(1, 2, shape=(1, 2)))),
            "the shape (2,) in the run against (1, 2)",
        ),
        (verdict(snippet(read(1, dtype="float64")), snippet(read(1))), "float64 in the run against float32"),
        (
            verdict(snippet(large(2 * VALUES)), snippet(large(VALUES))),
            "line 8: an array of 50×100 that is off by about 100%",
        ),
        (
            verdict(snippet(large(VALUES, (3, 0, 0))), snippet(large(VALUES))),
            "NaNs and infinities in an array of 50×100 number 3 in the run against 0",
        ),
        (
            against_saved(snippet(large(2 * VALUES)), snippet(large(VALUES))),
            "line 8: an array of 50×100 that is off",
        ),
        (
            against_saved(snippet(printed("n 1 2")), snippet(printed("n 1 3"))),
            "“n 1 2” in the run against a line with [1 3] in",
        ),
        (
            against_saved(snippet(printed("n 4097")), snippet(printed("n 4096"))),
            "a line with other numbers in",
        ),
        (
            against_saved(snippet(printed("PASS")), snippet(printed("FAIL"))),
            "against a line with other words in",
        ),
    ],
)
def test_the_other_sentences(judged, words):
    assert words in finding(judged)


def test_an_update_is_called_a_step_unless_the_script_counts_other_steps():
    by_update, by_epoch = curve(FALLING, split="update"), curve(FALLING[:2])
    assert unit_of(by_update, {"computed loss": by_update}) == "step"
    assert unit_of(by_update, {"computed loss": by_update, "loss": by_epoch}) == "update"


@pytest.mark.parametrize("gap", [0, 1.4e-4, 1.0])
def test_the_smallest_gap_seen_is_of_the_metric_that_the_finding_quotes(gap):
    """A loss that is printed with four decimals has a wider tolerance than the one that the kit computed."""
    run = training(off(gap) if gap == 1 else FALLING, printed={"cost": curve(off(gap), digit=1e-4)})
    judged = verdict(run, training(printed={"cost": curve(FALLING, digit=1e-4)}))
    assert finding(judged).startswith("The cost ")
    assert smallest_gap_seen(judged) == "The check catches a gap of over 0.00018 in the cost at any step."


@pytest.mark.parametrize(
    ("ours", "theirs", "words"),
    [
        ({"mxnet": "1.5.1.post0"}, {"mxnet": "1.6.0"}, "nan on MXNet 1.5.1 against inf on MXNet 1.6.0"),
        (
            {"mxnet": "1.5.1.post0"},
            {"mxnet": "1.5.1"},
            "nan on MXNet 1.5.1.post0 against inf on MXNet 1.5.1.",
        ),
        (
            {"mxnet": "1.6.0", "gluonnlp": "0.9.0.post0"},
            {"mxnet": "1.6.0", "gluonnlp": "0.8.3"},
            "nan on GluonNLP 0.9.0 against inf on GluonNLP 0.8.3",
        ),
        (
            {"mxnet": "1.6.0", "hybridize": True},
            {"mxnet": "1.6.0"},
            "nan in the run against inf in the baseline",
        ),
    ],
)
def test_each_value_stands_beside_its_release(ours, theirs, words):
    run, good = (
        replace(snippet(read(n)), spec=Spec("s.py", **spec)) for n, spec in ((NAN, ours), (math.inf, theirs))
    )
    assert words in finding(verdict(run, good))


def test_a_small_gap_gets_the_digits_that_show_it():
    assert "it is 2.60005 in the run against 2.6 in the baseline" in finding(
        verdict(workload(off(5e-5, 4)), workload())
    )


def test_a_printed_loss_labels_a_divergence_with_its_own_steps():
    def script(loss):
        sparse = replace(curve(loss[4::5]), x=(50, 100, 150, 200))
        return training(loss, printed={"train loss": sparse})

    judged = verdict(script(off(1, 7)), script(FALLING))
    assert (judged.decisive.step, judged.first_step, judged.printed_loss.first.metric) == (
        7,
        100,
        "train loss",
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "ending", "kind"),
    [
        ("1.6.0", "1.5.0", DECLINED, diff.Crash),
        ("1.6.0", "1.6.0", DECLINED, diff.Crash),
        ("1.5.0", "1.6.0", DECLINED, diff.CouldNotRun),
        ("2.0.0", "1.9.1", ("crashed", "raised", "TypeError", "line 2", "TypeError"), diff.CouldNotRun),
        ("2.0.0", "1.9.1", ("crashed", "raised", "AssertionError", "line 2", "AssertionError"), diff.Crash),
        ("2.0.0", "1.9.1", ("crashed", "raised", "", "line 2", "AssertionError", True), diff.CouldNotRun),
    ],
)
def test_an_error_is_a_crash_unless_the_releases_explain_it(ours, theirs, ending, kind):
    assert type(verdict(on(ended(snippet(), *ending), ours), on(snippet(), theirs)).decisive) is kind
