"""What is known of each operator, in one table. An operator has the traits of every row that matches it."""

import enum
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from repro_kit.operators.attributes import parsed


class Trait(enum.Flag):
    NONE = 0
    NO_GRADIENT = enum.auto()  # none flows through it, by design
    STOPS_GRADIENT = enum.auto()  # and does nothing else, so two graphs can differ in it alone
    CUSTOM_GRADIENT = enum.auto()  # its backward pass is by design not the derivative of its forward pass
    KINKS_AT_TIES = enum.auto()  # it orders its input, so equal values have no one right gradient
    SORTS = enum.auto()  # so its gradient changes wherever one value passes another
    TWO_MODES = enum.auto()  # it computes one function in training and another in inference
    AUX_STATES = enum.auto()  # a bound symbol takes some of its inputs as `aux_states`
    WRITES_INPUTS = enum.auto()  # so a later call is meant to give other values
    LOOKUP = enum.auto()  # its first input holds indices, though that is called `data`
    SCATTERS = enum.auto()  # its indices say where to write, and a repeated place is undefined
    INVERTS = enum.auto()  # so its gradient is undefined for a matrix that is not of full rank
    REMAINDER = enum.auto()  # so it is undefined for a divisor of 0, and all jumps for a tiny one
    PACKED_WEIGHTS = enum.auto()  # its second input is all its weights as one vector
    RECURRENT = enum.auto()  # so its rounding can pile up over time
    ONLY_RESHAPES = enum.auto()
    IEEE_ARITHMETIC = enum.auto()  # IEEE 754 says what it makes of a NaN or an infinity
    UNREPLAYABLE = enum.auto()  # it draws random numbers or runs the user's code, so no two stacks agree
    ONLY_FILLS = enum.auto()  # it computes nothing, and is not worth taping outside autograd


@dataclass(frozen=True)
class OpInfo:
    names: str  # a pattern, searched for in the name that MXNet registers
    traits: Trait = Trait.NONE
    when: tuple[str, str] | None = None  # an attribute, and a pattern that is found in its parsed value
    unless: tuple[str, str] | None = None  # likewise
    infix: str = ""  # the sign with which a user writes it
    sources: tuple[str, ...] = ()  # files of its kernels that are not named after the one that registers it

    def holds_with(self, attributes: Mapping[str, str]) -> bool:
        def has(attribute: str, pattern: str) -> bool:
            return bool(re.search(pattern, str(parsed(attributes.get(attribute, "")))))

        if self.when and not has(*self.when):
            return False
        return not (self.unless and has(*self.unless))


_TRUE = "^(True|1)$"

OPINFO = (
    # Gradients
    OpInfo("BlockGrad", Trait.NO_GRADIENT | Trait.STOPS_GRADIENT | Trait.CUSTOM_GRADIENT),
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
    OpInfo("Norm", Trait.CUSTOM_GRADIENT, when=("output_mean_var", _TRUE)),  # those outputs pass none back
    OpInfo("around", Trait.CUSTOM_GRADIENT),  # its stairs can be finer than any step
    # These read one triangle of a matrix, and spread the gradient over both.
    OpInfo("potr[fi]|syevd|cholesky|eig|tr[sm]m", Trait.CUSTOM_GRADIENT),
    OpInfo("svd|unique", Trait.CUSTOM_GRADIENT),  # equal values have none
    OpInfo(
        "^_image_(?!normalize|crop)", Trait.CUSTOM_GRADIENT
    ),  # they prepare data, and pass it straight through
    OpInfo("_(det|slogdet|inverse|gelqf|qr|solve)$", Trait.INVERTS),
    OpInfo("_r?f?mod(_scalar)?$", Trait.REMAINDER),
    OpInfo("sort|topk|max|min|Pooling|median|quantile|percentile|clip", Trait.KINKS_AT_TIES),
    OpInfo("sort|topk|median|quantile|percentile", Trait.SORTS),
    # State
    OpInfo("BatchNorm|Dropout", Trait.TWO_MODES, unless=("use_global_stats", _TRUE)),
    OpInfo("BatchNorm", Trait.AUX_STATES),
    OpInfo("_update|reset_arrays", Trait.WRITES_INPUTS),
    # Inputs
    OpInfo("Embedding", Trait.LOOKUP),
    OpInfo("scatter_(set_)?nd$|index_(copy|update)$", Trait.SCATTERS),
    OpInfo("^RNN$", Trait.PACKED_WEIGHTS | Trait.RECURRENT),
    # Values
    OpInfo("^(_np[ix]?_)?([Rr]eshape|expand_dims|squeeze|Flatten|_copy)$", Trait.ONLY_RESHAPES),
    OpInfo("^(_np[ix]?_|_)?(sum|mean|add_n|cumsum)$", Trait.IEEE_ARITHMETIC),
    OpInfo("^(_np[ix]?_|broadcast_|elemwise_|_)?(add|sub|subtract|mul|multiply)$", Trait.IEEE_ARITHMETIC),
    # Taping
    OpInfo(
        "random|sample|^_?(npi_)?(uniform|normal|shuffle|choice|multinomial|bernoulli)", Trait.UNREPLAYABLE
    ),
    OpInfo(
        "^_npi_(exponential|gamma|gumbel|laplace|logistic|pareto|powerd|rayleigh|weibull)$",
        Trait.UNREPLAYABLE,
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
INDEX_ARGUMENTS = re.compile("indices|index(_vector)?|obj|marks|condition|label|rois|mask|(.*_)?lengths?")
STATE_ARGUMENTS = ("moving_mean", "moving_var")  # which get no gradient
HINT_ATTRIBUTES = (  # which say how to compute a result or to store it, and not what it is
    "workspace", "cudnn_tune", "cudnn_off", "forward_stype", "sparse_grad", "is_int", "optimize",
)  # fmt: skip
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
