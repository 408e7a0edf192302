"""The rows of explain's table, from its findings. `wording` has the longer account that folds away beneath them."""

from collections.abc import Sequence

from repro_kit.compare import differences as diff
from repro_kit.core.spec import Spec
from repro_kit.core.text import count_of, listed
from repro_kit.experiment.result import Result
from repro_kit.investigate.answer import NOT_FOUND, release_names
from repro_kit.investigate.explain import wording
from repro_kit.investigate.explain.findings import (
    Boundary,
    Cause,
    Change,
    Fault,
    GraphDivergence,
    NoFault,
    NothingChecked,
    OptimizerMismatch,
    Stage,
    is_clean,
)
from repro_kit.investigate.explain.own_lines import lines_naming
from repro_kit.investigate.explain.wording import Specs
from repro_kit.operators.graph import Operator
from repro_kit.operators.updates import Updates

NO_WORKAROUND_NEEDED = "None is needed, since the fault is the baseline's."
NOTHING_TO_LOOK_FOR = "Not looked for, since no fault was found."
_HYBRIDIZE = {
    "hybridize": "net.hybridize(False)  # in place of each call of hybridize",
    "static_alloc": "net.hybridize(static_alloc=False, static_shape=False)  # in each call of hybridize",
    "static_shape": "net.hybridize(static_alloc=True, static_shape=False)  # in each call of hybridize",
}


def of_no_baseline(spec: Spec) -> str:
    return f"There is no baseline, so {spec.stack_name} was checked by itself."


# Your line


def of_line(cause: Cause, stage: Stage | None, spec: Spec, judged: Result | None) -> str:
    if operator := _operator_of(cause, stage):
        return _of_call(operator, spec)
    if stage and isinstance(stage.case, Updates):
        name = stage.case.optimizer
        if lines := lines_naming(spec, name, is_optimizer=True):
            return f"{listed(lines, 3)}, where {name} is chosen."
    if place := _place_in_the_verdict(judged):
        return f"It shows at {place}."
    if is_clean(cause):
        return "None."
    return f"{NOT_FOUND}." if spec.is_script else "None, since the model is built in."


def _operator_of(cause: Cause, stage: Stage | None) -> Operator | None:
    match cause:
        case GraphDivergence():
            operator: Operator | None = cause.ours[-1]
        case NoFault() | NothingChecked():
            operator = cause.raising
        case _:
            operator = stage.operator if stage else None
    return operator if operator and operator.line else None


def _of_call(operator: Operator, spec: Spec) -> str:
    place = f"{operator.line}, in the block {operator.block}" if operator.block else operator.line
    if not spec.is_script:
        return f"None, since the model is built in. It is at {place}."
    if not operator.line.startswith(("mxnet/", "gluonnlp/")):
        return f"{place}."
    if lines := lines_naming(spec, operator.block):
        return f"{listed(lines, 3)}, where a {operator.block} block is made."
    return f"{NOT_FOUND} in your own files. It is at {place}."


def _place_in_the_verdict(judged: Result | None) -> str:
    if judged and judged.recording and judged.verdict == "crashes":
        return judged.recording.ending.place
    for each in judged.differences if judged else ():
        match each:
            case diff.ValueDiverges(gap):
                return gap.expected.place
            case diff.NaNOnAnotherPath(value):
                return value.place
            case diff.CaughtError(place):
                return place
    return ""


# The cause


def of_cause(cause: Cause, stage: Stage | None, specs: Specs, judged: Result | None) -> str | None:
    """None where neither the operators nor the verdict show one."""
    match cause:
        case Fault():
            assert stage
            needs = wording.needs_of(stage.case)
            return wording.claim(stage, specs, with_kinds=True) + (f" That takes {needs}." if needs else "")
        case GraphDivergence() if not cause.differing_input:
            return _of_two_graphs(cause, specs)
        case OptimizerMismatch():
            return wording.of_optimizer_setting(cause, specs)
        case NoFault(raising=Operator() as operator) | NothingChecked(raising=Operator() as operator):
            return f"The operator {operator.name} raises an error on {specs['run'].stack_name}."
        case NoFault(checked=checked, unfinished=None):
            return f"No fault was found in {count_of(checked, 'kind')} of operator and optimizer."
    return _known_to_the_verdict(judged, specs)


def of_first_tensor(sentence: str) -> str:
    return f"No single operator was found at fault. {sentence}"


def of_no_cause(cause: Cause, specs: Specs, verdict: str | None) -> str:
    if isinstance(cause, GraphDivergence):
        return wording.of_differing_input(cause)
    if verdict == "crashes":
        return f"{NOT_FOUND} in any one operator, so the error above is the best lead."
    assert not isinstance(cause, Fault)
    return f"{NOT_FOUND}. {' '.join(wording.of_no_operator(cause, specs))}"


def _of_two_graphs(cause: GraphDivergence, specs: Specs) -> str:
    ours, theirs, on = cause.ours[-1], cause.theirs[-1], wording.side_places(specs)
    where = f"In the block {ours.block}" if ours.block else "In the model"
    what = f"the {cause.feeds} comes from" if cause.feeds else "the computation goes through"
    return (
        f"{where}, {what} the operator {ours.name} {on['run']}, but the operator {theirs.name} {on['good']}."
    )


def _known_to_the_verdict(judged: Result | None, specs: Specs) -> str | None:
    if not judged or "good" not in specs:
        return None
    ours, theirs = wording.side_places(specs).values()
    for each in judged.differences:
        match each:
            case diff.OtherShuffling(found, expected):
                return f"The data is shuffled {count_of(found, 'time')} {ours}, and {expected} {theirs}."
            case diff.OtherDropout(rate):
                return f"Dropout at a rate of {rate:g} is applied to other values {ours} than {theirs}."
            case diff.OtherDropoutRule():
                return f"The Dropout operator keeps, scales or differentiates otherwise {ours} than {theirs}."
            case diff.DropoutIgnored(mode, by_the_baseline):
                where = theirs if by_the_baseline else ours
                return f"The dropout between the layers of a fused {mode} is ignored {where}."
            case diff.OtherDistribution(found):
                return f"{found.call} draws from another distribution {ours} than {theirs}."
            case diff.OtherFirstWeights(names):
                return (
                    f"An initializer, or what loads the weights, gives {listed(names, 3)} other first values."
                )
    return None


# Which is wrong


def of_wrong(cause: Cause, stage: Stage | None, specs: Specs, judged: Result | None) -> str:
    if isinstance(cause, Fault) and stage and stage.evidence.wrong:
        who = {"run": "The run", "good": "The baseline", "both": "Both"}[stage.evidence.wrong]
        return f"{who}. {wording.of_evidence(stage, specs)}"
    if is_clean(cause):
        return "Nothing, as far as the kit could check."
    if is_held_to_the_kits_baseline(judged):
        return "Probably the run, since the kit's own baseline is what this model should compute."
    if stage:
        return f"Not known. {wording.of_evidence(stage, specs)}"
    return "Not known, since no independent computation decides it. The change may be intended."


def is_held_to_the_kits_baseline(judged: Result | None) -> bool:
    """And fails it."""
    is_the_kits = judged and judged.origin and judged.origin.kind in ("stored", "made", "card")
    return bool(is_the_kits and judged and judged.exit_code() == 1)


# The release


def of_releases(boundaries: Sequence[Boundary], axis: str, *, is_a_fault: bool) -> str:
    def sentence(boundary: Boundary) -> str:
        if not boundary.suspects:
            bad, good = (release_names(axis, [name]) for name in (boundary.first_bad, boundary.last_good))
            return f"It is in {bad}, and not in {good}, another build of that release."
        verb = "Changed" if not is_a_fault else "Fixed" if boundary.is_a_fix else "Broke"
        return f"{verb} in {release_names(axis, boundary.suspects)}."

    return " ".join(map(sentence, boundaries))


def of_no_release(axis: str, also_bad: Sequence[str]) -> str:
    if not also_bad:
        return f"{NOT_FOUND}: nothing points at another release."
    names = release_names(axis, also_bad).removeprefix("one of ")
    return f"{NOT_FOUND}: it is also in {names}."


# The workaround


def of_workaround(change: Change | None) -> str:
    if not change:
        return f"{NOT_FOUND} among the flags, variables and nearby releases that were tried."
    for axis in ("mxnet", "gluonnlp"):
        if axis in change:
            return f"Move to {wording.build_name(axis, change[axis])}. No setting was found that avoids it."
    words = wording.change_in_words(change)
    return f"{words[0].upper()}{words[1:]}."


def patch_of(change: Change | None) -> str | None:
    """The change as lines for the user's script. None unless all of it can be written so."""
    settings = dict(change or {})
    variables = dict(settings.pop("env", None) or {})
    variables |= {
        name.removeprefix("env."): settings.pop(name) for name in [*settings] if name.startswith("env.")
    }
    # Any other variable may be a secret.
    if not all(name.startswith("MXNET_") for name in variables):
        return None
    if not all(name in _HYBRIDIZE and value is False for name, value in settings.items()):
        return None
    lines = [
        f"os.environ[{name!r}] = {str(value)!r}  # before mxnet is imported"
        for name, value in variables.items()
    ]
    if lines:
        lines.insert(0, "import os")
    lines += [line for name, line in _HYBRIDIZE.items() if name in settings][:1]
    return "\n".join(lines) + "\n" if lines else None
