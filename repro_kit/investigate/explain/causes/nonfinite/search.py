"""From the symptoms of a run to its first NaN or infinity."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from repro_kit.investigate.explain.causes.nonfinite.blame import blame_for, fault_in
from repro_kit.investigate.explain.causes.nonfinite.trail import Call, Replays, Trail, follow
from repro_kit.investigate.explain.causes.single_stack import SingleStackCheck
from repro_kit.investigate.explain.findings import Blame, CameIn, Fault, FirstNaN, MadeBy, NotTraced, Range
from repro_kit.investigate.explain.session import Session
from repro_kit.investigate.explain.tape import Tape
from repro_kit.investigate.explain.tape_format import SizesEntry, SymptomEntry
from repro_kit.operators.graph import Tensor
from repro_kit.operators.inner_gradients import inner_gradients
from repro_kit.operators.sides import Label


def first_nan(session: Session, label: Label, tape: Tape) -> FirstNaN | Fault | None:
    """A fault where MXNet is shown to have made it. What came in and did no harm is given only if nothing else is."""
    harmless = None
    for symptom in _worth_following(tape):
        found = _explained(symptom, session, label, tape)
        if isinstance(found, Fault) or not found.is_harmless:
            return found
        harmless = harmless or found
    return harmless


def _worth_following(tape: Tape) -> Iterator[SymptomEntry]:
    """A gradient that spoils no weight was caught by the script, as under a dynamic loss scale."""
    yield from (each for each in tape.symptoms if each.kind in ("loss", "infinite_loss", "weight"))
    yield from (each for each in tape.symptoms if each.kind == "gradient" and not tape.updates)
    yield from (each for each in tape.symptoms if each.kind == "read")


def _explained(symptom: SymptomEntry, session: Session, label: Label, tape: Tape) -> FirstNaN | Fault:
    side, check = session.sides[label], SingleStackCheck(label, session.sides, session.listener)
    watched, trail = _watched(symptom, session, label, tape)
    if not trail:
        source = NotTraced("not_repeated", symptom.line)
        sizes = _until(symptom.update, tape.sizes)
        return FirstNaN(symptom, source, symptom.update, sizes=sizes, has_an_optimizer=bool(tape.updates))
    end, update = trail.end, trail.origin.entry.update
    found = partial(
        FirstNaN,
        next((each for each in watched.symptoms if each.kind == symptom.kind), symptom),
        update=update if tape.updates or len(tape.sizes) > 1 else None,
        nan_maker=trail.nan_maker,
        has_an_optimizer=bool(tape.updates),
        sizes=_until(update, [*tape.sizes, *watched.sizes]),
    )
    if isinstance(end, Call):
        if fault := fault_in(end, tape, check):
            return replace(fault, first_nan=found(_made_by(end, Blame.MXNET)))
        return found(_made_by(end, blame_for(end, side)))
    if isinstance(end, NotTraced) and end.why == "replay_is_finite":
        graph = trail.origin.graph()
        if (values := side.every_value(graph)) and (fault := check.find_inconsistency(graph, values)):
            return replace(fault, first_nan=found(end))
    return found(end)


def _watched(symptom: SymptomEntry, session: Session, label: Label, tape: Tape) -> tuple[Tape, Trail | None]:
    """Only the last steps are watched, unless the trail leads out of them."""
    side = session.sides[label]
    replays = Replays(side.every_value, partial(inner_gradients, side))
    for since in dict.fromkeys([symptom.finite_until - 1 if symptom.finite_until > 2 else 0, 0]):
        watched = session.watch(label, tape, symptom, since)
        trail = follow(watched.origins, replays) if watched.origins else None
        if not (trail and isinstance(trail.end, CameIn) and trail.end.way == "unseen"):
            break
    return watched, trail


def _made_by(call: Call, blame: Blame) -> MadeBy:
    operator, values = call.operator, call.alone.leaf_values
    inputs: dict[str, list[Tensor]] = {}  # one argument may be a list of arrays
    for at, name in enumerate(operator.inputs):
        if values[name].size:
            inputs.setdefault(operator.argument(at), []).append(values[name].ravel())
    ranges = [_range(argument, np.concatenate(arrays)) for argument, arrays in inputs.items()]
    arriving = None if call.arriving is None else _range("gradient", call.arriving)
    return MadeBy(operator, call.phase, call.is_nan, ranges, blame, arriving)


def _range(name: str, values: Tensor) -> Range:
    return Range(name, float(values.min()), float(values.max()), has_zeros=not values.all())


def _until(update: int, sizes: Sequence[SizesEntry]) -> list[SizesEntry]:
    """One for each update that was read: that of its last backward pass."""
    by_update = {each.update: each for each in sizes if each.update <= update}
    return [by_update[each] for each in sorted(by_update)]
