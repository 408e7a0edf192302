"""Operators and the values between them, from imperative calls or from a symbol."""

import itertools
import json
from typing import Any, Dict, Iterable, List, Optional, Tuple

import mxnet as mx
import numpy as np

from ..sketch import Array
from . import library, opinfo
from .sites import site

_NOT_MATHS = ("ctx", "name", "num_args", "lr_mult", "wd_mult", "ctx_group", "force_mirroring", "mirror_stage")
_numbers = itertools.count()
symbol_sites: Dict[str, Dict[str, str]] = {}  # by the name of a symbol's node


class Value:
    """A leaf, which holds its array, or the output of a node."""

    def __init__(self, array: Array = None, grad: str = "null", storage: str = "default") -> None:
        self.name = "v{}".format(next(_numbers))
        self.array, self.grad, self.storage = array, grad, storage
        self.node: Optional[Node] = None
        self.handle = 0
        self.hidden: List[Value] = []  # the inputs of the opaque operator that made this leaf
        self.maker = ""  # and its name


class Node:
    def __init__(self, facts: Dict[str, Any], inputs: List[Value], outputs: int) -> None:
        self.number, self.facts, self.inputs = next(_numbers), facts, inputs
        self.output_names = ["n{}_{}".format(self.number, index) for index in range(outputs)]
        self.run: Dict[str, Any] = {}  # how it was executed: the mode and its flags
        self.is_taped = False

    def outputs(self) -> List[Value]:
        values = [Value() for _ in self.output_names]
        for value, name in zip(values, self.output_names):
            value.name, value.node = name, self
        return values


def facts_of(handle: int, attributes: Dict[str, str], site: Dict[str, str]) -> Dict[str, Any]:
    info = library.operator_info(handle)
    kept = {
        name: text
        for name, text in attributes.items()
        if not name.startswith("__") and name not in _NOT_MATHS
    }
    if info.name == "RNN":
        kept.pop("p", None)  # its dropout
    defaults = {name: info.defaults[name] for name in kept if name in info.defaults}
    is_numpy = info.name == info.numpy_name or library.is_numpy_mode()
    numpy_name = info.numpy_name if is_numpy else None
    return dict(
        site,
        op=info.name,
        numpy_name=numpy_name,
        attributes=kept,
        arguments=info.arguments,
        defaults=defaults,
    )


def is_opaque(facts: Dict[str, Any]) -> bool:
    return opinfo.is_unreplayable(facts["op"], facts["attributes"])


def is_dropping(facts: Dict[str, Any], is_training: bool) -> bool:
    return facts["op"] == "Dropout" and (is_training or facts["attributes"].get("mode") == "always")


def masked(value: Value, kept: Array, dropout: Dict[str, Any], run: Dict[str, Any]) -> Value:
    """What that dropout gives with this mask of zeros and ones."""
    called_at = {name: dropout[name] for name in ("line", "own_line", "block")}
    mask = Value((kept / max(1 - _rate_of(dropout), 1e-3)).astype(kept.dtype))
    product = facts_of(library.operator_handle("broadcast_mul"), {}, called_at)
    node = Node(dict(product, stands_for="Dropout"), [value, mask], 1)
    node.run = run
    return node.outputs()[0]


def _rate_of(dropout: Dict[str, Any]) -> float:
    return float(dropout["attributes"].get("p", 0.5))


def _float_type(values: Iterable[Value]) -> Any:
    """The commonest among the leaves."""
    types = [value.array.dtype for value in values if value.node is None and value.array.dtype.kind == "f"]
    return max(types, key=types.count, default="float32")


def expand(
    symbol: Any,
    inputs: Dict[str, Value],
    shapes: Dict[str, Any],
    run: Dict[str, Any],
    called_at: Optional[Dict[str, str]] = None,
    keeps_masks: bool = False,
) -> List[Value]:
    """The outputs of a symbol on these inputs, with a node for each of its operators.

    Its JSON lists the operators, and its internals say how many outputs each one shows. The values between them cannot
    be read, so dropout passes its input on, and any other opaque operator gives drawn values of the inferred shape.
    With `keeps_masks`, dropout multiplies by a drawn mask.
    """
    count = len(symbol.list_outputs())
    whole = mx.sym.Group([symbol, symbol.get_internals()])
    described = json.loads(whole.tojson())
    ends = [tuple(head[:2]) for head in described["heads"]]
    visible: Dict[int, int] = {}
    for number, output in ends:
        visible[number] = max(visible.get(number, 0), output + 1)
    inferred: Dict[Any, Any] = {}

    def shape_of(number: int, output: int) -> Tuple[int, ...]:
        if not inferred:
            known = {name: shapes[name] for name in whole.list_arguments()}
            inferred.update(zip(ends, whole.infer_shape(**known)[1]))
        return tuple(map(int, inferred[number, output]))

    made: List[List[Value]] = []
    run_at = site()  # for a symbol that was loaded from a file
    for number, entry in enumerate(described["nodes"]):
        if entry["op"] == "null":
            made.append([inputs[entry["name"]]])
            continue
        attributes = entry.get("attrs") or entry.get("attr") or entry.get("param") or {}
        made_at = called_at or symbol_sites.get(entry["name"]) or run_at
        facts = facts_of(library.operator_handle(entry["op"]), attributes, made_at)
        taken = [made[source][output] for source, output, *_ in entry["inputs"]]
        if is_dropping(facts, run["training"]):
            if keeps_masks:
                kept = np.random.RandomState(number).uniform(size=shape_of(number, 0)) >= _rate_of(facts)
                taken = [masked(taken[0], kept.astype(_float_type(inputs.values())), facts, run)]
            made.append(taken[:1] * 2)
        elif is_opaque(facts):
            draws = np.random.RandomState(number)
            arrays = [draws.uniform(0.1, 0.9, shape_of(number, at)) for at in range(visible[number])]
            made.append([opaque_output(array.astype("float32"), taken, facts["op"]) for array in arrays])
        else:
            if not taken and "shape" in facts["attributes"]:  # a 0 in it is filled in from the rest
                facts["attributes"]["shape"] = str(shape_of(number, 0))
            node = Node(facts, taken, visible[number])
            node.run = run
            made.append(node.outputs())
    return [made[number][output] for number, output in ends[:count]]


def opaque_output(array: Array, inputs: List[Value], maker: str) -> Value:
    leaf = Value(array, "write" if inputs and array.dtype.kind == "f" else "null")
    leaf.hidden, leaf.maker = inputs, maker
    return leaf


def ancestry(heads: List[Value]) -> Tuple[List[Node], List[Value], List[Value]]:
    """The nodes in their order, the leaves, and the heads with those that an opaque operator cut off."""
    nodes: Dict[int, Node] = {}
    leaves: Dict[str, Value] = {}
    heads, waiting = list(heads), list(heads)
    while waiting:
        value = waiting.pop()
        if value.node is None and value.name not in leaves:
            leaves[value.name] = value
            heads += value.hidden
            waiting += value.hidden
        elif value.node and value.node.number not in nodes:
            nodes[value.node.number] = value.node
            waiting += value.node.inputs
    return [nodes[number] for number in sorted(nodes)], list(leaves.values()), heads
