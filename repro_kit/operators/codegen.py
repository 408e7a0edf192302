"""A case as Python. Every trial runs this text, so the reproducer is what was tested."""

import ast
import keyword
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from repro_kit.operators.graph import Graph, Leaf, Operator, Replayable, Tensors, Updates

_SUBMODULES = re.compile(r"^_(contrib|linalg|image|sparse|npx|np)_")
_SIGNS = {"plus": "+", "add": "+", "minus": "-", "subtract": "-", "mul": "*", "multiply": "*", "div": "/"}
_SIGNS |= {"true_divide": "/", "power": "**", "mod": "%"}
_PERIOD = 7  # which few axes are a multiple of
_TAKEN = ("mx", "np", "net", "run", "F", "self", "given", "arrays", "grads", "got", "right", "counting")


@dataclass(frozen=True)
class GeneratedCode:
    source: str
    reads: Mapping[str, str]  # an expression for each `phase:name`
    given: Tensors = field(default_factory=dict)  # the user's own values, which the text only names
    labels: Mapping[str, str] = field(default_factory=dict)  # what the text calls each value
    period: int = 1  # the gradients that arrive at an output count from 1 up to this, over and over


def trial_of(case: Replayable, device: str = "cpu", *, is_gluon2: bool = False) -> GeneratedCode:
    opening = ["import mxnet as mx", "import numpy as np", ""]
    if device == "gpu":
        opening.append("mx.test_utils.set_default_context(mx.gpu(0))")
    if isinstance(case, Updates):
        weight = "weights[-1]" if case.devices > 1 else "weight"
        lines = [*opening, *_update_lines(case, device)]
        return GeneratedCode(
            "\n".join(lines), {"update:weight": f"{weight}.asnumpy()"}, labels={"weight": "weight"}
        )
    text = _GraphText(case, device, is_gluon2)
    given = {name: leaf.values for name, leaf in case.leaves.items() if leaf.recipe is None}
    period = _PERIOD if case.weighted else 1
    return GeneratedCode("\n".join([*opening, *text.lines()]), text.reads(), given, text.labels, period)


def _update_lines(case: Updates, device: str) -> Iterator[str]:
    settings = {"learning_rate": case.rates[0], **case.settings}
    yield f"optimizer = mx.optimizer.{case.optimizer}({', '.join(f'{n}={v!r}' for n, v in settings.items())})"
    if case.devices > 1:
        yield f"weights = [mx.nd.array({case.start}, ctx=mx.{device}(i)) for i in range({case.devices})]"
        yield "updaters = [mx.optimizer.get_updater(optimizer) for _ in weights]  # as Trainer makes them"
    else:
        yield f"weight = mx.nd.array({case.start})"
        yield "update = mx.optimizer.get_updater(optimizer)  # what Trainer and Module call"
    yield f"gradients = {case.gradients}"
    if len(set(case.rates)) > 1:
        yield f"for rate, gradient in zip({list(case.rates)}, gradients):"
        yield "    optimizer.lr = rate"
    else:
        yield "for gradient in gradients:"
    if case.devices > 1:
        yield "    for update, weight in zip(updaters, weights):"
        yield "        update(0, mx.nd.array(gradient, ctx=weight.context), weight)"
    else:
        yield "    update(0, mx.nd.array(gradient), weight)"


def _literal(text: str) -> str:
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        value = {"true": True, "false": False}.get(text, text)
    return repr(value).replace("'", '"') if re.fullmatch(r"[\w.+-]*", str(value)) else repr(value)


def _labels(graph: Graph) -> dict[str, str]:
    """An input is named after the argument that takes it."""
    stems: dict[str, str] = {}
    for operator in graph.operators:
        for position, name in enumerate(operator.inputs):
            stem = operator.argument(position)
            is_usable = stem.isidentifier() and not keyword.iskeyword(stem) and stem not in (*_TAKEN, "y")
            stems.setdefault(name, stem if is_usable and not stem[-1].isdigit() else "x")
        stems[operator.outputs[0]] = "y"
    totals, seen, labels = Counter(stems.values()), Counter[str](), {}
    for name, stem in stems.items():
        seen[stem] += 1
        labels[name] = f"{stem}{seen[stem]}" if totals[stem] > 1 else stem
    for operator in graph.operators:
        if len(operator.outputs) > 1:
            whole = labels[operator.outputs[0]]
            labels |= {name: f"{whole}[{at}]" for at, name in enumerate(operator.outputs)}
    return labels


class _GraphText:
    def __init__(self, graph: Graph, device: str, is_gluon2: bool) -> None:
        self._graph, self._device, self._is_gluon2 = graph, device, is_gluon2
        self.labels = _labels(graph)
        self._inputs = [self.labels[name] for name in graph.leaves]
        self._uses_numpy = graph.numpy and graph.mode != "symbol"
        self._is_numpy = dict.fromkeys(graph.leaves, self._uses_numpy)
        self._is_numpy |= {name: bool(each.numpy_name) for each in graph.operators for name in each.outputs}
        self._is_called = graph.mode == "hybridized" or bool(graph.earlier)
        self._heads = [self.labels[name] for name in graph.heads]
        if graph.mode == "symbol":
            self._heads = [f"run.outputs[{at}]" for at in range(len(graph.heads))]
        elif self._is_called:
            self._heads = [f"y[{at}]" for at in range(len(graph.heads))] if len(graph.heads) > 1 else ["y"]

    def reads(self) -> dict[str, str]:
        graph = self._graph
        reads = {
            f"forward:{n}": f"{head}.asnumpy()" for n, head in zip(graph.heads, self._heads, strict=True)
        }
        for name in graph.differentiated:
            held = " - 1" if graph.used_buffers and graph.leaves[name].grad == "add" else ""
            reads[f"backward:{name}"] = f"{self._buffer(name)}.asnumpy(){held}"
        return reads

    def lines(self) -> Iterator[str]:
        graph = self._graph
        if graph.numpy:
            yield "mx.npx.set_np()"
        if graph.differentiated and graph.weighted:
            yield ""
            yield "def counting(y):  # 1, 2, 3 and so on, as the gradient that arrives at y"
            yield f"    return {self._maker}(np.arange(y.size).reshape(y.shape) % {_PERIOD} + 1, dtype=y.dtype)"
            yield ""
        if graph.mode != "symbol" and self._is_called:
            yield from self._definition()
        for name, leaf in graph.leaves.items():
            yield f"{self.labels[name]} = {self._array(name, leaf)}"
        yield from self._bound() if graph.mode == "symbol" else self._recorded()

    @property
    def _maker(self) -> str:
        return "mx.np.array" if self._uses_numpy else "mx.nd.array"

    def _array(self, name: str, leaf: Leaf) -> str:
        is_implied = leaf.values.dtype == "float32" and not (
            self._uses_numpy and "np." in (leaf.recipe or "np.")
        )
        dtype = "" if is_implied else f', dtype="{leaf.values.dtype}"'
        sparse = "" if leaf.storage == "default" else f'.tostype("{leaf.storage}")'
        return f"{self._maker}({leaf.recipe or f'given[{name!r}]'}{dtype}){sparse}"

    def _buffer(self, name: str) -> str:
        return (
            f'grads["{self.labels[name]}"]' if self._graph.mode == "symbol" else f"{self.labels[name]}.grad"
        )

    def _as(self, name: str, numpy: bool, labels: Mapping[str, str]) -> str:
        converted = ".as_np_ndarray()" if numpy else ".as_nd_ndarray()"
        return labels[name] + converted * (self._is_numpy[name] != numpy)

    def _calls(self, module: str, labels: Mapping[str, str]) -> Iterator[str]:
        for operator in self._graph.operators:
            inputs = [self._as(name, bool(operator.numpy_name), labels) for name in operator.inputs]
            yield f"{labels[operator.outputs[0]].partition('[')[0]} = {_call(operator, module, inputs)}"

    def _results(self) -> str:
        return ", ".join(self._as(name, self._uses_numpy, self.labels) for name in self._graph.heads)

    def _definition(self) -> Iterator[str]:
        graph, inputs = self._graph, ", ".join(self._inputs)
        if graph.mode == "imperative":
            yield f"def net({inputs}):"
            yield from (
                f"    {line}" for line in [*self._calls("mx.nd", self.labels), f"return {self._results()}"]
            )
            yield ""
            return
        yield "class Net(mx.gluon.HybridBlock):"
        method, module = ("forward(self", "mx.nd") if self._is_gluon2 else ("hybrid_forward(self, F", "F")
        yield f"    def {method}, {inputs}):"
        yield from (
            f"        {line}" for line in [*self._calls(module, self.labels), f"return {self._results()}"]
        )
        yield ""
        yield "net = Net()"
        yield f"net.hybridize({', '.join(f'{n}={_literal(text)}' for n, text in graph.flags.items())})"

    def _recorded(self) -> Iterator[str]:
        graph = self._graph
        for name in graph.differentiated:
            request = graph.leaves[name].grad
            yield f"{self.labels[name]}.attach_grad({'' if request == 'write' else _literal(request)})"
        negated = graph.differentiated or list(graph.leaves)[:1]
        others = ", ".join("-" * (name in negated) + self.labels[name] for name in graph.leaves)
        for call in graph.earlier:
            if call == "training" and graph.differentiated:
                yield from self._step([f"y = net({others})"], "  # an earlier step, on other values")
                yield self._backward()
            else:
                yield f"net({others})  # an inference call, on other values"
        yield from self._fill_buffers()
        called = [f"y = net({', '.join(self._inputs)})"]
        yield from self._step(called if self._is_called else list(self._calls("mx.nd", self.labels)))
        if graph.differentiated:
            yield self._backward()

    def _step(self, lines: list[str], remark: str = "") -> Iterator[str]:
        if self._graph.training or self._graph.differentiated:
            yield f"with mx.autograd.record({'' if self._graph.training else 'train_mode=False'}):{remark}"
            lines = [f"    {line}" for line in lines]
        yield from lines

    def _backward(self) -> str:
        graph, heads = self._graph, self._heads
        mode = [] if graph.backward_training else ["train_mode=False"]
        if len(heads) == 1:
            return f"{heads[0]}.backward({', '.join([f'counting({heads[0]})'] * graph.weighted + mode)})"
        every = "list(y)" if self._is_called else f"[{', '.join(heads)}]"
        weights = [f"[counting(y) for y in {every}]"] * graph.weighted
        return f"mx.autograd.backward({', '.join([every, *weights, *mode])})"

    def _fill_buffers(self) -> Iterator[str]:
        for name in self._graph.differentiated if self._graph.used_buffers else ():
            verb = "add to" if self._graph.leaves[name].grad == "add" else "overwrite"
            yield f"{self._buffer(name)}[:] = 1  # as if left by an earlier step; backward must {verb} it"

    def _bound(self) -> Iterator[str]:
        graph = self._graph
        labels = self.labels | {name: f'mx.sym.Variable("{self.labels[name]}")' for name in graph.leaves}
        uses = Counter(name for operator in graph.operators for name in operator.inputs)
        for name in (name for name in graph.leaves if uses[name] > 1):
            yield f"{self.labels[name]}_symbol = {labels[name]}"
            labels[name] = f"{self.labels[name]}_symbol"
        yield from self._calls("mx.sym", labels)
        net = self._results() if len(graph.heads) == 1 else f"mx.sym.Group([{self._results()}])"
        yield f"arrays = dict({', '.join(f'{label}={label}' for label in self._inputs)})"
        arguments = [f"mx.{self._device}()", "arrays"]
        if wanted := {self.labels[name]: graph.leaves[name].grad for name in graph.differentiated}:
            yield f"grads = dict({', '.join(f'{label}={label} * 0' for label in wanted)})"
            arguments += ["grads", f"dict({', '.join(f'{n}={_literal(r)}' for n, r in wanted.items())})"]
        if any(re.search("BatchNorm|SparseReg", operator.op) for operator in graph.operators):
            arguments.append("aux_states=arrays")
        yield f"run = {net}.bind({', '.join(arguments)})"
        for call in graph.earlier:
            yield from self._bound_step() if call == "training" else ["run.forward(is_train=False)"]
        yield from self._fill_buffers()
        yield from self._bound_step()

    def _bound_step(self) -> Iterator[str]:
        graph = self._graph
        yield f"run.forward(is_train={graph.training})"
        if graph.differentiated:
            weights = "counting(y)" if graph.weighted else "mx.nd.ones(y.shape)"
            mode = "" if graph.backward_training else ", is_train=False"
            yield f"run.backward([{weights} for y in run.outputs]{mode})"


def _call(operator: Operator, module: str, inputs: list[str]) -> str:
    name = operator.numpy_name or operator.op
    named = [f"{key}={_literal(text)}" for key, text in operator.attributes.items()]
    if name.startswith("gluon."):
        return f"mx.{name}({', '.join(named)})({', '.join(inputs)})"
    if name == "Reshape" and list(operator.attributes) == ["shape"] and module != "mx.sym":
        return f"{inputs[0]}.reshape({_literal(operator.attributes['shape'])})"
    if operator.is_public and (public := public_call(operator, module, inputs)):
        return public
    if name.startswith("_npi_"):
        function = f"np._internal.{name.removeprefix('_npi_')}"
    elif _SUBMODULES.match(name):
        function = _SUBMODULES.sub(r"\1.", name)
    else:
        function = f"_internal.{name}" if name.startswith("_") else name
    if function.startswith(("np.", "npx.")) and module == "mx.nd" and "_internal" not in function:
        module = "mx"
    return f"{module}.{function}({', '.join(inputs + named)})"


def public_call(operator: Operator, module: str, inputs: list[str]) -> str | None:
    """A guess at what a user writes for an internal operator. It is kept only if a trial bears it out."""
    name, scalar = operator.numpy_name or operator.op, _literal(operator.attributes.get("scalar", "0"))
    if found := re.fullmatch(rf"_(?:npi_)?(r?)({'|'.join(_SIGNS)})_scalar", name):
        sides = [inputs[0], f"({scalar})" if scalar.startswith("-") else scalar]
        return f" {_SIGNS[found[2]]} ".join(reversed(sides) if found[1] else sides)
    if not name.startswith("_npi_"):
        return None
    named = [f"{key}={_literal(text)}" for key, text in operator.attributes.items()]
    if name.endswith("scalar"):
        is_first = name.endswith("_lscalar")
        inputs, named = ([*inputs[:-1], scalar, inputs[-1]] if is_first else [*inputs, scalar]), []
    elif operator.name == "einsum":
        inputs, named = [_literal(operator.attributes["subscripts"]), *inputs], []
    function = re.sub(r"^_npi_(.*?)(_[lr]?scalar)?$", r"\1", name)
    return f"{'mx' if module == 'mx.nd' else module}.np.{function}({', '.join(inputs + named)})"
