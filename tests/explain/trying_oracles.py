"""Putting drawn cases to every oracle: as a release computes them, and with a simulated fault."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from repro_kit.investigate.explain.causes.single_stack import SingleStackCheck, wrong_value
from repro_kit.operators.gradcheck import gradcheck
from repro_kit.operators.graph import Graph
from repro_kit.operators.opinfo import Trait
from repro_kit.operators.replay import Replayed
from repro_kit.operators.sides import Side


@dataclass(frozen=True)
class Remembering(Side):
    """It runs no trial twice on one case. With `spoils`, that phase's results are too large by half."""

    answers: dict = field(default_factory=dict)
    spoils: str = ""

    def compute(self, case):
        replayed = self._once(case, (), lambda: Side.compute(self, case))
        with np.errstate(over="ignore"):
            values = {
                key: each * 1.5 if key.phase == self.spoils else each for key, each in replayed.values.items()
            }
        return Replayed(values, replayed.failure)

    def probe(self, graph, probes):
        return self._once(graph, tuple(probes), lambda: Side.probe(self, graph, probes))

    def _once(self, case, probes, trial):
        code = self.code(case)
        key = (
            code.source,
            tuple(each.tobytes() for each in code.given.values()),
            probes,
            str(self.environment),
        )
        if key not in self.answers:
            self.answers[key] = trial()
        return self.answers[key]


def as_spelled(graph):
    """The replay would write `false` as False. In quotes it reaches MXNet as it is, so MXNet's reading is tested."""

    def quoted(operator):
        if operator.op == "Reshape":  # which is written as a method
            return operator
        texts = {name: text if "type" in name else repr(text) for name, text in operator.attributes.items()}
        return replace(operator, attributes=texts)

    return replace(graph, operators=tuple(map(quoted, graph.operators)))


@dataclass
class Tally:
    alarms: list = field(default_factory=list)  # each a case and its mismatch
    ran: set = field(default_factory=set)  # names, as are those that were caught
    caught: dict = field(default_factory=lambda: defaultdict(set))  # by the phase of the simulated fault


def tally(release, cases, *, against_itself=False):
    found = Tally()
    for case in cases:
        side = Remembering(release.replayer, as_spelled)
        if isinstance(case, Graph):
            _try_graph(side, case, found, against_itself)
        elif not side.compute(case).failure:
            found.ran.add(case.optimizer)
            _try(side, case, wrong_value, "update", found)
    return found


def _try_graph(side, graph, found, against_itself):
    values = side.every_value(graph)
    if not values or graph.has(Trait.UNREPLAYABLE):
        return
    found.ran.add(graph.operators[0].op)
    alarms_before = len(found.alarms)
    plain = replace(graph.unhybridized(), used_buffers=True)  # as explain checks each operator
    _try(side, plain.forward_only(), wrong_value, "forward", found)
    _try(side, plain, gradcheck, "backward", found)
    if against_itself and len(found.alarms) == alarms_before:
        fault = SingleStackCheck("run", {"run": Side(side.replayer)}).find_inconsistency(graph, values)
        if fault and not fault.smallest.mismatch.failure:
            found.alarms.append((graph, fault.smallest.mismatch))


def _try(side, case, oracle, phase, found):
    name = case.operators[0].op if isinstance(case, Graph) else case.optimizer
    if mismatch := oracle(side, case):
        found.alarms.append((case, mismatch))
    elif name not in found.caught[phase] and oracle(replace(side, spoils=phase), case):
        found.caught[phase].add(name)


def described(case, mismatch):
    if isinstance(case, Graph):
        inputs = [f"{leaf.values.dtype}{list(leaf.values.shape)}" for leaf in case.leaves.values()]
        case = f"{case.operators[0].op} {case.operators[0].attributes} on {', '.join(inputs)}"
    worst = mismatch.positions[:3]
    return f"{case}: {mismatch.phase} {mismatch.name} is {mismatch.ours.flat[worst]}, not {mismatch.theirs.flat[worst]}"
