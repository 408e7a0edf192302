"""What a report holds."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from repro_kit.core.curves import to_json_number
from repro_kit.core.spec import Spec
from repro_kit.experiment.result import Result
from repro_kit.report.markdown import visible

MAX_BYTES = 25_000_000  # of the notebook: the most that GitHub lets anyone attach
MAX_FILE_BYTES = 10_000_000  # of all its files together
MAX_FILES = 200
BASELINE_FILE = "repro-kit-baseline.json"
BASELINE_FOLDER, BASELINE_TAG = "repro-kit-baseline", "baseline"  # for another version of the user's code


@dataclass(frozen=True)
class Attachment:
    role: str  # script, module, dataset or data
    content: bytes
    is_edited: bool = False


@dataclass(frozen=True)
class Withheld:
    """A file or a folder that stayed behind, and that a replay asks for."""

    size: int  # in bytes
    checksum: str | None  # None where it would give the file away
    files: int = 1  # that the run read in it

    @property
    def is_folder(self) -> bool:
        return self.files > 1

    def __str__(self) -> str:
        size = f"{self.size:,} bytes"
        return f"a folder, of which it read {self.files:,} files and {size}" if self.is_folder else size


@dataclass(frozen=True)
class PrintedLines:
    """Of the two sides' errors and last output."""

    included: int
    left_out: int


@dataclass(frozen=True)
class Contents:
    result: Result  # with the paths of the report's own folder
    machine: Mapping[str, str]
    files: Mapping[str, Attachment]
    left_out: Mapping[str, str]  # why, by name
    findings: Sequence[Mapping[str, Any]]
    withheld: Mapping[str, Withheld] = field(default_factory=dict)
    printed: PrintedLines | None = None  # reports before format 3 did not count them

    @property
    def names(self) -> set[str]:
        """Of the files that will be in a replay's folder."""
        return {*self.files, *self.withheld}


def is_outside(name: str) -> bool:
    """Of the reporter's project."""
    return name.startswith(("/", "~/"))


def place_in_replay(name: str) -> str:
    return f"outside-the-project/{name.removeprefix('~').lstrip('/')}" if is_outside(name) else name


def script_name(spec: Spec, files: Mapping[str, Attachment]) -> str | None:
    """Of the file that a report's run starts from. None for a module that comes with a package."""
    if spec.module is None:
        return posixpath.normpath(spec.workload)
    stem = posixpath.normpath(posixpath.join(spec.directory or ".", *spec.module.split(".")))
    return next((name for name in (f"{stem}/__main__.py", f"{stem}.py") if name in files), None)


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy fit for JSON, with `change` applied to every key and string."""
    if isinstance(value, Mapping):
        return {change(str(key)): each_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [each_text(item, change) for item in value]
    if isinstance(value, float):
        return to_json_number(value)
    return change(value) if isinstance(value, str) else value


def is_safe_name(name: str) -> bool:
    """Whether a file of this name stays inside the folder that it is written to."""
    parts = name.split("/")
    return (
        len(name) < 1000
        and visible(name) == name
        and not re.search(r"[\\\n\t]|^[A-Za-z]:", name)
        and all(part not in ("", ".", "..", ".git") and len(part.encode()) < 256 for part in parts)
    )
