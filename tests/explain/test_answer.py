"""An explanation's arguments, and how it shows on a page and in a report."""

from pathlib import Path

import nbformat
import pytest

import repro_kit as kit
from repro_kit.charts.drawing import picture
from repro_kit.charts.investigation import investigation_chart
from repro_kit.investigate.answer import Answer
from repro_kit.ui.display import bundle
from tests.report.made_up import result_of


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


def test_the_diff_and_the_patch_are_text_to_copy_on_a_page_and_open_a_report():
    diff, patch = "-    return a < b\n+    return a > b\n", "# From Shop 2.\nshop.total = max\n"
    table = Answer(cause="`total` differs.", diff=diff, patch=patch)
    found = kit.Explanation("It differs.", "repro-kit explain nmt", answer=table, functions=["total"])
    page = bundle(found)["text/html"]
    assert "a &lt; b" in page and 'title="Copy the diff"' in page and 'title="Copy the patch"' in page
    report = kit.write_report(result_of(kit.Spec("nmt")), "bug.ipynb", findings=[found])
    for text in (
        report.issue.read_text(),
        "".join(c.source for c in nbformat.read(report.notebook, 4).cells),
    ):
        assert (
            f"```diff\n{diff}```" in text and f"```python\n{patch}```" in text and "`total` differs" in text
        )
