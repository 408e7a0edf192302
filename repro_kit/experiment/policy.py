"""Which runs a verdict needs. Pure: from the runs so far to the next ones, or to the conclusion.

Both sides are trained once. If that shows no gap, it is the whole comparison. If it shows one, chance and
rounding have to be ruled out before the gap counts:

- Where the two sides were seen to draw different random numbers, both are trained again without chance.
  Dropout masks cannot be seen in a run, so for those each stack's random streams are probed first. Dropout stays
  on if both sides can have the same masks, and goes off only once all else about it has been compared.
- Otherwise the baseline's noise is measured, and the gap is judged against that.
- Where training may have magnified rounding into the gap, both are trained again in lockstep, which takes each step
  from the same weights.
- If the baseline differs from itself even so, chance is taken out too.

A long script does this on its first steps only, where those are enough. A built-in workload's baseline and a saved
one come with their noise, from `baselines.py`. A script that fails is run once more, with no hooks.
"""

from dataclasses import replace

from repro_kit.compare import chance, chaos
from repro_kit.compare import differences as diff
from repro_kit.compare.aspects import hooks
from repro_kit.compare.differences import Chance, Obstacle
from repro_kit.compare.edits.files import differing_data, differing_files
from repro_kit.compare.shuffling import other_shuffling
from repro_kit.compare.verdict import Verdict
from repro_kit.core.spec import MAX_STEPS
from repro_kit.experiment.confirmation import confirmed, needs_confirming
from repro_kit.experiment.evidence import (
    Conclusion,
    Evidence,
    Pair,
    ProbeStreams,
    Request,
    RunBare,
    TrainBoth,
    Unsteady,
)
from repro_kit.experiment.saved_maths import files_new_to, unlike_arguments
from repro_kit.record.baseline import Baseline
from repro_kit.record.determinism import Determinism
from repro_kit.record.recording import RUNS_IN_LOCKSTEP

# A script that takes this long is rerun only this far past its gap, if that saves two thirds of it.
_LONG_SECONDS = 15.0
_STEPS_PAST_THE_GAP = 20
_LEAST_SHORTENING = 3
# Differences that no rerun could explain.
_CERTAIN = (diff.OtherDistribution, diff.OtherModel)


def next_step(evidence: Evidence) -> Request | Conclusion:
    """The kit suspects itself before it lets a verdict blame the script or a release."""
    step = _compare(evidence)
    if not isinstance(step, Conclusion):
        return step
    verdict = step.verdict
    if saved_meanwhile := _edited_between_the_runs(evidence, verdict):
        verdict = verdict.also(diff.OtherInputs(saved_meanwhile))
    elif needs_confirming(verdict):
        if evidence.bare is None:
            return RunBare(step.request)
        verdict = confirmed(verdict, evidence.bare, evidence.pairs[step.request].baseline_run)
    elif verdict.name in ("drifts", "diverges") and (doubt := hooks.doubt(verdict.aligned)):
        verdict = verdict.also(doubt)
    return replace(step, verdict=verdict)


def _edited_between_the_runs(evidence: Evidence, verdict: Verdict) -> tuple[str, ...]:
    """Two sides that were to run the same code must have done so."""
    run, baseline = verdict.aligned.run, verdict.aligned.baseline
    is_one_version = (run.spec.workload, run.spec.commit) == (baseline.spec.workload, baseline.spec.commit)
    return tuple(differing_files(run, baseline)) if is_one_version and not evidence.saved else ()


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
    if isinstance(first.verdict.decisive, diff.OtherModel):
        return Conclusion(plain, first.verdict)
    if not _has_a_gap(first.verdict):
        return _rule_out_chaos(evidence, plain)
    return _on_the_first_steps(evidence, first) or _rule_out_chance(evidence, plain)


def _other_files(first: Pair, saved: Baseline, gone: tuple[str, ...]) -> diff.Difference | None:
    """The user's files may have changed since the baseline was saved, and the release is not to blame for that."""
    if words := unlike_arguments(first.run, saved):
        return diff.OtherInputs(words)
    if data := differing_data(first.run, saved):
        return diff.OtherInputs(data)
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
    if not isinstance(shortened, Conclusion):
        return shortened
    is_certain = shortened.verdict.name == "diverges" and not chaos.leaves_open(shortened.verdict)
    return shortened if is_certain else None


def _rule_out_chance(evidence: Evidence, plain: TrainBoth) -> Request | Conclusion:
    first = evidence.pairs[plain]
    aligned = first.verdict.aligned
    ways = chance.seen_in_the_traces(aligned)
    # A small gap in a built-in workload is no sign of other masks.
    may_be_chance = first.verdict.name == "diverges" or first.run.spec.is_script
    if may_be_chance and chance.may_differ_inside_operators(aligned):
        if evidence.streams is None:
            return ProbeStreams()
        ways += chance.seen_in_the_streams(aligned, evidence.streams)
    if ways:
        return _with_other_chance(evidence, plain, tuple(ways))
    return _rule_out_noise(evidence, plain)


def _with_other_chance(
    evidence: Evidence, plain: TrainBoth, ways: tuple[Chance, ...]
) -> Request | Conclusion:
    first = evidence.pairs[plain]
    determinism = chance.determinism_for([first.run], first.baseline)
    if evidence.saved:
        step = _as_it_was_saved(evidence, plain, determinism, ways)
    else:
        with_dropout = _with_the_same_masks(evidence, plain, determinism, ways)
        step = with_dropout or _without_chance(evidence, plain, determinism, ways)
    if not isinstance(step, Conclusion) or step.request == plain:
        return step
    if step.verdict.name == "diverges" and Chance.HIDDEN_DRAWS in ways:
        return Conclusion(plain, first.verdict.also(diff.OtherHiddenDraws()))
    if _agrees(step.verdict) and (erased := other_shuffling(first.verdict, step.verdict)):
        return Conclusion(plain, first.verdict.also(erased))
    return step


def _as_it_was_saved(
    evidence: Evidence, plain: TrainBoth, needed: Determinism, ways: tuple[Chance, ...]
) -> Request | Conclusion:
    """A saved baseline cannot be trained again. It holds one run without chance, whose dropout is off."""
    saved, verdict = evidence.saved, evidence.pairs[plain].verdict
    assert saved
    if saved.from_format_1 and saved.from_format_1.seed_spread:  # its own aspect has weighed chance
        return Conclusion(plain, verdict)
    if verdict.name == "diverges" and (cause := chance.other_dropout(verdict.aligned, evidence.streams)):
        return Conclusion(plain, verdict.also(cause))
    stored = saved.deterministic and saved.deterministic.determinism
    if not stored or stored.weights_by != needed.weights_by:
        return Conclusion(plain, verdict.also(diff.NoDeterministicBaseline(ways)))
    return _without_chance(evidence, plain, stored, ways)


def _with_the_same_masks(
    evidence: Evidence, plain: TrainBoth, determinism: Determinism, ways: tuple[Chance, ...]
) -> Request | Conclusion | None:
    """Without chance, but with dropout on. None where it has to go off, which then hides nothing that was seen."""
    aligned = evidence.pairs[plain].verdict.aligned
    if not (aligned.run.spec.is_script and chance.uses_dropout(aligned)):
        return None
    if ways == (Chance.DROPOUT_MASKS,) and not chance.can_share_masks(aligned, evidence.streams):
        return None
    determinism = replace(determinism, keeps_dropout=True)
    request = replace(plain, determinism=determinism)
    if request not in evidence.pairs:
        return request
    verdict = evidence.pairs[request].verdict
    is_alike = not chance.other_dropout(verdict.aligned, evidence.streams)
    if is_alike and _has_a_gap(verdict) and chance.may_have_other_masks(verdict.aligned, evidence.streams):
        return None
    step = _without_chance(evidence, plain, determinism, ways)
    return None if is_alike and isinstance(step, Conclusion) and _is_too_noisy(step.verdict) else step


def _rule_out_noise(evidence: Evidence, plain: TrainBoth) -> Request | Conclusion:
    step = _against_the_noise(evidence, plain)
    if not (isinstance(step, Conclusion) and _is_too_noisy(step.verdict)):
        return step
    pair = evidence.pairs[_with_noise(evidence, plain)]
    if pair.reruns and not chance.other_dropout(pair.verdict.aligned, evidence.streams):
        determinism = chance.determinism_for((rerun.run for rerun in pair.reruns), pair.baseline)
        if chance.random_sources(pair.baseline) or determinism.pins_seeds:
            return _without_chance(evidence, plain, determinism, Unsteady.DIFFERS_FROM_ITSELF)
    return step


def _without_chance(
    evidence: Evidence, plain: TrainBoth, determinism: Determinism, why: Unsteady | tuple[Chance, ...]
) -> Request | Conclusion:
    request = replace(plain, determinism=determinism)
    step = _against_the_noise(evidence, request) if request in evidence.pairs else request
    return replace(step, made_deterministic_for=why) if isinstance(step, Conclusion) else step


def _against_the_noise(evidence: Evidence, request: TrainBoth) -> Request | Conclusion:
    verdict = evidence.pairs[request].verdict
    cause = chance.other_dropout(verdict.aligned, evidence.streams) if verdict.name == "diverges" else None
    # Batches that no seed reaches could change how much is dropped, but not whether or how.
    is_a_count = isinstance(cause, diff.OtherDropout) and bool(cause.found and cause.expected)
    if _has_a_gap(verdict) and (cause is None or is_a_count):
        request = _with_noise(evidence, request)
    if request not in evidence.pairs:
        return request
    verdict = evidence.pairs[request].verdict
    if cause and verdict.name == "diverges":
        return Conclusion(request, verdict.also(cause))
    return _rule_out_chaos(evidence, request)


def _rule_out_chaos(evidence: Evidence, free: TrainBoth) -> Request | Conclusion:
    verdict = evidence.pairs[free].verdict
    if free.steps or not chaos.leaves_open(verdict):
        return Conclusion(free, verdict)
    request = replace(free, with_noise=False, in_lockstep=True)
    if request not in evidence.pairs:
        obstacle = _obstacle_to_lockstep(evidence, evidence.pairs[free])
        return Conclusion(free, _left_open(verdict, diff.NoLockstep(obstacle))) if obstacle else request
    pair = evidence.pairs[request]
    if error := _failure_in(pair):
        return Conclusion(free, _left_open(verdict, diff.NoLockstep(Obstacle.FAILED, error)))
    beyond, final = chaos.first_beyond_chaos(verdict), pair.verdict
    if beyond and _agrees(final):
        final = final.also(diff.AgreesInLockstep(beyond))
    return Conclusion(request, final, free=free, free_verdict=verdict)


def _left_open(verdict: Verdict, why: diff.NoLockstep) -> Verdict:
    """The free runs' verdict stands. Only one that could not tell needs the reason."""
    return verdict.also(why) if verdict.name == "cannot-tell" else verdict


def _obstacle_to_lockstep(evidence: Evidence, free: Pair) -> Obstacle | None:
    run = free.run
    obstacles = {
        Obstacle.SAVED_BASELINE: evidence.saved is not None,
        Obstacle.NO_OPTIMIZER: run.spec.is_script and not run.trace.updates,
        Obstacle.OTHER_PRECISION: run.spec.dtype != free.baseline.spec.dtype,
        Obstacle.MEMORY: RUNS_IN_LOCKSTEP * run.memory_mb > evidence.free_memory_mb,
    }
    return next((obstacle for obstacle, is_there in obstacles.items() if is_there), None)


def _failure_in(lockstep: Pair) -> str | None:
    """Each of these ran well when it was free, so a failure here is no finding."""
    assert lockstep.baseline_run
    runs = [lockstep.baseline_run, lockstep.run]
    if all(run.can_be_a_baseline for run in runs) and lockstep.verdict.name != "matches":
        runs += [rerun.run for rerun in lockstep.reruns]
    for run in runs:
        if not run.can_be_a_baseline:
            return str(run.ending)
        for hook in run.trace.failed_hooks:
            if hook.is_a_change:
                return hook.error
    return None


def _with_noise(evidence: Evidence, request: TrainBoth) -> TrainBoth:
    return request if evidence.pairs[request].comes_with_its_noise else replace(request, with_noise=True)


def _has_a_gap(verdict: Verdict) -> bool:
    """One that chance or rounding might explain."""
    return verdict.name in ("drifts", "diverges") and not isinstance(verdict.decisive, _CERTAIN)


def _agrees(verdict: Verdict) -> bool:
    return verdict.name in ("matches", "drifts")


def _is_too_noisy(verdict: Verdict) -> bool:
    return isinstance(verdict.decisive, diff.TooNoisy | diff.NoisyValue | diff.NoLockstep)
