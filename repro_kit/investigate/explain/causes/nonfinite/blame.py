"""Whether an operator was right to give a NaN or an infinity."""

from dataclasses import replace

import numpy as np

from repro_kit.investigate.explain.causes.nonfinite.trail import Call
from repro_kit.investigate.explain.causes.single_stack import SingleStackCheck
from repro_kit.investigate.explain.findings import Blame, Fault
from repro_kit.investigate.explain.tape import Tape
from repro_kit.operators.gradcheck import coarse_type, has_custom_gradient
from repro_kit.operators.graph import Graph, Operator, Results, Tensor
from repro_kit.operators.mismatch import is_all_finite, is_huge, largest, moderate_range
from repro_kit.operators.numpy_operators import numpy_forward
from repro_kit.operators.opinfo import Trait
from repro_kit.operators.oracles import in_float64
from repro_kit.operators.sides import Side


def fault_in(call: Call, tape: Tape, check: SingleStackCheck) -> Fault | None:
    """Of the operator, or else of the block of Gluon's that calls it. Each gets values that no formula overflows on."""
    if call.operator.has(Trait.UNREPLAYABLE):
        return None
    blocks = [each.graph() for each in tape.distinct("block")]
    around = [each for each in blocks if each.operators[0].block == call.operator.block]
    taken = call.alone.leaves[call.operator.inputs[0]].values if call.operator.inputs else None
    for block in [each for each in around if len(each.leaves) == 1 and taken is not None]:
        around.append(block.with_leaf(block.operators[0].inputs[0], values=taken))
    return next(filter(None, (check.find_in(_moderated(each)) for each in (call.alone, *around))), None)


def blame_for(call: Call, side: Side) -> Blame:
    """Where no fault was found."""
    if call.operator.has(Trait.UNREPLAYABLE):
        return Blame.NOT_REPLAYABLE
    inputs = list(call.alone.leaf_values.values())
    moderated = side.compute(_moderated(call.alone))
    is_finite_on_moderate_values = _is_finite(moderated.values)
    arriving = [] if call.arriving is None else [call.arriving]
    if (is_finite_on_moderate_values or moderated.failure) and any(map(is_huge, inputs + arriving)):
        return Blame.HUGE_VALUES
    if not numpy_forward(call.alone) and _is_too_large(call, side):
        return Blame.HUGE_RESULT
    if is_finite_on_moderate_values and any(map(_has_tiny_values, inputs)):
        blame = Blame.TINY_VALUES
    elif call.phase == "backward":
        blame = Blame.NO_ORACLE if is_finite_on_moderate_values else _of_gradient(call.alone)
    else:
        blame = _of_output(call.alone, side)
    return (
        Blame.MODEL_OR_LIBRARY if blame.is_the_models and _is_in_a_librarys_formula(call.operator) else blame
    )


def _is_in_a_librarys_formula(operator: Operator) -> bool:
    """The operator of an optimizer holds its whole formula, and takes the script's own settings."""
    return operator.line.startswith(("mxnet/", "gluonnlp/")) and not operator.has(Trait.WRITES_INPUTS)


def _is_too_large(call: Call, side: Side) -> bool:
    """Whether float64 gives a finite result that float32 cannot hold, as when an RNN's state grows with time."""
    by_numpy = numpy_forward(call.alone.widened()) if call.phase != "backward" else None
    wide = by_numpy or in_float64(side).side.compute(call.alone).values
    factor = 1 if call.arriving is None else max(1, largest(call.arriving))
    return _is_finite(wide) and factor * largest(*wide.values()) > float(np.finfo("float32").max)


def _of_output(alone: Graph, side: Side) -> Blame:
    by_numpy = numpy_forward(alone)
    if by_numpy and not _is_finite(by_numpy):
        return Blame.AS_IN_NUMPY
    replayed = side.compute(alone)
    if replayed.failure:
        return Blame.NOT_REPLAYABLE
    return Blame.NOT_REPEATED if _is_finite(replayed.values) else Blame.NO_ORACLE


def _of_gradient(alone: Graph) -> Blame:
    """Finite differences have contradicted nothing, so where they apply, they found no steady slope."""
    is_sparse = any(leaf.storage != "default" for leaf in alone.leaves.values())
    do_not_apply = is_sparse or has_custom_gradient(alone) or coarse_type(alone, {})
    return Blame.NO_ORACLE if do_not_apply else Blame.NO_DERIVATIVE


def _has_tiny_values(values: Tensor) -> bool:
    if values.dtype.kind != "f":
        return False
    least, _ = moderate_range(values.dtype)
    return bool((np.abs(values[values != 0]) < least).any())


def _is_finite(results: Results) -> bool:
    return bool(results) and all(map(is_all_finite, results.values()))


def _moderated(graph: Graph) -> Graph:
    """Zeros and signs stay."""

    def moderated(values: Tensor) -> Tensor:
        least, most = moderate_range(values.dtype)
        return np.asarray(np.sign(values) * np.clip(np.abs(values), least, most), values.dtype)

    floating = {name: leaf for name, leaf in graph.leaves.items() if leaf.values.dtype.kind == "f"}
    return graph.with_leaves(
        {name: replace(leaf, values=moderated(leaf.values)) for name, leaf in floating.items()}
    )
