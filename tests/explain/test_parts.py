"""The parts of explain that need no MXNet. The faults here are simulated, in NumPy."""

import subprocess
from dataclasses import replace
from pathlib import Path

import nbformat
import numpy as np
import pytest

import repro_kit as kit
from repro_kit.charts.drawing import picture
from repro_kit.charts.investigation import investigation_chart
from repro_kit.investigate.explain.causes.divergence import find_divergence
from repro_kit.investigate.explain.suspects import suspect_commits
from repro_kit.operators.codegen import trial_of
from repro_kit.operators.graph import Graph, Leaf, Operator, Updates
from repro_kit.operators.numpy_operators import numpy_forward
from repro_kit.operators.numpy_optimizers import numpy_updates
from repro_kit.operators.shrink import Shrunk, shrink
from repro_kit.operators.sides import first_mismatch
from repro_kit.stacks.clone import Clone
from repro_kit.ui.display import bundle
from tests.report.made_up import result_of

SECRET = np.array([[-3.14159, 2.71828, 1.41421]] * 4, "float32")


def chain(*names, start=SECRET):
    operators = tuple(
        Operator(
            name, (f"v{at}",), (f"v{at + 1}",), arguments=("data",), line=f"net.py:{at + 1}", block="Net"
        )
        for at, name in enumerate(names)
    )
    return Graph(operators, {"v0": Leaf(start)}, (f"v{len(names)}",))


def every_value(graph):
    heads = tuple(operator.outputs[0] for operator in graph.operators)
    found = numpy_forward(replace(graph, heads=heads))
    return {"v0": graph.leaves["v0"].values, **{name: found[f"forward:{name}"] for name in heads}}


def test_a_simulated_fault_shrinks_to_its_operator_on_one_made_up_value():
    def sin_runs_as_tanh(graph):
        faulty = tuple(replace(each, op="tanh") if each.op == "sin" else each for each in graph.operators)
        ours, theirs = numpy_forward(replace(graph, operators=faulty)), numpy_forward(graph)
        return first_mismatch(graph, ours, theirs, 1e-3) if ours and theirs else None

    graph = chain("negative", "relu", "sin", "square", "exp")
    smallest = shrink(Shrunk(graph, sin_runs_as_tanh(graph)), sin_runs_as_tanh, every_value(graph))[-1].case
    (leaf,) = smallest.leaves.values()
    text = trial_of(smallest)
    assert (smallest.names, leaf.values.shape, text.given) == (["sin"], (1, 1), {})
    assert "mx.nd.sin(data)" in text.source and "3.14" not in text.source


def test_a_fault_that_needs_an_earlier_call_shrinks_to_one_operator_and_keeps_that_call():
    def after_a_call(graph):
        right = numpy_forward(graph)
        ours = {key: values + len(graph.earlier) for key, values in right.items()}
        return first_mismatch(graph, ours, right, 1e-3)

    graph = chain("sin").in_mid_training()
    smallest = shrink(Shrunk(graph, after_a_call(graph)), after_a_call, every_value(graph))[-1].case
    assert (smallest.names, smallest.earlier) == (["sin"], ("inference",))


def test_two_graphs_part_where_their_values_do_and_not_where_their_spelling_does():
    ours, theirs = chain("negative", "negative", "abs", "sin", "exp"), chain("abs", "cos", "exp")
    one, other = find_divergence(ours, every_value(ours), theirs, every_value(theirs))
    assert (str(one), str(other)) == ("sin in the block Net at net.py:4", "cos in the block Net at net.py:2")


def test_numpy_has_no_answer_where_there_is_only_a_convention():
    assert numpy_updates(Updates("NAG", {"momentum": 0.9}, (0.1,), size=1)) == pytest.approx([0.905])
    assert numpy_updates(Updates("NAG", {"momentum": 0.9}, (0.1, 0.05))) is None
    assert numpy_updates(Updates("Adam", {"wd": 0.1}, (0.1,))) is None
    assert numpy_forward(chain("max"))["forward:v1"] == pytest.approx(2.71828)
    assert numpy_forward(chain("max", start=np.array([1, np.nan], "float32"))) is None
    assert numpy_forward(chain("sum", start=np.array([1, np.inf], "float32")))["forward:v1"] == np.inf
    assert numpy_forward(chain("sum").with_operator(0, attributes={"unheard_of": "1"})) is None


def git(*words):
    who = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    return subprocess.run(["git", *who, *words], check=True, capture_output=True, text=True).stdout.strip()


def commit(subject, name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    git("add", name)
    git("commit", "-m", subject)
    return git("rev-parse", "HEAD")


def test_suspects_are_the_commits_between_the_tags_that_touch_the_operators_files():
    git("init")
    commit("Start", "python/mxnet/__init__.py", "")
    commit("Add take", "src/operator/tensor/indexing_op.cc", "NNVM_REGISTER_OP(take)")
    git("tag", "1.8.0")
    fix = commit("Fix the gradient of take", "src/operator/tensor/indexing_op-inl.h", "kernel")
    commit("Speed up dot", "src/operator/tensor/dot.cc", "NNVM_REGISTER_OP(dot)")
    tidy = commit("Tidy", "src/operator/tensor/indexing_op.cc", "NNVM_REGISTER_OP(take)\n")
    git("tag", "1.9.0")
    commit("Later", "src/operator/tensor/indexing_op.cc", "NNVM_REGISTER_OP(take)\n\n")
    suspects, sentence = suspect_commits(Clone.at("."), ["1.9.0", "1.8.0"], chain("take"), [], ["take"])
    assert [each["commit"] for each in suspects] == [fix, tidy]
    assert sentence.startswith("A lead, and not a finding: of the 3 commits between 1.8.0 and 1.9.0, 2 touch")
    assert (
        "lacks the tag 1.7.0" in suspect_commits(Clone.at("."), ["1.7.0", "1.8.0"], chain("take"), [], [])[1]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"out": "train.py"}, "would overwrite train.py"),
        ({"out": "bug.ipynb"}, "must end in .py"),
        ({"repo": "nowhere"}, "Give --repo a clone"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(arguments, message):
    Path("train.py").write_text("open('ran', 'w')")
    with pytest.raises(kit.KitError, match=message):
        kit.explain("train.py", **arguments)
    assert Path("train.py").read_text() == "open('ran', 'w')"


def test_markup_in_an_explanation_stays_text_on_a_page_and_in_its_picture():
    tag = '<img src=x onerror="alert(1)">'
    box = {"id": "a", "label": tag, "note": tag, "kind": "input", "inputs": [], "differs": True}
    found = kit.Explanation(
        tag,
        "repro-kit explain x",
        phase="backward",
        reproducer=tag,
        suspects=[{"commit": "0" * 40, "date": "2020-01-01", "subject": tag}],
        _graph=[box],
        _values={"position": [0, 1], tag: ["nan", 1.0], "finite differences": [2.0, None]},
    )
    page = bundle(found)["text/html"]
    assert tag not in page and page.count("&lt;img") == 3 and "Suspects, as a lead only" in page
    assert picture(investigation_chart(found.to_dict())).startswith(b"\x89PNG")


def test_a_reports_issue_text_and_notebook_hold_the_reproducer():
    lines = "import mxnet as mx\nassert mx.nd.ones(1).sum() == 1\n"
    found = kit.Explanation("The output of sum is wrong.", "repro-kit explain nmt", reproducer=lines)
    report = kit.write_report(result_of(kit.Spec("nmt")), "bug.ipynb", findings=[found])
    assert f"```python\n{lines}```" in report.issue.read_text().partition("## To Reproduce")[2]
    assert any(f"```python\n{lines}```" in cell.source for cell in nbformat.read(report.notebook, 4).cells)
