"""CSV, Markdown and space-aligned tables, alone in a file or in the middle of a log."""

import csv
import re
from dataclasses import dataclass

from repro_kit.logs.model import Record
from repro_kit.logs.names import metric_kind, role_of
from repro_kit.logs.numbers import cell_number
from repro_kit.logs.rows import row_record

_LONGEST_ROW = 100_000
_MARKS = ("|", "\t", ";", ",")
_SPACES = ("  ", " ")
_FIELD = re.compile(r"[=: ] ?[-+]?[0-9]++\.[0-9]|[0-9]\]")
_WIDE_SPACE = re.compile(r" {2,}+")


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    delimiter: str
    has_counter: bool

    def row(self, line: str) -> Record | None:
        """None if the line is no row of this table."""
        if len(line) > _LONGEST_ROW:
            return None
        is_aligned = self.delimiter in _SPACES
        cells = self._aligned_cells(line) if is_aligned else self._delimited_cells(line)
        if cells is None:
            return None
        decimal_comma = self.delimiter in (";", "\t")
        record = row_record(zip(self.columns, cells, strict=False), decimal_comma)
        if record.has_counter:
            return record
        if self.has_counter:  # a row of totals or means
            return None
        if is_aligned and not cell_number(cells[0]):  # prose with as many words as there are columns
            return None
        return record if record.values else None

    def _aligned_cells(self, line: str) -> list[str] | None:
        """Spaces cannot mark an empty cell, so each column must have one."""
        cells = _cells(line, self.delimiter)
        if len(cells) != len(self.columns):
            cells = line.split()
            if len(cells) == len(self.columns) + 1 and cells[0].isdigit():  # a data frame's index
                del cells[0]
        return cells if len(cells) == len(self.columns) else None

    def _delimited_cells(self, line: str) -> list[str] | None:
        cells = _cells(line, self.delimiter)
        is_too_long = any(cells[len(self.columns) :])
        is_too_short = len(cells) < min(2, len(self.columns))
        return None if is_too_long or is_too_short else cells


def read_header(line: str) -> Table | None:
    """The table that this line would head: it has no number, and names a counter or a known metric."""
    if len(line) > _LONGEST_ROW or _FIELD.search(line):
        return None
    line = line.lstrip("# ")
    delimiter = _delimiter_of(line)
    columns = tuple(name[:160] for name in _cells(line, delimiter))
    if any(cell_number(name) for name in columns):
        return None
    has_counter = any(role_of(name) in ("epoch", "step", "batch") for name in columns)
    if has_counter and len(columns) > 1:
        return Table(columns, delimiter, has_counter)
    known = [metric_kind(name) != "other" for name in columns]
    may_be_prose = delimiter == " " and not all(known)
    if any(known) and not may_be_prose:
        return Table(columns, delimiter, has_counter)
    return None


def _delimiter_of(header: str) -> str:
    """The mark that gives the most columns, since a name may hold one of the others."""
    if present := [mark for mark in _MARKS if mark in header]:
        return max(present, key=header.count)
    return "  " if "  " in header.strip() else " "


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    if delimiter == "  ":
        return _WIDE_SPACE.split(line.strip())
    if delimiter == "|":
        line = line.strip().removeprefix("|").removesuffix("|")
    if '"' in line:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    return [cell.strip() for cell in line.split(delimiter)]
