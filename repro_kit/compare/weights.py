"""Which weight or tensor of one side is which of the other, though releases name them differently."""

import re
from collections import defaultdict
from collections.abc import Sequence

from repro_kit.compare import tolerance
from repro_kit.record.trace import Sketch, Trace

Pairs = list[tuple[Sketch, Sketch]]  # the run's, and then the baseline's


def changed_first_weights(run: Trace, good: Trace) -> list[str]:
    """Only where both have one model, since otherwise a difference may mean that two weights are not the same."""
    if not have_one_model(run, good):
        return []
    return [expected.name for found, expected in _first_weight_pairs(run, good) if differ(found, expected)]


def tensor_pairs(run: Trace, good: Trace) -> list[Pairs]:
    """For each update that both watched, in the order of execution. Doubtful pairs are left out."""
    updates: Sequence[Sequence[Sketch]] = run.tensors
    if not have_the_same_names(run, good):
        names = paired_names(run, good)
        updates = [_renamed(update, names) for update in updates]
    return [_paired(found, expected) for found, expected in zip(updates, good.tensors, strict=False)]


def paired_names(run: Trace, good: Trace) -> dict[str, str]:
    """The baseline's name for each of the run's weights. Doubtful pairs are left out."""
    is_sure, pairs = have_one_model(run, good), _first_weight_pairs(run, good)
    return {found.name: expected.name for found, expected in pairs if is_sure or not differ(found, expected)}


def have_one_model(run: Trace, good: Trace) -> bool:
    return have_the_same_names(run, good) or _pair_by_position(run, good)


def have_the_same_names(run: Trace, good: Trace) -> bool:
    found, expected = ({(weight.name, weight.size) for weight in side.first_weights} for side in (run, good))
    return found == expected


def _renamed(update: Sequence[Sketch], names: dict[str, str]) -> list[Sketch]:
    outputs = [tensor for tensor in update if tensor.phase == "forward"]
    known = [tensor for tensor in update if tensor.phase != "forward" and tensor.name in names]
    return outputs + [tensor._replace(name=names[tensor.name]) for tensor in known]


def _paired(found: Sequence[Sketch], expected: Sequence[Sketch]) -> Pairs:
    """By name, or by position where a release names the same tensors otherwise."""
    by_name = {(tensor.phase, tensor.name): tensor for tensor in expected}
    named = [(tensor, by_name[key]) for tensor in found if (key := (tensor.phase, tensor.name)) in by_name]
    layouts = [[(tensor.phase, tensor.size) for tensor in side] for side in (found, expected)]
    if len(named) < len(found) and layouts[0] == layouts[1]:
        return list(zip(found, expected, strict=True))
    return named


def _first_weight_pairs(run: Trace, good: Trace) -> Pairs:
    if have_the_same_names(run, good):
        return _paired(run.first_weights, good.first_weights)
    if _pair_by_position(run, good):
        return list(zip(run.first_weights, good.first_weights, strict=True))
    # A library's releases may build one model from other blocks, which changes the front of each name.
    found, expected = _by_role(run), _by_role(good)
    shared = (role for role in expected if len(found[role]) == len(expected[role]))
    return [pair for role in shared for pair in zip(found[role], expected[role], strict=True)]


def _pair_by_position(run: Trace, good: Trace) -> bool:
    """MXNet 2 calls every weight "weight", which says nothing of its block."""
    is_unnamed = any(weight.name == "weight" for weight in (*run.first_weights, *good.first_weights))
    found, expected = ([weight.size for weight in side.first_weights] for side in (run, good))
    return is_unnamed and found == expected


def _by_role(side: Trace) -> dict[tuple[object, ...], list[Sketch]]:
    """A role is a size and the last two parts of a name, without their numbers: `dense_weight`."""
    roles = defaultdict(list)
    for weight in side.first_weights:
        parts = re.sub(r"(?<=[a-z])\d+", "", weight.name).split("_")
        roles[weight.size, *parts[-2:]].append(weight)
    return roles


def differ(one: Sketch, other: Sketch) -> bool:
    size = max(one.norm, other.norm, tolerance.CHANGED_WEIGHT)
    return tolerance.tensor_distance(one, other) > tolerance.CHANGED_WEIGHT * size
