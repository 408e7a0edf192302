"""A sweep with no baseline."""

import pytest
from support import CASES, kit_json

from repro_kit.charts.investigation import investigation_chart
from repro_kit.investigate.sweep.groups import described, in_groups
from repro_kit.investigate.sweep.result import Outcome, Sweep


def grouped(kinds):
    """Made-up cells. Those of one letter train alike, `!` crashes, and `?` can be compared with no other."""

    def verdict(at, baseline):
        if kinds[baseline] == "!" or (at != baseline and "?" in (kinds[at], kinds[baseline])):
            return "cannot-tell"
        return "crashes" if kinds[at] == "!" else "matches" if kinds[at] == kinds[baseline] else "diverges"

    def judge(places, baseline):
        return {
            at: Outcome({"mxnet": f"1.{at}"}, verdict(at, baseline), f"{at} on {baseline}.") for at in places
        }

    return in_groups(len(kinds), judge)


@pytest.mark.parametrize(
    ("kinds", "marks", "code"),
    [
        ("xxx", "AAA", 0),
        ("xyyyx", "ABBBA", 1),
        ("!xx!y", "!AA!B", 1),
        ("x?x", "A?A", 0),
        ("?xx", "?AA", 0),
        ("?xy", "?AB", 1),
        ("!!", "??", 125),
        ("x?", "??", 125),
    ],
)
def test_cells_are_grouped_but_for_one_that_can_be_compared_with_no_other(kinds, marks, code):
    runs, findings = grouped(kinds)
    assert "".join(run.group or {"crashes": "!", "cannot-tell": "?"}[run.verdict] for run in runs) == marks
    assert Sweep("", "", {}, runs, bool(findings)).exit_code() == code


def test_it_says_where_the_groups_part_and_calls_none_right():
    said = described(grouped("xyyyx"))
    assert "Groups A and B part between mxnet=1.0 and mxnet=1.1. 1 on 0." in said
    assert "Groups B and A part between mxnet=1.3 and mxnet=1.4. The size of a group does not show" in said


def test_real_releases_part_where_the_fault_came_and_went():
    script = CASES / "prelu_hybridize" / "train.py"
    code, found = kit_json(
        "sweep", script, "--over", "mxnet=1.0.0.post4,1.5.0,mkl-1.5.0,1.6.0", "--device", "cpu"
    )
    assert [run["group"] or run["verdict"] for run in found["runs"]] == ["cannot-tell", "A", "A", "B"]
    assert code == 1 and "part between mxnet=mkl-1.5.0 and mxnet=1.6.0. The loss differs" in found["summary"]
    assert "group B" in str(investigation_chart(found))
