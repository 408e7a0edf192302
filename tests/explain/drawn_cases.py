"""Seeded cases for every operator and optimizer, with the attributes that the release itself declares."""

import json
import math
import random
import re
from pathlib import Path

import numpy as np

from repro_kit.operators.codegen import GeneratedCode
from repro_kit.operators.graph import Graph, Key, Leaf, Operator
from repro_kit.operators.opinfo import Trait, has_trait
from repro_kit.operators.updates import Updates

_ARRAY = re.compile("NDArray|Symbol|ndarray")
# No replay has these, but for _npi_norm, which declares none of the attributes that it needs.
_LEFT_OUT = re.compile(
    "backward|^_(sg_|imdecode|grad_add|npi_norm)|_(dgl|intgemm)_|quantiz|calibrate|Dropout"
)
_NOT_TAPED = ("ctx", "p")  # an RNN's dropout is taken out
_ANSWER = Key("forward", "answer")
_PROPOSALS = 40  # at least, since most attributes do not fit most shapes
_AT_ONCE = 25  # operators
_DTYPES = ("float32",) * 6 + ("float64", "float64", "float16", "float16", "int32", "uint8")

# The operators for which a guess rarely fits: the shapes of their first inputs, and attributes that go with those.
_IMAGE = (1, 2, 4, 4)
_PARTICULAR = (
    (
        "^(_np_)?dot$|_(gemm2?|tr[sm]m|solve|tensordot_int_axes)$|khatri",
        [(3, 3)],
        {"axes": "1", "axis": "-2"},
    ),
    ("^clip$", [(2, 3)], {"a_max": "1.5"}),
    ("split_v2", [(2, 4, 2)], {"indices": "(0, 1)", "sections": "0"}),
    ("hsplit", [(2, 4, 2)], {"indices": "(0, 1)", "sections": "0", "axis": "1"}),
    ("dsplit", [(2, 4, 2)], {"indices": "(0, 1)", "sections": "0", "axis": "2"}),
    ("batch_dot", [(2, 3, 3)], {}),
    ("RNN", [(3, 2, 2), (2,)], {"projection_size": "None", "use_sequence_length": "0"}),
    ("CTCLoss", [(5, 2, 3), (2, 2), (2,)], {}),
    ("softmax_cross_entropy|batch_take", [(3, 3), (3,)], {}),
    ("index_copy", [(3, 2), (2,), (2, 2)], {}),
    ("(?<!PS|_R)ROI(Pooling|Align)", [_IMAGE, (1, 5)], {"position_sensitive": "0"}),
    ("Correlation", [_IMAGE], {"kernel_size": "1"}),
    ("SpatialTransformer|GridGenerator", [(1, 2, 3, 3), (1, 6)], {"target_shape": "(2, 3)"}),
    ("UpSampling", [_IMAGE], {"num_filter": "2"}),
    ("InstanceNorm|im2col|Crop|Resize|Adaptive|Deformable", [_IMAGE], {}),
    ("SyncBatchNorm", [_IMAGE], {"ndev": "1"}),  # with more, it waits for them
    ("selfatt", [(2, 1, 6), (2, 2, 2)], {"heads": "2"}),
    ("encdec_qk", [(2, 1, 2), (2, 1, 4)], {"heads": "2"}),
    ("encdec_valatt", [(2, 1, 4), (2, 2, 2)], {"heads": "2"}),
    ("box_(iou|decode)", [(1, 2, 4)], {}),
    ("_image_", [(2, 2, 3)], {"alpha": "(1, 1, 1)", "x": "0", "y": "0"}),
)

# Of an optimizer. A setting that is in neither table fails the test, so a release's new one is noticed.
_SETTINGS = {
    "rescale_grad": (1.0, 0.25, 3, -0.5),
    "wd": (0.0, 0.1, 1e-4),
    "clip_gradient": (None, -1, 0, -0.5, 0.3, 1, 100.0),
    "clip_weights": (None, -1, 0, 0.6, 5),
    "momentum": (0, 0.5, 0.9, -0.5, 1.0),
    **dict.fromkeys(("beta1", "beta2", "gamma1", "gamma2", "rho"), (0.0, 0.5, 0.9, 0.999, 0.9999999)),
    **dict.fromkeys(("epsilon", "eps"), (0.0, 1e-8, 1e-3, 0.5)),
    **dict.fromkeys(("centered", "lazy_update", "multi_precision", "use_fused_step"), (True, False)),
    "begin_num_update": (0, 5),
    "aggregate_num": (1, 4),
}
_TAPED_AS_RATE_AND_DECAY = {"learning_rate", "lr_scheduler", "param_idx2name", "param_dict", "sym"}


def ask(side, question):
    """Of registry.py, in the warm worker. None if it aborts."""
    source = Path(__file__).with_name("registry.py").read_text()
    side.replayer.start(GeneratedCode(source, {_ANSWER: question}), {"DMLC_LOG_STACK_TRACE_DEPTH": "0"})
    answer = side.replayer.finish().values.get(_ANSWER)
    return None if answer is None else json.loads(str(answer))


class Registry:
    def __init__(self, side):
        self.side = side
        self._operators = ask(side, "operators()")
        self.optimizers = ask(side, "optimizers()")
        self.operators = [
            op
            for op in sorted(self._operators)
            if self.arguments(op)
            and not _LEFT_OUT.search(op)
            and not any(has_trait(op, {}, trait) for trait in (Trait.UNREPLAYABLE, Trait.WRITES_INPUTS))
        ]

    def arguments(self, op):
        return tuple(name for name, kind in self._operators[op][0].items() if _ARRAY.match(kind))

    def attributes(self, op):
        """With their declared types."""
        declared, count = self._operators[op]
        return {name: kind for name, kind in declared.items() if not _ARRAY.match(kind) and name != count}

    def graphs(self, ops, count, seed, *, is_plain=False):
        """Up to `count` of each operator. An operator's cases do not depend on which others are drawn.

        A plain one has only the attributes that it needs, and float32 values that most functions are defined for.
        """
        for start in range(0, len(ops), _AT_ONCE):
            yield from self._graphs(ops[start : start + _AT_ONCE], count, seed, is_plain)

    def _graphs(self, ops, count, seed, is_plain):
        draws = {op: random.Random(f"{seed} {op}") for op in ops}
        proposals = {
            op: [self._proposal(op, draws[op], is_plain) for _ in range(_PROPOSALS + 4 * count)] for op in ops
        }
        fitting = ask(self.side, f"fitting({proposals!r}, {count})")
        if fitting is None:  # one of them aborts on what does not fit it
            for op in ops if len(ops) > 1 else ():
                yield from self._graphs([op], count, seed, is_plain)
            return
        for op in ops:
            for number, shapes, outputs in fitting[op]:
                if shapes:
                    operator = self._operator(op, proposals[op][number][0], len(shapes), outputs)
                    yield _graph(operator, shapes, draws[op], is_plain=is_plain)

    def _proposal(self, op, draws, is_plain):
        lengths = draws.choice(((2,), (3,), (2, 3), (1, 2, 3), (2, 4)))
        shape = tuple(draws.choice(lengths) for _ in range(draws.choice((1, 2, 2, 3, 3, 4, 4))))
        flipped, broadcast = (*shape[:-2], *shape[:-3:-1]), tuple(draws.choice((1, each)) for each in shape)
        shapes = [shape, draws.choice((shape, shape, flipped, broadcast, shape[:1], shape[:-1] or shape))]
        shapes, fixed = next((row[1:] for row in _PARTICULAR if re.search(row[0], op)), (shapes, {}))
        share = 0 if is_plain else draws.choice((0.2, 0.5, 0.8))  # of the optional attributes that are given
        declared = self.attributes(op)
        attributes = {
            name: _spelled(_value(name, kind, shapes[0], draws), kind, draws)
            for name, kind in declared.items()
            if name not in _NOT_TAPED and ("required" in kind or name in _NEEDED or draws.random() < share)
        }
        if count := self._operators[op][1]:
            attributes[count] = "2"
        return attributes | {name: text for name, text in fixed.items() if name in declared}, shapes

    def _operator(self, op, attributes, inputs, outputs):
        declared = self.attributes(op)
        given = {name: text for name, text in attributes.items() if name in declared}
        return Operator(
            op,
            tuple(f"x{at}" for at in range(inputs)),
            tuple(f"y{at}" for at in range(outputs)),
            given,
            self.arguments(op),
            {name: declared[name].partition("default=")[2] for name in given if "default=" in declared[name]},
            numpy_name=op if op.startswith("_np") else None,
        )

    def updates(self, optimizer, count, seed):
        draws = random.Random(f"{seed} {optimizer}")
        options = {
            name: _SETTINGS[name]
            for name in self.optimizers[optimizer]
            if name not in _TAPED_AS_RATE_AND_DECAY
        }
        for _ in range(count):
            settings = {
                name: draws.choice(values) for name, values in options.items() if draws.random() < 0.4
            }
            rates = draws.choice(((0.1,) * 4, (0.1, 0.05, 0.05, 0.01), (0.0, 0.05, 0.1)))
            yield Updates(
                optimizer, settings, rates, draws.choice((1, 1, 2)), scale=draws.choice((1, 1, 30, 1e-5))
            )


def _graph(operator, shapes, draws, *, is_plain):
    numbers, shortest = np.random.RandomState(draws.getrandbits(32)), min(map(min, shapes))
    dtype, kind = (draws.choice(each[:1] if is_plain else each) for each in (_DTYPES, _KINDS_OF_VALUES))
    leaves = {}
    for at, (name, shape) in enumerate(zip(operator.inputs, shapes, strict=True)):
        argument = operator.argument(at)
        if operator.takes_indices(at):
            indices = numbers.randint(0, shortest, shape) + ("length" in argument)
            is_whole = argument == "length" or (not is_plain and draws.random() < 0.3)
            leaves[name] = Leaf(indices.astype("int32" if is_whole else dtype))
            continue
        values = np.abs(kind(numbers, shape)) if argument == "moving_var" else kind(numbers, shape)
        is_kept_wide = dtype == "float16" and "BatchNorm" in operator.op and at > 0
        is_sparse = not is_plain and at == 0 and len(shape) == 2 and not operator.numpy_name
        storage = draws.choice(("default", "default", "csr", "row_sparse")) if is_sparse else "default"
        leaves[name] = Leaf(values.astype("float32" if is_kept_wide else dtype), "write", storage)
    training = is_plain or draws.random() < 0.7
    is_numpy = bool(operator.numpy_name)
    mode = "imperative" if is_plain or is_numpy else draws.choice(("imperative", "hybridized", "symbol"))
    return Graph((operator,), leaves, operator.outputs, mode, {}, training, training, is_numpy)


_KINDS_OF_VALUES = (
    lambda numbers, shape: numbers.uniform(0.1, 1.9, shape),
    *[lambda numbers, shape: numbers.uniform(-1, 1, shape)] * 2,
    lambda numbers, shape: numbers.uniform(1.1, 3, shape),
    *[lambda numbers, shape: numbers.randint(-1, 3, shape)] * 2,  # zeros, ties and kinks
    lambda numbers, shape: numbers.normal(0, 30, shape),
    lambda numbers, shape: numbers.normal(0, 1e-3, shape),
    lambda numbers, shape: numbers.normal(1, 1e-3, shape),
)
_NEEDED = ("scalar", "subscripts", "kernel")  # though they are declared optional


def _value(name, kind, shape, draws):
    """One that the declared type allows, and that has a meaning for an input of this shape."""
    if kind.startswith("{"):
        return draws.choice([each.strip("' ") for each in kind[1 : kind.index("}")].split(",")])
    if "or None" in kind and name != "use_length" and draws.random() < 0.25:  # that one aborts on None
        return None
    if kind.startswith("boolean"):
        return draws.random() < 0.5
    if name == "subscripts":
        return draws.choice(("ij,ij->i", "ij,jk->ik", "ij,jk", "...i,...i->...", "i,j", "ijk,ikl->lij"))
    if kind.startswith(("float", "double")):
        if name in ("eps", "momentum", "knorm", "spatial_scale"):
            return draws.choice((1e-5, 1e-3, 0.5))
        return draws.choice((0.5, 2, -1.5, 3, 1, 0, 0.1, 1e5))
    if kind.startswith(("Shape", "tuple")):
        return _tuple(name, shape, draws)
    if re.search(r"axis|^dim\d?$", name):
        return draws.randrange(-len(shape), len(shape))
    if name in ("begin", "end", "k", "offset", "decimals"):
        return draws.choice((-1, 0, 1, 2, 4))
    return draws.choice((1, 1, 2, 2, 3))


def _tuple(name, shape, draws):
    rank = len(shape)
    if re.search("axis|axes|source|destination", name):
        count = draws.choice((rank, draws.randint(0, rank)))
        return tuple(each - draws.choice((0, 0, rank)) for each in draws.sample(range(rank), count))
    if name == "pad_width":
        return (0, 0, 0, 0, *(draws.randint(0, 1) for _ in range(2 * rank - 4)))
    if name == "step":
        return tuple(draws.choice((1, 2, -1)) for _ in shape)
    if name in ("pad", "adj"):
        return tuple(draws.randint(0, 1) for _ in shape[2:])
    if re.search("kernel|stride|dilate|_size|target_shape", name):
        return tuple(draws.randint(1, 2) for _ in shape[2:])
    if name in ("begin", "end"):
        return tuple(draws.choice((None, 0 if name == "begin" else each, 1, -1)) for each in shape)
    if "shape" in name:
        return draws.choice((shape, (-1,), (math.prod(shape), 1), tuple(max(each, 2) for each in shape)))
    return tuple(draws.randint(1, 2) for _ in range(draws.randint(1, rank)))


def _spelled(value, kind, draws):
    """In one of the ways that MXNet reads."""
    if isinstance(value, bool):
        return draws.choice((str(value), str(value).lower(), str(value).upper(), str(int(value))))
    if isinstance(value, tuple):
        longs = ",".join("None" if each is None else f"{each}L" for each in value)
        alone = [str(value[0])] if len(value) == 1 and value[0] is not None else []
        return draws.choice((str(value), str(list(value)), f"({longs})", *alone))
    if isinstance(value, int) and kind.startswith("int or None"):
        return draws.choice((str(value), f"{value}L"))
    if isinstance(value, float):
        return draws.choice((str(value), f"{value:e}"))
    return str(value)
