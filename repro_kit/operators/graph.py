"""What `explain` replays and cuts down: a graph of operators, or a few updates of one weight."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from numpy.typing import NDArray

Tensor = NDArray[Any]
Tensors = Mapping[str, Tensor]

NEUTRAL = "_mul_scalar"  # which stands in where any operator would do
# No gradient flows through these.
_FLAT = re.compile(
    r"BlockGrad|arg(max|min|sort)|equal|greater|less|logical|one_hot|_like$|(shape|size)_array|index_array"
    r"|is(nan|inf|finite)|nonzero|box_|bipartite|MultiBox|Proposal"
)
_FLAT_EXCEPTIONS = ("reshape_like", "broadcast_like", "slice_like")
_HAS_TWO_MODES = re.compile(r"BatchNorm|Dropout")
# Arguments that say where to look, and have no gradient by design.
_POSITIONS = ("indices", "index", "condition", "label", "sequence_length", "length", "rois", "mask")


@dataclass(frozen=True)
class Operator:
    op: str  # the name that MXNet registers it under
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, str] = field(default_factory=dict)
    arguments: tuple[str, ...] = ()  # MXNet's names for its inputs
    defaults: tuple[str, ...] = ()  # the attributes that only spell out their default
    numpy_name: str | None = None  # where it was called on `mx.np` arrays
    line: str = ""
    block: str = ""
    is_public: bool = False  # spelled as a user would, and not by its registered name

    @property
    def name(self) -> str:
        """As MXNet's documentation has it: `where`, and not `_npi_where_lscalar`."""
        return re.sub(r"^_np[ix]?_(.*?)(_[lr]?scalar2?)?$", r"\1", self.op)

    @property
    def title(self) -> str:
        """With its kind, where one name covers several functions: `LeakyReLU (selu)`."""
        kind = self.attributes.get("act_type") or self.attributes.get("pool_type")
        return f"{self.name} ({kind})" if kind else self.name

    @property
    def own_attributes(self) -> dict[str, str]:
        return {name: text for name, text in self.attributes.items() if name not in self.defaults}

    @property
    def has_no_gradient(self) -> bool:
        gives_whole_numbers = self.op == "topk" and self.attributes.get("ret_typ") not in ("value", "both")
        gives_whole_numbers |= "cast" in self.op.lower() and "int" in self.attributes.get("dtype", "")
        return gives_whole_numbers or (bool(_FLAT.search(self.op)) and self.op not in _FLAT_EXCEPTIONS)

    def argument(self, position: int) -> str:
        return self.arguments[position] if position < len(self.arguments) else "data"

    def takes_indices(self, position: int) -> bool:
        is_lookup = "Embedding" in self.op and position == 0
        return (
            is_lookup or self.argument(position) in _POSITIONS or self.argument(position).endswith("_lengths")
        )


@dataclass(frozen=True, eq=False)
class Leaf:
    values: Tensor
    grad: str = "null"  # or write, or add
    storage: str = "default"
    recipe: str | None = None  # an expression for made-up values. None while they are the user's own


@dataclass(frozen=True, eq=False)
class Graph:
    operators: tuple[Operator, ...]  # in the order of execution
    leaves: Mapping[str, Leaf]
    heads: tuple[str, ...]
    mode: Literal["imperative", "hybridized", "symbol"] = "imperative"
    flags: Mapping[str, str] = field(default_factory=dict)  # of hybridize()
    training: bool = False
    backward_training: bool | None = None  # None where there is no backward pass
    numpy: bool = False
    earlier: tuple[str, ...] = ()  # calls before the one that is judged: training or inference
    used_buffers: bool = False  # the gradient buffers start at 1, as if an earlier step had filled them
    weighted: bool = True  # the outputs' gradients count 1, 2, 3, and are not all 1

    @property
    def names(self) -> list[str]:
        return [operator.name for operator in self.operators]

    @property
    def original_operators(self) -> list[Operator]:
        """Without the stand-ins, which come from no line of the run."""
        return [each for each in self.operators if each.op != NEUTRAL or each.line] or [*self.operators]

    @property
    def differentiated(self) -> list[str]:
        has_backward = self.backward_training is not None
        return [name for name, leaf in self.leaves.items() if has_backward and leaf.grad != "null"]

    @property
    def mixes_modes(self) -> bool:
        """MXNet leaves the gradient undefined where an operator's two passes compute different functions."""
        return self.backward_training not in (None, self.training) and any(
            _HAS_TWO_MODES.search(each.op) and each.attributes.get("use_global_stats") not in ("True", "1")
            for each in self.operators
        )

    @property
    def keeps_state(self) -> bool:
        """An optimizer's operator writes into its inputs, so a later call is meant to give other values."""
        return any("_update" in each.op for each in self.operators)

    def requiring_grad(self) -> set[str]:
        """The values that a gradient flows back through."""
        requiring_grad = set(self.differentiated)
        for operator in self.operators:
            fed = (name for at, name in enumerate(operator.inputs) if not operator.takes_indices(at))
            if not operator.has_no_gradient and requiring_grad.intersection(fed):
                requiring_grad.update(operator.outputs)
        return requiring_grad

    def reached(self) -> set[str]:
        """The values that a gradient from the heads arrives at."""
        reached = set(self.heads)
        for operator in reversed(self.operators):
            if not operator.has_no_gradient and reached.intersection(operator.outputs):
                reached.update(n for at, n in enumerate(operator.inputs) if not operator.takes_indices(at))
        return reached

    def part(self, kept: Sequence[Operator], values: Tensors) -> Graph:
        """Only these operators. What the others gave them becomes an input, with its value."""
        made = {name for operator in kept for name in operator.outputs}
        used = [name for operator in kept for name in operator.inputs]
        wanted = {*self.heads, *(name for operator in self.operators for name in operator.inputs)}
        heads = [
            n for each in kept for n in each.outputs if n in self.heads or (n in wanted and n not in used)
        ]
        requiring_grad = self.requiring_grad()

        def leaf(name: str) -> Leaf:
            has_gradient = name in requiring_grad and values[name].dtype.kind == "f"
            return Leaf(values[name], "write" if has_gradient else "null")

        leaves = {name: self.leaves.get(name) or leaf(name) for name in used if name not in made}
        return replace(self, operators=tuple(kept), leaves=leaves, heads=tuple(heads)).pruned()

    def rewired(self, old: str, new: str) -> Graph:
        """With `new` wherever `old` was used."""

        def renamed(names: Iterable[str]) -> tuple[str, ...]:
            return tuple(new if name == old else name for name in names)

        operators = tuple(replace(each, inputs=renamed(each.inputs)) for each in self.operators)
        heads = tuple(name for name in renamed(self.heads) if name not in self.leaves)
        return replace(self, operators=operators, heads=heads).pruned()

    def pruned(self) -> Graph:
        """Without what no head depends on."""
        needed, operators = set(self.heads), []
        for operator in reversed(self.operators):
            if needed.intersection(operator.outputs):
                needed.update(operator.inputs)
                operators.append(operator)
        operators.reverse()
        used = (name for operator in operators for name in operator.inputs)
        leaves = {name: self.leaves[name] for name in used if name in self.leaves}
        return replace(
            self, operators=tuple(operators), leaves=leaves, heads=tuple(dict.fromkeys(self.heads))
        )

    def with_operator(self, position: int, **changes: Any) -> Graph:
        changed = replace(self.operators[position], **changes)
        return replace(self, operators=(*self.operators[:position], changed, *self.operators[position + 1 :]))

    def with_leaf(self, name: str, **changes: Any) -> Graph:
        return replace(self, leaves={**self.leaves, name: replace(self.leaves[name], **changes)})

    def without_defaults(self) -> Graph:
        """Shorter, and fit for an older release that does not know those attributes."""
        operators = tuple(replace(each, attributes=each.own_attributes) for each in self.operators)
        return replace(self, operators=operators)

    def without_aliases(self) -> Graph:
        """Releases differ in which of the older operators `mx.npx` has a name for."""
        operators = tuple(
            each if each.op == each.numpy_name else replace(each, numpy_name=None) for each in self.operators
        )
        return replace(self, operators=operators)

    def imperative(self) -> Graph:
        return replace(self, mode="imperative", flags={})

    def forward_only(self) -> Graph:
        return replace(self, backward_training=None, used_buffers=False)

    def first_call(self) -> Graph:
        return replace(self, earlier=(), used_buffers=False)

    def in_mid_training(self) -> Graph:
        """As a later step meets it. Some faults need what an earlier call has left behind."""
        if not self.differentiated:
            return replace(self, earlier=("inference",))
        return replace(self, earlier=("training", "inference"), used_buffers=True)


@dataclass(frozen=True, eq=False)
class Updates:
    optimizer: str  # its class in mx.optimizer
    settings: Mapping[str, Any]  # other than the learning rate
    rates: tuple[float, ...]  # one for each update
    devices: int = 1
    size: int = 3  # of the weight
    scale: float = 1.0  # of the gradients

    @property
    def names(self) -> list[str]:
        return [self.optimizer]

    @property
    def start(self) -> list[float]:
        return [1.0, -0.5, 0.25][: self.size]

    @property
    def gradients(self) -> list[list[float]]:
        cycle = (0.5, 1.0, -0.25, 2.0, -1.5)
        return [
            [float(f"{self.scale * cycle[(turn + 2 * at) % len(cycle)]:.2g}") for at in range(self.size)]
            for turn in range(len(self.rates))
        ]


Replayable = Graph | Updates
