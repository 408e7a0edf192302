"""What is said of each kind of difference, where it is the one that decides."""

import math
from functools import singledispatch

from repro_kit.compare import differences as diff
from repro_kit.compare.align import Basis
from repro_kit.compare.chance import Side
from repro_kit.compare.differences import Chance, Obstacle
from repro_kit.compare.value_gaps import ValueGap
from repro_kit.compare.verdict import Verdict
from repro_kit.compare.wording.curves import at, both_values, curves_differ, spoken
from repro_kit.compare.wording.hooks import could_not_see, not_confirmed
from repro_kit.compare.wording.numbers import place_and_values, tensor_differs
from repro_kit.compare.wording.sides import sides_of
from repro_kit.core.advice import Command, Option
from repro_kit.core.curves import main_metric, steps_in, unit_of
from repro_kit.core.text import clipped, count_of, listed
from repro_kit.programs.script.adaptations import what_was_done

_WAYS = {
    Chance.SEEDS: "set different seeds",
    Chance.DRAWS: "draw different random numbers",
    Chance.DATA_ORDER: "put the data in different orders, or transform it differently",
    Chance.DROPOUT_MASKS: "may use different dropout masks",
    Chance.HIDDEN_DRAWS: "draw different random numbers inside operators",
}


@singledispatch
def sentence(difference: diff.Difference, verdict: Verdict) -> str:
    raise NotImplementedError(f"{type(difference).__name__} has no sentence")


def two_sides(*ways: Chance) -> str:
    return f"two sides {listed(_WAYS[way] for way in ways)}"


# How it ended.


@sentence.register
def _(difference: diff.Refused, verdict: Verdict) -> str:
    return f"Nothing was judged: {verdict.aligned.run.ending}."


@sentence.register
def _(difference: diff.CouldNotRun | diff.LacksFeatureLater, verdict: Verdict) -> str:
    run, baseline = verdict.aligned.run, verdict.aligned.baseline
    if not run.spec.is_script:
        return f"The run failed before its first metric: {run.ending}."
    if run.ending.way_out:  # which no other release would bring
        return f"The script cannot run: {run.ending}."
    lacks = f"{run.spec.stack_name} seems to lack something that the script uses"
    return f"{lacks}: {run.ending}. Try a release nearer to {baseline.spec.stack_name}."


@sentence.register
def _(difference: diff.Unfinished, verdict: Verdict) -> str:
    return f"The run did not finish: {verdict.aligned.run.ending}."


@sentence.register
def _(difference: diff.Crash, verdict: Verdict) -> str:
    run = verdict.aligned.run
    if verdict.aligned.baseline_is_a_snippet or not steps_in(run.curves):
        sides = sides_of(verdict.aligned)
        return f"It fails {sides.run}, and not {sides.baseline}: {run.ending}."
    curve = run.curves[str(main_metric(run.curves))]
    last = f"{unit_of(curve, run.curves)} {curve.x[-1]:g}"
    return f"The run ended after {last}, where the baseline went on: {run.ending}."


@sentence.register
def _(difference: diff.ChildCrash, verdict: Verdict) -> str:
    error = clipped(difference.error.rstrip("."), 300)
    sides = sides_of(verdict.aligned)
    return f"A thread or a child process fails {sides.run}, and not {sides.baseline}: {error}."


@sentence.register
def _(difference: diff.RunsOnlyAdapted, verdict: Verdict) -> str:
    done = what_was_done(difference.adaptations)
    return f"Python itself can run the baseline's code, and not the run's. It ran here only because {done}."


# The kit's own faults.


@sentence.register
def _(difference: diff.FailsOnlyUnderHooks, verdict: Verdict) -> str:
    run = verdict.aligned.run
    return f"The run on {not_confirmed(run.ending, difference.bare, run.spec.stack_name)}."


@sentence.register
def _(difference: diff.HooksFailed, verdict: Verdict) -> str:
    return could_not_see(difference.hooks)


@sentence.register
def _(difference: diff.NothingSeen, verdict: Verdict) -> str:
    return "Nothing that the script computed was compared. Have it print its loss or its results."


@sentence.register
def _(difference: diff.SidesMayBeUnlike, verdict: Verdict) -> str:
    return (
        "But a hook failed, so the kit cannot rule out chance or rounding. Have the script take its weights, "
        "its draws and its data order from a seeded NumPy."
    )


# How it started.


@sentence.register
def _(difference: diff.OtherInputs, verdict: Verdict) -> str:
    names = ", ".join(difference.names)
    return f"The two runs differ in their inputs ({names}), so their curves are not compared."


@sentence.register
def _(difference: diff.OtherDistribution, verdict: Verdict) -> str:
    figures = (f"{draw.mean:.3g} and {draw.spread:.3g}" for draw in (difference.found, difference.expected))
    return (
        f"The numbers from {difference.found.call} follow another distribution: their mean and spread are "
        f"{sides_of(verdict.aligned).both(*figures)}."
    )


@sentence.register
def _(difference: diff.OtherFirstWeights, verdict: Verdict) -> str:
    return (
        f"The first values of {listed(difference.names, 4)} differ before any update, which points at an "
        "initializer or at what loads them."
    )


@sentence.register
def _(difference: diff.OtherModel, verdict: Verdict) -> str:
    sides = {"the run": difference.added, "the baseline": difference.removed}
    clauses = [
        f"only {side} trains {listed((f'{each.name} (of size {each.size:,})' for each in weights), 4)}"
        for side, weights in sides.items()
        if weights
    ]
    return f"The model has changed: {'; '.join(clauses)}."


# Its use of chance.


@sentence.register
def _(difference: diff.OtherShuffling, verdict: Verdict) -> str:
    ours, theirs = (count_of(count, "time") for count in (difference.found, difference.expected))
    return f"The run shuffles its data {ours} and the baseline {theirs}. With no shuffling, they agree."


@sentence.register
def _(difference: diff.OtherDropout, verdict: Verdict) -> str:
    dropout, found, expected = (
        f"dropout at a rate of {difference.rate:g}",
        difference.found,
        difference.expected,
    )
    if expected == 0:
        return f"The run applies {dropout}, and the baseline {_rates_of(verdict.aligned.baseline)}."
    if found == 0:
        return f"The baseline applies {dropout}, and the run {_rates_of(verdict.aligned.run)}."
    return f"The run draws {found:,} numbers for {dropout}, and the baseline {expected:,}."


def _rates_of(side: Side) -> str:
    rates = sorted({each.rate for each in side.trace.dropouts or () if each.rate})
    return f"only at {listed(f'{rate:g}' for rate in rates)}" if rates else "does not"


@sentence.register
def _(difference: diff.OtherDropoutRule, verdict: Verdict) -> str:
    return "The Dropout operator keeps, scales or differentiates otherwise than the baseline's."


@sentence.register
def _(difference: diff.DropoutIgnored, verdict: Verdict) -> str:
    names = [side.spec.stack_name for side in (verdict.aligned.run, verdict.aligned.baseline)]
    ignoring, applying = reversed(names) if difference.by_the_baseline else names
    return f"{ignoring} ignores the dropout between the layers of a fused {difference.mode}, and {applying} applies it."


# Its curves.


@sentence.register
def _(difference: diff.CurveDiverges | diff.CurveDrifts | diff.BlowsUpLater, verdict: Verdict) -> str:
    return curves_differ(difference, verdict.aligned.curves, verdict.aligned)


@sentence.register
def _(difference: diff.NoSharedLoss, verdict: Verdict) -> str:
    sentences = ["There is no loss that both runs report."]
    if curves := verdict.aligned.run.curves:
        sentences.append(
            f"Only {', '.join(map(repr, curves))} could be read, and accuracy is shown, not judged."
        )
    return " ".join([*sentences, "Print a line a step, like `step 3 loss=0.4567891`."])


@sentence.register
def _(difference: diff.StepsMissing, verdict: Verdict) -> str:
    counts = f"{difference.found} of the baseline's {difference.expected}"
    return f"The run reported {counts} values of {spoken(difference.metric)}."


@sentence.register
def _(difference: diff.TooNoisy, verdict: Verdict) -> str:
    point, aligned = difference.point, verdict.aligned
    sentences = [
        f"The noise is too wide: from {at(point)} the baseline differs from itself too much to show a match."
    ]
    if point is not aligned.curves.points[0]:
        sentences.append("No divergence showed before that.")
    if aligned.is_in_lockstep:
        sentences.append(
            "Either no seed reaches some of its chance, or it carries a chaotic state from step to step, as an RNN "
            f"can. Seed the one, reset the other, or lower {Option('steps')}."
        )
    elif aligned.run.spec.is_script:
        sentences.append("Seed every source of chance in the script, or lower its learning rate.")
    else:
        sentences.append(f"Lower the rate or {Option('steps')}.")
    return " ".join(sentences)


@sentence.register
def _(difference: diff.BlowsUp, verdict: Verdict) -> str:
    ours, theirs = difference.runs, difference.baselines
    how = "NaN" if math.isnan(theirs.expected) else "to infinity"
    if ours is None:
        opening = f"The baseline's own {spoken(theirs.metric)} goes {how} at {at(theirs)}"
    elif ours.step == theirs.step:
        opening = f"The run and the baseline both go {how} at {at(theirs)}"
    else:
        opening = (
            f"The run and the baseline both go {how}, the run at {at(ours)} and the baseline at {at(theirs)}"
        )
    return (
        f"{opening}, so later steps cannot show a match. No divergence showed before that. "
        f"Look at the loss and the learning rate, or lower {Option('steps')} to judge the earlier steps."
    )


# Its updates and their tensors.


@sentence.register
def _(difference: diff.OtherNumberOfUpdates | diff.CutBeforeAnUpdate, verdict: Verdict) -> str:
    aligned = verdict.aligned
    ours, theirs = aligned.run.trace.updates, aligned.baseline.trace.updates
    counts = f"The run made {count_of(ours, 'update')}, where the baseline made {theirs}."
    is_all_that_differs = aligned.updates and len(verdict.differences) == 1
    return f"{counts} The steps that both made agree." if is_all_that_differs else counts


@sentence.register
def _(difference: diff.TensorDiverges, verdict: Verdict) -> str:
    shows_in_the_curves = verdict.printed_loss or verdict.decisive is not difference
    opening = "In its first steps," if shows_in_the_curves else "The curves hardly show it, but"
    if verdict.aligned.is_in_lockstep:
        opening = "From the same weights,"
    return f"{opening} {tensor_differs(difference.gap, verdict.aligned)}."


@sentence.register
def _(difference: diff.TensorDrifts, verdict: Verdict) -> str:
    return f"But {tensor_differs(difference.gap, verdict.aligned)}."


# Its values.


@sentence.register
def _(difference: diff.ValueDiverges, verdict: Verdict) -> str:
    if verdict.aligned.basis is not Basis.UPDATES:
        what = _what(difference.gap, opens_the_sentence=True)
        return f"{what} differs at {_where(difference, verdict)}."
    drifts = any(isinstance(each, diff.CurveDrifts | diff.TensorDrifts) for each in verdict.differences)
    training = f"The losses, gradients and weights {'nearly agree' if drifts else 'agree'}"
    return f"{training}, but {_what(difference.gap)} differs at {_where(difference, verdict)}."


@sentence.register
def _(difference: diff.ValueDrifts, verdict: Verdict) -> str:
    return f"There is a small difference at {_where(difference, verdict)}. That does not prove it harmless."


@sentence.register
def _(difference: diff.EditedValue, verdict: Verdict) -> str:
    where = place_and_values(difference.gap, sides_of(verdict.aligned))
    meant = "That line was edited, so this may be meant."
    does = "prints" if difference.gap.expected.is_printed else "reads"
    return f"The script trains the same, but it {does} another value at {where}. {meant}"


@sentence.register
def _(difference: diff.ReportsOtherNumbers, verdict: Verdict) -> str:
    where = place_and_values(difference.gap, sides_of(verdict.aligned))
    return f"The script trains the same, but it prints other numbers at {where}. That line was not edited."


@sentence.register
def _(difference: diff.MovedFactor, verdict: Verdict) -> str:
    scaled = listed(f"the {name} by {factor:.3g}" for name, factor in verdict.aligned.factors.items())
    return f"That is after taking out a factor: the edit scales {scaled}, and the optimizer makes up for it."


@sentence.register
def _(difference: diff.NoisyValue, verdict: Verdict) -> str:
    if verdict.aligned.basis is Basis.UPDATES:
        return f"A value differs at {_where(difference, verdict)}, but training is chaotic enough to move it as much."
    return (
        f"At {difference.gap.expected.place} the baseline differs from itself as much, when its inputs change in their "
        "last bit. Seed every source of chance, and keep clear of ties and of arrays that were never filled, "
        "such as outputs before `forward()`."
    )


@sentence.register
def _(difference: diff.OtherWords, verdict: Verdict) -> str:
    return f"Only the words differ at {_where(difference, verdict)}."


@sentence.register
def _(difference: diff.CaughtError, verdict: Verdict) -> str:
    raised = f"MXNet raised an error at {difference.place}, which the script caught."
    return f"{raised} The baseline raised none there."


@sentence.register
def _(difference: diff.BothDifferentiateNaN, verdict: Verdict) -> str:
    where = f"backward pass {difference.value.nth} of {difference.value.place}"
    return (
        f"The run and the baseline both go NaN, the baseline by {where}, so later steps cannot show a match. "
        f"Look at the loss and the learning rate, or lower {Option('steps')} to judge the earlier steps."
    )


@sentence.register
def _(difference: diff.NaNOnAnotherPath, verdict: Verdict) -> str:
    return f"The run went on where the baseline did not, to a NaN at {difference.value.place}."


@sentence.register
def _(difference: diff.OneSidedValue, verdict: Verdict) -> str:
    side = "the baseline" if difference.is_the_baselines else "the run"
    drifts = any(isinstance(each, diff.ValueDrifts) for each in verdict.differences)
    shared = f"The values that both sides have {'nearly agree' if drifts else 'agree'}"
    return f"{shared}, but only {side} has a number at {difference.value.place}."


def _what(gap: ValueGap, *, opens_the_sentence: bool = False) -> str:
    a, the = ("A", "The") if opens_the_sentence else ("a", "the")
    names = {"predicted": f"{a} prediction", "differentiated": f"{the} value that is differentiated"}
    return names.get(gap.expected.kind, f"{a} value")


def _where(
    difference: diff.ValueDiverges
    | diff.ValueDrifts
    | diff.NoisyValue
    | diff.OtherWords
    | diff.PrintedLineDiffers,
    verdict: Verdict,
) -> str:
    return place_and_values(difference.gap, sides_of(verdict.aligned))


# What it prints.


@sentence.register
def _(difference: diff.PrintedLossDiffers, verdict: Verdict) -> str:
    return (
        "The losses, gradients and weights agree, so the script trains the same, and only what it prints "
        f"differs. {curves_differ(difference.how, verdict.aligned.printed, verdict.aligned)}"
    )


@sentence.register
def _(difference: diff.PrintedMetricsDiffer, verdict: Verdict) -> str:
    names = listed(difference.names, 4)
    return f"The script trains the same, and only what it prints differs: the printed {names}."


@sentence.register
def _(difference: diff.PrintedLineDiffers, verdict: Verdict) -> str:
    return f"The script trains the same, and only what it prints differs: {_where(difference, verdict)}."


# Doubts. Each follows the sentences on the gap that it casts doubt on.


@sentence.register
def _(difference: diff.MissingInputs, verdict: Verdict) -> str:
    names = listed(difference.names, 3)
    return (
        f"But the baseline read {names}, which the run could not find. Put that back, or name its new place."
    )


@sentence.register
def _(difference: diff.NewInputs, verdict: Verdict) -> str:
    return f"But it read {listed(difference.names, 3)}, and the baseline did not. Save that again."


@sentence.register
def _(difference: diff.NoDeterministicBaseline, verdict: Verdict) -> str:
    return (
        f"The {two_sides(*difference.ways)}, and the saved baseline cannot be run without that. "
        f"Compare with {Option('against')}, or make the baseline again."
    )


@sentence.register
def _(difference: diff.NoLockstep, verdict: Verdict) -> str:
    why = {
        Obstacle.SAVED_BASELINE: f"a saved baseline holds none. Compare with {Option('against')} instead",
        Obstacle.NO_OPTIMIZER: "the script uses no Trainer, Module or updater, which is where they are handed over",
        Obstacle.OTHER_PRECISION: "the two sides train in different precisions",
        Obstacle.MEMORY: "that takes four runs at once, and this machine has too little free memory",
        Obstacle.FAILED: f"that takes four runs at once, and one of them failed ({difference.error})",
    }[difference.obstacle]
    return f"The steps could not be compared from the same weights, since {why}."


@sentence.register
def _(difference: diff.AgreesInLockstep, verdict: Verdict) -> str:
    free = difference.free
    return (
        f"But running free, its {spoken(free.metric)} is {both_values(free, sides_of(verdict.aligned))} at {at(free)}, "
        "which no rerun of the baseline came near. That may be chance, or a fault of stale memory, which writing "
        f"weights can hide. See whether it comes back with another {Option('seed')}."
    )


@sentence.register
def _(difference: diff.OtherHiddenDraws, verdict: Verdict) -> str:
    return f"But the {two_sides(Chance.HIDDEN_DRAWS)}, which the kit cannot replace. Draw those with NumPy."


@sentence.register
def _(difference: diff.Format1OtherDataOrder, verdict: Verdict) -> str:
    return f"But the two builds put the script's data in different orders. {_new_baseline()}"


@sentence.register
def _(difference: diff.Format1WithinSeedSpread, verdict: Verdict) -> str:
    return f"But other seeds move the baseline about as much ({difference.spread:.2g}). {_new_baseline()}"


def _new_baseline() -> str:
    return f"Make the baseline again with {Command('baseline')}, which can then take chance out."
