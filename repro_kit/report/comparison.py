"""How a replay compares with what was reported."""

from collections.abc import Mapping

from repro_kit.compare.tolerance import training_distance
from repro_kit.core.curves import main_metric
from repro_kit.experiment.result import Result
from repro_kit.programs import program_of
from repro_kit.report.sections import stack_facts

Differences = dict[str, tuple[str, str]]  # by name: the reporter's, and this machine's


def reproduces(reported: Result, replayed: Result) -> bool | None:
    """Whether the verdict is the same. None where either side has none to compare."""
    if "cannot-tell" in (reported.verdict, replayed.verdict):
        return None
    return reported.verdict == replayed.verdict


def summary(reported: Result, replayed: Result, where: str) -> str:
    theirs, ours = (each.recording and each.recording.cost for each in (reported, replayed))
    verdicts = _of_the_verdicts(reported, replayed, where)
    if not (theirs and ours):
        return verdicts
    ratios = (f"{each.ratio:.2f} (between {each.low:.2f} and {each.high:.2f})" for each in (ours, theirs))
    return "{} The ratio of its {} to the baseline's is {} here, and {} for the reporter.".format(
        verdicts, ours.measure, *ratios
    )


def _of_the_verdicts(reported: Result, replayed: Result, where: str) -> str:
    theirs, ours = _what_it_does(reported), _what_it_does(replayed)
    if replayed.verdict == "cannot-tell":
        either = ", and neither could the reporter's" if reported.verdict == "cannot-tell" else ""
        return f"Cannot tell whether it reproduces {where}: the run could not be judged{either}."
    if reported.verdict == "cannot-tell":
        return f"The reporter's run could not be judged, so there is nothing to reproduce; {where} it {ours}."
    if reported.verdict != replayed.verdict:
        return f"It does not reproduce {where}: the run {ours}, and the reporter's {theirs}."
    how = "as reported" if theirs == ours else f"while the reporter's {theirs}"
    return f"It reproduces {where}: the run {ours}, {how}{_closeness(reported, replayed)}."


def _what_it_does(result: Result) -> str:
    if result.verdict == "matches":
        return "matches its baseline"
    word = "at" if result.verdict == "crashes" else "from"
    return result.verdict + ("" if result.first_step is None else f" {word} step {result.first_step:g}")


def _closeness(reported: Result, replayed: Result) -> str:
    if reported.spec.judges_cost:  # another machine has other times
        return ""
    theirs, ours = (result.recording.curves if result.recording else {} for result in (reported, replayed))
    main = main_metric(ours)
    if main is None or main not in theirs or _may_part_by_chaos(reported, replayed, main):
        return ""
    expected = dict(zip(theirs[main].x, theirs[main].y, strict=True))
    gaps = [
        training_distance(y, expected[x])
        for x, y in zip(ours[main].x, ours[main].y, strict=True)
        if x in expected
    ]
    if not gaps:
        return ""
    if max(gaps) > 0:
        return f", and its {main} differs from the reporter's by at most {max(gaps):.2g}"
    shared = "" if theirs[main].x == ours[main].x else " at the steps that both reached"
    return f", and its {main} is the reporter's to the last digit{shared}"


def _may_part_by_chaos(reported: Result, replayed: Result, metric: str) -> bool:
    """A run in lockstep follows its good side, which another machine's rounding sends down another path."""
    if not (reported.free_runs or replayed.free_runs):
        return False
    theirs, ours = (each.free_runs and each.baseline.get(metric) for each in (reported, replayed))
    return theirs != ours


def differences(
    reported: Result, replayed: Result, their_machine: Mapping[str, str], machine: Mapping[str, str]
) -> Differences:
    found = _unlike(their_machine, machine)
    for side, theirs, ours in (
        ("", reported.recording, replayed.recording),
        ("baseline's ", reported.good_side, replayed.good_side),
    ):
        if theirs and ours:
            facts = [stack_facts(s.stack) | {"device": str(s.spec.device)} for s in (theirs, ours)]
            unlike = _unlike(*facts)
            if not unlike:  # the same versions, but another build or other packages
                unlike = _unlike(
                    *({"build's hash": str(s.stack.get("identity"))[:12]} for s in (theirs, ours))
                )
            inputs = program_of(ours.spec).differing_inputs(ours.inputs, theirs.inputs)
            for name in inputs if theirs.inputs and not side else ():
                unlike[name] = ("as reported", "different")
            found |= {side + name: pair for name, pair in unlike.items()}
    return found


def _unlike(theirs: Mapping[str, str], ours: Mapping[str, str]) -> Differences:
    pairs = {name: (theirs.get(name, "not stated"), ours[name]) for name in ours}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
