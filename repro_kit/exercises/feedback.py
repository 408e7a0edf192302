"""What a check tells the student."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from repro_kit.core.text import Shown, printable


@dataclass(frozen=True, repr=False)
class Feedback(Shown):
    """Whether an exercise is solved, and if not, what is off."""

    is_solved: bool
    text: str

    @property
    def mark(self) -> str:
        return "solved" if self.is_solved else "not yet"

    def __str__(self) -> str:
        return printable(f"{self.mark}: {self.text}")


class NotYet(Exception):
    """A flaw in the student's work, in plain words."""


def yes_or_no(rule: Callable[..., object], *arguments: object) -> bool:
    said = call(rule, *arguments)
    if not isinstance(said, bool | np.bool_):
        raise NotYet(f"Your function must return True or False, and it returned a {type(said).__name__}.")
    return bool(said)


def call(function: Callable[..., Any], *arguments: object) -> Any:
    """An error in the student's function is feedback, so that Run All goes on."""
    try:
        return function(*arguments)
    except NotYet:
        raise
    except Exception as error:
        raise NotYet(f"Your function raised {type(error).__name__}: {error}") from None
