"""Explain each case with a known operator, and rewrite the scores in docs/explain.md.

    python -m tools.score_explanations [NAME ...]

With names, it prints only those rows and writes nothing. One pair of tapes serves a case three times: as it is,
with its sides exchanged, and on its good release alone. tools/benchmark_explain.py runs the whole command.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import repro_kit
from repro_kit import Explanation, Listener
from repro_kit.investigate.explain.causes.diagnosis import diagnose_one_stack, diagnose_two_sides
from repro_kit.investigate.explain.reproducer import write_reproducer
from repro_kit.investigate.explain.session import Session, open_session
from repro_kit.investigate.explain.tape import Tape, taped_like
from repro_kit.investigate.explain.wording import explanation_of
from repro_kit.operators.replay import run_script
from repro_kit.plan import make_plan
from repro_kit.workloads import WORKLOADS
from tools.doc_tables import DOCS, table, write_section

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
NO_GOOD_RELEASE = "no good release"
MOST_OPERATORS, MOST_LINES = 6, 40


@dataclass(frozen=True)
class Known:
    name: str
    script: Path
    operator: str  # a pattern
    bad: str
    good: str
    both_are_wrong: bool = False

    def may_blame(self, bad_side: str) -> set[str | None]:
        if self.name in INTENDED:
            return {None}
        return {"both", None} if self.both_are_wrong else {bad_side, None}


def known_cases() -> Iterator[Known]:
    for name, case in repro_kit.cases().items():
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


def alarm(found: Explanation) -> str:
    if found.operators:
        return f"ALARM: {counted(found.operators)}"
    return "none" if found.wrong == "neither" else "nothing could be checked"


def _explained(
    session: Session,
    tapes: Mapping[str, Tape],
    roles: Mapping[str, str],
    *,
    differ: bool,
    writes: bool = False,
) -> Explanation:
    """`roles` says which of the session's sides plays the run, and which the good side."""
    sides = {role: session.sides[label] for role, label in roles.items()}
    find = diagnose_two_sides if differ else diagnose_one_stack
    cause = find({role: tapes[label] for role, label in roles.items()}, sides, session.listener)
    if cause.fault and not writes:
        return Explanation(
            "", "", wrong=cause.fault.evidence.wrong, operators=cause.fault.smallest.case.names
        )
    written = write_reproducer(cause.fault, sides, session.folder, session.listener) if cause.fault else None
    return explanation_of(cause, written, sides, None)


def score(case: Known) -> tuple[dict[str, object], bool]:
    """Its row, and whether it blames no right side."""
    bad, good = (
        make_plan(repro_kit.Spec(str(case.script), mxnet=v, device="cpu")) for v in (case.bad, case.good)
    )
    differ = not case.both_are_wrong
    with open_session(bad, good, Listener()) as session:
        tapes = session.tapes(taped_like(None), ("run", "good"))
        found = _explained(session, tapes, {"run": "run", "good": "good"}, differ=differ, writes=True)
        exchanged = _explained(session, tapes, {"run": "good", "good": "run"}, differ=differ)
        isolated = (
            alarm(_explained(session, tapes, {"run": "good"}, differ=False)) if differ else NO_GOOD_RELEASE
        )
        code = found.reproducer or ""
        errors = [run_script(plan, code, session.folder, session.listener) for plan in (bad, good)]
    is_small = len(found.operators) <= MOST_OPERATORS and code.count("\n") <= MOST_LINES
    is_named = any(re.fullmatch(case.operator, name) for name in found.operators)
    shows = errors == ["AssertionError", "" if differ else "AssertionError"]
    row: dict[str, object] = {
        "case": case.name,
        "bad, good": f"{case.bad}, {case.good}",
        "operators": counted(found.operators),
        "lines": code.count("\n") or "none",
        "met": "yes" if is_small and is_named and shows else "no",
        "wrong": found.wrong or "null",
        "exchanged": exchanged.wrong or "null",
        "alarm on the good release": isolated,
    }
    print(*row.values(), sep=" | ", flush=True)
    return row, found.wrong in case.may_blame("run") and exchanged.wrong in case.may_blame("good")


def write_scores(scores: Sequence[tuple[dict[str, object], bool]]) -> None:
    rows, unfair = [row for row, _ in scores], [str(row["case"]) for row, is_fair in scores if not is_fair]
    alarms = [each for row in rows if (each := row["alarm on the good release"]) != NO_GOOD_RELEASE]
    totals = (
        f"{sum(row['met'] == 'yes' for row in rows)} of {len(rows)} cases meet the mark. "
        f"Cases that blame a right side, in either order: {', '.join(unfair) or 'none'}. "
        f"{alarms.count('none')} of {len(alarms)} scripts were checked on their good release and raise no alarm."
    )
    write_section(
        "explain.md", "scores", f"{table(list(rows[0]), [list(r.values()) for r in rows])}\n\n{totals}"
    )
    print(totals)


def write_workloads() -> None:
    rows = [[name, alarm(repro_kit.explain(name, device="cpu"))] for name in WORKLOADS]
    write_section(
        "explain.md", "workloads", text := table(["workload", "alarm on the reference stack"], rows)
    )
    print(text)


def main(names: list[str]) -> None:
    scores = [score(case) for case in known_cases() if not names or case.name in names]
    if not names:
        write_scores(scores)
        write_workloads()


if __name__ == "__main__":
    main(sys.argv[1:])
