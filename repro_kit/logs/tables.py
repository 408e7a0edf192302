"""CSV, Markdown and space-aligned tables, alone in a file or in the middle of a log."""

import csv
import re
from dataclasses import dataclass

from repro_kit.logs.model import Record
from repro_kit.logs.names import metric_kind, role_of
from repro_kit.logs.numbers import cell_number
from repro_kit.logs.rows import row_record

_LONGEST_ROW = 100_000
_DELIMITERS = ("|", "\t", ";", ",", "  ", " ")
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
        aligned = self.delimiter.isspace() and self.delimiter != "\t"
        cells = _cells(line, self.delimiter)
        if aligned and len(cells) != len(self.columns):
            cells = line.split()
            if len(cells) == len(self.columns) + 1 and cells[0].isdigit():  # a data frame's index
                del cells[0]
            if len(cells) != len(self.columns):
                return None
        if any(cells[len(self.columns) :]) or len(cells) < min(2, len(self.columns)):
            return None
        record = row_record(zip(self.columns, cells, strict=False), self.delimiter in ";\t")
        placed = record.epoch is not None or record.step is not None
        if aligned and not placed and not cell_number(cells[0]):
            return None
        if self.has_counter and not placed:
            record.values.clear()  # a row of totals or means
        return record if record.values or placed else None


def read_header(line: str) -> Table | None:
    """The table that this line would head: it has no number, and names a counter or a known metric."""
    if len(line) > _LONGEST_ROW or _FIELD.search(line):
        return None
    line = line.lstrip("# ")
    # The delimiter that gives the most columns, since a name may hold one of the others.
    present = [mark for mark in _DELIMITERS[:4] if mark in line]
    delimiter = max(present, key=line.count) if present else "  " if "  " in line.strip() else " "
    columns = tuple(name[:160] for name in _cells(line, delimiter))
    if any(cell_number(name) for name in columns):
        return None
    has_counter = any(role_of(name) in ("epoch", "step", "batch") for name in columns)
    known = [metric_kind(name) != "other" for name in columns]
    if (has_counter and len(columns) > 1) or (any(known) and (delimiter != " " or all(known))):
        return Table(columns, delimiter, has_counter)
    return None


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
