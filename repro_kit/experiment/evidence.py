"""What the policy can ask for, the answers that it has had, and what it concludes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from repro_kit.compare.differences import Chance
from repro_kit.compare.noise import Rerun
from repro_kit.compare.verdict import Verdict, judge
from repro_kit.record.baseline import Baseline, Streams
from repro_kit.record.determinism import Determinism
from repro_kit.record.recording import Recording


@dataclass(frozen=True)
class TrainBoth:
    """A request for a run and its baseline."""

    determinism: Determinism | None = None
    steps: int | None = None  # fewer than the spec's
    with_noise: bool = False  # the same runs as without it, and the baseline's nudged reruns
    in_lockstep: bool = False  # each step from the baseline's weights. These come with their noise


@dataclass(frozen=True)
class ProbeStreams:
    """A request for the fingerprints of both stacks' random streams."""


@dataclass(frozen=True)
class RunBare:
    """A request for the judged side with no hooks, to confirm how it failed in the pair that `of` asked for."""

    of: TrainBoth


Request = TrainBoth | ProbeStreams | RunBare


@dataclass(frozen=True)
class Pair:
    """The answer to `TrainBoth`."""

    run: Recording
    baseline: Baseline
    # For a script's baseline that was trained here, and for any in lockstep. Any other comes with its noise.
    baseline_run: Recording | None = None
    reruns: tuple[Rerun, ...] = ()

    @property
    def comes_with_its_noise(self) -> bool:
        return self.baseline_run is None

    @cached_property
    def verdict(self) -> Verdict:
        return judge(self.run, self.baseline)


@dataclass
class Evidence:
    saved: Baseline | None = None  # the baseline, if the user gave it as a file
    pairs: Mapping[TrainBoth, Pair] = field(default_factory=dict)
    streams: tuple[Streams, Streams] | None = None  # the run's and the baseline's
    files_gone: tuple[str, ...] = ()  # that the saved baseline read
    free_memory_mb: float = math.inf
    bare: Recording | None = field(default=None, kw_only=True)  # the answer to `RunBare`


class Unsteady(Enum):
    """Why chance was taken out, where that is not because the two sides drew differently."""

    SAVED_WITHOUT_CHANCE = auto()
    DROPOUT_ON_THE_CARD = auto()
    DIFFERS_FROM_ITSELF = auto()


@dataclass(frozen=True)
class Conclusion:
    request: TrainBoth  # for the pair that the verdict is on
    verdict: Verdict
    made_deterministic_for: Unsteady | tuple[Chance, ...] | None = None
    # Where the verdict is on a pair in lockstep: the request for the free runs, and what those showed.
    free: TrainBoth | None = None
    free_verdict: Verdict | None = None
