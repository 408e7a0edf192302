"""A verdict on speed or memory: the two sides take turns, for as many rounds as the answer needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from repro_kit.compare import differences as diff
from repro_kit.compare import tolerance
from repro_kit.compare.cost import memory, speed
from repro_kit.compare.cost.rounds import Laps, Rounds
from repro_kit.compare.verdict import Verdict, decide
from repro_kit.core.advice import AGAINST_A_RELEASE
from repro_kit.core.curves import Curves
from repro_kit.core.errors import Unsupported
from repro_kit.core.events import Listener
from repro_kit.experiment.saved_maths import on_this_machine, require_the_saved_code
from repro_kit.experiment.sides import Sides, require_support
from repro_kit.record.baseline import Baseline
from repro_kit.record.recording import Recording, Variation
from repro_kit.runs.plan import Plan, make_plan
from repro_kit.runs.train import train
from repro_kit.stacks import catalog
from repro_kit.stacks.machine import describe_machine

MOST_ROUNDS = 8
_OPEN = diff.CostUnclear | diff.CostsALittleMore
_WHAT_SETS_THE_SPEED = ("cpu", "cores", "gpu")


class Aspect(NamedTuple):
    differences: Callable[[Rounds], Iterable[diff.Difference]]
    curves: Callable[[Rounds], tuple[Curves, Curves]]
    least_rounds: int


ASPECTS = {
    "speed": Aspect(speed.differences, speed.curves, least_rounds=3),
    "memory": Aspect(memory.differences, memory.curves, least_rounds=2),
}


def can_be_measured(values: Verdict) -> bool:
    """Both sides ran, on the same inputs. One that was ended for its size is just what `memory` looks for."""
    if values.aligned.run.ending.how == "too large":
        return True
    has_no_run = (
        diff.Refused | diff.CouldNotRun | diff.LacksFeatureLater | diff.Unfinished | diff.FailsOnlyUnderHooks
    )
    has_other_inputs = diff.OtherInputs | diff.MissingInputs
    return values.name != "crashes" and not any(
        isinstance(each, has_no_run | has_other_inputs) for each in values.differences
    )


def needs_another_round(aspect: Aspect, rounds: Rounds) -> bool:
    """Pure. A clear finding ends the rounds, even where another measure is still open."""
    if len(rounds.baseline) < aspect.least_rounds:
        return True
    found = list(aspect.differences(rounds))
    if len(rounds.baseline) < tolerance.ROUNDS_FOR_A_SMALL_SLOWDOWN and any(map(_may_be_a_slow_spell, found)):
        return True
    is_clear = any(isinstance(each, diff.CostsMore | diff.Leaks) for each in found)
    return (
        len(rounds.baseline) < MOST_ROUNDS and not is_clear and any(isinstance(each, _OPEN) for each in found)
    )


def _may_be_a_slow_spell(found: diff.Difference) -> bool:
    return (
        isinstance(found, diff.CostsMore)
        and found.cost.measure == "time"
        and found.cost.ratio < tolerance.SPELLS_APART
    )


@dataclass(frozen=True)
class Measured:
    verdict: Verdict
    curves: tuple[Curves, Curves]  # the run's and the baseline's
    baseline: Recording  # its last round
    stopped: Recording | None  # a run that was about to exhaust the machine


def measure(sides: Sides, saved: Baseline | None, values: Verdict, listener: Listener) -> Measured:
    """`values` is the verdict on what the two sides compute. Raises Unsupported where a measured run fails."""
    aspect, trace = ASPECTS[str(sides.run.spec.judge)], values.aligned.run.trace
    plans = sides.run, _baseline_plan(sides, saved, values)
    # Only a script that trains is cut short, and by its updates.
    variation = Variation.measuring(trace, values.aligned.updates if values.aligned.is_cut else None)
    laps: tuple[list[Laps], list[Laps]] = [], []
    last: dict[int, Recording] = {}
    while needs_another_round(aspect, Rounds(*laps)):
        # Each goes first in turn, so that a machine which warms up or slows down favours neither.
        for side in (1, 0) if len(laps[0]) % 2 == 0 else (0, 1):
            listener.raise_if_stopped()
            last[side] = _measured_run(plans[side], variation, listener)
            laps[side].append(last[side].laps)
    rounds = Rounds(*laps)
    aligned = replace(values.aligned, baseline=replace(values.aligned.baseline, spec=plans[1].spec))
    stopped = next((run for run in last.values() if run.ending.how == "too large"), None)
    return Measured(decide(aspect.differences(rounds), aligned), aspect.curves(rounds), last[1], stopped)


def _measured_run(plan: Plan, variation: Variation, listener: Listener) -> Recording:
    run = train(plan, listener, variation)
    was_cut_short = run.ending.how in ("too large", "timed-out", "exited", "prompted") and run.laps
    if run.status != "finished" and not was_cut_short:
        raise Unsupported(
            f"the run that was measured on {plan.spec.stack_name} failed: {run.ending}", details=run.details
        )
    return run


def _baseline_plan(sides: Sides, saved: Baseline | None, values: Verdict) -> Plan:
    """Both sides run here and now, so a saved baseline gives only its settings, and a stored one its releases."""
    run = sides.run.spec
    if saved:
        require_the_saved_code(values.aligned.edited_files, saved)
        spec = replace(on_this_machine(saved.spec, run), threads=run.threads, judge=run.judge)
    elif sides.good and sides.good.spec.judge:  # which the reference has not
        return sides.good
    else:
        spec = replace(
            run, mxnet=catalog.REFERENCE_MXNET, gluonnlp=run.gluonnlp and catalog.REFERENCE_GLUONNLP
        )
    return require_support(make_plan(spec, sides.run.program))


def require_this_machine(saved: Baseline) -> None:
    here = describe_machine()
    unlike = [name for name in _WHAT_SETS_THE_SPEED if saved.machine.get(name) != here[name]]
    if unlike:
        facts = ", ".join(f"{name} {saved.machine[name]}" for name in unlike if name in saved.machine)
        where = (
            f"was saved on another machine ({facts})"
            if facts
            else "does not say which machine it was saved on"
        )
        raise Unsupported(
            f"that baseline {where}, and a speed holds only on its own machine",
            f"Give {AGAINST_A_RELEASE}, which times both sides here",
        )
