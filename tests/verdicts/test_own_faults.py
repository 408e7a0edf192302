"""The kit suspects itself first: failed hooks, and failures that a run with no hooks must confirm. All made up."""

import json
from dataclasses import replace

import pytest
from made_up_runs import FALLING, baseline, ended, off, printed, read, snippet, training, verdict, workload

from repro_kit import Spec
from repro_kit.compare import differences as diff
from repro_kit.compare.noise import Rerun
from repro_kit.experiment.evidence import Conclusion, Evidence, Pair, RunBare, TrainBoth
from repro_kit.experiment.policy import next_step
from repro_kit.experiment.wording import concluded
from repro_kit.record.trace import HookFailed, Shuffle
from repro_kit.worker import protocol
from tools import recordings

RAISED = "crashed", "raised", "KeyError: 1", "line 2", "KeyError"
RAISED_LATER = "crashed", "raised", "ValueError: 2", "line 9", "ValueError"
HUNG, OUT_OF_TIME = ("crashed", "hung", 60), ("timed-out", "timed-out", 40)


def failed(what, is_a_change=False):
    return {"failed_hooks": (HookFailed(what, "KeyError: 'secret'", is_a_change),)}


def conclude(run, good, bare=None, reruns=(), deterministic=None):
    """Each request for a pair gets these runs."""
    evidence = Evidence()
    while not isinstance(step := next_step(evidence), Conclusion):
        if isinstance(step, RunBare):
            assert bare, "it asks for a bare run"
            evidence.bare = bare
        else:
            ours = deterministic if step.determinism else run
            nudged = reruns if step.with_noise else ()
            pair = Pair(ours, baseline(good, *nudged), good, tuple(map(Rerun, nudged)))
            evidence.pairs = {**evidence.pairs, step: pair}
    return step


def said(conclusion):
    return concluded(conclusion, Spec("s.py"))


@pytest.mark.parametrize(
    ("blind", "seeing"),
    [
        (snippet(read(1), **failed(protocol.ARRAYS_READ)), snippet(read(1), read(2, nth=2))),
        (training(off(1), **failed(protocol.LOSSES)), training()),  # one of a GAN's two losses
        (snippet(read(1), **failed(protocol.UPDATES)), training(FALLING, read(1), read(2, nth=2, step=1))),
        (snippet(read(1), **failed(protocol.PRINTED_LINES)), snippet(read(1), printed("n 3"))),
    ],
)
def test_a_reading_that_one_side_lacks_is_no_difference(blind, seeing):
    for sides in ((blind, seeing), (seeing, blind)):
        assert [type(each) for each in verdict(*sides).differences] == [diff.HooksFailed]


def test_the_other_readings_still_count_and_every_verdict_says_what_was_not_seen():
    conclusion = conclude(snippet(read(5), **failed(protocol.ARRAYS_READ)), snippet(read(1), read(2, nth=2)))
    assert conclusion.verdict.name == "diverges"
    assert said(conclusion).endswith("the script reads, which is its own fault (KeyError: 'secret').")


@pytest.mark.parametrize(
    ("what", "name"), [(protocol.ARRAYS_READ, "cannot-tell"), (protocol.FILES_USED, "matches")]
)
def test_it_does_not_match_if_a_failed_hook_left_nothing_to_compare(what, name):
    assert verdict(*[snippet(printed("done"), **failed(what))] * 2).name == name


@pytest.mark.parametrize("hook", [failed(protocol.NUDGE, is_a_change=True), failed(protocol.DRAWS)])
@pytest.mark.parametrize(("gap", "name"), [(1, "cannot-tell"), (5e-5, "matches")])
def test_a_gap_is_in_doubt_if_the_sides_may_be_unlike_and_it_is_not_rounding(hook, gap, name):
    rerun = training(off(1e-5), **hook)
    assert conclude(training(off(gap)), training(), reruns=[rerun]).verdict.name == name


def test_it_claims_no_agreement_in_what_it_could_not_see():
    words = said(conclude(training(**failed(protocol.GRADIENTS)), training()))
    assert "could not see the gradients" in words and "agree too" not in words


def test_a_saved_baseline_keeps_no_errors_text():
    stored = json.dumps(baseline(snippet(**failed(protocol.SEEDS))).to_dict())
    assert protocol.SEEDS in stored and "secret" not in stored


@pytest.mark.parametrize(
    ("hooked", "bare", "is_cut", "kind"),
    [
        (RAISED, RAISED, False, diff.Crash),
        (RAISED, RAISED, True, diff.Crash),
        (RAISED, RAISED_LATER, False, diff.Crash),
        (RAISED, RAISED_LATER, True, diff.FailsOnlyUnderHooks),  # perhaps past --steps
        (RAISED, ("finished", "finished"), False, diff.FailsOnlyUnderHooks),
        (RAISED, OUT_OF_TIME, True, diff.FailsOnlyUnderHooks),
        (RAISED, ("killed", "killed", 9), False, diff.FailsOnlyUnderHooks),
        (RAISED, ("failed", "lacked", "AttributeError: no np", "line 9"), False, diff.CouldNotRun),
        (HUNG, HUNG, True, diff.Crash),
        (HUNG, OUT_OF_TIME, False, diff.Crash),
        (HUNG, OUT_OF_TIME, True, diff.FailsOnlyUnderHooks),
    ],
)
def test_a_crash_stands_only_if_a_bare_run_confirms_it(hooked, bare, is_cut, kind):
    good = replace(snippet(is_cut=is_cut), seconds=3)
    conclusion = conclude(ended(snippet(), *hooked), good, replace(ended(snippet(), *bare), seconds=40))
    assert type(conclusion.verdict.decisive) is kind
    assert ("kit's hooks" in said(conclusion)) == (kind is diff.FailsOnlyUnderHooks)


def test_the_failure_that_is_quoted_is_the_bare_one():
    conclusion = conclude(ended(snippet(), *RAISED), snippet(), ended(snippet(), *RAISED_LATER))
    assert said(conclusion).endswith("line 9 raised ValueError: 2.")


@pytest.mark.parametrize(("errors", "name"), [(("AssertionError",), "crashes"), ((), "cannot-tell")])
def test_a_childs_failure_is_confirmed_too(errors, name):
    run = snippet(child_errors=("AssertionError",))
    assert conclude(run, snippet(), snippet(child_errors=errors)).verdict.name == name


def test_so_is_a_crash_in_a_deterministic_rerun():
    shuffled, crashed = training(off(1), shuffles=(Shuffle(0, 7),)), ended(training(), *RAISED)
    conclusion = conclude(shuffled, training(), snippet(), deterministic=crashed)
    assert type(conclusion.verdict.decisive) is diff.FailsOnlyUnderHooks


def test_so_is_an_exit_status_that_both_sides_share():
    exits = ended(training(), "crashed", "exited", 1)
    assert [conclude(exits, exits, bare).verdict.name for bare in (exits, snippet())] == [
        "matches",
        "cannot-tell",
    ]


def test_a_built_in_workload_has_no_hooks_to_suspect():
    pair = Pair(ended(workload(), "crashed", "died", 11), baseline(workload()))
    assert next_step(Evidence(pairs={TrainBoth(): pair})).verdict.name == "crashes"


def test_the_scored_runs_keep_their_bare_run(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "FILE", tmp_path / "recordings.xz")
    run, good = ended(snippet(), *RAISED), snippet()
    evidence = Evidence(pairs={TrainBoth(): Pair(run, baseline(good), good)}, bare=run)
    recordings.write_recordings(
        [recordings.Scored("s.py", "bug", "made up", False, "crashes", None, evidence)]
    )
    assert [each.judged_again().verdict.name for each in recordings.read_recordings()] == ["crashes"]
