"""The scored runs of docs/accuracy.md, judged again from their recordings. No MXNet runs here."""

from dataclasses import replace

import pytest
from support import ROOT

from repro_kit.compare import tolerance
from repro_kit.experiment.evidence import Conclusion
from repro_kit.experiment.policy import next_step
from repro_kit.experiment.wording import concluded
from tools.recordings import read_recordings
from tools.score_verdicts import is_wrong, tables


@pytest.fixture(scope="module")
def scored():
    return list(read_recordings())


def changed(scored):
    """The comparisons whose verdict or first step is not the one that they were recorded with."""
    verdicts = ((each, each.judged_again().verdict) for each in scored if each.evidence.pairs)
    return [
        each.name for each, now in verdicts if (now.name, now.first_step) != (each.verdict, each.first_step)
    ]


def test_each_gets_the_verdict_that_it_got_when_it_was_recorded(scored):
    assert len(scored) > 500 and changed(scored) == []


def test_none_of_those_verdicts_is_wrong(scored):
    assert [each.name for each in scored if is_wrong(each)] == []


def test_the_manual_has_their_scores(scored):
    assert tables(scored) in (ROOT / "docs" / "accuracy.md").read_text()


def test_each_verdict_can_be_worded(scored):
    conclusions = (each.judged_again() for each in scored if each.evidence.pairs)
    assert all(concluded(each, each.verdict.aligned.run.spec).endswith(".") for each in conclusions)


def test_the_policy_asks_for_no_fewer_runs_than_were_needed(scored):
    for each in (each for each in scored if each.evidence.pairs):
        *earlier, _ = each.evidence.pairs.items()
        assert not isinstance(next_step(replace(each.evidence, pairs=dict(earlier))), Conclusion), each.name


def test_a_changed_tolerance_would_show(monkeypatch):
    monkeypatch.setattr(tolerance, "MATCHING", 1000)
    assert changed(each for each in read_recordings() if each.verdict == "drifts")
