"""Rerunning a side with its operators taped, and finding the passes where two tapes first differ."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from repro_kit.events import Listener
from repro_kit.experiment.result import Result
from repro_kit.operators.graph import Graph, Leaf, Operator, Updates
from repro_kit.plan import Plan
from repro_kit.runs.recording import Recording, Variation
from repro_kit.runs.train import train

_MOST_UPDATES, _MOST_FAILURES = 12, 4
_LARGE = 50  # operators
_TAPED_PASSES = 200  # backward passes, unless the run first departs later than that


@dataclass
class Pass:
    """One backward pass with its graph (`gradient`), or one call outside autograd (`value`, `block`)."""

    role: str
    key: str
    turn: int
    file: Path
    inputs: list[float]  # norms, as are the next two
    described: dict[str, Any] | None  # None where it was too large to keep
    outputs: list[float] | None = None
    gradients: list[float] = field(default_factory=list)

    def graph(self) -> Graph:
        assert self.described
        described = dict(self.described)
        with np.load(self.file) as arrays:
            leaves = {name: Leaf(arrays[name], **leaf) for name, leaf in described.pop("leaves").items()}
        operators = msgspec.convert(described.pop("operators"), tuple[Operator, ...])
        return Graph(operators, leaves, tuple(described.pop("heads")), **described).pruned()


@dataclass(frozen=True)
class Tape:
    run: Recording
    passes: Sequence[Pass]
    updates: Sequence[dict[str, Any]]
    failures: Sequence[
        Pass
    ]  # the calls that raised or aborted, the last first. Only a synchronous tape has them
    left_out: Sequence[str]  # what the run does and no replay will
    has_failed: bool  # the run crashed, or an operator's error was raised at the kit's own read

    def of(self, role: str) -> list[Pass]:
        return [each for each in self.passes if each.role == role]

    def distinct(self, role: str) -> list[Pass]:
        """The first of each kind, and the first whose output is not finite."""
        firsts: dict[object, Pass] = {}
        for each in self.of(role):
            if described := each.described:
                # A large graph that is only unrolled to another length is of the same kind.
                is_small = len(described["operators"]) < _LARGE
                calls = [(op["op"], str(op["attributes"]) * is_small) for op in described["operators"]]
                requests = [leaf["grad"] for leaf in described["leaves"].values()]
                kind = (*calls, *requests) if is_small else frozenset([*calls, *requests])
                is_finite = each.outputs is not None and -1 not in each.outputs + each.gradients
                firsts.setdefault((each.key, kind, described["training"], is_finite), each)
        return list(firsts.values())

    def optimizer_cases(self) -> Iterator[Updates]:
        """With large steps, since the real ones can vanish in a weight's rounding."""
        firsts = {entry["optimizer"]: entry for entry in reversed(self.updates)}
        for name, first in firsts.items():
            if not first["module"].startswith("mxnet.optimizer"):
                continue
            own = [
                e
                for e in self.updates
                if (e["identity"], e["weight"]) == (first["identity"], first["weight"])
            ]
            rates = [entry["rate"] for entry in own if entry["device"] == first["device"]][:_MOST_UPDATES]
            rates += rates[-1:] * (4 - len(rates))
            decays = any(entry["decay"] for entry in self.updates if entry["optimizer"] == name)
            settings = first["settings"] | ({"wd": 0.1} if decays else {})
            unit = 1 / (settings.get("rescale_grad") or 1)
            case = Updates(
                name,
                settings,
                tuple(float(f"{0.1 * rate / (max(rates) or 1):.3g}") for rate in rates),
                len({entry["device"] for entry in own}),
            )
            for scale in dict.fromkeys([1, settings.get("clip_gradient") or 1, 1e-5]):
                yield replace(case, scale=unit * scale)


def taped_like(result: Result | None) -> Variation:
    """With the same draws and order as the runs that were judged."""
    evened = result.recording.evened if result and result.recording else ""
    first_step = (result and result.first_step) or 0
    return Variation(evened=evened, tape={"most": max(_TAPED_PASSES, int(4 * first_step))})


def tape_run(
    plan: Plan,
    variation: Variation,
    scratch: Path,
    listener: Listener,
    wanted: Iterable[int],
    *,
    synchronous: bool,
) -> Tape:
    """`wanted` are backward passes to keep whole, however large. `synchronous` waits for each call."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    request = {
        **(variation.tape or {}),
        "folder": str(folder),
        "wanted": list(wanted),
        "synchronous": synchronous,
    }
    run = train(plan, listener, replace(variation, tape=request))
    passes: dict[int, Pass] = {}
    updates, left_out, has_failed = [], [], run.status == "crashed" and not run.ends_by_itself
    index = folder / "tape.jsonl"
    for line in index.read_text().split("\n")[:-1] if index.exists() else ():
        match entry := json.loads(line):
            case {"kind": "pass", "number": number}:
                facts = (
                    entry["role"],
                    entry["key"],
                    entry["turn"],
                    folder / f"{number}.npz",
                    entry["inputs"],
                )
                passes[number] = Pass(*facts, entry.get("graph"))
            case {"kind": "outcome", "number": number}:
                passes[number].outputs, passes[number].gradients = entry["outputs"], entry["gradients"]
            case {"kind": "update"}:
                updates.append(entry)
            case {"kind": "left out", "what": what}:
                left_out.append(what)
            case {"kind": "trouble", "is_mxnets": True}:
                has_failed = True
    if has_failed and not synchronous and run.can_be_a_good_side:  # the error never reached the run itself
        run = train(plan, listener, replace(variation, tape=None))
    failures = [
        Pass("failure", "", 0, file.with_suffix(".npz"), [], json.loads(text))
        for file in sorted(folder.glob("attempt*.json"), reverse=True)[:_MOST_FAILURES]
        if (text := file.read_text()).endswith("}")  # the run may have been ended while it wrote
    ]
    return Tape(run, list(passes.values()), updates, failures, left_out, has_failed)


def _agree(ours: Sequence[float] | None, theirs: Sequence[float] | None) -> bool:
    if ours is None or theirs is None:
        return ours is theirs
    if len(ours) != len(theirs):  # the graphs differ, so only the whole can be compared
        ours, theirs = [float(np.linalg.norm(ours))], [float(np.linalg.norm(theirs))]
    return bool(np.allclose(ours, theirs, rtol=1e-4, atol=1e-6 * max([*ours, 1e-3])))


def differing(ours: Tape, theirs: Tape, role: str) -> Iterator[tuple[Pass, Pass]]:
    """The same pass on both tapes, wherever it gave other results."""
    others = {(each.key, each.turn): each for each in theirs.of(role)}
    for one in ours.of(role):
        other = others.get((one.key, one.turn))
        if other and not (_agree(one.outputs, other.outputs) and _agree(one.gradients, other.gradients)):
            yield one, other


def starts_alike(one: Pass, other: Pass) -> bool:
    return _agree(one.inputs, other.inputs)


def optimizer_settings_apart(ours: Tape, theirs: Tape) -> str:
    """Where the two sides ask different things of their optimizers."""
    turns = Counter[str]()
    for one, other in zip(ours.updates, theirs.updates, strict=False):
        turns[one["weight"]] += 1
        if one["weight"] != other["weight"]:
            break
        asked = [
            {"class": e["module"].partition(".")[0] + "'s " + e["optimizer"], "learning rate": e["rate"]}
            | {"weight decay": e["decay"], "rescale_grad": e["settings"].get("rescale_grad", 1.0)}
            for e in (one, other)
        ]
        for name, value in asked[0].items():
            if value != asked[1][name] and (
                name == "class" or not np.isclose(value, asked[1][name], 1e-5, 0)
            ):
                return (
                    f"At update {turns[one['weight']]} of weight {one['weight']}, the optimizer's {name} is "
                    f"{value} in the run and {asked[1][name]} on the good side."
                )
    return ""
