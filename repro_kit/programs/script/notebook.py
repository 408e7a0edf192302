"""A reporter's notebook as cells of plain Python."""

import functools
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from repro_kit.core.advice import Command
from repro_kit.core.errors import KitError
from repro_kit.io.storage import validated
from repro_kit.programs.script.pasted.adapting import Adapted
from repro_kit.programs.script.pasted.magics import without_magics
from repro_kit.programs.script.pasted.python_2 import asks_for_true_division, is_python_3, translated
from repro_kit.worker.protocol import NOTEBOOK_3, PYTHON_2

_MAX_BYTES = 100_000_000
_REPORT = re.compile(r'"kind": ?"report"')


class CodeCell(NamedTuple):
    code: Adapted
    skipped: tuple[str, ...]  # its magics and shell commands


class _StoredCell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _StoredNotebook(msgspec.Struct):
    cells: list[_StoredCell]


def is_notebook(file: Path) -> bool:
    return file.suffix.lower() == ".ipynb"


def read_cells(file: Path) -> list[CodeCell]:
    sources, how = _sources(file)
    return _as_python(tuple(sources), how)


def code_only(file: Path) -> bytes:
    """The same notebook with only its code."""
    empty: dict[str, Any] = {"cell_type": "code", "metadata": {}, "execution_count": None, "outputs": []}
    cells = [empty | {"source": source.splitlines(keepends=True)} for source in _sources(file)[0]]
    stored = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}
    return json.dumps(stored, indent=1).encode()


def with_each_cell(content: bytes, change: Callable[[str], str]) -> bytes:
    """`content` is from `code_only`, and `change` takes and gives a cell's source."""
    stored = json.loads(content)
    for cell in stored["cells"]:
        cell["source"] = change("".join(cell["source"])).splitlines(keepends=True)
    return json.dumps(stored, indent=1).encode()


def _sources(file: Path) -> tuple[list[str], tuple[str, ...]]:
    """Of its code cells, and how it was adapted."""
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise ValueError("it is over 100 MB")
        stored = json.loads(file.read_bytes())
        how = (NOTEBOOK_3,) if isinstance(stored, dict) and "worksheets" in stored else ()
        notebook = validated(_in_format_4(stored) if how else stored, _StoredNotebook)
    except (ValueError, RecursionError) as error:
        raise KitError(
            f"{file} cannot be read as a notebook ({error}). Clear its outputs in Jupyter, and save it again."
        ) from None
    if any(cell.cell_type == "raw" and _REPORT.search("".join(cell.source)[:200]) for cell in notebook.cells):
        raise KitError(f"{file} is a report from repro-kit. Use {Command('replay')} on it.")
    return ["".join(cell.source) for cell in notebook.cells if cell.cell_type == "code"], how


def _in_format_4(stored: dict[str, Any]) -> Any:
    import nbformat

    try:
        return nbformat.convert(nbformat.reader.reads(json.dumps(stored)), 4)
    except (nbformat.ValidationError, AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"it is damaged, and of an old format: {str(error).splitlines()[0]}") from None


@functools.lru_cache(maxsize=64)
def _as_python(typed: tuple[str, ...], how: tuple[str, ...]) -> list[CodeCell]:
    """If one cell is Python 2, all are."""
    typed = tuple(cell.replace("\r\n", "\n") for cell in typed)
    plain = [without_magics(cell) for cell in typed]
    is_python_2 = any(not is_python_3(source) and translated(source) for source, _ in plain)
    has_old_division = is_python_2 and not any(asks_for_true_division(source) for source, _ in plain)
    cells = []
    for cell, (source, magics) in zip(typed, plain, strict=True):
        code = Adapted(source, how)
        if is_python_2:
            code = Adapted(translated(source) or source, (*how, PYTHON_2), has_old_division=has_old_division)
        cells.append(CodeCell(code, tuple(cell.split("\n")[at].strip() for at in magics)))
    return cells
