"""Which runs a verdict needs. Pure: from the runs so far to the next ones, or to the conclusion.

Both sides are trained once. If that shows no gap, it is the whole comparison. If it shows one, chance and
rounding have to be ruled out before the gap counts:

- Where the two sides were seen to draw different random numbers, both are trained again without chance.
  Dropout masks cannot be seen in a run, so for those each stack's random streams are probed first.
- Otherwise the baseline's noise is measured, and the gap is judged against that. If the baseline then differs
  from itself, chance is taken out too.

A long script does this on its first steps only, where those are enough. A built-in workload's baseline and a saved
one come with their noise, from `baselines.py`. A script that fails is run once more, with no hooks.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property

from repro_kit.compare import chance
from repro_kit.compare import differences as diff
from repro_kit.compare.aspects import hooks
from repro_kit.compare.differences import Chance
from repro_kit.compare.noise import Rerun
from repro_kit.compare.verdict import Verdict, judge
from repro_kit.core.spec import MAX_STEPS
from repro_kit.experiment.confirmation import confirmed, needs_confirming
from repro_kit.experiment.saved_maths import files_new_to, unlike_arguments
from repro_kit.record.baseline import Baseline, Streams
from repro_kit.record.determinism import Determinism
from repro_kit.record.recording import Recording

# A script that takes this long is rerun only this far past its gap, if that saves two thirds of it.
_LONG_SECONDS = 15.0
_STEPS_PAST_THE_GAP = 20
_LEAST_SHORTENING = 3
# Differences that no rerun could explain.
_CERTAIN = (diff.OtherDistribution,)


@dataclass(frozen=True)
class TrainBoth:
    """A request for a run and its baseline."""

    determinism: Determinism | None = None
    steps: int | None = None  # fewer than the spec's
    with_noise: bool = False  # the same runs as without it, and the baseline's nudged reruns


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
    # For a script's baseline that was trained here. Any other comes with its noise.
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


def next_step(evidence: Evidence) -> Request | Conclusion:
    """The kit suspects itself before it lets a verdict blame the script or a release."""
    step = _compare(evidence)
    if not isinstance(step, Conclusion):
        return step
    verdict = step.verdict
    if needs_confirming(verdict):
        if evidence.bare is None:
            return RunBare(step.request)
        verdict = confirmed(verdict, evidence.bare, evidence.pairs[step.request].baseline_run)
    elif verdict.name in ("drifts", "diverges") and (doubt := hooks.doubt(verdict.aligned)):
        verdict = verdict.also(doubt)
    return replace(step, verdict=verdict)


def _compare(evidence: Evidence, steps: int | None = None) -> Request | Conclusion:
    saved, plain = evidence.saved, TrainBoth(steps=steps)
    if saved and saved.determinism:
        return _without_chance(evidence, plain, saved.determinism, Unsteady.SAVED_WITHOUT_CHANCE)
    if plain not in evidence.pairs:
        return plain
    first = evidence.pairs[plain]
    spec = first.run.spec
    if _is_too_noisy(first.verdict) and spec.dropout and spec.device == "gpu" and not saved:
        return _without_chance(evidence, plain, Determinism(), Unsteady.DROPOUT_ON_THE_CARD)
    if saved and (other_files := _other_files(first, saved, evidence.files_gone)):
        return Conclusion(plain, first.verdict.also(other_files))
    if not _has_a_gap(first.verdict):
        return Conclusion(plain, first.verdict)
    return _on_the_first_steps(evidence, first) or _rule_out_chance(evidence, plain)


def _other_files(first: Pair, saved: Baseline, gone: tuple[str, ...]) -> diff.Difference | None:
    """The user's files may have changed since the baseline was saved, and the release is not to blame for that."""
    if words := unlike_arguments(first.run, saved):
        return diff.OtherInputs(words)
    read = set(first.run.inputs.values())
    missing = tuple(name for name in gone if saved.inputs[name] not in read)
    if missing and (_has_a_gap(first.verdict) or first.verdict.name == "crashes"):
        return diff.MissingInputs(missing)
    if _has_a_gap(first.verdict) and (names := files_new_to(saved, first.run)):
        return diff.NewInputs(names)
    return None


def _on_the_first_steps(evidence: Evidence, first: Pair) -> Request | Conclusion | None:
    """A long script whose gap opens early need not be rerun whole to show that the gap is real."""
    whole = first.baseline_run
    if not whole or whole.seconds <= _LONG_SECONDS or first.verdict.name != "diverges":
        return None
    steps = first.verdict.aligned.agreeing_updates + _STEPS_PAST_THE_GAP
    if _LEAST_SHORTENING * steps > min(whole.trace.updates, whole.spec.steps or MAX_STEPS):
        return None
    shortened = _compare(evidence, steps)
    if isinstance(shortened, Conclusion) and shortened.verdict.name != "diverges":
        return None
    return shortened


def _rule_out_chance(evidence: Evidence, plain: TrainBoth) -> Request | Conclusion:
    first = evidence.pairs[plain]
    aligned = first.verdict.aligned
    ways = chance.seen_in_the_traces(aligned)
    # A small gap in a built-in workload is no sign of other masks.
    may_be_chance = first.verdict.name == "diverges" or first.run.spec.is_script
    if may_be_chance and chance.may_differ_inside_operators(aligned):
        if evidence.streams is None:
            return ProbeStreams()
        ways += chance.seen_in_the_streams(aligned, *evidence.streams)
    if ways:
        return _with_other_chance(evidence, plain, tuple(ways))
    return _rule_out_noise(evidence, plain)


def _with_other_chance(
    evidence: Evidence, plain: TrainBoth, ways: tuple[Chance, ...]
) -> Request | Conclusion:
    first = evidence.pairs[plain]
    determinism = chance.determinism_for([first.run], first.baseline)
    if saved := evidence.saved:
        stored = saved.deterministic and saved.deterministic.determinism
        if saved.from_format_1 and saved.from_format_1.seed_spread:  # its own aspect has weighed chance
            return Conclusion(plain, first.verdict)
        if not stored or stored.weights_by != determinism.weights_by:
            return Conclusion(plain, first.verdict.also(diff.NoDeterministicBaseline(ways)))
        determinism = stored
    step = _without_chance(evidence, plain, determinism, ways)
    still_diverges = isinstance(step, Conclusion) and step.verdict.name == "diverges"
    if still_diverges and Chance.HIDDEN_DRAWS in ways:
        return Conclusion(plain, first.verdict.also(diff.OtherHiddenDraws()))
    return step


def _rule_out_noise(evidence: Evidence, plain: TrainBoth) -> Request | Conclusion:
    request = _with_noise(evidence, plain)
    if request not in evidence.pairs:
        return request
    pair = evidence.pairs[request]
    if _is_too_noisy(pair.verdict) and pair.reruns:
        determinism = chance.determinism_for((rerun.run for rerun in pair.reruns), pair.baseline)
        if chance.random_sources(pair.baseline) or determinism.pins_seeds:
            return _without_chance(evidence, plain, determinism, Unsteady.DIFFERS_FROM_ITSELF)
    return Conclusion(request, pair.verdict)


def _without_chance(
    evidence: Evidence, plain: TrainBoth, determinism: Determinism, why: Unsteady | tuple[Chance, ...]
) -> Request | Conclusion:
    request = replace(plain, determinism=determinism)
    if request in evidence.pairs and _has_a_gap(evidence.pairs[request].verdict):
        request = _with_noise(evidence, request)
    if request not in evidence.pairs:
        return request
    return Conclusion(request, evidence.pairs[request].verdict, why)


def _with_noise(evidence: Evidence, request: TrainBoth) -> TrainBoth:
    return request if evidence.pairs[request].comes_with_its_noise else replace(request, with_noise=True)


def _has_a_gap(verdict: Verdict) -> bool:
    """One that chance or rounding might explain."""
    return verdict.name in ("drifts", "diverges") and not isinstance(verdict.decisive, _CERTAIN)


def _is_too_noisy(verdict: Verdict) -> bool:
    return isinstance(verdict.decisive, diff.TooNoisy | diff.NoisyValue)
