"""The three files of a report."""

import random
import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import mistune
import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from repro_kit.charts.render import VEGA_LITE
from repro_kit.cli.main import main
from repro_kit.core.curves import Curve
from repro_kit.core.spec import MAX_STEPS, Spec
from repro_kit.io.outputs.guard import NotTheKits
from repro_kit.record.baseline import Noise
from repro_kit.report import write_report
from repro_kit.report.formats import FORMAT, report_from_dict, report_to_dict
from repro_kit.report.markdown import block, prose, table
from repro_kit.report.reading import read_report
from tests.report.made_up import KEPT, KEPT_2, data_of, result_of, script

HOSTILE = '<script>alert("1")</script> =cmd() ![x](//a.org/x) $x$ @all ``` \\" + datum.x + \\"'


def tags_in(markdown):
    parser, tags = HTMLParser(), set()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(mistune.create_markdown(escape=False, plugins=["table", "url", "math"])(markdown))
    return tags


def test_a_report_is_a_valid_notebook_with_pictures_and_an_issue_under_the_templates_headings():
    kept = read_report(KEPT)
    findings = [SimpleNamespace(to_dict=found.copy) for found in kept.findings]
    report = write_report(kept.result, "bug.ipynb", findings=findings)

    notebook = nbformat.read(report.notebook, 4)
    nbformat.validate(notebook)
    charts = [cell.outputs[0].data for cell in notebook.cells if cell.source.startswith("# Chart")]
    assert VEGA_LITE in charts[0]
    assert len(charts) > 1
    assert all("image/png" in chart for chart in charts)
    assert report.notebook.stat().st_size < 500_000
    issue = report.issue.read_text()
    assert re.findall("^#+ (.*)", issue, re.MULTILINE) == [
        *("Description", "Error Message", "To Reproduce", "Steps to reproduce"),
        *("What have you tried to solve it?", "Environment"),
    ]
    for fact in (
        "repro-kit replay bug.ipynb\n",
        "6eec9da55c50",
        "BLAS_OPEN",
        "**Which release or commit changed it?**",
        "0.9.0.post0",
    ):
        assert fact in issue


def test_the_longest_built_in_run_stays_under_500_kb_and_keeps_every_digit():
    result, noise, steps = read_report(KEPT).result, random.Random(0), tuple(range(1, MAX_STEPS + 1))

    def long(curves):
        names = [name for name, curve in curves.items() if curve.split == "train"]
        return curves | {
            n: Curve(steps, tuple(3 + noise.random() for _ in steps), curves[n].role) for n in names
        }

    spec, good = replace(result.recording.spec, steps=MAX_STEPS), long(result.good_side.curves)
    bands = {name: tuple(1e-6 * y for y in good[name].y) for name in result.good_side.bands}
    result = replace(
        result,
        recording=replace(result.recording, spec=spec, curves=long(result.recording.curves)),
        good_side=replace(result.good_side, spec=spec, curves=good, noise=Noise(bands)),
    )
    report = write_report(result, "long.ipynb")
    assert report.notebook.stat().st_size < 500_000
    assert read_report(report.notebook).result.curves["loss"] == result.curves["loss"]


def test_a_hostile_metric_script_and_error_stay_text():
    result = result_of(script(f"'''\n```\n{HOSTILE}\n'''"), metric=HOSTILE, details=f"```\n{HOSTILE}")
    report = write_report(result, "r.ipynb", include="output")
    cells = nbformat.read(report.notebook, 4).cells
    for text in (report.issue.read_text(), *(c.source for c in cells if c.cell_type == "markdown")):
        assert not tags_in(text) & {"script", "img", "a", "span", "div"}
    assert not any("<" in cell.source for cell in cells if cell.cell_type != "markdown")
    assert list(read_report(report.notebook).result.curves) == [HOSTILE]


def test_a_name_in_backticks_stays_one_piece_of_code():
    assert prose("From `stack`, at a.py:1 (`y = f(*x)`).") == "From `stack`, at a.py:1 (`y = f(*x)`)."


@given(
    st.lists(st.sampled_from([*"`*_[]()<>!$|\\&#~ \n", "b", "```", "http://a.b", "<b>", "    "])).map("".join)
)
def test_no_text_becomes_markup(text):
    assert tags_in(f"The {prose(text)}") <= {"p", "code"}
    assert tags_in(block(text)) == {"pre", "code"}
    assert tags_in(table(["a"], [[text]])) <= {"table", "thead", "tbody", "tr", "th", "td", "code", "p"}


def test_a_report_replaces_a_report():
    Path("words.txt").write_text("some words")
    write_report(replace(result_of(Spec("ptb-lm")), recording=None, good_side=None), "r.ipynb")
    result = result_of(Spec("ptb-lm", dataset="words.txt"), read=["words.txt"])
    report = write_report(result, "r.ipynb", include="words.txt")
    assert "Included:   words.txt" in str(report)
    assert read_report("r.ipynb").files["words.txt"].content == b"some words"


def test_the_three_files_of_an_earlier_kit_are_replaced_and_an_edited_issue_text_is_not():
    shutil.copy(KEPT_2, "r.ipynb")
    Path("r.md").write_text("<!-- Written by repro-kit report. -->\n\n## Description\n")
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Software", "repro-kit report")
    Image.new("RGB", (1, 1)).save("r.png", pnginfo=chunks)
    result = result_of(Spec("ptb-lm"))
    report = write_report(result, "r.ipynb")
    report.issue.write_text("My own words.\n" + report.issue.read_text())
    with pytest.raises(NotTheKits):
        write_report(result, "r.ipynb")


@pytest.mark.parametrize(("kept", "number"), [(KEPT, 1), (KEPT_2, 2)])
def test_an_earlier_format_opens_whole_and_only_the_newest_is_written(kept, number):
    stored, contents = data_of(kept), read_report(kept)
    written = report_to_dict(contents)
    assert (stored["format"], written["format"]) == (number, FORMAT)
    for key in stored.keys() - {"format", "run", "baseline"}:
        assert written[key] == stored[key]
    for side in ("run", "baseline"):
        assert written[side]["curves"] == stored[side]["curves"]
    assert report_from_dict(written, "it") == contents


@pytest.mark.parametrize(
    ("existing", "out", "message"),
    [
        ("README.md", "README.ipynb", "README.md exists, and the kit does not know it"),
        ("mine.png", "mine.ipynb", "mine.png exists, and the kit does not know it"),
        ("mine.ipynb", "mine.ipynb", "mine.ipynb exists, and the kit does not know it"),
        ("train.py", "train.py", "must end in .ipynb"),
        ("file", "file/r.ipynb", "not a folder"),
    ],
)
def test_out_is_checked_before_training_and_nothing_else_is_overwritten(existing, out, message, capsys):
    Path(existing).write_text('{"cells": []}')
    assert main(["report", "bert-pretrain", "--out", out]) == 128
    said = capsys.readouterr().err
    assert message in said
    assert "Training" not in said
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [(existing, '{"cells": []}')]
