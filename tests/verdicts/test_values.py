"""The rule for a snippet's arrays and printed numbers, on made-up readings."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import FALLING, baseline, off, printed, read, snippet, training, verdict

from repro_kit import Baseline
from repro_kit.compare import differences as diff
from repro_kit.compare.verdict import judge
from repro_kit.record.trace import Draw

PAIRS = [
    (read(0, 0, 1), read(0, 0, 3), diff.ValueDiverges),
    (read(1, 2, 3, 5, shape=(2, 2)), read(1, 2, 3, 4, shape=(2, 2)), diff.ValueDiverges),
    (read(-1e18, 0, 1), read(-1e18, 0, 2), diff.ValueDiverges),
    (read(math.inf), read(-math.inf), diff.ValueDiverges),
    (read(0), read(math.nan), diff.ValueDiverges),
    (read(1, 2), read(1, 2, shape=(1, 2)), diff.ValueDiverges),
    (read(10**7 + 1, dtype="int64"), read(10**7, dtype="int64"), diff.ValueDiverges),
    (read(1.0005), read(1.0), diff.ValueDrifts),
    (read(3e-7), read(1e-7), diff.ValueDrifts),
    (read(1, dtype="float64"), read(1), diff.ValueDrifts),
    (read(1, place="line 9"), read(1), diff.OneSidedValue),
    (read(1.0009766, dtype="float16"), read(1, dtype="float16"), None),
    (read(2, shape=(1, 1)), read(2), None),
    (read(math.nan), read(math.nan), None),
    (printed("rate 0.1"), printed("rate 0.2"), diff.ValueDiverges),
    (printed("(2, 3)"), printed("(6,)"), diff.ValueDiverges),
    (printed("equal: False"), printed("equal: True"), diff.ValueDiverges),
    (printed("<class 'numpy.float16'>"), printed("<class 'numpy.float32'>"), diff.ValueDiverges),
    (printed("id 739018 0.5"), printed("id 739018 0.5"), None),
    (printed("size 4096.0"), printed("size 4096"), None),
    (printed("size 4097"), printed("size 4096"), diff.ValueDiverges),
    (printed("mean 0.123"), printed("mean 0.124"), None),
    (printed("MXNet 1.9.1"), printed("MXNet 2.0.0beta1"), None),
    (printed("<Net at 0x7f01> in /a/mxnet-1/x.py"), printed("<Net at 0x7f99> in /b/mxnet-2/x.py"), None),
    (printed("forward: 0.31 s"), printed("forward: 2.50 s"), None),
    (printed("PASS"), printed("FAIL"), diff.ValueDrifts),
]


def compared(*values):
    """The run's value, the baseline's, and those of its reruns."""
    return verdict(*map(snippet, values))


@pytest.mark.parametrize(("ours", "theirs", "kind"), PAIRS)
def test_two_values_differ_alike_with_and_without_the_baselines_text(ours, theirs, kind):
    saved = Baseline.from_dict(baseline(snippet(theirs)).to_dict())
    assert saved.trace.values[0].text == ""
    for judged in (compared(ours, theirs), judge(snippet(ours), saved)):
        assert (judged.decisive and type(judged.decisive)) is kind


@given(st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=20), st.floats(-3e-7, 3e-7))
def test_rounding_is_never_a_gap(numbers, error):
    assert compared(read(*(each * (1 + error) for each in numbers)), read(*numbers)).name == "matches"


def test_what_moves_between_reruns_decides_nothing():
    assert type(compared(read(5), read(1), read(3)).decisive) is diff.NoisyValue
    assert compared(read(0.002), read(0.001), read(0.00105)).name != "diverges"
    assert compared(read(3e-7), read(1e-7), read(2e-7)).name == "matches"
    assert compared(read(3e-7), read(1e-7), read(1.000001e-7)).name == "diverges"
    assert compared(printed("0.52"), printed("0.11"), printed("0.19")).name == "matches"


def test_other_words_beside_equal_arrays_are_only_mentioned():
    judged = verdict(snippet(read(1), printed("Pool(2, mode=max)")), snippet(read(1), printed("Pool(2)")))
    assert (judged.name, type(judged.decisive)) == ("matches", diff.OtherWords)


def test_an_error_that_the_script_caught_is_a_finding():
    judged = verdict(snippet(printed("failed"), error_places=("line 7",)), snippet(read(1)))
    assert (judged.name, judged.decisive) == ("diverges", diff.CaughtError("line 7"))


def test_another_distribution_is_not_another_stream():
    def drawn(mean, spread):
        return snippet(draws=(Draw("normal(0, 1)", 10_000, 0, (), mean, spread),))

    assert verdict(drawn(0.02, 1.01), drawn(-0.01, 0.99)).name == "matches"
    assert type(verdict(drawn(0, 1.4), drawn(0, 1)).decisive) is diff.OtherDistribution


@pytest.mark.parametrize("prediction", [(math.nan, 0.9), (0.9, math.nan)])
def test_a_nan_anywhere_in_an_array_diverges_though_training_drifts(prediction):
    judged = verdict(training(off(1e-3), read(*prediction)), training(FALLING, read(0.5, 0.5)))
    assert (judged.name, judged.decisive.gap.is_nonfinite) == ("diverges", True)


@given(st.lists(st.floats(1, 1e5), min_size=2, max_size=16), st.data())
def test_a_training_scripts_saved_arrays_hide_their_elements_and_still_show_a_fault(numbers, data):
    saved = Baseline.from_dict(baseline(training(FALLING, read(*numbers))).to_dict())
    (kept,) = saved.trace.values
    assert not kept.numbers and len(kept.sketch) <= len(numbers) / 2
    assert judge(training(FALLING, read(*(each * (1 + 3e-7) for each in numbers))), saved).name == "matches"
    wrong = list(numbers)
    wrong[data.draw(st.sampled_from(range(len(numbers))))] += data.draw(
        st.sampled_from([math.nan, max(numbers)])
    )
    assert judge(training(FALLING, read(*wrong)), saved).name == "diverges"
