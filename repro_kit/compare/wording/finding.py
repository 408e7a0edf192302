"""A verdict's finding: the sentence on what decided, with what supports it and what limits it."""

import math
from collections.abc import Iterator

from repro_kit.compare import differences as diff
from repro_kit.compare.align import Alignment, Basis, ends_alike
from repro_kit.compare.aspects.curves import curve_difference
from repro_kit.compare.curve_gaps import Overlay
from repro_kit.compare.tolerance import Level
from repro_kit.compare.unseen import failed_hooks
from repro_kit.compare.verdict import Verdict, decide
from repro_kit.compare.wording.cost import of_cost
from repro_kit.compare.wording.curves import as_judged, curves_agree, curves_differ
from repro_kit.compare.wording.sentences import sentence
from repro_kit.compare.wording.sides import sides_of
from repro_kit.core.text import count_of, listed
from repro_kit.record.trace import LOSS
from repro_kit.worker.protocol import GRADIENTS, WEIGHTS

# Where one of these decides, nothing that the run computed was compared.
_NOT_COMPARED = (
    diff.Refused | diff.CouldNotRun | diff.LacksFeatureLater | diff.OtherInputs | diff.Crash | diff.Unfinished
)
_IN_THE_CURVES = diff.CurveDiverges | diff.BlowsUpLater


def finding(verdict: Verdict) -> str:
    decisive = verdict.decisive
    if isinstance(decisive, diff.OfCost):
        return of_cost(decisive, sides_of(verdict.aligned))
    if isinstance(decisive, diff.Doubt):
        undoubted = decide(verdict.differences[1:], verdict.aligned)
        return f"{finding(undoubted)} {sentence(decisive, verdict)}"
    if isinstance(decisive, diff.Cause):
        return f"{finding(verdict.without_cause)} {sentence(decisive, verdict)}"
    if isinstance(decisive, _NOT_COMPARED | diff.FailsOnlyUnderHooks | diff.RunsOnlyAdapted):
        return sentence(decisive, verdict)
    return " ".join([*_what_was_found(verdict), *_how_the_sides_ended(verdict)])


def smallest_gap_seen(verdict: Verdict) -> str | None:
    """A sentence on the very metric that the finding quotes."""
    verdict = verdict.without_cause
    curves = _quoted_curves(verdict)
    how = verdict.printed_loss or verdict.decisive
    how = how.how if isinstance(how, diff.PrintedLossDiffers) else how
    metric = how.first.metric if isinstance(how, diff.CurveDiverges | diff.CurveDrifts) else curves.main
    if not (metric and (smallest := curves.smallest_gap_seen(metric))):
        return None
    when = "before the noise grew too wide" if curves.first_chaotic else "at any step"
    return f"The check catches a gap of over {smallest:.2g} in the {as_judged(curves.widest(metric))} {when}."


def _quoted_curves(verdict: Verdict) -> Overlay:
    """What a script prints, where that shows the same as what the kit measured."""
    aligned = verdict.aligned
    if verdict.printed_loss or isinstance(verdict.decisive, diff.PrintedLossDiffers):
        return aligned.printed
    agrees = verdict.name == "matches" and aligned.basis is Basis.UPDATES and aligned.prints_its_loss
    return aligned.printed if agrees and curve_difference(aligned.printed) is None else aligned.curves


def _what_was_found(verdict: Verdict) -> Iterator[str]:
    decisive, aligned = verdict.decisive, verdict.aligned
    if decisive is None or verdict.name == "matches":
        yield from _agreement(verdict)
        yield from (sentence(remark, verdict) for remark in verdict.differences)
        return
    if isinstance(decisive, diff.TensorDrifts):
        yield from _agreement(verdict)
    yield (
        curves_differ(verdict.printed_loss, aligned.printed, aligned)
        if verdict.printed_loss
        else sentence(decisive, verdict)
    )
    if cause := _cause(verdict):
        yield sentence(cause, verdict)


def _cause(verdict: Verdict) -> diff.Difference | None:
    """What lies behind a divergence in the curves, where the kit saw that."""
    if verdict.name != "diverges" or not (
        verdict.printed_loss or isinstance(verdict.decisive, _IN_THE_CURVES)
    ):
        return None
    is_training = verdict.aligned.basis in (Basis.UPDATES, Basis.CURVES)
    kinds = (diff.OtherFirstWeights, diff.TensorDiverges) if is_training else (diff.ValueDiverges,)
    cause = next((each for each in verdict.differences if isinstance(each, kinds)), None)
    steps = [each.step or 0 for each in (cause, verdict.decisive) if each]
    # From the same weights, a later step is not behind an earlier one.
    return None if verdict.aligned.is_in_lockstep and steps[0] > steps[-1] else cause


def _agreement(verdict: Verdict) -> Iterator[str]:
    aligned = verdict.aligned
    if aligned.basis is Basis.UPDATES:
        yield curves_agree(_quoted_curves(verdict))
        unseen = {hook.what for hook in failed_hooks(aligned.run, aligned.baseline)}
        if verdict.name == "matches" and not unseen & {GRADIENTS, WEIGHTS}:
            yield f"The {'gradients and weights' if LOSS in aligned.run.curves else 'weights'} agree too."
    elif aligned.curves.main and curve_difference(aligned.curves) is None:
        yield curves_agree(aligned.curves)
    else:
        yield from _values_agree(aligned)


def _values_agree(aligned: Alignment) -> Iterator[str]:
    arrays = [gap.expected for gap in aligned.values if not gap.expected.is_printed]
    lines = [gap for gap in aligned.values if gap.expected.is_printed and not gap.expected.is_only_words]
    count = sum(gap.expected.kind == "printed" for gap in lines)
    if not arrays and not lines:
        yield "It passes on both sides. It reads no array and prints no number, so nothing else was compared."
        return
    losses = sum(array.kind == "differentiated" for array in arrays)
    counts = {"array": len(arrays) - losses, "differentiated value": losses, "printed line": count}
    compared = listed(count_of(count, noun) for noun, count in counts.items() if count)
    yield f"It passes on both sides, and its values agree within rounding: {compared}."
    if with_nan := next((array for array in arrays if array.has_nan), None):
        yield f"Both sides give NaN at {with_nan.place}, so a fault that they share is not ruled out."
    if moving := next((gap.expected for gap in lines if gap.level == Level.NOISY), None):
        timing = " as a time" if moving.kind == "timed" else ""
        yield f"What {moving.place} prints{timing} changes from run to run, and was left out."


def _how_the_sides_ended(verdict: Verdict) -> Iterator[str]:
    run, baseline = verdict.aligned.run, verdict.aligned.baseline
    if ends_alike(run, baseline):
        yield f"Both sides end alike: {run.ending}."
    elif run.status == "timed-out" or (baseline.trace.is_cut and not run.spec.steps):
        side = "The run" if run.status == "timed-out" else "The baseline"
        yield f"{side} ran out of time, so this is on the steps that both made."
        judged = (value for curve in run.curves.values() if curve.role != "shown" for value in curve.y)
        if verdict.name != "diverges" and not all(map(math.isfinite, judged)):
            yield "The run is not finite at a later step."
