"""Text for people: in a sentence, a terminal or a spreadsheet."""

import os
import re
from collections.abc import Iterable


def printable(text: str) -> str:
    """Without the control characters through which a script's or a report's text could drive a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def count_of(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: max(0, length - 3)] + "..."


def listed(items: Iterable[str], most: int = 8) -> str:
    """`a, b and c`."""
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def short_name(build: str) -> str:
    """Of a release, a path or a commit's hash."""
    return build[:9] if re.fullmatch(r"[0-9a-f]{40,64}", build) else os.path.basename(build.rstrip("/"))


def as_cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula; a leading apostrophe keeps it text."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


class Shown:
    """A result that reads as its `__str__`. In a notebook, `ui` shows it."""

    def __repr__(self) -> str:
        return str(self)
