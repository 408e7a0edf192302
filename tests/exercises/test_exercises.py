"""Each exercise's check, with right and wrong solutions. The lessons' own tests run the unsolved ones."""

from pathlib import Path

import numpy as np
import pytest

import repro_kit as kit


def flaw(lesson, *work):
    feedback = kit.check_exercise(lesson, *work)
    assert not feedback.is_solved and str(feedback).startswith("not yet: ")
    return feedback.text


def is_solved(lesson, *work):
    feedback = kit.check_exercise(lesson, *work)
    assert feedback.is_solved, feedback
    return str(feedback).startswith("solved: ")


@pytest.mark.real_faults
def test_a_rule_must_pass_rounding_and_catch_each_bug():
    def gaps(losses, baseline):
        return np.subtract(losses, baseline)

    assert is_solved(1, lambda *curves: abs(gaps(*curves)).max() > 1e-4)
    assert "false alarm on the LSTM" in flaw(1, lambda *curves: abs(gaps(*curves)).max() > 1e-7)
    assert "misses a real bug" in flaw(1, lambda *curves: not np.allclose(*curves, rtol=0.05))
    assert "passes a small network" in flaw(1, lambda *curves: abs(gaps(*curves)[0]) > 1e-4)
    assert "swap places" in flaw(1, lambda *curves: gaps(*curves)[0] < -1e-4)
    assert "True or False" in flaw(1, gaps)


def by_head(*biases, heads):
    return np.hstack([bias.reshape(heads, -1) for bias in biases]).ravel()


def test_biases_that_are_interleaved_by_head_are_right():
    assert is_solved(2, lambda q, k, v, heads: by_head(q, k, v, heads=heads))
    assert is_solved(2, lambda q, k, v, heads: by_head(q, k, v, heads=heads).tolist())


@pytest.mark.parametrize(
    ("fused_bias", "said"),
    [
        (lambda q, k, v, heads: np.concatenate([q, k, v]), "head 0 adds query[4] to unit 0 of its key"),
        (lambda q, k, v, heads: np.stack([q, k, v], axis=1).ravel(), "adds key[0] to unit 1 of its query"),
        (lambda q, k, v, heads: by_head(q, v, k, heads=heads), "adds value[0] to unit 0 of its key"),
        (lambda q, k, v, heads: by_head(q, k, v, heads=2), "raised ValueError"),
        (lambda q, k, v, heads: by_head(q, q, v, heads=heads), "lost, repeated or changed"),
        (lambda q, k, v, heads: [q, k, v], "one flat array of 24"),
        (lambda q, k, v, heads: None, "one flat array of 24"),
    ],
)
def test_any_other_order_of_the_biases_is_told_what_is_off(fused_bias, said):
    assert said in flaw(2, fused_bias)


@pytest.mark.real_faults
def test_a_validation_must_leave_training_right_and_keep_static_alloc():
    def with_a_new_cached_op(net, x_val):
        output = net(x_val)
        net.hybridize(static_alloc=True)
        return output

    def without_static_alloc(net, x_val):
        net.hybridize()
        return net(x_val)

    def without_validating(net, x_val):
        return x_val

    assert is_solved(3, with_a_new_cached_op)
    assert "training goes on without static_alloc" in flaw(3, without_static_alloc)
    assert "validation output first goes wrong at step 4" in flaw(3, without_validating)


def search(on_cannot_tell, pick=lambda untried: untried[len(untried) // 2], remembers=True):
    def suspects(builds, verdict_of):
        good, bad, skipped = 0, len(builds) - 1, set()
        while untried := [at for at in range(good + 1, bad) if not (remembers and at in skipped)]:
            at = pick(untried)
            verdict = verdict_of(builds[at]).replace("cannot-tell", on_cannot_tell)
            good, bad = (at if verdict == "matches" else good), (at if verdict == "diverges" else bad)
            skipped.add(at)
        return builds[good + 1 : bad + 1]

    return suspects


def test_a_search_that_halves_and_skips_is_right():
    assert is_solved(4, search("skip"))
    assert is_solved(4, search("skip", pick=lambda untried: untried[(len(untried) - 1) // 2]))


@pytest.mark.parametrize(
    ("suspects", "said"),
    [
        (search("diverges"), "cleared a build that may be guilty"),
        (search("matches"), "cleared a build that may be guilty"),
        (search("skip", remembers=False), "never ends"),
        (search("skip", pick=min), "is right, but tries 16 of 18 builds"),
        (lambda builds, verdict_of: builds, "can be tested clear some"),
        (lambda builds, verdict_of: builds[-1], "must return a list"),
        (lambda builds, verdict_of: verdict_of(3), "takes one of the builds"),
    ],
)
def test_any_other_search_is_told_what_is_off(suspects, said):
    assert said in flaw(4, suspects)


@pytest.mark.real_faults
def test_a_report_must_hold_no_private_line_name_the_phase_and_replay():
    notes = Path("notes.txt")
    notes.write_text(
        "".join(f"on day {day} the river stood {day * 7 % 11} feet high\n" for day in range(200))
    )
    private = kit.run("ptb-lm", device="cpu", mxnet="1.0.0.post4", optimizer="nag", dataset=notes)
    public = kit.run("ptb-lm", device="cpu", mxnet="1.0.0.post4", optimizer="nag")
    assert "would be public" in flaw(5, kit.write_report(private, "leak.ipynb", include=notes), notes)
    assert "does not say whether" in flaw(5, kit.write_report(public, "bare.ipynb"), notes)
    assert is_solved(5, kit.write_report(public, "right.ipynb", findings=[kit.locate(public.spec)]), notes)


@pytest.mark.real_faults
def test_a_prelu_must_give_the_same_output_and_learn_its_slope():
    def from_relus(F, data, gamma):
        return F.relu(data) - F.broadcast_mul(gamma, F.relu(-data))

    def with_the_wrong_sign(F, data, gamma):
        return F.relu(data) + F.broadcast_mul(gamma, F.relu(-data))

    def with_a_frozen_slope(F, data, gamma):
        return F.relu(data) - F.broadcast_mul(gamma * 0 + 0.25, F.relu(-data))

    assert is_solved(6, from_relus)
    assert flaw(6, with_the_wrong_sign).endswith("That is before any update.")
    assert "loss first goes wrong at step 1" in flaw(6, with_a_frozen_slope)


def test_work_of_the_wrong_kind_is_feedback_and_a_wrong_call_is_an_error():
    assert "written with def" in flaw(6, lambda F, data, gamma: data)
    assert "write_report" in flaw(5, "report.ipynb", "notes.txt")
    with pytest.raises(kit.KitError, match="numbered 1 to 7"):
        kit.check_exercise(8, print)
    with pytest.raises(kit.KitError, match=r"check_exercise\(5, report, private\)"):
        kit.check_exercise(5)
