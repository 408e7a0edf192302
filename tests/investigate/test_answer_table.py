"""The table that answers a failing run, from a result and from stored findings."""

import json
from dataclasses import replace

import pytest

from repro_kit import Explanation, Spec
from repro_kit.investigate.answer import LABELS, Answer, of_findings, of_result
from repro_kit.record.ending import Ending
from tests.report.made_up import result_of

FINDING = "The loss differs from step 2: 2.5 on MXNet 1.6.0 against 2 on MXNet 1.9.1. The loss ends higher."
WHOLE = Answer(
    "It differs.", "train.py:7", "take.", "The run.", "Fixed in MXNet 1.9.0.", "Move.", patch="x = 1"
)
BISECTED = {"kind": "bisect", "axis": "mxnet", "first_bad": "1.7.0.post2", "suspects": ["1.7.0.post2"]}


def failing(**fields):
    return result_of(Spec("nmt"), finding=FINDING, **fields)


def explained(answer):
    found = Explanation("A paragraph.", "repro-kit explain nmt", reproducer="import mxnet", answer=answer)
    return json.loads(json.dumps(found.to_dict()))


def test_a_verdict_alone_fills_the_first_row_and_folds_the_rest_of_its_finding():
    answer = of_result(failing())
    assert answer.rows() == [("What differs", FINDING.removesuffix(" The loss ends higher."))]
    assert answer.evidence == (FINDING,)
    assert [row.label for row in answer.rows(pending="…")] == list(LABELS.values())


def test_a_doubt_is_not_folded_away_from_the_gap_that_it_doubts():
    assert of_result(failing(verdict="cannot-tell")).differs == FINDING


def test_a_crash_names_its_line():
    result = failing(verdict="crashes")
    run = replace(result.recording, ending=Ending("raised", "ValueError", place="line 4"))
    assert of_result(replace(result, recording=run)).line == "It fails at line 4."


def test_a_stored_explanation_fills_the_other_rows():
    answer = of_findings(failing(), [explained(WHOLE)])
    assert answer.rows()[1:] == WHOLE.rows()[1:] and answer.differs == of_result(failing()).differs
    assert (answer.reproducer, answer.patch) == ("import mxnet", "x = 1")
    assert answer.evidence == (FINDING, "A paragraph.") and list(answer.commands) == ["run", "explain"]


def test_rows_that_are_still_looked_for_are_absent():
    answer = of_findings(failing(), [explained(replace(WHOLE, release=None, workaround=None))])
    assert [row.label for row in answer.rows()] == list(LABELS.values())[:4]


def test_an_explanation_from_before_the_table_gives_its_paragraph():
    answer = of_findings(failing(), [{"kind": "explain", "summary": "A paragraph."}])
    assert (answer.cause, answer.evidence) == ("A paragraph.", (FINDING,))


@pytest.mark.parametrize(
    ("known", "shown"),
    [
        (None, "Changed in MXNet 1.7.0."),
        ("Not found among the nearest releases.", "Changed in MXNet 1.7.0."),
        ("Broke in MXNet 1.7.0.", "Broke in MXNet 1.7.0."),
        ("Fixed in MXNet 1.9.0.", "Fixed in MXNet 1.9.0. Changed in MXNet 1.7.0."),
    ],
)
def test_a_bisect_adds_the_release_that_explain_did_not_name(known, shown):
    assert of_findings(failing(), [BISECTED, explained(replace(WHOLE, release=known))]).release == shown


@pytest.mark.parametrize("value", [None, 3, "text", [None], {"cause": ["a"], "patch": 1}])
def test_a_strangers_findings_may_hold_anything(value):
    keys = ("answer", "summary", "command", "reproducer", "axis", "first_bad", "suspects")
    findings = [{"kind": kind} | dict.fromkeys(keys, value) for kind in ("explain", "bisect", value)]
    assert all(isinstance(row.text, str) for row in of_findings(failing(), findings).rows())
