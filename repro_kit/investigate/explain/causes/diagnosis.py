"""From the tapes of a run and its good side to the cause of their difference."""

from dataclasses import replace

from repro_kit.investigate.explain.causes.differential import DifferentialCheck, likely_cases
from repro_kit.investigate.explain.causes.divergence import find_divergence
from repro_kit.investigate.explain.causes.optimizer import optimizer_mismatch
from repro_kit.investigate.explain.causes.single_stack import SingleStackCheck
from repro_kit.investigate.explain.findings import (
    Cause,
    Fault,
    GraphDivergence,
    NoFault,
    NothingChecked,
    ReplayFailed,
    ReplaysAgree,
)
from repro_kit.investigate.explain.session import Session, Tapes
from repro_kit.investigate.explain.tape import Tape, differing
from repro_kit.operators.sides import Label, Sides


def diagnose_one_stack(session: Session, tapes: Tapes, label: Label = "run") -> Cause:
    session.listener.progress("search", f"Checking each operator on {session.sides[label].name}")
    tape, check = tapes[label], SingleStackCheck(label, session.sides)
    if fault := check.find(tape):
        return fault
    if not check.checked:
        return replace(_nothing_checked(tape), raising=check.raising)
    return NoFault(
        label,
        len(check.checked),
        unchecked=[*tape.left_out, *check.too_coarse, *sorted(check.unreplayable - check.checked)],
        unfinished=None if tape.run.can_be_a_baseline else tape.run,
        raising=check.raising,
    )


def diagnose_two_sides(session: Session, tapes: Tapes) -> Cause:
    """The surest cause that applies.

    An operator that differs from the same inputs settles it. Where every replay agrees and the sides built other
    graphs, the place where those part does. Otherwise the first of some weaker leads is given.
    """
    session.listener.progress("search", "Looking for the operator that differs")
    ours, theirs = tapes["run"], tapes["good"]
    ended_apart = ours.run.status != theirs.run.status or bool(ours.failed_calls) != bool(theirs.failed_calls)
    check = DifferentialCheck(session.sides, errors=ended_apart)
    if fault := check.find_failure([*ours.failed_calls, *theirs.failed_calls]):
        return fault
    if fault := check.find(likely_cases(ours, theirs)):
        return fault
    divergence = _divergence(tapes, session.sides)
    blocks = (each.graph() for each in ours.distinct("block"))
    if divergence and not divergence.differing_input and not check.replay_failure:
        block = divergence.ours[-1].block
        return replace(
            divergence, fault=check.find(each for each in blocks if each.operators[0].block == block)
        )
    return (
        check.find(blocks)
        or optimizer_mismatch(ours.updates, theirs.updates)
        or _fault_of_one_side(session, tapes)
        or divergence
        or _why_none(check, ours, theirs)
    )


def _divergence(tapes: Tapes, sides: Sides) -> GraphDivergence | None:
    has_gradients = bool(tapes["run"].of("gradient"))
    pair = next(differing(tapes["run"], tapes["good"], "gradient" if has_gradients else "value"), None)
    if not pair or not all(each.entry.graph for each in pair):
        return None
    ours, theirs = (each.graph() for each in pair)
    our_values, their_values = sides["run"].every_value(ours), sides["good"].every_value(theirs)
    if not (our_values and their_values):
        return None
    return find_divergence(ours, our_values, theirs, their_values)


def _fault_of_one_side(session: Session, tapes: Tapes) -> Fault | None:
    """A fault that both share explains no difference."""
    for label in session.sides:
        cause = diagnose_one_stack(session, tapes, label)
        if isinstance(cause, Fault) and cause.smallest.evidence.wrong != "both":
            return cause
    return None


def _why_none(check: DifferentialCheck, ours: Tape, theirs: Tape) -> Cause:
    if check.replay_failure:
        return ReplayFailed(check.replay_failure)
    if not check.agreed:
        return _nothing_checked(ours)
    return ReplaysAgree(check.agreed, list(dict.fromkeys([*ours.left_out, *theirs.left_out])))


def _nothing_checked(tape: Tape) -> NothingChecked:
    return NothingChecked(unfinished=None if tape.is_finished else tape.run, unseen=tape.left_out)
