"""Named cells to records: the part that tables and JSON share."""

from collections.abc import Iterable

from repro_kit.logs.model import Record, Value
from repro_kit.logs.names import NameRole, is_test, role_of, split_of
from repro_kit.logs.numbers import cell_number, read_counter, read_number, ungrouped_step

_SPLIT_COLUMNS = frozenset({"split", "phase", "mode", "stage", "set", "subset", "type", "event", "dataset"})
_NAME_COLUMNS = frozenset({"metric", "tag", "name", "key", "variable"})
_RUN_COLUMNS = frozenset({"run", "run_id", "run_name", "experiment"})
_COUNTERS = frozenset({"epoch", "step", "batch", "checkpoint", "rank"})


def row_record(cells: Iterable[tuple[str, str]], decimal_comma: bool = False) -> Record:
    """A row is wide (`step, loss, acc`) or long (`step, metric, value`), and may name its split and run."""
    record = Record()
    split_word = metric = ""
    for name, cell in cells:
        column, role = name.lower(), role_of(name)
        if column in _RUN_COLUMNS:
            record.run = cell[:80]
        elif role in _COUNTERS:
            _read_counter_cell(record, role, cell, decimal_comma)
        elif (number := cell_number(cell, decimal_comma)) is not None:
            if role == "metric":
                record.values.append(Value(name, split_of(name), *read_number(number)))
        elif column in _SPLIT_COLUMNS and split_of(cell[:80]):
            split_word = cell[:80]
        elif column in _NAME_COLUMNS:
            metric = cell[:160]
    if metric:
        _name_the_value(record, metric)
    for value in record.values:
        if value.split is None:
            if split_word and is_test(split_word):  # validation and test are two curves
                value.name = f"test {value.name}"
            value.split = split_of(split_word) or "train"
    if metric:  # which may have been a rate or a speed
        record.values = [value for value in record.values if role_of(value.name) == "metric"]
    return record


def _read_counter_cell(record: Record, role: NameRole, cell: str, decimal_comma: bool) -> None:
    """The cell may give a total too, as in `10/44`."""
    if role in ("epoch", "step", "batch"):
        cell, _, total = cell.partition("/")
        if role != "epoch":
            if decimal_comma:
                cell = ungrouped_step(cell)
            if total.isascii() and total.isdigit():
                record.steps_per_epoch = read_counter(total) or 0
    number = cell_number(cell, decimal_comma)
    if number is None:
        return
    if role == "epoch":
        record.epoch = read_counter(number)
    elif role == "rank":
        record.rank = number[:8]
    elif role == "step" or record.step is None:  # a batch or a checkpoint counts only for want of a step
        record.step = read_counter(number)
        record.step_is_batch = role == "batch"


def _name_the_value(record: Record, metric: str) -> None:
    """In a long row, the column called `value` holds the metric that another column names."""
    for value in record.values:
        if value.name.lower() == "value":
            value.name, value.split = metric, split_of(metric)
