"""Explain each case with a known cause, and rewrite the scores in docs/explain.md.

    python -m tools.score_explanations [NAME ...]

With names, it prints only those rows and writes nothing. It exits with 1 if any answer is wrong.
One pair of tapes serves a case three times: as it is, with its sides exchanged, and on its good release alone.
The causes that are not one operator go through the whole command, in tools/score_causes.py.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import repro_kit
from repro_kit import Explanation, Listener
from repro_kit.core.workloads import WORKLOADS
from repro_kit.gallery.cases import cases_of_values
from repro_kit.investigate.explain.causes.diagnosis import diagnose_one_stack, diagnose_two_sides
from repro_kit.investigate.explain.explanation import explanation_of
from repro_kit.investigate.explain.findings import (
    MOST_LINES,
    MOST_OPERATORS,
    Cause,
    Fault,
    fault_of,
    is_clean,
)
from repro_kit.investigate.explain.reproducer import write_reproducer
from repro_kit.investigate.explain.session import Session, Tapes, open_session
from repro_kit.operators.replay import ASSERTION_FAILED, run_script
from repro_kit.operators.sides import Label
from repro_kit.runs.plan import make_plan
from tools.doc_tables import DOCS, table, write_section
from tools.score_causes import CauseScore, known_causes, score_cause

TESTS = DOCS.parent / "tests"
# Model-labelled, from each case's story.
GALLERY_OPERATORS = {
    "adam_two_devices": "Adam",
    "gelu_gradient": "LeakyReLU",
    "gru_three_layers": "RNN",
    "kldiv_sum": "sum",
    "mkldnn_predict_mode": "BatchNorm|Activation|Pooling|Convolution",
    "nag_runs_as_sgd": "NAG",
    "prelu_hybridize": "LeakyReLU",
    "shared_layer_grad_add": "FullyConnected",
    "static_alloc_validation": "topk",
    "take_axis_gradient": "take",
}
INTENDED = ("kldiv_sum",)


@dataclass(frozen=True)
class Known:
    name: str
    script: Path
    operator: str  # a pattern
    bad: str
    good: str
    both_are_wrong: bool = False

    def right_blame(self, bad_side: Label) -> str | None:
        if self.name in INTENDED:
            return None
        return "both" if self.both_are_wrong else bad_side


@dataclass(frozen=True)
class Score:
    case: Known
    found: Explanation
    is_confirmed: bool  # the reproducer fails on each release that is wrong, and passes on the other
    exchanged: str | None  # `wrong`, with the two sides swapped
    on_the_good_release: Cause | None  # None where there is none

    @property
    def lines(self) -> int:
        return (self.found.reproducer or "").count("\n")

    @property
    def meets_the_mark(self) -> bool:
        operators = self.found.operators
        is_small = len(operators) <= MOST_OPERATORS and self.lines <= MOST_LINES
        is_named = any(re.fullmatch(self.case.operator, name) for name in operators)
        return is_small and is_named and self.is_confirmed

    @property
    def blames(self) -> tuple[str | None, str | None]:
        return self.found.wrong, self.exchanged

    @property
    def right_blames(self) -> tuple[str | None, str | None]:
        return self.case.right_blame("run"), self.case.right_blame("good")

    @property
    def blames_a_right_side(self) -> bool:
        return any(
            blame not in (None, right) for blame, right in zip(self.blames, self.right_blames, strict=True)
        )

    @property
    def clears_the_good_release(self) -> bool:
        return self.on_the_good_release is None or is_clean(self.on_the_good_release)

    @property
    def is_right(self) -> bool:
        """To blame nobody is wrong too, where the case has a wrong side."""
        return self.meets_the_mark and self.blames == self.right_blames and self.clears_the_good_release

    def row(self) -> dict[str, object]:
        return {
            "case": self.case.name,
            "bad, good": f"{self.case.bad}, {self.case.good}",
            "operators": counted(self.found.operators),
            "lines": self.lines or "none",
            "met": "yes" if self.meets_the_mark else "no",
            "wrong": self.found.wrong or "null",
            "exchanged": self.exchanged or "null",
            "alarm on the good release": self._alarm(),
        }

    def _alarm(self) -> str:
        if self.on_the_good_release is None:
            return "no good release"
        fault = fault_of(self.on_the_good_release)
        return alarm(fault.smallest.case.names if fault else (), self.clears_the_good_release)


def known_cases() -> Iterator[Known]:
    for name, case in cases_of_values().items():
        yield Known(name, Path(case.script), GALLERY_OPERATORS[name], case.shown_bad, case.shown_good)
    for file in sorted(TESTS.glob("reproducers/*/case.json")):
        if "operator" in (stored := json.loads(file.read_text())):
            step = stored["steps"][0]
            found = re.fullmatch(r"(\S+) --mxnet (\S+) --against mxnet=(\S+)", step["run"])
            assert found, file
            script, bad, good = found.groups()
            yield Known(
                file.parent.name,
                file.with_name(script),
                stored["operator"],
                bad,
                good,
                "matches" in step["want"],
            )


def counted(operators: Sequence[str]) -> str:
    return ", ".join(f"{name} × {n}" if n > 1 else name for name, n in Counter(operators).items())


def alarm(operators: Sequence[str], is_cleared: bool) -> str:
    if operators:
        return f"ALARM: {counted(operators)}"
    return "none" if is_cleared else "nothing could be checked"


def _diagnosed(session: Session, tapes: Tapes, roles: Mapping[Label, Label], *, differ: bool) -> Cause:
    """`roles` says which of the session's sides plays the run, and which the good side."""
    recast = replace(session, sides={role: session.sides[label] for role, label in roles.items()})
    diagnose = diagnose_two_sides if differ else diagnose_one_stack
    return diagnose(recast, {role: tapes[label] for role, label in roles.items()})


def score(case: Known) -> Score:
    bad, good = (
        make_plan(repro_kit.Spec(str(case.script), mxnet=v, device="cpu")) for v in (case.bad, case.good)
    )
    differ = not case.both_are_wrong
    with open_session(bad, good, Listener()) as session:
        tapes = session.tapes(["run", "good"])
        cause = _diagnosed(session, tapes, {"run": "run", "good": "good"}, differ=differ)
        fault = fault_of(cause)
        found = explanation_of(cause, write_reproducer(fault, session) if fault else None, session.specs)
        exchanged = _diagnosed(session, tapes, {"run": "good", "good": "run"}, differ=differ)
        alone = _diagnosed(session, tapes, {"run": "good"}, differ=False) if differ else None
        failures = [
            run_script(plan, found.reproducer or "", session.folder, session.listener) for plan in (bad, good)
        ]
    scored = Score(
        case,
        found,
        is_confirmed=failures == [ASSERTION_FAILED, None if differ else ASSERTION_FAILED],
        exchanged=exchanged.smallest.evidence.wrong if isinstance(exchanged, Fault) else None,
        on_the_good_release=alone,
    )
    print(*scored.row().values(), sep=" | ", flush=True)
    return scored


def write_scores(scores: Sequence[Score]) -> None:
    unfair = [each.case.name for each in scores if each.blames_a_right_side]
    checked = [each for each in scores if each.on_the_good_release]
    totals = (
        f"{sum(each.meets_the_mark for each in scores)} of {len(scores)} cases meet the mark. "
        f"Cases that blame a right side, in either order: {', '.join(unfair) or 'none'}. "
        f"{sum(each.clears_the_good_release for each in checked)} of {len(checked)} scripts were checked "
        "on their good release and raise no alarm."
    )
    rows = [each.row() for each in scores]
    text = table(list(rows[0]), [list(row.values()) for row in rows])
    write_section("explain.md", "scores", f"{text}\n\n{totals}")
    print(totals)


def write_causes(scores: Sequence[CauseScore]) -> None:
    unfair = [each.case.name for each in scores if each.blames_a_right_side]
    totals = (
        f"{sum(each.meets_the_mark for each in scores)} of {len(scores)} cases meet the mark. "
        f"Cases that blame a right side, in either order: {', '.join(unfair) or 'none'}."
    )
    rows = [each.row() for each in scores]
    text = table(list(rows[0]), [list(row.values()) for row in rows])
    write_section("explain.md", "causes", f"{text}\n\n{totals}")
    print(totals)


def write_workloads() -> bool:
    """Whether all of them were cleared."""
    found = {name: repro_kit.explain(name, device="cpu") for name in WORKLOADS}
    rows = [[name, alarm(each.operators, each.wrong == "neither")] for name, each in found.items()]
    text = table(["workload", "alarm on the default release"], rows)
    write_section("explain.md", "workloads", text)
    print(text)
    return all(each.wrong == "neither" for each in found.values())


def main(names: list[str]) -> int:
    cases = {case.name: case for case in known_cases()}
    causes = {case.name: case for case in known_causes()}
    if unknown := [name for name in names if name not in cases | causes]:
        sys.exit(f"There is no case {unknown[0]}. The cases are {', '.join(cases | causes)}.")
    scores = [score(cases[name]) for name in names or cases if name in cases]
    cause_scores = [score_cause(causes[name]) for name in names or causes if name in causes]
    all_are_right = all(each.is_right for each in scores) and all(each.is_right for each in cause_scores)
    if not names:
        write_scores(scores)
        write_causes(cause_scores)
        all_are_right &= write_workloads()
    return 0 if all_are_right else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
