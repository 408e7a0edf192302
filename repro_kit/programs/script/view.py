"""What a run sees in place of the user's files."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from repro_kit.programs.script.layer import Layer


class View(ABC):
    root = ""  # what the run finds in front of each real path
    layers: list[Layer]
    denies_unnamed: bool  # whether a "Permission denied" that names no file can be its doing

    @abstractmethod
    def job(self) -> dict[str, Any]:
        """What the worker needs to enter it."""

    def argument(self, word: str) -> str:
        """As the script is to get it."""
        return word

    @abstractmethod
    def denies(self, real: Path) -> bool:
        """Whether a "Permission denied" at this file or folder can be the view's doing."""

    @abstractmethod
    def gaps(self) -> list[str]:
        """A sentence for each kind of file that it cannot protect."""
