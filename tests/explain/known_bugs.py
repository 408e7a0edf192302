"""The faults of MXNet that drawn cases meet. Each was read in MXNet's source, and is model-labelled."""

import re
from collections.abc import Callable
from typing import NamedTuple

from repro_kit.operators.attributes import parsed
from repro_kit.operators.graph import Graph


class Bug(NamedTuple):
    names: str  # a pattern
    what: str
    when: Callable[[Graph], bool] = lambda graph: True
    phase: str = "backward"


def _attribute(graph, name, default=None):
    attributes = graph.operators[0].attributes
    return parsed(attributes[name]) if name in attributes else default


def _shapes(graph):
    return [leaf.values.shape for leaf in graph.leaves.values()]


def _has_a_zero(graph):
    return not graph.leaves["x0"].values.all()


def _broadcasts(graph):
    return any(1 in shape for shape in _shapes(graph))


BUGS = (
    Bug(
        "(_np_|_npi_|nan)?prod",
        "The gradient is the product divided by the input, so NaN at a zero.",
        _has_a_zero,
    ),
    Bug(
        "_npi?_(std|var|percentile|pinv|pinv_scalar_rcond|atleast_[123]d)",
        "It is registered with MakeZeroGradNodes, so its gradient is silently zero.",
    ),
    Bug("_npi_where_[lr]scalar", "The gradient goes to the places that took the scalar."),
    Bug(
        "_npi_rarctan2_scalar",
        "Its backward pass uses arctan2_rgrad, which has its operands the other way round.",
    ),
    Bug(
        "(_npi_|broadcast_|_)r?power(_scalar)?",
        "At a base of 0 its gradient multiplies 0 by an infinity, and is NaN.",
        lambda graph: _has_a_zero(graph) or _attribute(graph, "scalar") == 0,
    ),
    Bug(
        "amp_cast",
        "MKL-DNN's reorder rounds to a whole number, where the plain kernel cuts the fraction off.",
        lambda graph: "int" in _attribute(graph, "dtype"),
        phase="forward",
    ),
    Bug(
        "CTCLoss",
        "Where a label cannot fit into its sequence, the loss is 0 and the gradient is never written.",
        lambda graph: bool(_attribute(graph, "use_data_lengths")),
    ),
    Bug(
        "SequenceLast",
        "With no lengths, the backward pass takes its positions from scratch memory that it never fills.",
        lambda graph: not _attribute(graph, "use_sequence_length"),
    ),
    Bug("_npi_rot90", "Its backward pass turns the gradient on, and not back."),
    Bug("_npi_einsum", "The gradient is not summed along an axis that was broadcast.", _broadcasts),
    Bug(
        "SoftmaxActivation",
        "For instances, the forward pass goes along the last axis and the backward pass along the second.",
        lambda graph: _attribute(graph, "mode") != "channel" and len(_shapes(graph)[0]) > 2,
    ),
    Bug(
        "_contrib_BilinearResize2D",
        "Where the size stays the same, the backward pass returns before it clears the gradient of `like`.",
        lambda graph: _attribute(graph, "mode") == "like",
    ),
)


def known_bug(case, mismatch):
    if not isinstance(case, Graph):
        return None
    for bug in BUGS:
        is_its_place = re.fullmatch(bug.names, case.operators[0].op) and bug.phase == mismatch.phase
        if is_its_place and bug.when(case):
            return bug
    return None
