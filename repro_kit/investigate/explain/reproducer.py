"""A few lines that show a fault and assert the right value, confirmed in a fresh process on each stack."""

import textwrap
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from repro_kit.events import Listener
from repro_kit.investigate.explain.causes.fault import Fault
from repro_kit.operators.graph import Graph, Tensor, Updates
from repro_kit.operators.oracles import Evidence, Sides, side_names
from repro_kit.operators.replay import run_script
from repro_kit.operators.shrink import Shrunk
from repro_kit.operators.sides import Mismatch, Side, largest
from repro_kit.operators.synthetic import array_literal
from repro_kit.outputs import OutputKind
from repro_kit.shown import listed

MOST_LINES = 40
_WIDTH = 110
_MOST_ASSERTED = 12


@dataclass(frozen=True)
class Reproducer:
    found: Shrunk
    evidence: Evidence
    code: str | None  # None where none could be confirmed
    remark: str  # what its fresh runs showed, or why there is none


REPRODUCER_FILE = OutputKind(
    "a reproducer", rb"\A# The (output|gradient|update) of .*\n(# .*\n)*import mxnet as mx\n"
)


def subject(found: Shrunk) -> str:
    """Such as `the gradient of take`."""
    case = found.case
    original = [each.name for each in case.original_operators] if isinstance(case, Graph) else case.names
    names = listed(dict.fromkeys(original), 6)
    return {"forward": "the output of", "backward": "the gradient of", "update": "the update of"}[
        found.mismatch.phase
    ] + f" {names}"


def expected(found: Shrunk, evidence: Evidence) -> tuple[Tensor, Tensor | None, str] | None:
    """The value to assert, the positions that it is known at, and where it comes from."""
    passing = {"run": "good", "good": "run", None: "good"}.get(evidence.wrong, "")
    if passing in evidence.answers and (evidence.right is None or evidence.known is not None):
        source = (
            f"as {evidence.source} confirm"
            if evidence.wrong
            else "as on the good side, which may not be right"
        )
        return evidence.answers[passing], evidence.known, source
    return None if evidence.right is None else (evidence.right, evidence.known, f"by {evidence.source}")


def _assertion(found: Shrunk, evidence: Evidence, read: str) -> list[str]:
    if found.mismatch.error:
        return ["mx.nd.waitall()"]
    wanted = expected(found, evidence)
    assert wanted
    right, known, source = wanted
    failing = evidence.answers.get("good" if evidence.wrong == "good" else "run", right)
    if failing.size != right.size or (failing.shape != right.shape and right.size > 1):
        return [f"got = {read}", f"assert got.shape == {right.shape}, got.shape  # {source}"]
    apart = Mismatch("", "", 0, failing.reshape(right.shape), right, known).positions
    if right.size > _MOST_ASSERTED or (known is not None and not known.all()):
        at = sorted(apart[:6].tolist())
        read, right, failing = f"({read})" if " " in read else read, right.ravel()[at], failing.ravel()[at]
        read += f".ravel()[{at}]"
    with np.errstate(invalid="ignore"):
        gap = largest(failing.astype("float64").reshape(right.shape) - right) or np.inf
    tolerance = min(gap / 4, 0.03 * (largest(right) or 1))
    digits = max(4, int(np.ceil(np.log10(max(largest(right), tolerance) / tolerance))) + 2)
    rounded = np.where(np.abs(right) < tolerance / 30, 0, right)
    stated = f"right = {array_literal(rounded, digits)}"
    return [
        f"got = {read}",
        *(
            [f"# {source[0].upper()}{source[1:]}:", stated]
            if len(stated + source) > _WIDTH - 4
            else [f"{stated}  # {source}"]
        ),
        f"np.testing.assert_allclose(got, right, rtol=0, atol={tolerance:.1g})",
    ]


def _script(found: Shrunk, evidence: Evidence, side: Side, title: str) -> str:
    trial = side.trial(found.case)
    read = trial.reads.get(found.mismatch.key, "")
    lines = [f"# {line}" for line in textwrap.wrap(title, _WIDTH - 2)]
    for line in [*trial.source.replace("\n\n\n", "\n\n").splitlines(), *_assertion(found, evidence, read)]:
        lines += _wrapped(line)
    return "\n".join(lines) + "\n"


def _wrapped(line: str) -> list[str]:
    """Only after a comma inside brackets, where Python lets a line go on."""
    indent = line[: len(line) - len(line.lstrip())]
    cut = line.partition("  #")[0].rfind(", ", len(indent) + 20, _WIDTH)
    if (
        len(line.partition("  #")[0]) <= _WIDTH
        or cut < 0
        or line.lstrip().startswith(("return", "for", "with"))
    ):
        return [line]
    return [line[: cut + 1], *_wrapped(" " * max(len(indent), 8) + line[cut + 2 :])]


def failing_side(found: Shrunk, evidence: Evidence) -> str:
    return "good" if evidence.wrong == "good" or found.mismatch.is_their_error else "run"


def _title(found: Shrunk, evidence: Evidence, sides: Sides) -> str:
    stacks = {label: side.name.partition(",")[0] for label, side in sides.items()}
    blamed = listed(dict.fromkeys(stacks[each] for each in stacks if evidence.wrong in (each, "both")))
    what = subject(found)
    failing = failing_side(found, evidence)
    variables = sides[failing].replayer.plan.spec.env or {}
    switches = [f"{name}={value}" for name, value in variables.items() if name.startswith("MXNET_")]
    claim = f"is wrong on {blamed}" if blamed else f"differs on {stacks['run']}"
    claim = f"cannot be computed on {blamed or stacks[failing]}" if found.mismatch.error else claim
    return f"{what[0].upper()}{what[1:]} {claim}{f', with {listed(switches)}' if switches else ''}."


def write_reproducer(fault: Fault, sides: Sides, folder: Path, listener: Listener) -> Reproducer:
    """The smallest stage whose script fails on the wrong side and passes on the other."""
    why = "It shows only with the run's own values, which a reproducer must not hold."
    for found, evidence in fault.stages:
        case = found.case
        if isinstance(case, Graph) and not all(leaf.recipe for leaf in case.leaves.values()):
            continue
        if not found.mismatch.error and not expected(found, evidence):
            why = "There is no right value to assert."
            continue
        title = _title(found, evidence, sides)
        shown = failing_side(found, evidence)
        failing = {"run", "good"} if evidence.wrong == "both" else {shown}
        able = {
            label: side
            for label, side in sides.items()
            if label in evidence.answers or (found.mismatch.error and label in failing)
        }
        scripts = {label: _script(found, evidence, side, title) for label, side in able.items()}
        with ThreadPoolExecutor() as pool:
            runs = {
                n: pool.submit(run_script, sides[n].replayer.plan, scripts[n], folder, listener)
                for n in scripts
            }
        errors = {label: run.result() for label, run in runs.items()}
        if shown in errors and all(
            bool(error) == (label in failing) and (found.mismatch.error or error in ("", "AssertionError"))
            for label, error in errors.items()
        ):
            return Reproducer(found, evidence, scripts[shown], _remark(case, scripts, errors, sides))
        why = "Its script did not repeat the fault in a fresh process."
    return Reproducer(fault.smallest, fault.evidence, None, f"There is no reproducer. {why}")


def _remark(
    case: Graph | Updates, scripts: Mapping[str, str], errors: Mapping[str, str], sides: Sides
) -> str:
    names = {
        label: name if name.startswith("MXNet") else f"{name}'s settings"
        for label, name in side_names(sides).items()
    }
    seen = listed(f"{'fails' if error else 'passes'} on {names[label]}" for label, error in errors.items())
    length = max(script.count("\n") for script in scripts.values())
    sentences = [f"In a fresh process, the reproducer of {length} lines {seen}."]
    if len(set(scripts.values())) > 1:
        sentences.append("Each side ran it in its own mode, and in its own release's way of writing a block.")
    sentences += [f"It cannot run on {names[label]}." for label in sides if label not in errors]
    if length > MOST_LINES or len(case.names) > 6:
        sentences.append("Shrinking got no further, so this is the smallest case that was confirmed.")
    return " ".join(sentences)
