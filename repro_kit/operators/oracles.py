"""Which side is wrong. Only an independent computation decides that, never a vote or a release's age."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from repro_kit.operators.gradcheck import differentiable, has_custom_gradient, numerical_gradients
from repro_kit.operators.graph import Graph, Replayable, Tensor, Updates
from repro_kit.operators.numpy_operators import numpy_forward
from repro_kit.operators.numpy_optimizers import numpy_updates
from repro_kit.operators.replay import ABORTED
from repro_kit.operators.shrink import Shrunk
from repro_kit.operators.sides import Mismatch, Side, first_mismatch
from repro_kit.shown import listed

Wrong = Literal["run", "good", "both", "neither"]
Sides = Mapping[str, Side]  # "run", and "good" where there is one
CLEARLY_WRONG = 2e-3  # as a share of the right value
_MOST_POSITIONS = 24
_IN_FLOAT64 = "in float64"


@dataclass(frozen=True)
class Evidence:
    wrong: Wrong | None
    sentence: str
    answers: Mapping[
        str, Tensor
    ]  # what each side gives. Where one fails, an empty one for each that does not
    right: Tensor | None = None
    known: Tensor | None = None  # the positions of `right`, where it is an estimate of only some
    source: str = ""  # of `right`


class Variant(NamedTuple):
    """Another way for one build to compute the same thing."""

    how: str
    side: Side
    is_the_right_one: bool


def _afresh(graph: Graph) -> Graph:
    leaves = {
        name: replace(leaf, grad=leaf.grad.replace("add", "write")) for name, leaf in graph.leaves.items()
    }
    return replace(graph.first_call(), leaves=leaves)


def _in_float64(graph: Graph) -> Graph:
    leaves = {
        name: replace(leaf, values=leaf.values.astype("float64")) if leaf.values.dtype == "float32" else leaf
        for name, leaf in graph.leaves.items()
    }
    return replace(graph, leaves=leaves)


def in_float64(side: Side) -> Variant:
    return Variant(_IN_FLOAT64, replace(side, adapt=lambda graph: _in_float64(side.adapt(graph))), True)


def variants_of(side: Side, graph: Graph) -> Iterator[Variant]:
    graph = side.adapt(graph)
    if (graph.earlier or graph.used_buffers) and not graph.keeps_state:
        afresh = replace(side, adapt=lambda each: _afresh(side.adapt(each)))
        yield Variant("on a first call into clean buffers", afresh, True)
    if graph.mode != "imperative":
        yield Variant("imperatively", replace(side, adapt=Graph.imperative), False)
    plan = side.replayer.plan
    if not plan.build.ignores("MXNET_MKLDNN_ENABLED") and "MXNET_MKLDNN_ENABLED" not in (plan.spec.env or ()):
        yield Variant("with MKL-DNN off", replace(side, environment={"MXNET_MKLDNN_ENABLED": "0"}), False)


def numpy_answer(case: Replayable, key: str) -> Tensor | None:
    return numpy_updates(case) if isinstance(case, Updates) else (numpy_forward(case) or {}).get(key)


def side_names(sides: Sides) -> dict[str, str]:
    if len({side.name for side in sides.values()}) < len(sides):
        return {"run": "the run", "good": "the good side"}
    return {label: side.name for label, side in sides.items()}


def consult_oracles(found: Shrunk, sides: Sides) -> Evidence:
    case, mismatch = found.case, found.mismatch
    names = side_names(sides)
    if mismatch.error:
        return _of_failure(case, mismatch, sides)
    outcomes = {label: side.compute(case) for label, side in sides.items()}
    answers = {label: each.values[mismatch.key] for label, each in outcomes.items() if not each.error}
    if isinstance(case, Graph) and mismatch.phase == "backward":
        decided = _by_gradcheck(case, mismatch, answers, sides)
    else:
        decided = _by_numpy(case, mismatch, answers, names)
    if decided is None and isinstance(case, Graph) and not case.mixes_modes:
        decided = _by_itself(case, mismatch, answers, sides)
    return decided or Evidence(None, _why_undecided(case, mismatch), answers)


def _of_failure(case: Replayable, mismatch: Mismatch, sides: Sides) -> Evidence:
    names, label = side_names(sides), "good" if mismatch.is_their_error else "run"
    errors = {each: mismatch.error if each == label else sides[each].compute(case).error for each in sides}
    silent = {each: np.zeros(0) for each, error in errors.items() if not error}
    if mismatch.error != ABORTED:
        sentence = f"Only {names[label]} refuses this input ({mismatch.error}), which may be intended."
        return Evidence(None, sentence, silent)
    aborting = [each for each, error in errors.items() if error == ABORTED]
    who = listed(names[each] for each in aborting)
    sentence = (
        f"On input that can be computed, {who} aborts the process."
        if silent
        else f"It aborts the process on {who}, where an operator has to give a result or raise an error."
    )
    return Evidence(_wrong(aborting), sentence, silent)


def _wrong(labels: list[str]) -> Wrong:
    return "both" if len(labels) > 1 else "run" if labels == ["run"] else "good"


def _against(
    source: str, right: Tensor, position: int, answers: Mapping[str, Tensor], names: Mapping[str, str]
) -> str:
    given = " and ".join(
        f"{names[label]} gives {values.flat[position]:.4g}" for label, values in answers.items()
    )
    return f"Where {source} {right.flat[position]:.4g}, {given}."


def _by_gradcheck(
    graph: Graph, mismatch: Mismatch, answers: Mapping[str, Tensor], sides: Sides
) -> Evidence | None:
    name, size = mismatch.name, mismatch.ours.size
    if not answers or name not in differentiable(graph):
        return None
    positions = range(size) if size <= _MOST_POSITIONS else mismatch.positions[:_MOST_POSITIONS].tolist()
    numerical = numerical_gradients(sides[next(iter(answers))], graph, {name: positions}).get(name)
    if numerical is None:
        return None
    misses = {label: numerical.contradict(values) for label, values in answers.items()}
    if not (wrong := [label for label, missed in misses.items() if missed.any()]):
        return None
    estimate = numerical.against(name, answers[wrong[0]])
    position = int(numerical.positions[misses[wrong[0]].argmax()])
    opening = "finite differences of the forward pass give a gradient of"
    sentence = _against(opening, estimate.theirs, position, answers, side_names(sides))
    return Evidence(_wrong(wrong), sentence, answers, estimate.theirs, estimate.known, "finite differences")


def _is_apart(case: Replayable, mismatch: Mismatch, one: Tensor, other: Tensor) -> Mismatch | None:
    return first_mismatch(case, {mismatch.key: one}, {mismatch.key: other}, CLEARLY_WRONG)


def _by_numpy(
    case: Replayable, mismatch: Mismatch, answers: Mapping[str, Tensor], names: Mapping[str, str]
) -> Evidence | None:
    right = numpy_answer(case, mismatch.key)
    if right is None or any(values.size != right.size for values in answers.values()):
        return None
    misses = {
        label: _is_apart(case, mismatch, values.ravel(), right.ravel()) for label, values in answers.items()
    }
    if not (wrong := {label: miss for label, miss in misses.items() if miss}):
        return None
    position = int(next(iter(wrong.values())).positions[0])
    what = "the same updates in NumPy leave a weight of" if isinstance(case, Updates) else "NumPy gives"
    sentence = _against(what, right, position, answers, names)
    return Evidence(
        _wrong(list(wrong)), sentence, answers, right.reshape(mismatch.ours.shape), source="NumPy"
    )


def _by_itself(
    graph: Graph, mismatch: Mismatch, answers: Mapping[str, Tensor], sides: Sides
) -> Evidence | None:
    """A build that disagrees with itself has a fault. Which of its two answers is the wrong one takes more."""
    names, found = side_names(sides), {}
    for label, values in answers.items():
        for variant in [*variants_of(sides[label], graph), in_float64(sides[label])]:
            other = variant.side.compute(graph).values.get(mismatch.key)
            if other is not None and _is_apart(graph, mismatch, values, other):
                found[label] = variant, other
                break
    if not found:
        return None
    label, (variant, other) = next(iter(found.items()))
    sentence = f"The answer of {names[label]} changes when it computes the same thing {variant.how}"
    the_rest = [values for each, values in answers.items() if each != label]
    if (
        variant.is_the_right_one
        and len(found) == 1
        and not any(_is_apart(graph, mismatch, v, other) for v in the_rest)
    ):
        source = f"the same build {variant.how}"
        return Evidence(_wrong([label]), f"{sentence}, which it must not.", answers, other, source=source)
    if variant.how == _IN_FLOAT64:  # float32 may just be too narrow
        return None
    sentence += ". That is a fault, but it does not show which answer is right."
    return Evidence(
        None, sentence, answers, None if the_rest else other, source=f"the same build {variant.how}"
    )


def _why_undecided(case: Replayable, mismatch: Mismatch) -> str:
    if isinstance(case, Updates):
        return (
            "The two updates differ over something that libraries settle by convention, so neither is blamed."
        )
    if case.names[0].startswith("gluon."):
        return "Each side computes its own formula correctly, so the change may be intended."
    if mismatch.phase == "backward" and case.mixes_modes:
        return (
            "The run gives `record` and `backward` different values of train_mode, and MXNet leaves this "
            "gradient undefined then. Give both the same one."
        )
    if mismatch.phase == "backward" and not has_custom_gradient(case):
        return (
            "Finite differences contradict neither side, as at a kink or a tie, where the gradient is a "
            "convention, or where the gap is too small for them."
        )
    if np.isinf(mismatch.gap) and mismatch.ours.shape != mismatch.theirs.shape:
        return "The two sides give other shapes, which is a matter of convention."
    return "No independent computation decides between the two, so the change may be intended."
