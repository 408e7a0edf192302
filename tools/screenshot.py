"""Take the README's picture from a real JupyterLab: python -m tools.screenshot"""

import tempfile
from pathlib import Path

from tools.doc_tables import DOCS
from tools.lab_driver import browser_on, lab_server


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, lab_server(Path(folder)) as url, browser_on(url) as lab:
        lab.open("bert-pretrain.ipynb")
        lab.page.evaluate("jupyterapp.shell.collapseLeft()")
        lab.command("notebook:run-all-cells")
        lab.sees("Done.")
        lab.choose("Examples", "GluonNLP 0.9.1 computes the wrong attention")
        lab.button("Find the cause").click()
        lab.sees("The evidence for the cause")
        lab.page.mouse.move(0, 0)
        lab.page.wait_for_timeout(1500)
        lab.page.locator(".repro-live").screenshot(path=DOCS / "notebook.png")


if __name__ == "__main__":
    main()
