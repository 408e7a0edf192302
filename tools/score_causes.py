"""The second table of tools/score_explanations.py: causes that are not one operator, through the whole command."""

import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import repro_kit
from repro_kit import Explanation
from repro_kit.investigate.comparison import PASSING
from tools.doc_tables import DOCS

FOLDER = DOCS.parent / "tests" / "causes"
# Model-labelled, from each case's upstream change: the function, the script's line, and the side that is wrong.
_GALLERY = {
    "adam_two_devices": ("Updater.__call__", 32, "run"),
    "kldiv_sum": ("KLDivLoss.hybrid_forward", 26, None),
    "nag_runs_as_sgd": ("NAG.update_multi_precision", 26, "run"),
}
_INTENDED = ("kldiv_sum",)


@dataclass(frozen=True)
class KnownCause:
    name: str
    workload: str
    bad: dict[str, Any]  # settings
    good: dict[str, Any]  # the same, or none where it is checked alone
    cause: str  # a function, or an operator where there is no baseline
    line: str | None
    wrong: str | None  # None where nothing independent decides it

    @property
    def is_a_script(self) -> bool:
        return self.workload.endswith(".py")


@dataclass(frozen=True)
class CauseScore:
    case: KnownCause
    found: Explanation
    exchanged: str | None  # `wrong`, with the two sides swapped
    patched: str | None  # the verdict on the script with the patch pasted in

    @property
    def named(self) -> list[str]:
        return list(self.found.functions if self.case.good else self.found.operators)

    @property
    def meets_the_mark(self) -> bool:
        case, found = self.case, self.found
        has_a_cure = found.diff and found.patch and (self.patched in PASSING or not case.is_a_script)
        has_the_line = found.line == case.line or not case.is_a_script
        return self.named[:1] == [case.cause] and has_the_line and bool(has_a_cure or not case.good)

    @property
    def blames_a_right_side(self) -> bool:
        if self.case.name in _INTENDED or self.case.wrong == "neither":
            return not {self.found.wrong, self.exchanged} <= {None, "neither"}
        return self.found.wrong in ("good", "both") or self.exchanged in ("run", "both")

    @property
    def is_right(self) -> bool:
        return self.meets_the_mark and self.found.wrong == self.case.wrong and not self.blames_a_right_side

    def row(self) -> dict[str, object]:
        case = self.case
        return {
            "case": case.name,
            "bad, good": ", ".join(list(side.values())[-1] for side in (case.bad, case.good) if side),
            "named": ", ".join(f"`{name}`" for name in self.named),
            "line": self.found.line or "none",
            "with the patch pasted in": self.patched or ("no script" if self.found.patch else "no patch"),
            "met": "yes" if self.meets_the_mark else "no",
            "wrong": self.found.wrong or "null",
            "exchanged": (self.exchanged or "null") if case.good else "no baseline",
        }


def scripts_with_known_causes() -> Iterator[KnownCause]:
    """Those that the gallery does not have."""
    for file in sorted(FOLDER.glob("*/case.json")):
        case = json.loads(file.read_text())
        sides = {"mxnet": case["bad"]}, {"mxnet": case["good"]} if case["good"] else {}
        script, line = str(file.with_name("script.py")), f"script.py:{case['line']}"
        yield KnownCause(file.parent.name, script, *sides, case["cause"], line, case["wrong"])


def known_causes() -> Iterator[KnownCause]:
    for name, (function, line, wrong) in _GALLERY.items():
        case = repro_kit.cases()[name]
        sides = {"mxnet": case.shown_bad}, {"mxnet": case.shown_good}
        yield KnownCause(name, case.script, *sides, function, f"train.py:{line}", wrong)
    sides = {"mxnet": "1.6.0", "gluonnlp": "0.9.1"}, {"mxnet": "1.6.0", "gluonnlp": "0.10.0"}
    attention = "DotProductSelfAttentionCell.hybrid_forward"
    yield KnownCause("gluonnlp_bert", "bert-pretrain", *sides, attention, None, None)
    yield from scripts_with_known_causes()


def score_cause(case: KnownCause) -> CauseScore:
    found = repro_kit.explain(case.workload, against=case.good, device="cpu", **case.bad)
    swapped = (
        repro_kit.explain(case.workload, against=case.bad, device="cpu", **case.good) if case.good else None
    )
    patched = _verdict_with(found.patch, case) if found.patch and case.is_a_script else None
    scored = CauseScore(case, found, swapped.wrong if swapped else None, patched)
    print(*scored.row().values(), sep=" | ", flush=True)
    return scored


def _verdict_with(patch: str, case: KnownCause) -> str:
    """As a user would try it."""
    source = Path(case.workload).read_text()
    first_import = re.search(r"(?m)^(import|from) mxnet.*\n", source)
    assert first_import
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "patched.py")
        script.write_text(source[: first_import.end()] + patch + source[first_import.end() :])
        return repro_kit.run(str(script), against=case.good, device="cpu", **case.bad).verdict
