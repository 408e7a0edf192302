"""All that the kit asks of what it runs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from repro_kit.curves import Curve, Curves
from repro_kit.ending import Ending
from repro_kit.errors import Refusal
from repro_kit.events import Listener
from repro_kit.spec import Spec
from repro_kit.stacks.build import Build

Hashes = Mapping[str, str]  # SHA-256, by name
Said = Mapping[str, Mapping[str, Any]]  # the worker's messages, by event
Depth = Literal["blocks", "updates"]  # of watching. "blocks" adds block outputs, and needs an imperative run


class Meter:
    """Reads one run's curves as it goes. This one reads none."""

    overflowed = False

    def printed(self, block: bytes) -> bool:
        """Returns whether printing shows that the run is alive."""
        return False

    def reported(self, split: str, step: int, metrics: Mapping[str, float]) -> None:
        """A step that the worker measured."""

    def has_news(self) -> bool:
        return False

    def has_enough(self) -> bool:
        """Whether the host should end a run that would go on."""
        return False

    def curves(self) -> dict[str, Curve]:
        return {}


class Program(ABC):
    """One is made for a comparison, and may keep what it has prepared for that long."""

    kind: str  # a saved baseline serves only its own kind
    lacks: tuple[str, ...]  # the settings that mean nothing to it
    instead: str  # what to do about one of those
    on_noise: str  # what to do about a good side that differs from itself
    on_chance: str  # and about a gap that other random numbers would explain
    has_reference: bool  # the kit knows its right answer, so it needs no other good side
    runs_alone: bool  # copies of it could overwrite each other's files
    may_be_random: bool  # it can draw from a source that no seed reaches
    usual_pause: float | None  # None where only the good side's pauses show what a hang is
    seconds_to_exit: float  # that it gets after its end, to flush its files
    prints_ahead: bool  # of MXNet's queue, so that a step can get out before its own crash
    lists_inputs_late: bool  # so that a run cut short cannot be cached
    nudged_late: bool  # at the first update, and not at the start
    depths: Mapping[Depth, str]  # at which its tensors can be watched, the deepest first, each with its limit

    @abstractmethod
    def filled(self, spec: Spec, build: Build) -> Spec:
        """With its defaults. Raises KitError for settings that make no sense on any stack."""

    @abstractmethod
    def needs_gluonnlp(self, spec: Spec) -> bool: ...

    def objections(self, spec: Spec, build: Build) -> Iterator[Refusal | None]:
        return iter(())

    def reference(self, spec: Spec) -> Spec | None:
        """The same maths, run in the way that defines the right answer."""
        return None

    @abstractmethod
    def anchored(self, spec: Spec) -> Spec:
        """With whole paths to its files."""

    @abstractmethod
    def inputs(self, spec: Spec, listener: Listener) -> Hashes:
        """What it is known to start from. Raises KitError for data that cannot be used."""

    def inputs_read(self, spec: Spec, opened: Iterable[str], stack: Iterable[Path], started: float) -> Hashes:
        """What else a run turned out to depend on."""
        return {}

    def is_current(self, spec: Spec, inputs: Hashes) -> bool:
        """Whether a cached run's inputs are still what it read."""
        return True

    @abstractmethod
    def differing_inputs(self, ours: Hashes, theirs: Hashes) -> list[str]: ...

    def imports_ahead(self, spec: Spec) -> tuple[str, ...]:
        """What a worker may import before it has its job."""
        return ()

    @abstractmethod
    def job(self, spec: Spec, listener: Listener) -> dict[str, Any]:
        """The worker's `kind` of job, and what that kind needs."""

    @abstractmethod
    def meter(self, spec: Spec) -> Meter: ...

    def ending(self, spec: Spec, seen: Ending, said: Said) -> Ending:
        """What the worker's end means for this program."""
        return seen

    def named_as_in(self, good: Curves, curves: Curves) -> Curves:
        return curves

    @abstractmethod
    def depends_on_seeds(self, spec: Spec) -> bool:
        """Whether MXNet's own random stream may move its curve."""

    @abstractmethod
    def flag_may_be_on(self, spec: Spec, flag: str) -> bool:
        """For `hybridize`, `static_alloc` and `static_shape`, in a filled spec."""

    @abstractmethod
    def describe(self, spec: Spec, steps: int) -> str:
        """What a verdict on so many steps covers."""
