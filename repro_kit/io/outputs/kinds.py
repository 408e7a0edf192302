"""Each kind of output, and how the kit knows an earlier one of its own."""

import contextlib
import hashlib
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.io import paths
from repro_kit.io.outputs.metadata import FORMATS
from repro_kit.io.storage import file_hash, write_atomically

_LARGEST = 100_000_000  # bytes, which is more than any marked output has


class Author(Enum):
    KIT = auto()
    KIT_THEN_USER = auto()  # it was edited after the kit wrote it
    UNKNOWN = auto()


@dataclass(frozen=True)
class Kind(ABC):
    name: str  # one word, which is stored in the mark
    noun: str

    @abstractmethod
    def claim(self, content: bytes, path: Path) -> bytes:
        """The bytes to write, such that `author` will know them."""

    @abstractmethod
    def author(self, path: Path) -> Author: ...


class _Marked(Kind):
    """The format's metadata holds `repro-kit KIND CHECKSUM`. The checksum shows a later edit."""

    def claim(self, content: bytes, path: Path) -> bytes:
        file_format = FORMATS[path.suffix.lower()]
        body = file_format.body(file_format.with_mark(content, self._mark(b"")))
        return file_format.with_mark(content, self._mark(body))

    def author(self, path: Path) -> Author:
        file_format = FORMATS[path.suffix.lower()]
        try:
            content = _start_of(path)
            mark = file_format.read_mark(content)
            if mark.split()[:-1] != ["repro-kit", self.name]:
                return Author.UNKNOWN
            is_as_written = mark == self._mark(file_format.body(content))
        except Exception:  # each parser has errors of its own for a file that is not of its format
            return Author.UNKNOWN
        return Author.KIT if is_as_written else Author.KIT_THEN_USER

    def _mark(self, body: bytes) -> str:
        return f"repro-kit {self.name} {hashlib.sha256(body).hexdigest()[:16]}"


class _Stored(Kind):
    """One of the kit's own JSON formats, whose `kind` and `format` are its mark."""

    def claim(self, content: bytes, path: Path) -> bytes:
        return content

    def author(self, path: Path) -> Author:
        match _json_in(path):
            case {"kind": self.name, "format": int(), "spec": dict()}:
                return Author.KIT
        return Author.UNKNOWN


class _Recorded(Kind):
    """A format with no room for a mark. The cache notes the checksum of what was written."""

    def claim(self, content: bytes, path: Path) -> bytes:
        with contextlib.suppress(KitError):  # without the note, the file is only never replaced
            write_atomically(self._note(hashlib.sha256(content).hexdigest()), b"")
        return content

    def author(self, path: Path) -> Author:
        return Author.KIT if self._note(file_hash(path)).exists() else Author.UNKNOWN

    def _note(self, checksum: str) -> Path:
        return paths.home() / "written" / f"{self.name}-{checksum}"


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_LARGEST)


def _json_in(path: Path) -> object:
    try:
        return json.loads(_start_of(path))
    except (ValueError, RecursionError):
        return None


CHART = _Marked("chart", "a chart")  # .png, .svg or .html
DEMO = _Marked("demo", "a demo")  # .ipynb and .png
REPORT = _Marked("report", "part of a report")  # .ipynb, .png and .md
REPRODUCER = _Marked("reproducer", "a reproducer")  # .py
BASELINE = _Stored("baseline", "a baseline")
TABLE = _Recorded("table", "a table")
VALUES = _Recorded("values", "a reproducer's data")  # .npz
MYSTERY = _Recorded("mystery", "a mystery")
