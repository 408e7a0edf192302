"""The sentences about a first NaN."""

from repro_kit.core.text import listed
from repro_kit.investigate.explain.causes.nonfinite.growth import series_of
from repro_kit.investigate.explain.findings import Blame, CameIn, FirstNaN, MadeBy, NotTraced, Range
from repro_kit.operators.graph import Operator, Phase

_PHASES = {"forward": "", "backward": "the gradient of ", "update": "the optimizer's "}
_SYMPTOMS = {
    "loss": "The loss is NaN at {step} {update}.",
    "infinite_loss": "The loss is infinite at {step} {update}.",
    "weight": "A weight is {what} after update {update}.",
    "gradient": "A gradient is {what} in backward pass {update}.",
    "read": "The script reads a NaN at {line}.",
}
_WAYS_IN = {
    "numpy": "came in with the data, in an array that is filled at {line}",
    "unseen": "came in with the data or a loaded file, and is first used at {line}",
    "constant": "is given as a number at {line}",
}
_NOT_TRACED = {
    "not_repeated": "A second run did not come to it, so it could not be followed. The script may not repeat itself.",
    "replay_fails": "It arises in what {line} runs, which could not be replayed operator by operator.",
    "replay_is_finite": (
        "It arises in what {line} runs, but a replay of that stays finite. A replay lacks custom operators, "
        "the run's random draws, and a gradient that the script passes to `backward`."
    ),
    "too_long": "It could be followed back only as far as {line}.",
}
_BLAMES = {
    Blame.MXNET: "MXNet.",
    Blame.AS_IN_NUMPY: "The model, and not MXNet. From the same inputs, NumPy's result is not finite either.",
    Blame.NO_DERIVATIVE: (
        "The model, and not MXNet. Finite differences find no steady slope at these inputs, so there is no "
        "finite gradient to give."
    ),
    Blame.HUGE_VALUES: (
        "The model, and not this operator. Its inputs were already so large that sums and products of them "
        "overflow their type."
    ),
    Blame.HUGE_RESULT: "The model, and not this operator. In float64 its result is finite, but too large for float32.",
    Blame.TINY_VALUES: (
        "The model, and not this operator. Some of its inputs are too near 0 for their type, and with those "
        "moved away from 0 it stays finite."
    ),
    Blame.MODEL_OR_LIBRARY: (
        "Not known. The operator is right, but {line} calls it. So either that formula is unsafe, or the "
        "model gives it values that it is not meant for."
    ),
    Blame.NO_ORACLE: "Not known. It does the same alone, and no independent computation says what is right here.",
    Blame.NOT_REPEATED: "Not known. Called alone on the same inputs, it gives finite values.",
    Blame.NOT_REPLAYABLE: "Not known, since this operator cannot be replayed.",
}


def _step(found: FirstNaN) -> str:
    return "update" if found.has_an_optimizer else "backward pass"


def _what(is_nan: bool) -> str:
    return "NaN" if is_nan else "infinite"


def of_place(found: FirstNaN) -> str:
    """Where and when it arose, and from what."""
    source, sentences = found.source, []
    match source:
        case MadeBy():
            sentences = [_of_operator(source, found), _of_inputs(source)]
        case CameIn(way, line, is_nan):
            sentences = [f"{'The NaN' if is_nan else 'An infinite value'} {_WAYS_IN[way].format(line=line)}."]
        case NotTraced(why, line):
            sentences = [of_symptom(found), _NOT_TRACED[why].format(line=line)]
    if maker := found.nan_maker:
        sentences.append(f"Then {_call(maker.operator, maker.phase)} makes a NaN of it.")
    if isinstance(source, CameIn) or (isinstance(source, MadeBy) and _shows_later(found)):
        sentences.append(of_symptom(found))
    return " ".join(filter(None, [*sentences, _of_growth(found)]))


def _shows_later(found: FirstNaN) -> bool:
    return found.symptom.kind != "read" and found.symptom.update > (found.update or found.symptom.update) + 1


def of_evidence(found: FirstNaN) -> str:
    symptom, place = of_symptom(found), of_place(found)
    has_told_the_symptom = not isinstance(found.source, MadeBy) or _shows_later(found)
    return " ".join([place, of_blame(found)] if has_told_the_symptom else [symptom, place, of_blame(found)])


def _call(operator: Operator, phase: Phase) -> str:
    name = f"`{operator.name}` ({operator.kind})" if operator.kind else f"`{operator.name}`"
    return f"{_PHASES[phase]}{name} at {operator.place}"


def _of_operator(source: MadeBy, found: FirstNaN) -> str:
    subject, result = _call(source.operator, source.phase), "NaN" if source.is_nan else "infinity"
    is_outside_a_step = found.symptom.kind == "read" or (found.update == 1 and _shows_later(found))
    if found.update and is_outside_a_step:
        when = (
            f"After {_step(found)} {found.update - 1}, "
            if found.update > 1
            else f"Before the first {_step(found)}, "
        )
    else:
        when = f"At {_step(found)} {found.update}, " if found.update else ""
    sentence = f"{when}{subject} is the first to turn finite values into {result}."
    return sentence[0].upper() + sentence[1:]


def _of_inputs(source: MadeBy) -> str:
    def span(each: Range) -> str:
        if each.lowest == each.highest:
            return f"is {each.lowest:.3g}"
        hides_zeros = each.has_zeros and each.lowest < 0 < each.highest
        return f"ranges from {each.lowest:.3g} to {each.highest:.3g}{' with zeros' * hides_zeros}"

    is_one = len(source.inputs) == 1
    parts = [f"its {'input' if is_one else f'`{each.name}`'} {span(each)}" for each in source.inputs]
    if source.arriving:
        parts.append(f"the gradient that arrives {span(source.arriving)}")
    return f"There {listed(parts, 6)}." if parts else ""


def _of_growth(found: FirstNaN) -> str:
    grown = [
        f"the norm of the {each.name} had grown from {each.norms[0]:.3g} to {each.norms[-1]:.3g}"
        for each in series_of(found)
        if each.has_grown
    ]
    return f"By then {listed(grown)}." if grown else ""


def of_symptom(found: FirstNaN) -> str:
    symptom = found.symptom
    return _SYMPTOMS[symptom.kind].format(
        step=_step(found), update=symptom.update, line=symptom.line, what=_what(symptom.is_nan)
    )


def of_blame(found: FirstNaN) -> str:
    if found.is_a_lead:
        return (
            "Not known. The baseline does not come to the same NaN, so the two sides had differed before it."
        )
    match found.source:
        case MadeBy(operator=operator, blame=blame):
            return _BLAMES[blame].format(line=operator.line)
        case CameIn(way="constant"):
            return "The model, and not MXNet."
        case CameIn():
            return f"The data{', or how the model uses it' * bool(found.nan_maker)}, and not MXNet."
    return "Not known."
