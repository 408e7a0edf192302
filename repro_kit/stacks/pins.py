"""A package pinned by name, version and hash. Its address comes from the user's index settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class WheelPin:
    package: str
    version: str
    file: str
    sha256: str
    size: int


@dataclass(frozen=True)
class CondaPin:
    name: str
    version: str
    build: str
    subdir: str
    file: str
    sha256: str
    size: int


@dataclass(frozen=True)
class MovedPin:
    """A package of the stack that another one, which was asked for, cannot live with."""

    name: str
    pinned: str
    version: str
    needed_by: str

    def __str__(self) -> str:
        return f"{self.needed_by} cannot use the usual {self.name} {self.pinned}, so {self.version} is used."


def moved_pins_of(*stacks: Mapping[str, Any]) -> list[MovedPin]:
    """From what recordings keep of their stacks, each once."""
    return list(dict.fromkeys(MovedPin(**pin) for stack in stacks for pin in stack.get("moved_pins", ())))
