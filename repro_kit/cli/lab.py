"""repro-kit lab"""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from repro_kit import paths
from repro_kit.storage import write_atomically

FIRST_NOTEBOOK = "bert-pretrain.ipynb"
# So that the kernel named python3 is this environment's, not one that the user registered elsewhere.
OWN_KERNEL = {"JUPYTER_PREFER_ENV_PATH": "1"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Other options, such as --no-browser and --port, go to JupyterLab."
    text = "the folder for your copies of the notebooks (a checkout's own, or else repro-notebooks)"
    parser.add_argument("--folder", type=Path, help=text)
    parser.set_defaults(passes_on_the_rest=True)


def execute(arguments: argparse.Namespace) -> int:
    shipped = paths.notebooks_dir()
    folder = arguments.folder or (Path("repro-notebooks") if paths.is_installed_copy() else shipped)
    for notebook in shipped.rglob("*.ipynb"):
        copy = folder / notebook.relative_to(shipped)
        if not copy.exists() and ".ipynb_checkpoints" not in notebook.parts:  # the user's edits stay
            write_atomically(copy, notebook.read_bytes())
    options = [f"--ServerApp.root_dir={folder.resolve()}", f"--LabApp.default_url=/lab/tree/{FIRST_NOTEBOOK}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--allow-root")
    os.environ.update(OWN_KERNEL)
    from jupyterlab.labapp import LabApp

    sys.argv = ["jupyter-lab", *options, *arguments.passed_on]
    LabApp.launch_instance()
    return 0
