"""What MXNet computed in a run, beside its curves: its tensors, the values read, and its random numbers."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from repro_kit.record.printed_line import checksum, labelled_timings, read_printed_line
from repro_kit.worker.protocol import SKETCH_SIZE
from repro_kit.worker.protocol import Adaptation as Adaptation
from repro_kit.worker.protocol import Draw as Draw
from repro_kit.worker.protocol import Dropout as Dropout
from repro_kit.worker.protocol import HookFailed as HookFailed
from repro_kit.worker.protocol import RandomSource as RandomSource
from repro_kit.worker.protocol import Shuffle as Shuffle
from repro_kit.worker.protocol import Sketch as Sketch
from repro_kit.worker.protocol import Strayed as Strayed

# The curves that the kit measures in a script. All others are what the script printed.
LOSS, GRADIENT_NORM, UPDATE_NORM = "computed loss", "computed gradient norm", "computed update norm"
MEASURED = (LOSS, GRADIENT_NORM, UPDATE_NORM)
_MAY_BE_A_PIN = 1000
_MOST_SUMS = 8  # of a condensed array
ReadingKind = Literal["read", "predicted", "differentiated", "printed", "timed"]


@dataclass(frozen=True)
class Reading:
    """An array that left MXNet, or a line that the script printed."""

    kind: ReadingKind
    place: str  # such as "line 8"
    nth: int  # of its kind at that place
    step: int  # how many updates had been made
    numbers: tuple[float, ...] = ()  # all of them, or the first few of an array that has a sketch
    dtype: str = ""  # of an array, or the ones that a line names
    # Of an array:
    shape: tuple[int, ...] = ()
    sketch: tuple[float, ...] = ()
    largest: float = 0.0
    nonfinite: tuple[int, ...] = ()  # how many are NaN, inf and -inf, which the sketch leaves out
    # Of a printed line, as in `PrintedLine`. Its text is only ever shown, and a saved baseline has none.
    last_digits: tuple[float | None, ...] = ()
    words: int = 0
    checksummed: tuple[int, ...] = ()  # the positions where `numbers` has only a whole number's checksum
    text: str = ""

    def __post_init__(self) -> None:
        if self.is_printed:
            fits = len(self.last_digits) == len(self.numbers)
        elif self.sketch:
            fits = len(self.sketch) <= SKETCH_SIZE
        else:
            fits = len(self.numbers) == math.prod(self.shape)
        if not fits:
            raise ValueError("the shape and the numbers of one of its values do not fit together")

    @classmethod
    def of_line(cls, place: str, nth: int, step: int, text: str) -> Self:
        line = read_printed_line(text)
        return cls(
            "printed",
            place,
            nth,
            step,
            line.numbers,
            line.type_names,
            last_digits=line.last_digits,
            words=line.words,
            text=text,
        )

    def maybe_timed(self) -> Self | None:
        """The figures of this line that only a label calls a time or a speed. Their own noise shows if they are."""
        line = read_printed_line(" ".join(labelled_timings(self.text)))
        figures = replace(
            self, kind="timed", numbers=line.numbers, last_digits=line.last_digits, words=0, dtype=""
        )
        return figures if line.numbers else None

    def with_checksums(self, like: Self | None = None) -> Self:
        """A long whole number in a line may be a PIN or a person's number, and need only be equal to another.

        Those become checksums, or with `like`, the numbers that have become checksums in that line.
        """
        if self.checksummed:
            return self
        whole = (at for at, digit in enumerate(self.last_digits) if digit is None)
        positions = (
            like.checksummed if like else tuple(at for at in whole if abs(self.numbers[at]) >= _MAY_BE_A_PIN)
        )
        numbers = (checksum(repr(each)) if at in positions else each for at, each in enumerate(self.numbers))
        return replace(self, numbers=tuple(map(float, numbers)), checksummed=positions)

    def condensed(self) -> Self:
        """An array as sums alone, with too few of them to work its elements out from.

        A large one has its sketch already. A small one gets at most half as many sums as it has elements, whose
        weights are not whole, so that two changes cannot cancel. A single number stays as it is.
        """
        if self.sketch:
            return replace(self, numbers=(), largest=float(f"{self.largest:.2g}"))
        if len(self.numbers) < 2:
            return self
        weights = random.Random(0)
        sums = [0.0] * min(_MOST_SUMS, len(self.numbers) // 2)
        finite = [number if math.isfinite(number) else 0.0 for number in self.numbers]
        for at, number in enumerate(finite):
            sign = -1 if weights.random() < 0.5 else 1
            sums[at % len(sums)] += sign * (1 + weights.random()) * number
        spelled = [str(number) for number in self.numbers]
        counts = tuple(map(spelled.count, ("nan", "inf", "-inf")))
        nonfinite = counts if any(counts) else ()
        return replace(
            self, sketch=tuple(sums), largest=max(map(abs, finite)), nonfinite=nonfinite
        ).condensed()

    @property
    def is_condensed(self) -> bool:
        return bool(self.sketch) and not self.numbers

    @property
    def key(self) -> str:
        """The same for the two sides' readings of one value."""
        return f"{self.kind} {self.place} #{self.nth}"

    @property
    def is_printed(self) -> bool:
        return self.kind in ("printed", "timed")

    @property
    def is_only_words(self) -> bool:
        return self.is_printed and not self.numbers

    @property
    def has_nan(self) -> bool:
        """Of an array. A printed "nan" may as well be a word."""
        if self.nonfinite:
            return self.nonfinite[0] > 0
        return not self.is_printed and any(map(math.isnan, self.numbers))


def stretch_of(step: int) -> int:
    """Each of the first hundred steps is one. Later ones are ten steps long, then a hundred, and so on."""
    return step - step % int(10 ** max(0, len(str(step)) - 2))


def share_of(stray: Strayed) -> float:
    return stray.distance / stray.size if 0 < stray.size < math.inf else math.inf


@dataclass(frozen=True)
class Trace:
    """A built-in workload has only `dropouts`, `strays` and, when it is watched, `tensors`."""

    updates: int = 0
    is_cut: bool = False  # by --steps or the time limit, so its end says nothing
    first_weights: tuple[Sketch, ...] = ()
    tensors: tuple[tuple[Sketch, ...], ...] = ()  # of the first updates, in the order of execution
    values: tuple[Reading, ...] = ()
    error_places: tuple[str, ...] = ()  # where MXNet raised an error, caught or not
    child_errors: tuple[str, ...] = ()  # that ended a thread or a child process
    failed_hooks: tuple[HookFailed, ...] = ()
    random_sources: tuple[RandomSource, ...] = ()
    seeds: tuple[str | None, ...] = ()  # that the script set
    draws: tuple[Draw, ...] = ()
    shuffles: tuple[Shuffle, ...] = ()
    dropouts: tuple[Dropout, ...] | None = None  # formats 1 and 2 did not record them
    strays: tuple[Strayed, ...] = ()  # of a run in lockstep
    adaptations: tuple[Adaptation, ...] = ()
    lines: Mapping[str, int] = field(default_factory=dict)  # a checksum of the code at each value's place

    def until(self, update: int) -> Self:
        return replace(
            self,
            updates=min(update, self.updates),
            is_cut=True,
            tensors=self.tensors[:update],
            values=tuple(value for value in self.values if value.step <= update),
            draws=tuple(draw for draw in self.draws if draw.step < max(1, update)),
            shuffles=tuple(shuffle for shuffle in self.shuffles if shuffle.step < max(1, update)),
            strays=tuple(stray for stray in self.strays if stray.step <= update),
        )

    def in_brief(self) -> Self:
        """Without what only judging needs, which is large and may hold the user's data."""
        return type(self)(self.updates, self.is_cut, random_sources=self.random_sources)
