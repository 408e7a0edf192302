"""The “Find the cause” button, in a real JupyterLab."""

import nbformat
import pytest
from playwright.sync_api import expect
from support import CASES

from tools.lab_driver import browser_on, lab_server


@pytest.mark.full
def test_explain_under_a_failing_run_shows_the_graph_the_values_and_the_code(tmp_path):
    script = str(CASES / "prelu_hybridize" / "train.py")
    cell = (
        f'import repro_kit as kit\n\npanel = kit.run_panel({script!r}, mxnet="1.9.1", against="mxnet=1.5.0")'
    )
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)], metadata=kernel)
    nbformat.write(notebook, tmp_path / "prelu.ipynb")
    with lab_server(tmp_path) as url, browser_on(url) as lab:
        lab.page.set_viewport_size({"width": 1366, "height": 2600})
        lab.open("prelu.ipynb")
        lab.command("notebook:run-all-cells")
        lab.sees("Done.")
        lab.button("Find the cause").click()
        lab.text("The evidence for the cause").click()
        assert 'F.LeakyReLU(y1, gamma, act_type="prelu")' in lab.copy("the reproducer")
        for words in ("LeakyReLU", "finite differences"):
            expect(lab.page.locator("svg.marks text", has_text=words)).to_be_visible()
        lab.page.screenshot(path=tmp_path / "explain.png")
