"""A baseline as its own file, a report and a panel store it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from repro_kit.io.storage import validated
from repro_kit.record.formats.parts import (
    DETERMINISM_OF,
    Computed2,
    Curve,
    Determinism,
    Ending,
    Evened2,
    Stored,
    Trace,
)

FORMAT = 3
_Bands = dict[str, tuple[Annotated[float, Meta(ge=0)], ...]]


class TraceNoise(Stored):
    updates: float = 0.0
    first_weights: tuple[str, ...] = ()
    tensors: dict[str, float] = field(default_factory=dict)  # by "PHASE NAME at UPDATE"
    values: dict[str, float] = field(default_factory=dict)  # by "KIND PLACE #NTH"


class FromFormat1(Stored):
    seed_spread: _Bands = field(default_factory=dict)
    shuffles: tuple[int, ...] = ()


class _InEveryFormat(Stored, kw_only=True):
    kind: Literal["baseline"]
    format: int
    spec: dict[str, Any]
    stack: dict[str, Any]
    inputs: dict[str, str]
    dtype: Literal["float32", "float16"]
    noise_measured: bool
    longest_pause: Annotated[float, Meta(ge=0, lt=1e9)]
    curves: dict[str, Curve]
    bands: _Bands
    streams: dict[str, str] = field(default_factory=dict)


class Baseline(_InEveryFormat, kw_only=True):
    ending: Ending | None = None
    trace: Trace | None = None
    noise: TraceNoise | None = None
    determinism: Determinism | None = None
    deterministic: "Baseline | None" = None
    from_format_1: FromFormat1 | None = None
    machine: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        judged = {name: len(curve.y) for name, curve in self.curves.items() if curve.role != "shown"}
        bands = {name: len(band) for name, band in self.bands.items()}
        spread = self.from_format_1.seed_spread if self.from_format_1 else {}
        if bands != judged or any(len(band) != judged.get(name) for name, band in spread.items()):
            raise ValueError("its bands do not fit its curves")


class _Baseline2(_InEveryFormat, kw_only=True):
    """Format 1 has `seed_spread` and `shuffles`, and format 2 the others."""

    seed_spread: _Bands = field(default_factory=dict)
    shuffles: tuple[int, ...] = ()
    computed: Computed2 | None = None
    noise: dict[str, float] = field(default_factory=dict)
    failure: Annotated[str, Meta(pattern=r"^(|asked for input|exited with status -?\d+)$")] = ""
    evened: Evened2 = ""
    without_chance: "_Baseline2 | None" = None

    def migrated(self) -> Baseline:
        unchanged = {name: getattr(self, name) for name in _InEveryFormat.__struct_fields__}
        unchanged["format"] = FORMAT
        return Baseline(
            **unchanged,
            ending=self._ending(),
            trace=self.computed.migrated() if self.computed else None,
            noise=self._noise(),
            determinism=DETERMINISM_OF[self.evened],
            deterministic=self.without_chance.migrated() if self.without_chance else None,
            from_format_1=FromFormat1(self.seed_spread, self.shuffles) if self.format == 1 else None,
        )

    def _ending(self) -> Ending | None:
        if self.failure == "asked for input":
            return Ending("prompted")
        return Ending("exited", int(self.failure.split()[-1])) if self.failure else None

    def _noise(self) -> TraceNoise:
        """Format 2 kept all four kinds under one set of keys, whose first word tells them apart."""
        noise = TraceNoise()
        for key, moved in self.noise.items():
            kind, _, name = key.partition(" ")
            if kind == "steps":
                noise.updates = moved
            elif kind == "start":
                noise.first_weights += (name,)
            elif kind in ("forward", "backward", "update"):
                noise.tensors[key] = moved
            else:
                noise.values[key] = moved
        return noise


def read_baseline(stored: dict[str, Any]) -> Baseline:
    """In the newest format. Raises ValueError with the place of what does not fit."""
    if stored["format"] < FORMAT:
        return validated(stored, _Baseline2).migrated()
    return validated(stored, Baseline)
