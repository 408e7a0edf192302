"""From the tapes of a run and its good side to the cause of their difference."""

from collections.abc import Mapping
from dataclasses import dataclass

from repro_kit.events import Listener
from repro_kit.investigate.explain.causes.differential import DifferentialCheck, likely_cases
from repro_kit.investigate.explain.causes.divergence import Branch, find_divergence
from repro_kit.investigate.explain.causes.fault import Fault
from repro_kit.investigate.explain.causes.single_stack import SingleStackCheck
from repro_kit.investigate.explain.tape import Tape, differing, optimizer_settings_apart
from repro_kit.operators.oracles import Sides
from repro_kit.shown import count_of, listed


@dataclass(frozen=True)
class Cause:
    fault: Fault | None = None
    divergence: tuple[Branch, Branch] | None = None
    remark: str = ""  # what was learned, where there is neither
    is_clean: bool = False  # one stack was checked, and nothing was found


def diagnose_one_stack(
    tapes: Mapping[str, Tape], sides: Sides, listener: Listener, label: str = "run"
) -> Cause:
    listener.progress("search", f"Checking each operator on {sides[label].name}")
    check = SingleStackCheck(label, sides)
    if fault := check.find(tapes[label]):
        return Cause(fault)
    refusal = f" The operator that raises is {Branch([check.refusing])}." if check.refusing else ""
    if not check.checked:
        return Cause(remark=_nothing_taped(tapes[label]) + refusal)
    remark = (
        f"No fault was found in the {count_of(len(check.checked), 'kind')} of operator and optimizer that "
        f"the kit checked. Finite differences, NumPy and {sides[label].name} itself, run in other ways, agree "
        "wherever they apply."
    )
    if unchecked := [*tapes[label].left_out, *sorted(check.unreplayable - check.checked)]:
        remark += f" It could not check {listed(unchecked, 6)}."
    if (run := tapes[label].run).can_be_a_good_side:
        return Cause(remark=remark, is_clean=True)
    return Cause(
        remark=f"{remark} But the run did not finish: {run.problem.rstrip('.')}."
        f"{refusal} To explain that, compare it "
        "with a release on which it does, with --against mxnet=VERSION."
    )


def _nothing_taped(tape: Tape) -> str:
    if tape.run.status != "finished":
        return f"No operator could be checked, since {tape.run.problem.rstrip('.')}."
    return "The run calls no operator that the kit can replay. It cannot follow custom operators or random draws."


def diagnose_two_sides(tapes: Mapping[str, Tape], sides: Sides, listener: Listener) -> Cause:
    ours, theirs = tapes["run"], tapes["good"]
    listener.progress("search", "Replaying the first bad step on both sides, and cutting it down")
    replays = DifferentialCheck(
        sides, errors=ours.run.status != theirs.run.status or bool(ours.failures) != bool(theirs.failures)
    )
    failures = (each.graph() for each in (*ours.failures, *theirs.failures))
    if fault := replays.find_failure(failures) or replays.find(likely_cases(ours, theirs)):
        return Cause(fault)
    settings = optimizer_settings_apart(ours, theirs)
    divergence = _divergence(tapes, sides)
    if divergence and not divergence[0].own_input and not replays.unreplayable:
        blocks = (
            each.graph()
            for each in ours.distinct("block")
            if each.key.split("{")[0].endswith(f".{divergence[0].operator.block}")
        )
        return Cause(replays.find(blocks), divergence)
    if fault := replays.find(each.graph() for each in ours.distinct("block")):
        return Cause(fault)
    if settings:
        return Cause(
            remark=f"The operators agree, and the optimizers are asked for different things. {settings}"
        )
    for label in sides:
        isolated = diagnose_one_stack(tapes, sides, listener, label)
        if (
            isolated.fault and isolated.fault.evidence.wrong != "both"
        ):  # a shared fault explains no difference
            return isolated
    if divergence:
        return Cause(divergence=divergence)
    if replays.unreplayable:
        return Cause(
            remark=f"No operator is named, since a step fails in its replay ({replays.unreplayable})."
        )
    if not replays.count:
        return Cause(remark=_nothing_taped(ours))
    agreed = f"Both sides compute the same values in {count_of(replays.count, 'replayed case')}."
    if left_out := listed(dict.fromkeys([*ours.left_out, *theirs.left_out]), 6):
        return Cause(remark=f"{agreed} But a replay leaves out {left_out}, so the difference may lie there.")
    return Cause(
        remark=f"{agreed} So the difference may lie outside the operators, as in an initializer, a data iterator "
        "or a metric, or need more of the run's past than a replay has."
    )


def _divergence(tapes: Mapping[str, Tape], sides: Sides) -> tuple[Branch, Branch] | None:
    role = "gradient" if tapes["run"].of("gradient") else "value"
    pair = next(differing(tapes["run"], tapes["good"], role), None)
    if not pair or not all(each.described for each in pair):
        return None
    ours, theirs = (each.graph() for each in pair)
    our_values, their_values = sides["run"].every_value(ours), sides["good"].every_value(theirs)
    return find_divergence(ours, our_values, theirs, their_values) if our_values and their_values else None
