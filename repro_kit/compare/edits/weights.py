"""Which weight of the baseline is which of the run, after an edit that may have renamed or reordered them."""

from collections.abc import Callable
from dataclasses import replace

from repro_kit.compare.tensor_gaps import tensor_key
from repro_kit.compare.weights import differ
from repro_kit.record.baseline import Baseline
from repro_kit.record.trace import Sketch, Trace

_Likeness = Callable[[Sketch, Sketch], bool]


def new_names(run: Trace, good: Trace) -> dict[str, str]:
    """The run's name for each weight of the baseline that it has too.

    The values say more than a name does, since Gluon numbers its layers in the order of their making. Biases all
    start at zero, and are told apart by their first gradients.
    """
    ours, theirs = _first_gradients(run), _first_gradients(good)

    def start_alike(found: Sketch, expected: Sketch) -> bool:
        return not differ(found, expected)

    def learn_alike(found: Sketch, expected: Sketch) -> bool:
        have_gradients = found.name in ours and expected.name in theirs
        return have_gradients and not differ(ours[found.name], theirs[expected.name])

    def have_one_name(found: Sketch, expected: Sketch) -> bool:
        return found.name == expected.name

    surest_first: list[tuple[_Likeness, ...]] = [
        (have_one_name, start_alike, learn_alike),
        (start_alike, learn_alike),
        (have_one_name, start_alike),
        (start_alike,),
        (have_one_name,),
        (),
    ]
    names: dict[str, str] = {}
    unpaired = list(run.first_weights)
    for likenesses in surest_first:
        for expected in (weight for weight in good.first_weights if weight.name not in names):
            of_its_size = (weight for weight in unpaired if weight.size == expected.size)
            alike = (found for found in of_its_size if all(each(found, expected) for each in likenesses))
            if found := next(alike, None):
                names[expected.name] = found.name
                unpaired.remove(found)
    return names


def unpaired_weights(run: Trace, good: Trace) -> tuple[tuple[Sketch, ...], tuple[Sketch, ...]]:
    """Those that only the run trains, and those that only the baseline does."""
    names = new_names(run, good)
    paired = set(names.values())
    return (
        tuple(weight for weight in run.first_weights if weight.name not in paired),
        tuple(weight for weight in good.first_weights if weight.name not in names),
    )


def with_the_runs_names(baseline: Baseline, run: Trace) -> Baseline:
    """Unless the model has changed, which makes any pair doubtful."""
    good, noise = baseline.trace, baseline.noise
    names = new_names(run, good)
    if not len(names) == len(run.first_weights) == len(good.first_weights):
        return baseline

    def renamed(tensor: Sketch) -> Sketch:
        return (
            tensor if tensor.phase == "forward" else tensor._replace(name=names.get(tensor.name, tensor.name))
        )

    moves = {
        tensor_key(update, renamed(tensor)): noise.tensors[key]
        for update, tensors in enumerate(good.tensors, 1)
        for tensor in tensors
        if (key := tensor_key(update, tensor)) in noise.tensors
    }
    trace = replace(
        good,
        first_weights=tuple(map(renamed, good.first_weights)),
        tensors=tuple(tuple(map(renamed, update)) for update in good.tensors),
        draws=tuple(draw._replace(weight=names.get(draw.weight, draw.weight)) for draw in good.draws),
    )
    unsteady = frozenset(names.get(name, name) for name in noise.first_weights)
    return replace(baseline, trace=trace, noise=replace(noise, tensors=moves, first_weights=unsteady))


def _first_gradients(trace: Trace) -> dict[str, Sketch]:
    tensors = (tensor for update in reversed(trace.tensors) for tensor in update)
    return {tensor.name: tensor for tensor in tensors if tensor.phase == "backward"}
