"""Reading a tape, and the causes that are found without a replay."""

import json
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from repro_kit import Spec
from repro_kit.investigate.explain.causes.attribute import find_other_attribute
from repro_kit.investigate.explain.causes.divergence import Computed, find_divergence
from repro_kit.investigate.explain.causes.optimizer import optimizer_cases, optimizer_mismatch
from repro_kit.investigate.explain.findings import OptimizerClass, OptimizerMismatch
from repro_kit.investigate.explain.tape import read_tape
from repro_kit.investigate.explain.tape_format import LeftOutEntry, UpdateEntry
from repro_kit.operators.graph import Leaf
from repro_kit.record.recording import Recording
from tests.explain.graphs import chain, every_value


def divergence_of(ours, theirs):
    return find_divergence(Computed(ours, every_value(ours)), Computed(theirs, every_value(theirs)))


def update(rate=0.01, module="mxnet.optimizer.optimizer", device=0, decay=0.0):
    return UpdateEntry("Adam", module, 1, {"rescale_grad": 0.5}, "0", device, rate, decay)


def test_a_tape_that_was_cut_off_and_holds_a_nan_is_read():
    entries = msgspec.to_builtins([update(rate=float("nan")), LeftOutEntry("Custom")])
    Path("tape.jsonl").write_text("".join(json.dumps(each) + "\n" for each in entries) + '{"event": "pa')
    tape = read_tape(Path(), Recording(Spec("nmt"), "finished", {}))
    assert (len(tape.updates), tape.left_out, tape.has_failed) == (1, [LeftOutEntry("Custom")], False)


def test_two_graphs_part_where_their_values_do_and_not_where_their_spelling_does():
    ours, theirs = chain("negative", "negative", "abs", "sin", "exp"), chain("abs", "cos", "exp")
    found = divergence_of(ours, theirs)
    assert (found.ours[-1], found.theirs[-1]) == (ours.operators[3], theirs.operators[1])
    assert not found.differing_input


def test_one_graph_on_other_values_differs_in_its_input():
    ours = chain("sin", "exp")
    theirs = chain("sin", "exp", start=ours.leaves["v0"].values + 1)
    assert divergence_of(ours, theirs).differing_input == "data"
    assert divergence_of(ours, ours) is None


def amplified_layer_norm(eps):
    graph = chain("LayerNorm", "_mul_scalar", "exp")
    leaves = {name: Leaf(np.full(3, value, "float32")) for name, value in (("gamma", 1), ("beta", 0))}
    norm = replace(graph.operators[0], inputs=("v0", *leaves), attributes={"eps": eps})
    return graph.with_leaves(leaves).with_operator(0, norm).with_attributes(1, {"scalar": "30"})


def other_attribute(ours, theirs):
    return find_other_attribute(*(Computed(each, every_value(each)) for each in (ours, theirs)), every_value)


def test_an_attribute_is_named_although_its_own_output_differs_by_no_more_than_rounding():
    ours, theirs = amplified_layer_norm("1e-4"), amplified_layer_norm("1e-12")
    assert divergence_of(ours, theirs).ours[-1].op == "exp"  # where the values part
    found = other_attribute(ours, theirs)
    assert (found.ours[-1].op, found.other_attributes) == ("LayerNorm", ["eps"])
    assert other_attribute(ours, amplified_layer_norm("0.0001")) is None


def test_an_attribute_that_a_later_one_makes_up_for_is_only_another_spelling():
    def scaled(first, second):
        graph = chain("_mul_scalar", "_mul_scalar", "sin")
        return graph.with_attributes(0, {"scalar": first}).with_attributes(1, {"scalar": second})

    assert other_attribute(scaled("2", "3"), scaled("3", "2")) is None
    assert other_attribute(scaled("2", "3"), scaled("2", "4")).ours[-1].line == "net.py:2"


def test_graphs_with_the_same_values_part_only_where_one_stops_a_gradient():
    def computed(*names):
        graph = chain(*names)
        return Computed(graph, dict.fromkeys(["v0", "v1", "v2"], graph.leaves["v0"].values))

    assert (
        find_divergence(computed("_copy", "BlockGrad"), computed("_copy", "_copy")).ours[-1].op == "BlockGrad"
    )
    assert find_divergence(computed("ones_like", "_copy"), computed("_copy", "ones_like")) is None


def test_taped_updates_become_large_steps_on_the_same_schedule():
    first, tiny = optimizer_cases([update(0.01), update(0.01, device=1), update(0.005, decay=1e-4)])
    assert (first.rates, first.devices, first.scale) == ((0.1, 0.05, 0.05, 0.05), 2, 2)
    assert (first.settings, tiny.scale) == ({"rescale_grad": 0.5, "wd": 0.1}, 2e-5)
    assert not list(optimizer_cases([update(module="gluonnlp.optimizer")]))


def test_the_first_thing_that_two_optimizers_are_asked_differently():
    assert optimizer_mismatch([update()], [update(0.01 + 1e-10)]) is None
    found = optimizer_mismatch([update(), update()], [update(), update(0.02)])
    assert found == OptimizerMismatch(2, "0", "rate", 0.01, 0.02)
    found = optimizer_mismatch([update()], [update(module="gluonnlp.optimizer")])
    assert (found.setting, found.theirs) == ("class", OptimizerClass("gluonnlp", "Adam"))
