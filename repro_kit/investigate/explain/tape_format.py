"""What the host asks of a taped run, and what `worker/explain/tape.py` writes down."""

import json
from pathlib import Path
from typing import Any, Literal

import msgspec

from repro_kit.operators.graph import GradReq, Mode, Operator
from repro_kit.operators.opinfo import OPINFO, OpInfo, Trait

# gradient: a backward pass with its graph. value: a call outside autograd. block: a call of one of Gluon's blocks.
Role = Literal["gradient", "value", "block"]
NONFINITE_NORM = -1.0
_MOST_FAILED_CALLS = 4


def _rows_with(trait: Trait) -> tuple[OpInfo, ...]:
    return tuple(row for row in OPINFO if trait in row.traits)


class TapeRequest(msgspec.Struct, frozen=True):
    folder: str
    most: int  # backward passes
    wanted: tuple[int, ...]  # backward passes to keep whole, however large
    synchronous: bool  # wait for each call, which is slow, so that the one which fails is known
    libraries: tuple[str, ...]  # the folders of the installed packages
    unreplayable: tuple[OpInfo, ...] = _rows_with(Trait.UNREPLAYABLE)
    only_fills: tuple[OpInfo, ...] = _rows_with(Trait.ONLY_FILLS)


class TapedLeaf(msgspec.Struct, frozen=True):
    grad: GradReq
    storage: str


class TapedGraph(msgspec.Struct, frozen=True):
    """A `Graph` without its arrays, which are in an .npz file."""

    operators: tuple[Operator, ...]
    leaves: dict[str, TapedLeaf]
    heads: tuple[str, ...]
    mode: Mode
    flags: dict[str, str]
    training: bool
    numpy: bool
    backward_training: bool | None = None


class _Entry(msgspec.Struct, frozen=True, tag_field="event"):
    """One line of tape.jsonl."""


class PassEntry(_Entry, frozen=True, tag="pass"):
    number: int  # it names the file of its arrays
    role: Role
    key: str  # with the turn, it finds the same pass on another tape
    turn: int
    inputs: list[float]  # their norms
    graph: TapedGraph | None = None  # None where it was too large to keep


class OutcomeEntry(_Entry, frozen=True, tag="outcome"):
    number: int  # of its pass
    outputs: list[float]  # norms, as are the gradients
    gradients: list[float]


class UpdateEntry(_Entry, frozen=True, tag="update"):
    optimizer: str  # its class
    module: str
    identity: int  # of the optimizer object
    settings: dict[str, Any]
    weight: str
    device: int
    rate: float
    decay: float


class LeftOutEntry(_Entry, frozen=True, tag="left_out"):
    """An operator of the run that no replay will have."""

    op: str


class HigherOrderEntry(_Entry, frozen=True, tag="higher_order"):
    """The run takes a gradient of a gradient, which no replay does."""


class TroubleEntry(_Entry, frozen=True, tag="trouble"):
    """Something was raised while the kit was reading the run, which went on without that reading."""

    what: str  # such as "a backward pass"
    error: str  # its first line
    is_mxnet_error: bool


TapeEntry = PassEntry | OutcomeEntry | UpdateEntry | LeftOutEntry | HigherOrderEntry | TroubleEntry


def read_entries(folder: Path) -> list[TapeEntry]:
    """Python's own parser reads the lines, since a learning rate can be NaN."""
    index = folder / "tape.jsonl"
    if not index.exists():
        return []
    *whole_lines, _ = index.read_text().split("\n")  # the run may have been ended while it wrote
    return msgspec.convert([json.loads(line) for line in whole_lines], list[TapeEntry])


def read_failed_calls(folder: Path) -> list[tuple[TapedGraph, Path]]:
    """The last first, each with the file of its arrays.

    They are files and not entries, since the worker writes down every call and takes back those that return.
    """
    files = sorted(folder.glob("attempt*.json"), reverse=True)[:_MOST_FAILED_CALLS]
    return [
        (msgspec.json.decode(file.read_bytes(), type=TapedGraph), file.with_suffix(".npz")) for file in files
    ]
