"""What is compared of dropout before it is turned off, on made-up recordings."""

from dataclasses import replace

import pytest
from made_up_runs import FALLING, baseline, follow, off, on, scripts, training

from repro_kit import Baseline
from repro_kit.compare import differences as diff
from repro_kit.experiment.evidence import Pair, ProbeStreams, TrainBoth
from repro_kit.record.determinism import Determinism
from repro_kit.record.trace import Dropout, RandomSource, Shuffle

PLAIN, NOISE, PROBE = TrainBoth(), TrainBoth(with_noise=True), ProbeStreams()
OFF, ON = TrainBoth(Determinism("name")), TrainBoth(Determinism("name", keeps_dropout=True))
ON_NOISE = replace(ON, with_noise=True)
SAME, OTHER = {"dropout": "a", "dropout rule": "r", "lstm rule": "drops"}, {"dropout": "b"}
WHOLE = Dropout(0, "dropout", 0.5, (8, 5, 6))


def dropping(release, loss, *dropouts, **trace):
    sources = tuple({RandomSource("dropout", each.rate) for each in dropouts})
    return on(training(loss, random_sources=sources, dropouts=dropouts, **trace), release)


def asked_and_decisive(ours, theirs, streams, loss=None):
    run, good = dropping("1.5.0", loss or off(1), *ours), dropping("1.6.0", FALLING, *theirs)
    free, seeded = scripts(run, good), scripts(replace(run, determinism=ON.determinism), good)
    answers = {PLAIN: free, NOISE: free, ON: seeded, ON_NOISE: seeded, OFF: scripts(training(), training())}
    asked, conclusion = follow(answers | {PROBE: (SAME | streams, SAME)})
    return asked[2:], conclusion.verdict.decisive


@pytest.mark.parametrize(
    ("ours", "streams", "found"),
    [
        ([WHOLE, WHOLE], OTHER, diff.OtherDropout(0.5, 480, 240)),
        ([WHOLE, WHOLE._replace(rate=0.1)], OTHER, diff.OtherDropout(0.1, 240, 0)),
        ([], OTHER, diff.OtherDropout(0.5, 0, 240)),
        ([WHOLE], OTHER | {"dropout rule": "wrong"}, diff.OtherDropoutRule()),
        ([WHOLE._replace(kind="lstm")], OTHER | {"lstm rule": "ignores"}, diff.DropoutIgnored("lstm", False)),
    ],
)
def test_another_place_rate_or_rule_is_a_finding_whatever_the_masks(ours, streams, found):
    assert asked_and_decisive(ours, [WHOLE], streams) == (
        [NOISE] if found == diff.OtherDropout(0.5, 480, 240) else [],
        found,
    )


@pytest.mark.parametrize(
    ("ours", "streams", "asked"),
    [
        ([WHOLE], OTHER, [OFF]),
        ([WHOLE._replace(shape=(5, 8, 6))], {}, [ON, OFF]),
        ([WHOLE._replace(shape=(4, 5, 6))] * 2, {}, [ON, OFF]),
        ([WHOLE._replace(shape=())], {}, [ON, OFF]),
        ([WHOLE._replace(kind="lstm")], {}, [OFF]),
    ],
    ids=["another stream", "time first", "in halves", "of unknown shape", "fused"],
)
def test_the_same_dropout_with_other_masks_is_turned_off(ours, streams, asked):
    assert asked_and_decisive(ours, [WHOLE], streams) == (asked, None)


def test_with_the_same_masks_a_gap_stands():
    asked, decisive = asked_and_decisive([WHOLE], [WHOLE], {})
    assert (asked, type(decisive)) == ([ON, ON_NOISE], diff.CurveDiverges)
    assert asked_and_decisive([WHOLE], [WHOLE], {}, off(1, 2))[0] == [
        NOISE
    ]  # the first loss shows that they are


@pytest.mark.parametrize(("rate", "found"), [(0.5, None), (0.1, diff.OtherDropout(0.1, 480, 0))])
def test_other_batches_explain_another_size_but_not_another_rate(rate, found):
    deterministic = replace(baseline(training()), determinism=OFF.determinism)
    good = replace(baseline(dropping("1.6.0", FALLING, WHOLE)), deterministic=deterministic)
    saved = Baseline.from_dict(good.to_dict())
    run = dropping("1.5.0", off(1), WHOLE._replace(rate=rate, shape=(8, 10, 6)), shuffles=(Shuffle(0, 7),))
    saved = replace(saved, trace=replace(saved.trace, shuffles=(Shuffle(0, 8),)))
    answers = {PLAIN: Pair(run, saved), PROBE: (SAME, SAME), OFF: Pair(training(), deterministic)}
    assert follow(answers, saved)[1].verdict.decisive == found
