"""No oracle blames a healthy release, whatever its operators are given, and each one sees a simulated fault."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest

from repro_kit.core.events import Listener
from repro_kit.investigate.explain.session import open_session
from repro_kit.operators import numpy_operators
from repro_kit.operators.gradcheck import gradcheck
from repro_kit.operators.graph import Graph, Key, Leaf, Operator
from repro_kit.operators.mismatch import Mismatch
from repro_kit.operators.numpy_operators import modelled_attributes
from repro_kit.operators.numpy_optimizers import RULES
from repro_kit.operators.opinfo import HINT_ATTRIBUTES, RNN_GATES
from repro_kit.operators.oracles import consult_oracles
from repro_kit.runs.plan import stack_plan
from tests.explain.drawn_cases import Registry
from tests.explain.known_bugs import known_bug
from tests.explain.trying_oracles import Remembering, described, tally


@contextlib.contextmanager
def registry_of(release):
    with open_session(stack_plan({"mxnet": release}), None, Listener()) as session:
        yield Registry(session.sides["run"])


@pytest.fixture(scope="module")
def registry():
    with registry_of("1.9.1") as found:
        yield found


def with_references(registry):
    return [op for op in registry.operators if modelled_attributes(op) is not None]


def graph_of(op, attributes, values):
    leaves = {"x": Leaf(np.array(values, "float32"), "write")}
    return Graph(
        (Operator(op, ("x",), ("y",), attributes),), leaves, ("y",), training=True, backward_training=True
    )


def false_alarms(found):
    return [described(*alarm) for alarm in found.alarms if not known_bug(*alarm)]


def test_numpy_agrees_with_every_operator_that_it_has_a_formula_for(registry):
    ops = with_references(registry)
    with_attributes = [op for op in ops if registry.attributes(op)]
    graphs = [*registry.graphs(ops, 1, seed=0, is_plain=True), *registry.graphs(with_attributes, 2, seed=0)]
    found = tally(registry.side, [graph.forward_only() for graph in graphs])
    assert not false_alarms(found)
    assert len(found.caught["forward"]) >= 0.95 * len(ops) > 100


def test_the_attributes_on_which_numpy_abstains_are_known(registry):
    unmodelled = {
        name
        for op in with_references(registry)
        for name in registry.attributes(op).keys() - modelled_attributes(op) - set(HINT_ATTRIBUTES)
    }
    assert unmodelled == {
        "dtype",
        "initial",
        "lstm_state_clip_max",
        "lstm_state_clip_min",
        "lstm_state_clip_nan",
        "num_group",
        "ord",
        "out_dtype",
        "output_mean_var",
        "p",
        "projection_size",
        "use_length",
        "use_sequence_length",
    }


def test_finite_differences_and_float64_agree_with_the_operators_that_have_attributes(registry):
    ops = [op for op in registry.operators if registry.attributes(op) and not op.startswith("_np")]
    found = tally(registry.side, registry.graphs(ops, 1, seed=1))
    assert not false_alarms(found)
    assert len(found.caught["backward"]) >= 40


def test_numpy_agrees_with_each_optimizer_under_any_settings(registry):
    found = tally(registry.side, [case for name in RULES for case in registry.updates(name, 20, seed=0)])
    assert not false_alarms(found)
    assert found.caught["update"] == set(RULES)


@pytest.mark.parametrize("mode", ["lstm", "gru", "rnn_tanh", "rnn_relu"])
@pytest.mark.parametrize(("layers", "directions"), [(1, 1), (2, 2)])
def test_numpy_gives_a_fused_rnns_outputs_and_states(registry, mode, layers, directions):
    units, draws = 3, np.random.RandomState(0)
    widths = [2] + [directions * units] * (layers - 1)
    packed = directions * RNN_GATES.get(mode, 1) * units * sum(width + units + 2 for width in widths)
    states = ["hidden", "cell"][: 1 + (mode == "lstm")]
    shapes = {"x": (5, 4, 2), "packed": packed, **dict.fromkeys(states, (layers * directions, 4, units))}
    leaves = {name: Leaf(draws.uniform(-1, 1, shape).astype("float32")) for name, shape in shapes.items()}
    settings = {"mode": mode, "state_size": units, "num_layers": layers, "bidirectional": directions > 1}
    attributes = {name: str(value) for name, value in settings.items()} | {"state_outputs": "True"}
    heads = ("y", *(f"last_{name}" for name in states))
    graph = Graph((Operator("RNN", tuple(leaves), heads, attributes),), leaves, heads)
    right, given = numpy_operators.numpy_forward(graph), registry.side.compute(graph).values
    assert len(right) == len(heads)
    for key, values in right.items():
        np.testing.assert_allclose(given[key], values, atol=1e-5)


def test_the_draw_finds_an_oracle_that_reads_false_as_true(registry, monkeypatch):
    """The fault is simulated."""
    read = numpy_operators.parsed
    monkeypatch.setattr(numpy_operators, "parsed", lambda text: text.lower() == "false" or read(text))
    graphs = registry.graphs(["dot"], 20, seed=0)
    assert false_alarms(tally(registry.side, [graph.forward_only() for graph in graphs]))


@pytest.mark.parametrize(
    ("op", "attributes", "values"),
    [
        (
            "sort",
            {"axis": "0"},
            np.random.RandomState(0).uniform(1, 1.01, 20_000),
        ),  # any step passes many others
        ("_mod_scalar", {"scalar": "1e-4"}, [1.00003, 2.00007]),
        ("_linalg_det", {}, [[1, 2], [2, 4]]),  # whose gradient MXNet documents as none
        ("softmax", {"dtype": "float16"}, [0.5, 0.25, 3]),
    ],
)
def test_finite_differences_abstain_where_they_cannot_be_trusted(registry, op, attributes, values):
    graph = graph_of(op, attributes, values)
    assert not registry.side.compute(graph).failure
    assert gradcheck(registry.side, graph) is None


@pytest.mark.parametrize(("attributes", "weighted"), [({}, False), ({}, True), ({"dtype": "float32"}, True)])
@pytest.mark.parametrize(("length", "spread"), [(1037, 0.001), (5000, 0.1), (30_000, 1)])
def test_a_step_that_a_long_axis_rounds_away_blames_nobody(registry, attributes, weighted, length, spread):
    values = np.random.RandomState(0).uniform(0, spread, (2, length))
    graph = replace(graph_of("log_softmax", attributes, values), weighted=weighted)
    assert gradcheck(registry.side, graph) is None
    gradient = registry.side.compute(graph).values[Key("backward", "x")]
    as_if_apart = Mismatch("backward", "x", 1, gradient, gradient + 1)
    assert consult_oracles(graph, as_if_apart, {"run": registry.side}).wrong is None


def test_a_wrong_gradient_along_a_long_axis_is_given_its_right_value(registry):
    """The fault is simulated."""
    values = np.random.RandomState(0).uniform(0, 0.1, (2, 5000))
    graph = graph_of("log_softmax", {}, values)
    found = gradcheck(Remembering(registry.side.replayer, spoils="backward"), graph)
    arriving = np.arange(values.size).reshape(values.shape) % 7 + 1
    softmax = np.exp(values) / np.exp(values).sum(axis=1, keepdims=True)
    right = arriving - softmax * arriving.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found.theirs[found.known], right[found.known], atol=1e-3)


@pytest.mark.full
@pytest.mark.parametrize("release", ["1.9.1", "1.5.0"])
def test_no_oracle_blames_any_operator_or_optimizer(release):
    with registry_of(release) as registry:
        ops = registry.operators
        updates = [case for name in RULES for case in registry.updates(name, 60, seed=3)]
        found = tally(registry.side, [*registry.graphs(ops, 3, seed=3), *updates])
        plain = tally(registry.side, registry.graphs(ops, 1, seed=3, is_plain=True), against_itself=True)
        assert not false_alarms(found) + false_alarms(plain)
    assert len(found.ran | plain.ran) >= 0.85 * len(ops)
    assert len(found.caught["backward"] | plain.caught["backward"]) >= 0.5 * len(ops)
