"""A copy of the project for a run to work in, on a machine that allows no overlay."""

import ctypes
import functools
import math
import os
from pathlib import Path
from typing import Any

from repro_kit.core.text import listed
from repro_kit.io import paths
from repro_kit.programs.script.layer import Entry, Layer, entries_of, listings, project_listings, smallest
from repro_kit.programs.script.places import Places, nearest_existing, split_argument
from repro_kit.programs.script.view import View

_LANDLOCK_CREATE_RULESET, _ASK_FOR_VERSION = 444, 1
_KNOWS_TRUNCATION = 3


@functools.cache
def landlock_abi() -> int:
    """0 where the kernel has no Landlock, or a container forbids it."""
    words = map(ctypes.c_long, (_LANDLOCK_CREATE_RULESET, 0, 0, _ASK_FOR_VERSION))
    return max(0, int(ctypes.CDLL(None).syscall(*words)))


def landlock_gap() -> str:
    """What a program that the script starts, or a package's C code, can still do to an original."""
    if landlock_abi() == 0:
        return "change or remove it, because this kernel has no Landlock"
    if landlock_abi() < _KNOWS_TRUNCATION:
        return "cut it short, or change its permissions or times"
    return "change its permissions or times, though not its content"


class ProjectCopy(View):
    """It lies at its own path under a scratch folder, so that `../data` leads where it should.

    Whatever is not copied is a link to the original: a large file, and all that lies beside the project or above it.
    The worker copies such a file when Python or MXNet is about to change it, and Landlock stops everything else.
    """

    denies_unnamed = True

    def __init__(self, places: Places, scratch: Path) -> None:
        self._places, self._layer = places, Layer(Path("/"), scratch / "files")
        self.root, self.layers = str(self._layer.folder), [self._layer]
        self._linked: list[str] = []  # of the project
        found = project_listings(places)
        copies = [file.path for file in smallest(_files_in(found))]
        for path in places.copied:
            whole = dict(listings(path, self._may_copy, math.inf)) if path.is_dir() else {}
            found |= whole
            copies += [file.path for file in _files_in(whole)] if whole else [str(path)]
        above = {folder for path in (*found, *places.copied) for folder in path.parents}
        for folder in (above | {places.home, *places.home.parents}) - found.keys():
            if os.path.isdir(folder):
                found[folder] = entries_of(folder)
        for folder in found:
            self._layer.add_folder(folder)
        copied = {path for path in copies if not self._is_shared(path) and self._layer.add_copy(path)}
        for entries in found.values():
            for entry in entries:
                if entry.path not in copied and not self._layer.has_folder(entry.path):
                    self._link(entry)
        self._layer.finish()

    def job(self) -> dict[str, Any]:
        return {"landlock": landlock_abi()}

    def argument(self, word: str) -> str:
        """A whole path leads into the copy. Not what only starts with a slash, such as a pattern."""
        name, path = split_argument(word)
        if not os.path.isabs(path) or nearest_existing(Path(path)) == Path("/"):
            return word
        return word if self._places.is_shared(Path(os.path.realpath(path))) else name + self.root + path

    def denies(self, real: Path) -> bool:
        return not real.is_relative_to(self.root) and not self._places.is_shared(real)

    def gaps(self) -> list[str]:
        linked = f", or through the links to {listed(sorted(self._linked), 3)}" if self._linked else ""
        sentences = [
            "The script runs in a copy of your project. A program that it starts, or a package's C code, can reach "
            f"an original by its whole path or outside the project{linked}. It can then {landlock_gap()}."
        ]
        for folder in self._places.project[:1]:
            is_in_a_shared = any(folder.is_relative_to(shared) for shared in self._places.shared)
            if is_in_a_shared and not folder.is_relative_to(paths.home().resolve()):
                sentences.append(
                    f"It can change anything in {folder}, which lies in a folder that runs share."
                )
        return sentences

    def _may_copy(self, folder: Path) -> bool:
        return folder != paths.home().resolve() and folder not in self._places.shared

    def _is_shared(self, file: str) -> bool:
        return file in map(str, self._places.shared)

    def _link(self, entry: Entry) -> None:
        target = entry.path
        if entry.is_symlink():  # the user's own, which stays among the copies
            target = os.readlink(entry.path)
            target = self.root + target if os.path.isabs(target) else target
        elif self._places.is_in_project(Path(entry.path)):
            self._linked.append(entry.path)
        os.symlink(target, self._layer.inside(entry.path))


def _files_in(found: dict[Path, list[Entry]]) -> list[Entry]:
    return [entry for entries in found.values() for entry in entries if entry.is_file(follow_symlinks=False)]
