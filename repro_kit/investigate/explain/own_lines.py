"""The text of a line, and the lines of the user's own files that name one of MXNet's blocks or optimizers.

An operator's line is where it was called, which for a ready-made block is inside the library.
"""

import ast
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

from repro_kit.compare import differences as diff
from repro_kit.core.spec import Spec
from repro_kit.experiment.result import Result
from repro_kit.programs.script.source import code_or_nothing, main_file, own_modules

_LONGEST_QUOTE = 120


def place_in_the_verdict(judged: Result | None) -> str:
    """Where the run fails, or reads the value that differs."""
    if judged and judged.recording and judged.verdict == "crashes":
        return judged.recording.ending.place
    for each in judged.differences if judged else ():
        match each:
            case diff.ValueDiverges(gap) | diff.ReportsOtherNumbers(gap):
                return gap.expected.place
            case diff.NaNOnAnotherPath(value):
                return value.place
            case diff.CaughtError(place):
                return place
    return ""


def own_line(spec: Spec, place: str) -> str:
    """A verdict's `line 8`, `model.py, line 8` or `cell 2, line 8`, as FILE:NUMBER."""
    where, _, number = place.rpartition("line ")
    main = main_file(spec) if spec.is_script else None
    file = where.removesuffix(", ") or (main.name if main else "")
    return f"{file}:{number}" if file and number else ""


def script_line(spec: Spec, place: str) -> str:
    """Only the script itself is quoted, since a module beside it may have to stay out of a report."""
    main = main_file(spec) if spec.is_script else None
    if not (main and main.suffix == ".py"):
        return ""
    return _text_of(main, place.removeprefix(f"{main.name}:").removeprefix("line "))


def library_line(folders: Iterable[Path], place: str) -> str:
    """`place` is such as gluonnlp/model/bert.py:137, in one of `folders`."""
    name, _, number = place.rpartition(":")
    files = (folder / name for folder in folders if name.startswith(("mxnet/", "gluonnlp/")))
    return next((_text_of(file, number) for file in files if file.is_file()), "")


def _text_of(file: Path, number: str) -> str:
    """Whole or not at all: a report could not recognize a secret that was cut short."""
    lines = code_or_nothing(file).splitlines()
    if not (number.isdecimal() and 0 < int(number) <= len(lines)):
        return ""
    text = lines[int(number) - 1].decode(errors="replace").strip()
    return text if len(text) <= _LONGEST_QUOTE and text.isprintable() and "`" not in text else ""


def lines_naming(spec: Spec, name: str, *, is_optimizer: bool = False) -> list[str]:
    """As FILE:NUMBER. An optimizer can also be named by a string."""
    main = main_file(spec) if spec.is_script else None
    files = [file for file in (main, *own_modules(spec)) if file and file.suffix == ".py"] if main else []
    return [
        f"{file.name}:{number}" for file in files for number in sorted(set(_lines(file, name, is_optimizer)))
    ]


def _lines(file: Path, name: str, is_optimizer: bool) -> Iterator[int]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code_or_nothing(file))
    except (SyntaxError, ValueError, RecursionError):
        return
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called)) if called == name:
                yield node.lineno
            case ast.Constant(value=str(text)) if is_optimizer and text.lower() == name.lower():
                yield node.lineno
