"""What the formats of runs and of baselines share, as it is in format 3 and as it was in format 2."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from repro_kit.io.storage import as_json
from repro_kit.record.printed_line import read_printed_line

Step = Annotated[int, Meta(gt=-(2**63), lt=2**63 - 1)] | Annotated[float, Meta(gt=-1e300, lt=1e300)]
Phase = Literal["start", "forward", "backward", "update"]
_Sums = Annotated[tuple[float, ...], Meta(min_length=32, max_length=32)]


class Stored(msgspec.Struct, omit_defaults=True):
    def to_json(self) -> dict[str, Any]:
        return dict(as_json(msgspec.to_builtins(self)))


class Curve(Stored):
    role: Literal["loss", "perplexity", "norm", "shown"]
    split: str
    x: Annotated[tuple[Step, ...], Meta(min_length=1)]
    y: tuple[float, ...]
    last_digit: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if len(self.x) != len(self.y) or len(self.last_digit) not in (0, len(self.y)):
            raise ValueError("a curve's steps and values do not fit together")


class Ending(Stored):
    how: Literal[
        "finished", "refused", "lacked", "raised", "exited", "prompted",
        "died", "hung", "killed", "starved", "too large", "timed-out", "described",
    ] = "finished"  # fmt: skip
    detail: str | int | float = ""
    place: str = ""
    exception: str = ""
    is_mxnets_assertion: bool = False
    way_out: Literal["gluonnlp", "package", "older numpy", "fewer lines", "older syntax"] | None = None
    declined: str = ""
    missing_modules: tuple[str, ...] = ()
    is_a_slip: bool = False

    def __post_init__(self) -> None:
        if self.how in ("hung", "timed-out", "too large") and isinstance(self.detail, str):
            raise ValueError("an ending lacks its figure")
        if self.how in ("died", "killed") and self.detail not in range(1, 65):
            raise ValueError("an ending lacks its signal")


class Cost(Stored):
    measure: Literal["time", "memory", "card memory"]
    run: float
    baseline: float
    ratio: float
    low: float
    high: float
    rounds: int
    steps: int
    growth: tuple[float, float] | None = None


class Determinism(Stored):
    weights_by: Literal["name", "size"] | None = None
    pins_seeds: bool = False
    keeps_dropout: bool = False


class Sketch(Stored):
    phase: Phase
    name: str
    size: int
    norm: float
    sketch: _Sums
    moved: float = 0.0


class Reading(Stored):
    kind: Literal["read", "predicted", "differentiated", "printed", "timed"]
    place: str
    nth: int
    step: int
    numbers: tuple[float, ...] = ()
    dtype: str = ""
    shape: tuple[int, ...] = ()
    sketch: tuple[float, ...] = ()
    largest: float = 0.0
    nonfinite: tuple[int, ...] = ()
    last_digits: tuple[float | None, ...] = ()
    words: int = 0
    checksummed: tuple[int, ...] = ()
    text: str = ""


class Draw(Stored):
    call: str
    size: int
    step: int
    head: tuple[float, ...]
    mean: float
    spread: float
    weight: str = ""


class Trace(Stored):
    updates: int = 0
    is_cut: bool = False
    first_weights: tuple[Sketch, ...] = ()
    tensors: tuple[tuple[Sketch, ...], ...] = ()
    values: tuple[Reading, ...] = ()
    error_places: tuple[str, ...] = ()
    child_errors: tuple[str, ...] = ()
    # What each was for, its error, and whether it was a change.
    failed_hooks: tuple[tuple[str, str, bool], ...] = ()
    random_sources: tuple[tuple[str, float], ...] = ()  # each one's kind and rate
    seeds: tuple[str | None, ...] = ()
    draws: tuple[Draw, ...] = ()
    shuffles: tuple[tuple[int, int], ...] = ()  # each one's step and checksum
    dropouts: tuple[tuple[int, str, float, tuple[int, ...]], ...] | None = None  # step, kind, rate and shape
    # Each one's step, phase, name, distance, size and norm.
    strays: tuple[tuple[int, Phase, str, float, float, float], ...] = ()
    adaptations: tuple[tuple[str, str, str], ...] = ()  # each one's kind, detail and file
    lines: dict[str, int] = msgspec.field(default_factory=dict)


class _Reading2(Reading):
    lost: tuple[int, ...] = ()

    def migrated(self) -> Reading:
        if self.kind != "printed":
            array = self.numbers, self.dtype, self.shape, self.sketch, self.largest, self.lost
            return Reading(self.kind, self.place, self.nth, self.step, *array)
        line = read_printed_line(self.text)
        return Reading(
            self.kind,
            self.place,
            self.nth,
            self.step,
            line.numbers,
            line.type_names,
            last_digits=line.last_digits,
            words=line.words,
            text=self.text,
        )


class Computed2(Stored):
    """Format 2's trace."""

    steps: int = 0
    is_cut: bool = False
    first_weights: tuple[Sketch, ...] = ()
    tensors: tuple[tuple[Sketch, ...], ...] = ()
    values: tuple[_Reading2, ...] = ()
    errors: tuple[str, ...] = ()
    errors_elsewhere: tuple[str, ...] = ()
    chance: tuple[str, ...] = ()  # such as "draws" or "RNN dropout 0.5"
    seeds: tuple[str, ...] = ()
    draws: tuple[Draw, ...] = ()
    orders: tuple[tuple[int, int], ...] = ()

    def migrated(self) -> Trace:
        return Trace(
            updates=self.steps,
            is_cut=self.is_cut,
            first_weights=self.first_weights,
            tensors=self.tensors,
            values=tuple(value.migrated() for value in self.values),
            error_places=self.errors,
            child_errors=self.errors_elsewhere,
            random_sources=tuple(map(_random_source, self.chance)),
            seeds=tuple(None if seed == "none" else seed for seed in self.seeds),
            draws=self.draws,
            shuffles=self.orders,
        )


def _random_source(chance: str) -> tuple[str, float]:
    kind, _, rate = chance.rpartition(" ")
    return (kind, float(rate)) if kind in ("dropout", "RNN dropout") else (chance, 0.0)


# All that format 2's `evened` could be.
Evened2 = Literal[
    "", "without dropout", "by name", "by size", "by name with pinned seeds", "by size with pinned seeds"
]
DETERMINISM_OF: dict[Evened2, Determinism | None] = {
    "": None,
    "without dropout": Determinism(),
    "by name": Determinism("name"),
    "by size": Determinism("size"),
    "by name with pinned seeds": Determinism("name", pins_seeds=True),
    "by size with pinned seeds": Determinism("size", pins_seeds=True),
}
