"""The “Find the cause” button, in a real JupyterLab."""

from contextlib import contextmanager

import nbformat
import pytest
from playwright.sync_api import expect
from support import CASES

from tools.lab_driver import browser_on, lab_server


@contextmanager
def finding_the_cause(folder, case, bad, good):
    script = str(CASES / case / "train.py")
    cell = (
        f'import repro_kit as kit\n\npanel = kit.run_panel({script!r}, mxnet="{bad}", against="mxnet={good}")'
    )
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)], metadata=kernel)
    nbformat.write(notebook, folder / "case.ipynb")
    with lab_server(folder) as url, browser_on(url) as lab:
        lab.page.set_viewport_size({"width": 1366, "height": 2600})
        lab.open("case.ipynb")
        lab.command("notebook:run-all-cells")
        lab.sees("Done.")
        lab.button("Find the cause").click()
        yield lab


@pytest.mark.full
def test_explain_under_a_failing_run_shows_the_graph_the_values_and_the_code(tmp_path):
    with finding_the_cause(tmp_path, "prelu_hybridize", "1.9.1", "1.5.0") as lab:
        lab.text("The evidence for the cause").click()
        assert 'F.LeakyReLU(y1, gamma, act_type="prelu")' in lab.copy("the reproducer")
        for words in ("LeakyReLU", "finite differences"):
            expect(lab.page.locator("svg.marks text", has_text=words)).to_be_visible()
        lab.page.screenshot(path=tmp_path / "explain.png")


@pytest.mark.full
def test_a_changed_function_has_its_diff_and_its_patch_to_copy_and_stop_keeps_the_rows_so_far(tmp_path):
    with finding_the_cause(tmp_path, "adam_two_devices", "1.4.1", "1.5.0") as lab:
        lab.sees("Fixed in MXNet 1.5.0.")
        lab.button("Stop").click()
        lab.sees("Not reached, since it was stopped.")
        lab.page.screenshot(path=tmp_path / "stopped.png")
        lab.button("Find the cause").click()
        lab.sees("Or put the patch")
        lab.misses("Not reached")
        assert "@@ Updater.__call__" in lab.copy("the diff")
        assert "Apache License 2.0" in lab.copy("the patch")
        lab.page.screenshot(path=tmp_path / "function.png")
