"""A cause, in words."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from repro_kit.experiment.result import Result
from repro_kit.investigate.comparison import FAILING
from repro_kit.investigate.explain.causes.diagnosis import Cause
from repro_kit.investigate.explain.causes.divergence import Branch
from repro_kit.investigate.explain.diagram import case_boxes, divergence_boxes, shown_values
from repro_kit.investigate.explain.reproducer import Reproducer, failing_side, subject
from repro_kit.investigate.explain.result import Explanation
from repro_kit.operators.graph import Graph, Replayable, Updates
from repro_kit.operators.oracles import Sides, side_names
from repro_kit.shown import count_of, listed


def explanation_of(
    cause: Cause, reproducer: Reproducer | None, sides: Sides, result: Result | None
) -> Explanation:
    found = Explanation(cause.remark, "", wrong="neither" if cause.is_clean else None, evidence=cause.remark)
    if cause.fault and reproducer:
        found = _of_fault(cause.fault.whole.case, reproducer, sides)
    if cause.divergence:
        found = _of_divergence(found, cause.divergence, reproducer)
    if not result:
        return found
    verdict = (
        "" if result.verdict in FAILING and found.operators else f" The run's verdict is {result.verdict}."
    )
    verdict += f" {result.finding}" * (result.verdict == "cannot-tell")
    return replace(found, summary=found.summary + verdict, verdict=result.verdict)


def _of_fault(whole: Replayable, reproducer: Reproducer, sides: Sides) -> Explanation:
    case, evidence = reproducer.found.case, reproducer.evidence
    names, what = side_names(sides), subject(reproducer.found)
    blamed = listed(name for label, name in names.items() if evidence.wrong in (label, "both"))
    claim = (
        f"is wrong on {blamed}".replace("on the run", "in the run")
        if blamed
        else f"differs between {listed(names.values())}"
    )
    claim = claim if blamed or len(names) > 1 else f"is not consistent on {names['run']}"
    if reproducer.found.mismatch.error:
        claim = f"cannot be computed on {blamed or names[failing_side(reproducer.found, evidence)]}"
    claim += ", which was given as the good side" * (evidence.wrong == "good" and blamed != "the good side")
    operator = case.original_operators[-1] if isinstance(case, Graph) else None
    sentences = [f"{what[0].upper()}{what[1:]} {claim}.", evidence.sentence, _size(whole, case)]
    if operator and operator.line:
        sentences.append(f"The run calls it as {Branch([operator])}.")
    return Explanation(
        " ".join([*sentences, reproducer.remark]),
        "",
        wrong=evidence.wrong,
        evidence=evidence.sentence,
        phase=reproducer.found.mismatch.phase,
        operators=case.names,
        block=(operator and operator.block) or None,
        line=(operator and operator.line) or None,
        reproducer=reproducer.code,
        _graph=case_boxes(reproducer),
        _values=shown_values(reproducer, sides),
    )


def _size(whole: Replayable, case: Replayable) -> str:
    needs = f", and needs {text}" if (text := listed(_needs(case))) else ""
    if isinstance(case, Updates):
        return f"It shows in {count_of(len(case.rates), 'update')} of one weight{needs}."
    if len(whole.names) == len(case.names):
        return f"It shows in {count_of(len(case.names), 'operator')}{needs}."
    return (
        f"The step's {len(whole.names)} operators were cut down to {len(case.names)}."
        + f" It needs {text}." * bool(text)
    )


def _needs(case: Replayable) -> Iterator[str]:
    if isinstance(case, Updates):
        yield from case.settings
        yield from [f"{case.devices} devices"] * (case.devices > 1)
        yield from ["a changing learning rate"] * (len(set(case.rates)) > 1)
        return
    flags = [name for name in case.flags if name != "inline_limit"]
    yield from {"hybridized": ["hybridize", *flags], "symbol": ["a bound symbol"]}.get(case.mode, ())
    yield from (f"an earlier {call} call" for call in case.earlier)
    requests = Counter(case.leaves[name].grad for name in case.differentiated)
    yield from ["grad_req='add'"] * bool(requests["add"])
    yield from ["a gradient buffer that was used before"] * (case.used_buffers and not requests["add"])
    yield from ["train_mode=False"] * bool(requests and not (case.training and case.backward_training))


def _of_divergence(
    found: Explanation, places: tuple[Branch, Branch], reproducer: Reproducer | None
) -> Explanation:
    ours, theirs = places
    if ours.own_input:
        opening = (
            f"The operators agree, but the two sides give different values as the {ours.own_input} of {ours}."
        )
        evidence = "The difference was there before that step's first operator, as after another initializer or update."
    else:
        opening = (
            f"The operators agree, and the two graphs differ. They part where the run has {ours}, "
            f"and the good side has {theirs}."
        )
        evidence = "Both stacks compute either graph alike, so nothing here says which graph was meant."
    return replace(
        found,
        summary=" ".join(
            [
                opening,
                evidence,
                reproducer.remark if reproducer else "There is no reproducer, since no operator is at fault.",
            ]
        ),
        wrong=None,
        evidence=evidence,
        phase="forward",
        operators=list(dict.fromkeys(place.operator.name for place in places)),
        block=ours.operator.block or None,
        line=ours.operator.line or None,
        _graph=divergence_boxes(places),
    )
