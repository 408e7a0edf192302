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

_MAX_BYTES = 100_000_000
# These magics only time or silence the Python that they hold, so that Python still runs.
_WRAPPING_CELL = re.compile(r"\A\s*%%(time|timeit|capture|prun)\b.*")
_WRAPPING_LINE = re.compile(r"(?m)^([ \t]*)%(?:time|timeit|prun)(?: +-[nrp] *\d+| +-[a-z])* +(?=\S)")
_REPORT = re.compile(r'"kind": ?"report"')
_SHELL_CALL = "get_ipython()."


class CodeCell(NamedTuple):
    number: int  # among the code cells, from 1
    source: str
    skipped: tuple[str, ...]  # its magics and shell commands


class _StoredCell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _StoredNotebook(msgspec.Struct):
    cells: list[_StoredCell]


def is_notebook(file: Path) -> bool:
    return file.suffix.lower() == ".ipynb"


def read_cells(file: Path) -> list[CodeCell]:
    return [_as_python(number, source) for number, source in enumerate(_sources(file), 1)]


def code_only(file: Path) -> bytes:
    """The same notebook with only its code."""
    empty: dict[str, Any] = {"cell_type": "code", "metadata": {}, "execution_count": None, "outputs": []}
    cells = [empty | {"source": source.splitlines(keepends=True)} for source in _sources(file)]
    stored = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}
    return json.dumps(stored, indent=1).encode()


def with_each_cell(content: bytes, change: Callable[[str], str]) -> bytes:
    """`content` is from `code_only`, and `change` takes and gives a cell's source."""
    stored = json.loads(content)
    for cell in stored["cells"]:
        cell["source"] = change("".join(cell["source"])).splitlines(keepends=True)
    return json.dumps(stored, indent=1).encode()


def _sources(file: Path) -> list[str]:
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise ValueError("it is over 100 MB")
        notebook = validated(json.loads(file.read_bytes()), _StoredNotebook)
    except (ValueError, RecursionError) as error:
        raise KitError(
            f"{file} cannot be read as a notebook ({error}). Clear its outputs in Jupyter, and save it again."
        ) from None
    if any(cell.cell_type == "raw" and _REPORT.search("".join(cell.source)[:200]) for cell in notebook.cells):
        raise KitError(f"{file} is a report from repro-kit. Use {Command('replay')} on it.")
    return ["".join(cell.source) for cell in notebook.cells if cell.cell_type == "code"]


@functools.lru_cache(maxsize=1024)
def _as_python(number: int, typed: str) -> CodeCell:
    from IPython.core.inputtransformer2 import TransformerManager

    typed = _WRAPPING_LINE.sub(r"\1", _WRAPPING_CELL.sub("#", typed.replace("\r\n", "\n")))
    blank = typed[: len(typed) - len(typed.lstrip())].count(
        "\n"
    )  # IPython drops these, which moves the lines
    source = "\n" * blank + TransformerManager().transform_cell(typed)
    kept = {line.strip() for line in source.splitlines()}
    skipped = [line.strip() for line in typed.splitlines() if line.strip() not in kept | {""}]
    if typed.lstrip().startswith("%%"):
        skipped = skipped[:1]
    return CodeCell(number, source, tuple(skipped) if _SHELL_CALL in source else ())
