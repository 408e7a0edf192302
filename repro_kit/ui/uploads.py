"""Where files from the browser go. Nothing is overwritten, since an earlier run may still need its files."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import shutil
import textwrap
from collections.abc import Mapping
from pathlib import Path

from repro_kit import paths
from repro_kit.errors import KitError
from repro_kit.storage import write_atomically, writing_to

FOLDER = Path("uploads")  # beside the notebook
MAX_BYTES = 200_000_000


def new_folder() -> Path:
    return next(path for number in itertools.count(1) if not (path := FOLDER / str(number)).exists())


def save(files: Mapping[str, bytes], beside: str = "") -> list[str]:
    """Their paths, in a new folder. If `beside` is an uploaded file, that folder's files come along."""
    if sum(map(len, files.values())) > MAX_BYTES:
        raise KitError(
            f"An upload can be at most {MAX_BYTES / 1e6:g} MB. Drag a larger file into JupyterLab's file browser, "
            "and type its name here."
        )
    folder = new_folder()
    if is_uploaded(beside):
        with writing_to(folder):
            shutil.copytree(Path(beside).parent, folder, ignore=shutil.ignore_patterns("__pycache__"))
    saved = {folder / Path(name).name: content for name, content in files.items()}
    for path, content in saved.items():
        write_atomically(path, content)
    return list(map(str, saved))


def is_uploaded(path: str) -> bool:
    return Path(path).absolute().parent.parent == FOLDER.absolute() and os.path.isfile(path)


def snippet_file(pasted: str) -> str:
    """As it is copied from an issue: perhaps in a fence, and indented."""
    code = textwrap.dedent(re.sub(r"(?m)^[ \t]*```.*$", "", pasted).replace("\xa0", " ")).rstrip() + "\n"
    path = paths.home() / "snippets" / hashlib.sha256(code.encode()).hexdigest()[:12] / "snippet.py"
    if not path.is_file():
        write_atomically(path, code)
    return str(path)
