"""What is known of each operator, in one table. An operator has the traits of every row that matches it."""

import enum
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass


class Trait(enum.Flag):
    NONE = 0
    NO_GRADIENT = enum.auto()  # none flows through it, by design
    CUSTOM_GRADIENT = enum.auto()  # its backward pass is by design not the derivative of its forward pass
    KINKS_AT_TIES = enum.auto()  # it orders its input, so equal values have no one right gradient
    TWO_MODES = enum.auto()  # it computes one function in training and another in inference
    AUX_STATES = enum.auto()  # a bound symbol takes some of its inputs as `aux_states`
    WRITES_INPUTS = enum.auto()  # so a later call is meant to give other values
    LOOKUP = enum.auto()  # its first input holds indices, though that is called `data`
    SCATTERS = enum.auto()  # its second input says where to write, and a repeated place is undefined
    PACKED_WEIGHTS = enum.auto()  # its second input is all its weights as one vector
    ONLY_RESHAPES = enum.auto()
    IEEE_ARITHMETIC = enum.auto()  # IEEE 754 says what it makes of a NaN or an infinity
    UNREPLAYABLE = enum.auto()  # it draws random numbers or runs the user's code, so no two stacks agree
    ONLY_FILLS = enum.auto()  # it computes nothing, and is not worth taping outside autograd


@dataclass(frozen=True)
class OpInfo:
    names: str  # a pattern, searched for in the name that MXNet registers
    traits: Trait = Trait.NONE
    when: tuple[str, str] | None = None  # an attribute, and a pattern that is found in its text
    unless: tuple[str, str] | None = None  # likewise
    infix: str = ""  # the sign with which a user writes it
    sources: tuple[str, ...] = ()  # files of its kernels that are not named after the one that registers it

    def holds_with(self, attributes: Mapping[str, str]) -> bool:
        def has(attribute: str, pattern: str) -> bool:
            return bool(re.search(pattern, attributes.get(attribute, "")))

        if self.when and not has(*self.when):
            return False
        return not (self.unless and has(*self.unless))


OPINFO = (
    # Gradients
    OpInfo("BlockGrad", Trait.NO_GRADIENT | Trait.CUSTOM_GRADIENT),
    OpInfo("equal|greater|less|logical|is(nan|inf|finite)", Trait.NO_GRADIENT),
    OpInfo("arg(max|min|sort)|nonzero|one_hot|(shape|size|index)_array", Trait.NO_GRADIENT),
    OpInfo("(?<!^reshape)(?<!^broadcast)(?<!^slice)_like$", Trait.NO_GRADIENT),
    OpInfo("box_|bipartite|MultiBox|Proposal", Trait.NO_GRADIENT),
    OpInfo("^topk$", Trait.NO_GRADIENT, unless=("ret_typ", "^(value|both)$")),
    OpInfo("(?i:cast)", Trait.NO_GRADIENT, when=("dtype", "int")),
    # A cast to a coarser type passes its gradient straight through.
    OpInfo("(?i:cast)", Trait.CUSTOM_GRADIENT, when=("dtype", "int|16")),
    OpInfo("_ste$|quantiz|gradientmultiplier", Trait.CUSTOM_GRADIENT),
    OpInfo("Output$|^Softmax$|(?i:make_?loss)", Trait.CUSTOM_GRADIENT),
    OpInfo("SparseReg", Trait.CUSTOM_GRADIENT | Trait.AUX_STATES),
    # These read one triangle of a matrix, and spread the gradient over both.
    OpInfo("potr[fi]|syevd|cholesky|eig|tr[sm]m", Trait.CUSTOM_GRADIENT),
    OpInfo("sort|topk|max|min|Pooling|median|quantile|percentile|unique|clip", Trait.KINKS_AT_TIES),
    # State
    OpInfo("BatchNorm|Dropout", Trait.TWO_MODES, unless=("use_global_stats", "^(True|1)$")),
    OpInfo("BatchNorm", Trait.AUX_STATES),
    OpInfo("_update", Trait.WRITES_INPUTS),
    # Inputs
    OpInfo("Embedding", Trait.LOOKUP),
    OpInfo("^scatter_nd$", Trait.SCATTERS),
    OpInfo("^RNN$", Trait.PACKED_WEIGHTS),
    # Values
    OpInfo("^(_np[ix]?_)?([Rr]eshape|expand_dims|squeeze|Flatten|_copy)$", Trait.ONLY_RESHAPES),
    OpInfo("^(_np[ix]?_|_)?(sum|mean|add_n|cumsum)$", Trait.IEEE_ARITHMETIC),
    OpInfo("^(_np[ix]?_|broadcast_|elemwise_|_)?(add|sub|subtract|mul|multiply)$", Trait.IEEE_ARITHMETIC),
    # Taping
    OpInfo(
        "random|sample|^_?(npi_)?(uniform|normal|shuffle|choice|multinomial|bernoulli)", Trait.UNREPLAYABLE
    ),
    OpInfo("^Custom$|^_(foreach|while_loop|cond|Native|NDArray|CachedOp|cv)", Trait.UNREPLAYABLE),
    OpInfo("LeakyReLU", Trait.UNREPLAYABLE, when=("act_type", "^rrelu$")),
    OpInfo("^_(copyto|full|set_value|(npi_)?(zeros|ones)|zeros_without_dtype)$", Trait.ONLY_FILLS),
    # Spelling
    OpInfo("^_(npi_)?r?(plus|add)_scalar$", infix="+"),
    OpInfo("^_(npi_)?r?(minus|subtract)_scalar$", infix="-"),
    OpInfo("^_(npi_)?r?(mul|multiply)_scalar$", infix="*"),
    OpInfo("^_(npi_)?r?(div|true_divide)_scalar$", infix="/"),
    OpInfo("^_(npi_)?r?power_scalar$", infix="**"),
    OpInfo("^_(npi_)?r?mod_scalar$", infix="%"),
    # Source files
    OpInfo("^(Activation|LeakyReLU)$", sources=("src/operator*/mkldnn_act*", "src/operator/mshadow_op.h")),
)

# What a name means is the same in every operator that has it.
INDEX_ARGUMENTS = re.compile("indices|index|condition|label|sequence_length|length|rois|mask|.*_lengths")
KIND_ATTRIBUTES = ("act_type", "pool_type")  # which say what function the operator is
SIZE_ATTRIBUTES = (  # which hold the length of an axis
    "num_hidden", "num_filter", "state_size", "input_dim", "output_dim", "shape", "newshape", "depth", "end",
)  # fmt: skip
COUNT_ATTRIBUTES = ("num_layers", "k", "heads", "num_group", "num_groups")
OPERAND_ATTRIBUTES = ("scalar", "subscripts")  # which a user writes as an operand, and cannot leave out
RNN_GATES = {"lstm": 4, "gru": 3}  # the other modes have one


@functools.cache
def rows_of(op: str) -> tuple[OpInfo, ...]:
    return tuple(row for row in OPINFO if re.search(row.names, op))


def has_trait(op: str, attributes: Mapping[str, str], trait: Trait) -> bool:
    return any(trait in row.traits and row.holds_with(attributes) for row in rows_of(op))
