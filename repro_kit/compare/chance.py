"""Whether the two sides drew different random numbers, and how to take that out of both."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

from repro_kit.compare import dropout, tolerance
from repro_kit.compare.align import Alignment
from repro_kit.compare.differences import Chance, Difference, OtherDropout
from repro_kit.compare.dropout import BothStreams
from repro_kit.compare.weights import changed_first_weights, have_one_model, have_the_same_names
from repro_kit.core.spec import CACHED_OP_FLAGS, Spec
from repro_kit.programs import program_of
from repro_kit.record.baseline import Baseline
from repro_kit.record.determinism import Determinism
from repro_kit.record.recording import Recording
from repro_kit.record.trace import LOSS, Draw, RandomSource, Trace
from repro_kit.stacks.versions import are_of_two_majors

Side = Recording | Baseline
_DROPOUTS = ("dropout", "RNN dropout")
# Besides the stack, these can change which random numbers land where.
_MOVE_THE_MASKS = ("device", "threads", "devices", "accumulate", "hybridize", *CACHED_OP_FLAGS)


def random_sources(side: Side) -> tuple[RandomSource, ...]:
    return program_of(side.spec).random_sources(side.spec, side.trace)


def dropout_rates(sources: Collection[RandomSource]) -> set[float]:
    return {source.rate for source in sources if source.kind in _DROPOUTS}


def seen_in_the_traces(aligned: Alignment) -> list[Chance]:
    """What the two sides' recordings show that they drew differently."""
    if not aligned.baseline.is_traced:
        return []
    run, good = aligned.run.trace, aligned.baseline.trace
    if run.is_cut or good.is_cut or run.updates != good.updates:
        run, good = run.until(aligned.updates), good.until(aligned.updates)
    ways = {
        Chance.SEEDS: _has_loose_seeds(run, good),
        Chance.DRAWS: not _have_the_same_draws(run, good, _first_losses_differ(aligned) is False),
        Chance.DATA_ORDER: run.shuffles != good.shuffles,
    }
    return [way for way, is_seen in ways.items() if is_seen]


def may_differ_inside_operators(aligned: Alignment) -> bool:
    """No recording shows dropout masks or the draws inside a graph. The stacks' streams have to be probed."""
    uses_hidden_draws = RandomSource("hidden draws") in random_sources(aligned.run)
    if not (uses_dropout(aligned) or uses_hidden_draws):
        return False
    return _ignores_the_seed(aligned) or not _draw_as_one_build(aligned.run, aligned.baseline)


def seen_in_the_streams(aligned: Alignment, streams: BothStreams) -> list[Chance]:
    ways = []
    if (
        uses_dropout(aligned)
        and may_have_other_masks(aligned, streams)
        and not other_dropout(aligned, streams)
    ):
        ways.append(Chance.DROPOUT_MASKS)
    if "hidden draws" in _differing_sources(aligned, streams):
        ways.append(Chance.HIDDEN_DRAWS)
    return ways


def uses_dropout(aligned: Alignment) -> bool:
    return any(dropout_rates(random_sources(side)) for side in (aligned.run, aligned.baseline))


def other_dropout(aligned: Alignment, streams: BothStreams | None) -> Difference | None:
    """Another place, rate or rule is a finding and not chance. Turning dropout off would hide it."""
    run, baseline = aligned.run, aligned.baseline
    if baseline.trace.dropouts is None:  # so there is only what each side asked for
        ours, theirs = (dropout_rates(random_sources(side)) for side in (run, baseline))
        for rate in sorted(ours ^ theirs):
            return OtherDropout(rate, None if rate in ours else 0, None if rate in theirs else 0)
    sites = dropout.other_sites(aligned, has_the_same_batches=_have_the_same_batches(aligned))
    return sites or (dropout.other_rule(aligned, streams) if streams else None)


def can_share_masks(aligned: Alignment, streams: BothStreams | None) -> bool:
    """`streams` is None for one build with the same flags."""
    if streams is None:
        return True
    return not (_differing_sources(aligned, streams) & set(_DROPOUTS) or _ignores_the_seed(aligned))


def may_have_other_masks(aligned: Alignment, streams: BothStreams | None) -> bool:
    run, baseline = aligned.run, aligned.baseline
    if not can_share_masks(aligned, streams):
        return True
    is_seeded_alike = run.determinism and _what_moves_the_masks(run.spec) == _what_moves_the_masks(
        baseline.spec
    )
    if streams is None or (is_seeded_alike and dropout.fall_on_the_same_numbers(aligned)):
        return False
    # One stream can still fall on other numbers, as it does where a library lays its batch out otherwise.
    return bool(_first_losses_differ(aligned))


def determinism_for(runs: Iterable[Side], baseline: Baseline) -> Determinism:
    """What gives each of these runs and the baseline the same start."""
    if not baseline.is_traced:
        return Determinism()
    runs = list(runs)
    by_name = all(
        have_the_same_names(run.trace, baseline.trace) and not are_of_two_majors(run.stack, baseline.stack)
        for run in runs
    )
    pins_seeds = any(_has_loose_seeds(run.trace, baseline.trace) for run in runs)
    return Determinism("name" if by_name else "size", pins_seeds)


def _has_loose_seeds(run: Trace, good: Trace) -> bool:
    """Such as one from the clock."""
    return None in good.seeds or any(
        ours != theirs for ours, theirs in zip(run.seeds, good.seeds, strict=False)
    )


def _have_the_same_draws(run: Trace, good: Trace, has_the_same_first_loss: bool) -> bool:
    same_first_weights = have_one_model(run, good) and not changed_first_weights(run, good)
    ours, theirs = run.draws, good.draws
    if has_the_same_first_loss and same_first_weights:
        # A script may draw its weights, and then load or set others.
        ours, theirs = (tuple(draw for draw in side if not draw.weight) for side in (ours, theirs))
    if len(ours) != len(theirs) or not all(map(_are_the_same_numbers, ours, theirs)):
        return False
    # Releases initialize in different orders, so the same numbers can go to other weights.
    go_to_the_same_weights = [draw.weight for draw in ours] == [draw.weight for draw in theirs]
    return go_to_the_same_weights or same_first_weights


def _are_the_same_numbers(one: Draw, other: Draw) -> bool:
    pairs = zip((*one.head, one.mean), (*other.head, other.mean), strict=False)
    return one.size == other.size and all(math.isclose(*pair, **tolerance.SAME_DRAW) for pair in pairs)


def _have_the_same_batches(aligned: Alignment) -> bool:
    """As far as the recordings show. The draws for a weight do not choose a batch."""
    if aligned.run.determinism:
        return True
    ours, theirs = (
        replace(side.trace, draws=tuple(draw for draw in side.trace.draws if not draw.weight)).until(
            aligned.updates
        )
        for side in (aligned.run, aligned.baseline)
    )
    is_seeded_alike = not _has_loose_seeds(ours, theirs)
    return is_seeded_alike and ours.shuffles == theirs.shuffles and _have_the_same_draws(ours, theirs, False)


def _differing_sources(aligned: Alignment, streams: BothStreams) -> set[str]:
    """Of those that either side uses."""
    ours, theirs = streams
    used = {source.kind for side in (aligned.run, aligned.baseline) for source in random_sources(side)}
    return {kind for kind in used if ours.get(kind) != theirs.get(kind)}


def _ignores_the_seed(aligned: Alignment) -> bool:
    """cuDNN and the CPU's fused RNN seed each dropout from libc, whose other users the kit cannot count."""
    is_fused = any(each.kind != "dropout" and each.rate for each in aligned.run.trace.dropouts or ())
    return is_fused or "gpu" in (aligned.run.spec.device, aligned.baseline.spec.device)


def _draw_as_one_build(run: Recording, baseline: Baseline) -> bool:
    is_one_stack = run.stack.get("identity") == baseline.stack.get("identity")
    return is_one_stack and _what_moves_the_masks(run.spec) == _what_moves_the_masks(baseline.spec)


def _what_moves_the_masks(spec: Spec) -> list[object]:
    switches = {name: value for name, value in (spec.env or {}).items() if name.startswith(("MXNET", "OMP"))}
    return [switches, *(getattr(spec, name) for name in _MOVE_THE_MASKS)]


def _first_losses_differ(aligned: Alignment) -> bool | None:
    """None for a snippet, which has no loss."""
    run, baseline = aligned.run, aligned.baseline
    name = LOSS if baseline.is_traced else "loss"
    if name not in run.curves or name not in baseline.curves:
        return None
    ours, theirs = run.curves[name].y[0], baseline.curves[name].y[0]
    return not abs(ours - theirs) <= tolerance.ROUNDING["float32"] * max(tolerance.LEAST_SIZE, abs(theirs))
