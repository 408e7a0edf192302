"""A known-good run with its noise."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from repro_kit.core.advice import Command
from repro_kit.core.curves import Curves
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.io.outputs import BASELINE, Output
from repro_kit.io.storage import check_format, readable_json
from repro_kit.record import conversions
from repro_kit.record.cost import Usage
from repro_kit.record.determinism import Determinism
from repro_kit.record.ending import Ending
from repro_kit.record.formats import baseline as stored_format
from repro_kit.record.recording import Hashes
from repro_kit.record.trace import Trace

Bands = Mapping[str, tuple[float, ...]]  # by metric, how far rounding moves it at each of its steps
Dtype = Literal["float32", "float16"]
Streams = Mapping[str, str]  # a fingerprint of each of a stack's random streams


@dataclass(frozen=True)
class Noise:
    """How far a known-good run moves when nothing but rounding changes. What stays still is left out."""

    bands: Bands  # of each judged metric
    dtype: Dtype = "float32"  # that it is for
    is_measured: bool = True  # if not, the bands are at their floor
    updates: float = 0.0  # how far their number moves
    first_weights: frozenset[str] = frozenset()  # those that do not repeat
    tensors: Mapping[str, float] = field(default_factory=dict)  # by `tensor_key`
    values: Mapping[str, float] = field(default_factory=dict)  # by `Reading.key`
    strays: Mapping[str, float] = field(default_factory=dict)  # in lockstep, as shares, by `stray_key`


@dataclass(frozen=True)
class FromFormat1:
    """A baseline of format 1 has no trace and no deterministic run. It has these in their place."""

    seed_spread: Bands  # how far other seeds of MXNet's stream move it
    shuffles: tuple[int, ...] = ()  # checksums of the first orders that MXNet put a script's data in


@dataclass(frozen=True, repr=False)
class Baseline:
    """A known-good run's curves, the noise around them, and what they were made from."""

    spec: Spec
    stack: Mapping[str, Any]
    inputs: Hashes
    curves: Curves
    noise: Noise
    trace: Trace = field(default_factory=Trace)
    ending: Ending = field(default_factory=Ending)  # a healthy script may end in an exit status or a prompt
    determinism: Determinism | None = None
    longest_pause: float = 0.0
    # A saved baseline cannot be run again, so it holds these for a build that draws other random numbers.
    streams: Streams = field(default_factory=dict)
    deterministic: Baseline | None = None
    from_format_1: FromFormat1 | None = None
    machine: Mapping[str, str] = field(default_factory=dict)  # that a saved one was made on
    usage: Usage = field(default_factory=Usage, compare=False)  # of one that was made here; not stored

    @property
    def bands(self) -> Bands:
        return self.noise.bands

    @property
    def is_traced(self) -> bool:
        """Whether it is of a script, and has what MXNet computed under that."""
        return self.spec.is_script and self.from_format_1 is None

    def in_brief(self) -> Baseline:
        """Enough to draw it, and too little to judge against it again."""
        noise = Noise(self.bands, self.noise.dtype, self.noise.is_measured)
        return replace(self, trace=self.trace.in_brief(), noise=noise, deterministic=None)

    def without_text(self) -> Baseline:
        """With only the numbers and checksums that judging needs.

        What a script that trains reads or prints may be its data. It keeps its arrays as sums, and no printed
        line, since those never decide its verdict. A snippet is judged on just those numbers, and keeps them.
        """
        values = []
        for value in self.trace.values:
            if not value.is_printed:
                values.append(value.condensed() if self.trace.updates or value.sketch else value)
            elif not self.trace.updates:
                is_steady = value.key not in self.noise.values
                values.append(replace(value.with_checksums() if is_steady else value, text=""))
        errors = ("",) * len(self.trace.child_errors)
        hooks = tuple(hook._replace(error="") for hook in self.trace.failed_hooks)
        trace = replace(self.trace, values=tuple(values), child_errors=errors, failed_hooks=hooks)
        return replace(self, trace=trace)

    def save(self, path: str | Path) -> None:
        Output.at(path, BASELINE).write(readable_json(self.to_dict()))

    def to_dict(self) -> dict[str, Any]:
        """In the newest stored format. No text that the script printed is ever stored."""
        return _store(self).to_json()

    @classmethod
    def from_dict(cls, stored: Any, source: object = "This") -> Baseline:
        """From any stored format."""
        check_format(stored, "baseline", stored_format.FORMAT, source)
        try:
            return _load(stored_format.read_baseline(stored))
        except (ValueError, KitError) as error:
            raise KitError(
                f"{source} is a damaged baseline ({error}). Make it again with {Command('baseline')}."
            ) from None

    def __repr__(self) -> str:
        return f"<Baseline of {Path(self.spec.workload).name} on {self.spec.stack_name}>"


def _store(baseline: Baseline) -> stored_format.Baseline:
    noise = baseline.noise
    stored = stored_format.Baseline(
        kind="baseline",
        format=stored_format.FORMAT,
        spec=baseline.spec.to_dict(),
        stack=dict(baseline.stack),
        inputs=dict(baseline.inputs),
        dtype=noise.dtype,
        noise_measured=noise.is_measured,
        longest_pause=baseline.longest_pause,
        curves=conversions.store_curves(baseline.curves),
        bands=dict(noise.bands),
        streams=dict(baseline.streams),
        determinism=conversions.store_determinism(baseline.determinism),
        machine=dict(baseline.machine),
    )
    if baseline.is_traced:
        stored.ending = conversions.store_ending(baseline.ending)
        stored.trace = conversions.store_trace(baseline.without_text().trace)
        stored.noise = stored_format.TraceNoise(
            noise.updates, tuple(sorted(noise.first_weights)), dict(noise.tensors), dict(noise.values)
        )
    if baseline.deterministic:
        stored.deterministic = _store(baseline.deterministic)
    if old := baseline.from_format_1:
        stored.from_format_1 = stored_format.FromFormat1(dict(old.seed_spread), old.shuffles)
    return stored


def _load(stored: stored_format.Baseline) -> Baseline:
    spec, old = Spec.from_dict(stored.spec), stored.from_format_1
    if old and not (spec.is_script or old.seed_spread):  # without dropout, format 1 lacked nothing
        old = None
    moves = stored.noise or stored_format.TraceNoise()
    return Baseline(
        spec=spec,
        stack=stored.stack,
        inputs=stored.inputs,
        curves=conversions.load_curves(stored.curves),
        noise=Noise(
            bands=stored.bands,
            dtype=stored.dtype,
            is_measured=stored.noise_measured,
            updates=moves.updates,
            first_weights=frozenset(moves.first_weights),
            tensors=moves.tensors,
            values=moves.values,
        ),
        trace=conversions.load_trace(stored.trace) if stored.trace else Trace(),
        ending=conversions.load_ending(stored.ending) if stored.ending else Ending(),
        determinism=conversions.load_determinism(stored.determinism),
        longest_pause=stored.longest_pause,
        streams=stored.streams,
        machine=stored.machine,
        deterministic=_load(stored.deterministic) if stored.deterministic else None,
        from_format_1=FromFormat1(old.seed_spread, old.shuffles) if old else None,
    )
