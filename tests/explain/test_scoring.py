"""The scored cases can fail: each kind of wrong answer is one. The answers here are made up."""

from dataclasses import replace
from pathlib import Path

import pytest

from repro_kit import Explanation
from repro_kit.investigate.answer import Answer
from repro_kit.investigate.explain.findings import NoFault, NothingChecked
from tools.score_causes import CauseScore, KnownCause
from tools.score_explanations import Known, Score

FOUND = Explanation("", "", wrong="run", operators=["take"], reproducer="line\n" * 14)
RIGHT = Score(
    Known("take", Path("train.py"), "take", "1.6.0", "1.9.1"), FOUND, True, "good", NoFault("run", 5)
)


@pytest.mark.parametrize(
    "change",
    [
        {"found": replace(FOUND, operators=["dot"])},
        {"found": replace(FOUND, operators=["take"] * 7)},
        {"found": replace(FOUND, reproducer="line\n" * 41)},
        {"found": replace(FOUND, wrong="good")},
        {"found": replace(FOUND, wrong=None)},
        {"is_confirmed": False},
        {"exchanged": "run"},
        {"exchanged": None},
        {"on_the_good_release": NothingChecked()},
    ],
)
def test_a_wrong_or_a_missing_answer_is_not_scored_as_right(change):
    assert RIGHT.is_right and not replace(RIGHT, **change).is_right


CAUSE = CauseScore(
    KnownCause("elu", "train.py", {"mxnet": "1"}, {"mxnet": "2"}, "ELU.forward", "train.py:3", "run"),
    Explanation(
        "", "", wrong="run", line="train.py:3", functions=["ELU.forward"], answer=Answer(diff="-", patch="#")
    ),
    exchanged="good",
    patched="matches",
)


@pytest.mark.parametrize(
    "change",
    [
        {"found": replace(CAUSE.found, functions=["Block.forward", "ELU.forward"])},
        {"found": replace(CAUSE.found, line="activations.py:51")},
        {"found": replace(CAUSE.found, answer=Answer(diff="-"))},
        {"found": replace(CAUSE.found, wrong=None)},
        {"patched": "diverges"},
        {"exchanged": "run"},
    ],
)
def test_nor_is_a_wrong_function_line_patch_or_blame(change):
    assert CAUSE.is_right and not replace(CAUSE, **change).is_right
