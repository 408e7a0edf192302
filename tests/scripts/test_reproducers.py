"""Real faults in the shapes that reporters write them."""

import json
import re

import pytest
from conclusions import run_and_conclusion
from support import QUICK_BUILDS

import repro_kit
from repro_kit.compare.differences import (
    Chance,
    Crash,
    DropoutIgnored,
    OtherFirstWeights,
    OtherShuffling,
    PrintedMetricsDiffer,
)
from repro_kit.stacks import catalog
from tools.reproducers import FOLDER, NAMES, comparisons


def first_weights_differ(conclusion):
    assert OtherFirstWeights(("conv1_weight",), step=0) in conclusion.verdict.differences


def raises(place, exception):
    def check(conclusion):
        ending = conclusion.verdict.aligned.run.ending
        assert (type(conclusion.verdict.decisive), ending.place, ending.exception) == (
            Crash,
            place,
            exception,
        )

    return check


def only_prints_differently(conclusion):
    assert isinstance(conclusion.verdict.decisive, PrintedMetricsDiffer)


def loses_a_repeated_index(conclusion):
    gap = conclusion.verdict.decisive.gap
    assert (gap.expected.place, gap.found.numbers[:3], gap.expected.numbers[:3]) == (
        "line 8",
        (0, 0, 1),
        (0, 0, 3),
    )


def has_another_data_order(conclusion):
    assert conclusion.made_deterministic_for == (Chance.DATA_ORDER,)


def shares_a_nan(conclusion):
    shared = [gap for gap in conclusion.verdict.aligned.values if gap.found.has_nan and gap.expected.has_nan]
    assert shared[0].expected.place == "line 7"


def decides(difference):
    def check(conclusion):
        assert conclusion.verdict.decisive == difference

    return check


def is_judged_in_lockstep(first_step):
    def check(conclusion):
        verdict = conclusion.verdict
        assert (conclusion.request.in_lockstep, verdict.aligned.calm_updates) == (True, 30)
        assert verdict.first_step == first_step

    return check


def both_go_nan(conclusion):
    decisive = conclusion.verdict.decisive
    assert (decisive.runs.step, decisive.baselines.step) == (294, 294)


def drops_on_one_side(conclusion):
    assert (conclusion.verdict.decisive.rate, conclusion.verdict.decisive.expected) == (0.1, 0)


# What the first comparison has to show, beyond its verdict.
CAUSES = {
    "a_word_on_the_line": decides(OtherShuffling(1, 5)),
    "chaotic_resnet": is_judged_in_lockstep(None),
    "embedding_dropout": drops_on_one_side,
    "fault_after_chaos": is_judged_in_lockstep(20),
    "fused_rnn_dropout": decides(DropoutIgnored("lstm", by_the_baseline=False)),
    "nan_on_both_sides": both_go_nan,
    "bilinear_initializer": first_weights_differ,
    "einsum_gradient": raises("line 15", "AssertionError"),
    "epoch_metric_after_reset": only_prints_differently,
    "gather_nd_repeats": loses_a_repeated_index,
    "hybrid_returns_parameter": raises("line 13", "MXNetError"),
    "iter_reshuffle": has_another_data_order,
    "prod_zero_gradient": shares_a_nan,
}
# The good and the bad release that lie next to each other.
BOUNDARIES = {
    "accuracy_only": ("1.6.0", "1.5.1.post0"),
    "bilinear_initializer": ("1.5.0", "1.4.1"),
    "checkpoint_reuse": ("1.2.0", "1.1.0.post0"),
    "conv_bias_only_gradient": ("1.5.0", "mkl-1.5.0"),
    "einsum_gradient": ("1.7.0.post2", "1.6.0"),
    "few_digits": ("1.7.0.post2", "1.6.0"),
    "gather_nd_repeats": ("1.1.0.post0", "1.0.0"),
    "lr_mult_optimizer_object": ("1.4.1", "1.4.0"),
    "module_nag": ("1.2.0", "1.1.0"),
    "notebook": ("1.6.0", "1.5.1.post0"),
    "np_pad_gradient": ("1.8.0.post0", "1.7.0.post2"),
    "np_where_scalar": ("2.0.0b1", "1.9.1"),
    "package_module": ("1.6.0", "1.5.1.post0"),
    "pad_trigram_training": ("1.8.0.post0", "1.7.0.post2"),
    "relu_hides_nan": ("1.5.0", "1.4.1"),
    "resume_on_other_device": ("1.4.1", "1.5.0"),
    "stale_glob": ("1.2.0", "1.1.0.post0"),
    "two_trainers": ("1.2.0", "1.1.0"),
    "unjudged_metric": ("1.2.0", "1.1.0.post0"),
}


SLOW = (
    "accuracy_only",
    "notebook",
    "package_module",
    "chaotic_resnet",
    "fault_after_chaos",
    "embedding_dropout",
)


def with_its_marks(name):
    runs = " ".join(
        step.get("run", "") for step in json.loads((FOLDER / name / "case.json").read_bytes())["steps"]
    )
    builds = {catalog.find_release("mxnet", each).name for each in re.findall(r"mxnet[ =](\S+)", runs)}
    is_quick = builds <= set(QUICK_BUILDS) and name not in SLOW
    return pytest.param(name, marks=[] if is_quick else [pytest.mark.real_faults])


@pytest.mark.parametrize("name", [with_its_marks(name) for name in NAMES])
def test_each_gets_its_verdict(name, tmp_path):
    conclusions = []
    for each in comparisons(name, tmp_path):
        result, conclusion = run_and_conclusion(each.spec, against=each.against)
        assert result.verdict in each.right, result.reason
        conclusions.append(conclusion)
    if name in CAUSES:
        CAUSES[name](conclusions[0])


@pytest.mark.full
@pytest.mark.parametrize("name", BOUNDARIES)
def test_bisect_names_the_boundary(name, tmp_path):
    first = next(comparisons(name, tmp_path))
    found = repro_kit.bisect(
        first.spec, bad=f"mxnet={first.spec.mxnet}", good=f"mxnet={first.against['mxnet']}"
    )
    assert (found.last_good, found.first_bad) == BOUNDARIES[name], found.summary
