"""What one run did, whether of a built-in workload or of a script."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from repro_kit.core.curves import Curve, steps_in
from repro_kit.core.spec import Spec
from repro_kit.record import conversions
from repro_kit.record.cost import Cost, Lap, OperatorCall, Usage
from repro_kit.record.determinism import Determinism
from repro_kit.record.ending import Ending, Status
from repro_kit.record.formats.run import FORMAT, Run, read_run
from repro_kit.record.trace import Trace

Hashes = Mapping[str, str]  # SHA-256, by name
NO_CHECKSUM = ""  # in a saved baseline, for a file that holds a secret
RUNS_IN_LOCKSTEP = 4  # the baseline, the run, and two nudged runs of the baseline
Depth = Literal["blocks", "updates"]  # of watching. "blocks" adds block outputs, and needs an imperative run


@dataclass(frozen=True)
class Link:
    """A run's pipes in lockstep. The leader sends, and a follower reads."""

    sends_to: tuple[int, ...] = ()
    reads_from: int | None = None
    names: Mapping[str, str] = field(default_factory=dict)  # the leader's, where a weight has another here
    same_share: float = 0.0  # within which two tensors count as the same

    @property
    def descriptors(self) -> tuple[int, ...]:
        return self.sends_to if self.reads_from is None else (self.reads_from,)


@dataclass(frozen=True)
class Variation:
    """How a rerun departs from its spec, to measure noise or to watch tensors."""

    nudge: float = 0.0  # the relative change of every weight, and of a script's data
    nudge_seed: int = 0
    nudged_zeros: tuple[str, ...] = ()  # weights that start at zero, and that the nudge moves all the same
    link: Link | None = None
    determinism: Determinism | None = None
    watch: Depth | None = None
    tape: dict[str, Any] | None = None  # for `explain`: where to tape the operators, and how many passes
    calls: str | None = None  # for `explain`: the journal of the library's functions that run
    is_bare: bool = False  # a script with no hooks, so nothing but its ending and its output is known
    laps: Literal["updates", "waits"] | None = None  # it is measured, and these are its steps
    most_laps: int | None = None
    census: dict[str, Any] | None = None  # for `explain`: a measured run also counts its operators

    @classmethod
    def measuring(cls, ordinary: Trace, most_steps: int | None) -> Self:
        """`ordinary` is the trace of the same run with hooks, which shows what its steps are."""
        return cls(
            is_bare=True, laps="updates" if ordinary.updates else "waits", most_laps=most_steps or None
        )


@dataclass(frozen=True)
class Recording:
    spec: Spec  # with every default filled in
    status: Status
    curves: Mapping[str, Curve]
    ending: Ending = field(default_factory=Ending)
    trace: Trace = field(default_factory=Trace, repr=False)
    determinism: Determinism | None = None
    details: str = ""  # Python's stack and the end of the output, if it failed
    output: str = ""  # the end of what it printed, as text
    outputs: str = ""  # the folder with the files that it wrote
    stack: Mapping[str, Any] = field(default_factory=dict)  # package, identity, commit, features, ...
    readback: Mapping[str, Any] = field(default_factory=dict)  # the settings, as MXNet's objects report them
    inputs: Hashes = field(default_factory=dict)  # of the arrays, or of a script and its files
    machine: Mapping[str, str] = field(default_factory=dict)
    seconds: float = 0.0
    longest_pause: float = 0.0
    memory_mb: int = 0
    usage: Usage = field(default_factory=Usage)
    cost: Cost | None = None  # in the result of a verdict on speed or memory
    laps: tuple[Lap, ...] = field(default=(), repr=False)  # of a run that is measured, which is never stored
    operator_calls: tuple[OperatorCall, ...] = field(default=(), repr=False)  # likewise

    @property
    def ends_by_itself(self) -> bool:
        """It did its work, and then exited with a status or waited for a key, as some healthy scripts do."""
        if self.ending.how not in ("exited", "prompted"):
            return False
        has_read_an_array = any(not value.is_printed for value in self.trace.values)
        return has_read_an_array or self.trace.updates > 0 or steps_in(self.curves) > 0

    @property
    def can_be_a_baseline(self) -> bool:
        if self.status == "timed-out":
            return self.spec.is_script and bool(self.trace.updates or self.curves)
        return self.status == "finished" or self.ends_by_itself

    def to_dict(self) -> dict[str, Any]:
        """In the newest stored format."""
        return Run(
            format=FORMAT,
            spec=self.spec.to_dict(),
            status=self.status,
            curves=conversions.store_curves(self.curves),
            ending=conversions.store_ending(self.ending),
            trace=conversions.store_trace(self.trace),
            determinism=conversions.store_determinism(self.determinism),
            details=self.details,
            output=self.output,
            outputs=self.outputs,
            stack=dict(self.stack),
            readback=dict(self.readback),
            inputs=dict(self.inputs),
            machine=dict(self.machine),
            seconds=self.seconds,
            longest_pause=self.longest_pause,
            memory_mb=self.memory_mb,
            usage=(self.usage.seconds, self.usage.memory_mb),
            cost=conversions.store_cost(self.cost),
        ).to_json()

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """From any stored format. Raises ValueError with the place of what does not fit."""
        run = read_run(stored)
        return cls(
            spec=Spec.from_dict(run.spec),
            status=run.status,
            curves=conversions.load_curves(run.curves),
            ending=conversions.load_ending(run.ending),
            trace=conversions.load_trace(run.trace),
            determinism=conversions.load_determinism(run.determinism),
            details=run.details,
            output=run.output,
            outputs=run.outputs,
            stack=run.stack,
            readback=run.readback,
            inputs=run.inputs,
            machine=run.machine,
            seconds=run.seconds,
            longest_pause=run.longest_pause,
            memory_mb=run.memory_mb,
            usage=Usage(*run.usage),
            cost=conversions.load_cost(run.cost),
        )
