"""Which way this machine has of keeping a script from the user's files."""

import functools
import os
import threading
from dataclasses import dataclass
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.io import paths
from repro_kit.io.temporary import short_folder, temporary_folder
from repro_kit.programs.script.overlay import Overlay
from repro_kit.programs.script.places import Places
from repro_kit.programs.script.project_copy import ProjectCopy, landlock_abi, landlock_gap
from repro_kit.programs.script.view import View

WAY_VARIABLE = "REPRO_KIT_FILES"
_trying = threading.Lock()


@dataclass(frozen=True)
class Protection:
    obstacle: str | None = None  # to an overlay
    is_in_the_cache: bool = True  # which an overlay cannot write to if it is on NFS, or on another overlay

    def view(self, places: Places, scratch: Path) -> View:
        if self.obstacle:
            return ProjectCopy(places, scratch)
        return Overlay(places, scratch if self.is_in_the_cache else short_folder(scratch))

    def __str__(self) -> str:
        if not self.obstacle:
            return "overlay: a script sees your files at their own paths, and changes only copies"
        guard = f"with Landlock {landlock_abi()}" if landlock_abi() else "with no Landlock"
        return (
            f"copy, {guard}: there is no overlay ({self.obstacle}). "
            f"A program that a script starts can reach an original and {landlock_gap()}"
        )


def protection_for(project: tuple[Path, ...]) -> Protection:
    asked = os.environ.get(WAY_VARIABLE, "")
    if asked not in ("", "overlay", "copy"):
        raise KitError(f"{WAY_VARIABLE} is overlay or copy, not {asked!r}.")
    if asked == "copy":
        return Protection(f"{WAY_VARIABLE}=copy")
    with _trying:  # the two sides ask at once, and one trial serves both
        found = _tried(project, paths.home())
    if found.obstacle and asked == "overlay":
        raise KitError(
            f"{WAY_VARIABLE} asks for an overlay, and none can be mounted here ({found.obstacle}). "
            "Unset it to run scripts in a copy of the project."
        )
    return found


def protection_here() -> Protection:
    """For a script in the current folder."""
    return protection_for((Path.cwd(),))


@functools.cache
def _tried(project: tuple[Path, ...], cache: Path) -> Protection:
    places = Places(project, Path.home().resolve())
    with temporary_folder("scratch") as scratch:
        obstacle = Overlay(places, scratch, is_a_trial=True).obstacle()
        if obstacle is None:
            return Protection()
        if Overlay(places, short_folder(scratch), is_a_trial=True).obstacle() is None:
            return Protection(is_in_the_cache=False)
    return Protection(obstacle)
