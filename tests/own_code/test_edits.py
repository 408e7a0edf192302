"""Edits to a project, judged against a baseline that was saved before them."""

import json
import re
import shutil
from pathlib import Path

import pytest

import repro_kit
from repro_kit.core.errors import KitError

_saved = {}


@pytest.fixture
def guarded(project):
    """The baseline is made once, and so comes from another folder, as it does in CI."""
    if not _saved:
        project(repro_kit.save_baseline, out="good.json")
        _saved["text"] = Path("good.json").read_text()
        for local in (repro_kit.io.paths.home() / "baselines").glob("*.json"):
            if json.loads(local.read_text())["spec"].get("directory") == str(Path.cwd()):
                local.unlink()
    Path("good.json").write_text(_saved["text"])

    def after(*edits):
        for edit in edits:
            project.edit(*edit)
        return project(baseline="good.json")

    return after


SHIFT = ("train.py", "import mxnet as mx\n", "# A comment.\n\nimport mxnet as mx\n")
RENAME = ("model.py", "Sequential()\n", "Sequential()\n    [mx.gluon.nn.Dense(1) for unused in 'ab']\n")


@pytest.mark.parametrize(
    "edits",
    [
        [SHIFT],
        [RENAME],
        [("model.py", "Dense(1))", "Dense(1, prefix='a_head_'))")],
        [
            SHIFT,
            (
                "train.py",
                "    trainer.step(8)\n",
                "    trainer.step(8)\n    print(mx.nd.max(loss).asscalar())\n",
            ),
        ],
        [("train.py", "    print('step", "    if step % 2: print('step")],
    ],
    ids=["a comment", "renumbered layers", "a renamed layer", "one more print", "fewer prints"],
)
def test_an_edit_that_trains_the_same_matches_and_is_named(guarded, edits):
    result = guarded(*edits)
    assert (result.verdict, result.to_dict()["changed_files"]) == ("matches", [edits[0][0]]), result.reason
    assert f"differs from the baseline's: {edits[0][0]}." in result.reason


def test_a_renamed_weight_is_still_compared_under_its_new_name(guarded):
    frozen = ("train.py", "trainer = ", "net[1].bias.lr_mult = 0\ntrainer = ")
    result = guarded(RENAME, frozen)
    assert result.verdict == "diverges" and "dense3_bias" in result.finding


def test_a_value_that_changes_at_a_moved_line_is_found_there(guarded):
    result = guarded(SHIFT, ("train.py", "print('score'", "x = x + 1\nprint('score'"))
    assert result.verdict == "diverges" and "a value differs at line 17" in result.finding


def test_other_logging_is_only_a_drift(guarded):
    result = guarded(("train.py", "net(x * 2).sum()", "net(x * 2).mean()"))
    assert result.verdict == "drifts" and "another value at line 14" in result.finding


def test_a_changed_model_is_a_finding(guarded):
    result = guarded(("model.py", "Dense(1))", "Dense(1, use_bias=False))"))
    assert result.verdict == "diverges"
    assert result.finding == "The model has changed: only the baseline trains dense2_bias (of size 1)."


def test_code_that_moves_to_another_module_matches(guarded, project):
    Path("model.py").rename("network.py")
    result = guarded(
        ("train.py", "import model", "import network as model"), ("network.py", "def make", "\ndef make")
    )
    assert (result.verdict, result.changed_files) == ("matches", ("train.py", "network.py", "model.py"))


def test_changed_data_is_still_refused(guarded):
    result = guarded(SHIFT, ("data/rows.csv", "0.125", "0.126"))
    assert result.verdict == "cannot-tell" and "inputs (data/rows.csv)" in result.finding


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (("train.py", "range(6):", "range(6)"), "line 8 raised SyntaxError"),
        (("train.py", "mx.nd.square", "mx.nd.squared"), "line 10 raised AttributeError"),
        (("train.py", "import model", "import modle as model"), "No module named 'modle'"),
        (("train.py", "import numpy as np\n", ""), "only because it was given `np`"),
    ],
)
def test_an_edit_that_breaks_the_script_crashes_and_blames_no_release(guarded, edit, said):
    result = guarded(edit)
    assert result.verdict == "crashes" and said in result.finding and "MXNet" not in result.finding


def test_a_search_that_needs_the_old_code_says_how_to_name_it(guarded, project):
    guarded(("train.py", "step(8)", "step(4)"))
    found = project(repro_kit.locate, baseline="good.json")
    assert found.name is None and re.search(
        "saved before train.py changed.*--against commit=REF", found.summary
    )


def test_its_report_replays_with_the_lines_still_paired(guarded):
    result = guarded(SHIFT, ("train.py", "print('score'", "x = x + 1\nprint('score'"))
    with pytest.raises(KitError, match="--against commit=REF, or add --include"):
        repro_kit.write_report(result, "bug.ipynb")
    repro_kit.write_report(result, "bug.ipynb", include="all")
    assert repro_kit.replay("bug.ipynb", trust=True).result.finding == result.finding


def test_two_snippets_are_compared_line_by_line_wherever_the_lines_are(project):
    lines = ["import mxnet as mx", "x = mx.nd.arange(3)", "print(x.asnumpy())", "print((x * 2).asnumpy())"]
    Path("old.py").write_text("\n".join(lines))
    Path("new.py").write_text("\n".join(["", *lines]))
    assert project(script="new.py", against="script=old.py").verdict == "matches"
    Path("new.py").write_text(
        "\n".join([*lines[:2], "print((x + 50).asnumpy())", lines[2], "print((x * 3).asnumpy())"])
    )
    result = project(script="new.py", against="script=old.py")
    assert result.verdict == "diverges" and "line 5: [0 3 6] in the run against [0 2 4]" in result.finding


def test_another_script_from_outside_the_project_travels_with_its_modules(project, tmp_path_factory):
    old = tmp_path_factory.mktemp("old")
    for name in ("train.py", "model.py"):
        shutil.copy(name, old)
    project.edit("model.py", "0.7", "0.3")
    result = project(against=f"script={old}/train.py")
    assert result.verdict == "diverges" and "model.py" in result.changed_files
    report = repro_kit.write_report(result, "bug.ipynb")
    assert {"repro-kit-baseline/train.py", "repro-kit-baseline/model.py"} < set(report.included)
    shutil.rmtree(old)
    assert repro_kit.replay("bug.ipynb", trust=True, data="data").reproduces


def test_a_score_that_changes_at_an_unedited_print_diverges(project):
    Path("train.py").write_text(Path("train.py").read_text() + "scale = 2.5\nprint('accuracy', 1 / scale)\n")
    project.commit("a score")
    project.edit("train.py", "scale = 2.5", "scale = 25.0")
    result = project(against="commit=HEAD")
    assert result.verdict == "diverges" and "prints other numbers at line 16" in result.finding


def test_a_factor_that_moves_to_the_optimizer_is_taken_out_and_one_that_is_lost_is_not(guarded):
    mean = ("train.py", "square(net(x) - y)", "square(net(x) - y).mean()")
    assert guarded(mean).verdict == "diverges"
    result = guarded(("train.py", "step(8)", "step(1)"))
    assert result.verdict == "matches" and "gradient norm by 0.125" in result.finding


def test_explain_names_the_edit_and_its_operator_and_tries_no_release(project):
    project.edit("train.py", "mx.nd.square(", "mx.nd.abs(")
    found = project(repro_kit.explain, against="commit=HEAD")
    assert "the edit to train.py" in found.answer.cause and "`abs`" in found.answer.cause
    assert (found.line, found.workaround, found.wrong) == ("train.py:10", None, None)


def test_explain_cannot_run_a_baseline_whose_code_is_gone(project, guarded):
    project.edit("train.py", "mx.nd.square(", "mx.nd.abs(")
    assert "--against commit=REF" in project(repro_kit.explain, baseline="good.json").answer.cause
