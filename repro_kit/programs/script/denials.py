"""Telling a write that the kit stopped from one that would have failed in a bare run too."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from repro_kit.core.text import clipped
from repro_kit.programs.script.places import COPY_VARIABLE, WRITABLE_VARIABLE, nearest_existing
from repro_kit.programs.script.view import View

# The C library's words for the kernel's errors, and SQLite's. The worker's locale keeps them in English.
_BLOCKED = ("Read-only file system", "Value too large for defined data type", "Invalid cross-device link")
_DENIED = ("Permission denied", "attempt to write a readonly database", "unable to open database file")
_COMPLAINTS = _BLOCKED + _DENIED
_QUOTED = re.compile(r"""(?<!\w)['"‘]([^'"’]+)['"’]""")


class Denial(NamedTuple):
    path: Path | None  # the real one, where that is known
    complaint: str = ""

    def sentence(self, view: View) -> str:
        what = f"write to {self.path}" if self.path else f'make a write ("{clipped(self.complaint, 200)}")'
        folder = nearest_existing(self.path.parent) if self.path else "FOLDER"
        # Without a mount, a whole path always leads to the original.
        own = "name it by a relative path or in an argument, and " if view.root else ""
        return (
            f"the kit did not let the script {what}, to protect your files. To give each run a copy, {own}"
            f"set {COPY_VARIABLE}={folder}. To let every run really write there, set {WRITABLE_VARIABLE}={folder}"
        )


def complaints_in(output: str) -> list[str]:
    found = [words for words in _COMPLAINTS if words in output]
    lines = output.splitlines() if found else []
    return [line.strip().replace("\0", "") for line in lines if any(words in line for words in found)]


def first_denial(
    view: View,
    directory: str,
    seen: Sequence[tuple[str, str]],
    complaints: Iterable[str],
    *,
    has_failed: bool,
) -> Denial | None:
    """The worker's journal has the path of each write by Python or MXNet. Other code leaves only its complaint."""
    for what, path in seen:
        if what in ("denied", "blocked") and _is_the_views_doing(view, path, is_blocked=what == "blocked"):
            return Denial(_real(view, path))
    texts = [*complaints, *(text for what, text in seen if what == "complaint")]
    for line in complaints_in("\n".join(texts)):
        is_blocked = any(words in line for words in _BLOCKED)
        named = _paths_in(line, view.root + directory)
        for path in named:
            if _is_the_views_doing(view, path, is_blocked=is_blocked):
                return Denial(_real(view, path))
        may_be_the_views = is_blocked or (has_failed and view.denies_unnamed)
        if may_be_the_views and not named:
            return Denial(None, line)
    return None


def _paths_in(line: str, folder: str) -> list[str]:
    """Most programs quote a file's name. A shell writes `sh: 1: cannot create NAME: Permission denied`."""
    quoted = [name for name in _QUOTED.findall(line) if name not in _COMPLAINTS]
    parts = [part.removeprefix("cannot create ") for part in line.split(": ")[1:-1]]
    plain = [part for part in parts if os.sep in part or os.path.lexists(os.path.join(folder, part))]
    return [os.path.join(folder, name) for name in quoted or plain]


def _is_the_views_doing(view: View, path: str, *, is_blocked: bool) -> bool:
    could_write = os.access(nearest_existing(_real(view, path)), os.W_OK)
    return could_write and (is_blocked or view.denies(nearest_existing(Path(os.path.realpath(path)))))


def _real(view: View, path: str) -> Path:
    return Path(os.path.realpath(path).removeprefix(view.root) or os.sep)
