"""Advice names a control on a panel, and a flag everywhere else."""

import ast
import re
from pathlib import Path

import pytest
from support import ROOT

import repro_kit as kit
from repro_kit.core.advice import AGAINST_A_RELEASE, Command, Option
from repro_kit.core.doors import PANEL, Door, thread_pool, through
from repro_kit.experiment import comparison
from repro_kit.record.conversions import load_ending, store_ending
from repro_kit.record.ending import Ending

# Their words are for a terminal, a stack's Python or a report's reader, or are patterns. advice.py spells the flags.
MAY_SPELL_FLAGS = ("cli/", "worker/", "redact/", "core/advice.py", "report/sections.py", "report/notebook.py")
ADVICE = {"Option", "Command", "AGAINST_A_RELEASE", "A_BASELINE_FILE", "UNPACKING"}
OLD_MXNET = {"mxnet": "1.0.0.post4", "against": {"env": "GOOD=1"}}


def spelled_out(part):
    """With `x` for what an f-string fills in."""
    if isinstance(part, ast.Constant):
        return part.value if isinstance(part.value, str) else ""
    if isinstance(part, ast.JoinedStr):
        return "".join(map(spelled_out, part.values))
    return "--x" if ast.unparse(part.value).startswith("flag(") else "x"


def untyped_advice(source):
    """The sentences that spell out a flag or a kit command, or that are worded before any door is open."""
    tree = ast.parse(source)
    strings = [node for node in ast.walk(tree) if isinstance(node, ast.Constant | ast.JoinedStr)]
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    parts = {part for node in strings if isinstance(node, ast.JoinedStr) for part in node.values}
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    in_a_function = {node for function in functions for node in ast.walk(function)}
    for node in set(strings) - docstrings - parts:
        text = re.sub(r"`git [^`]*`", "", spelled_out(node))
        is_bare = " " in text.strip() and re.search(r"(?<![\w-])--[a-z]|`repro-kit ", text)
        has_advice = any(isinstance(each, ast.Name) and each.id in ADVICE for each in ast.walk(node))
        if is_bare or (has_advice and node not in in_a_function):
            yield text


def test_no_sentence_of_the_kit_names_a_flag_on_a_page():
    package = ROOT / "repro_kit"
    found = [
        (file.name, text)
        for file in package.rglob("*.py")
        if not file.relative_to(package).as_posix().startswith(MAY_SPELL_FLAGS)
        for text in untyped_advice(file.read_text())
    ]
    assert not found, "Put an Option or a Command from core/advice.py into the sentence, inside a function."


@pytest.mark.parametrize(
    "source",
    [
        'raise KitError("Lower --steps.")',
        'raise KitError(f"Leave --{name} out.")',
        'raise KitError(f"Leave {flag(name)} out.")',
        'raise KitError("`repro-kit baseline` makes one.")',
        "WAY_OUT = f\"Lower {Option('steps')}.\"",
    ],
)
def test_the_check_finds_untyped_advice(source):
    assert list(untyped_advice(source))


@pytest.mark.parametrize(
    ("advice", "in_a_terminal", "on_a_panel"),
    [
        (Option("batch_size"), "--batch-size", "“batch size”"),
        (Option("dropout", 0), "--dropout 0", "“dropout” (0)"),
        (Option("bad", "1.5.0", setting="mxnet"), "--bad mxnet=1.5.0", "“bad end” (mxnet 1.5.0)"),
        (AGAINST_A_RELEASE, "--against mxnet=VERSION", "“Baseline”"),
        (Command("report"), "`./repro report`", "The Report button"),
        (Command("stacks", ("list",)), "`./repro stacks list`", "`repro-kit stacks list`"),
    ],
)
def test_advice_is_worded_for_the_door_in_a_pool_too(advice, in_a_terminal, on_a_panel):
    for door, expected in ((Door("./repro"), in_a_terminal), (PANEL, on_a_panel)):
        with through(door), thread_pool(1) as pool:
            assert f"{advice}" == pool.submit(str, advice).result() == expected


def test_an_ending_that_a_panel_cached_advises_a_flag_in_a_terminal():
    with through(PANEL):
        stored = store_ending(Ending("lacked", "ModuleNotFoundError", way_out="gluonnlp"))
    assert str(load_ending(stored)).endswith("--gluonnlp")


def test_a_panel_names_its_control_and_leaves_the_scripts_own_flag_alone(bench):
    Path("train.py").write_text("import mxnet\nraise ModuleNotFoundError('try --steps 3', name='absent')")
    bench.run_cell(kit.run_panel, "train.py", **OLD_MXNET)
    bench.finish()
    assert "try --steps 3; put absent beside the script" in bench.text
    assert "install it with “packages”" in bench.text and "--with" not in bench.text


def test_a_report_from_a_panel_names_the_flag(bench, monkeypatch):
    monkeypatch.setattr(comparison, "concluded", lambda *_: f"Lower {Option('steps')}.")
    Path("train.py").write_text("import mxnet\nprint(1.5)")
    bench.run_cell(kit.run_panel, "train.py", **OLD_MXNET)
    bench.finish()
    assert "Lower “steps”." in bench.text
    assert bench.panel.results[0].finding == "Lower --steps."
    bench.press("Write a report")
    bench.finish()
    assert "Lower --steps." in Path("report-1.md").read_text()
