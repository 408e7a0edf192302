"""Where files from the browser go. Nothing is overwritten, since an earlier run may still need its files."""

from __future__ import annotations

import hashlib
import io
import itertools
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.io import paths
from repro_kit.io.storage import write_atomically, writing_to

FOLDER = Path("uploads")  # beside the notebook
MAX_BYTES = 200_000_000
SNIPPET = "snippet.py"
_SNIPPET_END = rf"/snippets/[0-9a-f]{{12}}/{re.escape(SNIPPET)}"


def new_folder() -> Path:
    return next(path for number in itertools.count(1) if not (path := FOLDER / str(number)).exists())


def save(files: Mapping[str, bytes], beside: str = "") -> list[str]:
    """Their paths, in a new folder. If `beside` is an uploaded script, its folder's files come along."""
    _check_size(sum(map(len, files.values())))
    folder = new_folder()
    saved = {folder / Path(name).name: content for name, content in files.items()}
    if is_uploaded(beside):
        with writing_to(folder):
            shutil.copytree(Path(beside).parent, folder, ignore=shutil.ignore_patterns("__pycache__"))
            for path, content in saved.items():
                if path.suffix.lower() == ".zip":  # the one way for a browser to send a folder
                    _unzip(path, content)
    for path, content in saved.items():
        write_atomically(path, content)
    return list(map(str, saved))


def add_data(files: Mapping[str, bytes], earlier: str) -> str:
    """A new folder with these files, any zip unpacked, and what an earlier upload of data held."""
    _check_size(sum(map(len, files.values())))
    folder = new_folder()
    with writing_to(folder):
        if os.path.isdir(earlier) and Path(earlier).absolute().parent == FOLDER.absolute():
            shutil.copytree(earlier, folder)
        for name, content in files.items():
            write_atomically(path := folder / Path(name).name, content)
            if path.suffix.lower() == ".zip":
                _unzip(path, content)
    return str(folder)


def _unzip(path: Path, content: bytes) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
            archive.extractall(path.parent)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise KitError(f"{path.name} cannot be unpacked ({error}). Zip it again, with no password.") from None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise KitError(
            f"An upload can be at most {MAX_BYTES / 1e6:g} MB. Drag larger files into JupyterLab's file browser, "
            "and type the name here."
        )


def is_uploaded(path: str) -> bool:
    return Path(path).absolute().parent.parent == FOLDER.absolute() and os.path.isfile(path)


def with_snippet_by_name(command: str) -> str:
    """Pasted code lies in this machine's cache, where nobody else finds it."""
    return re.sub(rf"'[^']*{_SNIPPET_END}'|[^\s']*{_SNIPPET_END}", SNIPPET, command)


def snippet_file(pasted: str) -> str:
    """As it was pasted, so that a verdict's line numbers are those of the box."""
    code = pasted.rstrip() + "\n"
    path = paths.home() / "snippets" / hashlib.sha256(code.encode()).hexdigest()[:12] / SNIPPET
    if not path.is_file():
        write_atomically(path, code)
    return str(path)
