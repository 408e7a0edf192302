"""A panel's form as data: its controls, what is wrong with them, and the work that they describe."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.core.text import count_of

# What the user picked or typed, by field. It is never corrected or reset, only read.
Choices = Mapping[str, Any]
Kind = Literal["menu", "switch", "text", "area", "chips", "upload", "button", "reasons"]
FRONT = "front"
FOLDED = "more"  # rows whose names start so are behind "More settings"


def group(title: str) -> str:
    """The name of a row that stands under this title in More settings."""
    return f"{FOLDED} {title}"


@dataclass(frozen=True)
class Field:
    key: str
    label: str
    kind: Kind
    row: str
    value: Any = None
    options: tuple[tuple[str, Any], ...] = ()  # each as it reads, and its value
    hint: str = ""  # in an empty box
    help: str = ""
    is_disabled: bool = False
    is_wide: bool = False
    takes_several: bool = False  # files
    is_setting: bool = True  # as opposed to a control that only changes the form
    stands_for: str | None = None  # its value among the settings, where the control reads otherwise

    @property
    def text(self) -> str:
        """Its value as the page shows it."""
        if self.stands_for is not None:
            return self.stands_for
        if self.kind == "area" and self.value:
            checksum = zlib.crc32(self.value.encode(errors="replace"))
            return f"{self.in_brief} (checksum {checksum:08x})"
        if self.kind == "chips":
            return ", ".join(text for text, value in self.options if value in self.value)
        if self.kind == "switch":
            return "on" if self.value else "off"
        if self.value is None:
            return ""
        return self.option_text if self.kind == "menu" else str(self.value).strip()

    @property
    def in_brief(self) -> str:
        """Of a box of text. Two texts can be alike in this."""
        lines = self.value.strip().splitlines() or [""]
        return f"{count_of(len(lines), 'line')}, ending “{lines[-1].strip()[-26:]}”"

    @property
    def option_text(self) -> str:
        return next(text for text, value in self.options if value == self.value)


def action(key: str, label: str, kind: Kind, row: str, help: str = "") -> Field:
    return Field(key, label, kind, row, help=help, is_setting=False)


@dataclass(frozen=True)
class Preset:
    title: str
    choices: Choices


@dataclass
class Form:
    fields: list[Field] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # any of which keeps it from running
    warnings: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # the user's files that the answer depends on
    sources: dict[str, str] = field(default_factory=dict)  # code to read, by file name
    question: str = ""  # above the controls
    story: str = ""  # below the buttons, so that they stay put when it comes or goes
    examples: list[Preset] = field(default_factory=list)
    example: int | None = None  # the one that the form holds
    examples_row: str = "examples"
    task: Callable[[Listener], object] = lambda _: None
    get_ready: Callable[[], None] = lambda: None  # makes the coming task quicker

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        try:
            yield
        except KitError as error:
            self.problems.append(str(error))

    @property
    def settings(self) -> dict[str, str]:
        """Everything on the form that bears on the answer, by label."""
        return {each.label: each.text for each in self.fields if each.is_setting and each.text}

    @property
    def brief_settings(self) -> dict[str, str]:
        return {each.label: each.in_brief for each in self.fields if each.kind == "area" and each.value}
