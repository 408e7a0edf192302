"""JSON Lines, and whole JSON documents that hold a list of rows or a list for each metric."""

import json
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from repro_kit.logs.model import Record
from repro_kit.logs.rows import row_record

# Numbers stay text, because their printed digits matter.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_START = re.compile(r'[\s,]*+(?=\{\s*+"|\[\s*+(?:\{|\[1[0-9]{9}\.))')
_CONTINUED = re.compile(r'\n(?:[ \t]++[{\[0-9]|[ \t]*+["\]}])')
_SETTINGS_KEYS = frozenset({"args", "config", "settings", "hyperparameters", "hparams", "params"})
_WRAPPER_KEYS = frozenset({"metrics", "metric", "data", "values", "logs", "log", "history", "scalars"})
_MESSAGE_KEYS = ("message", "msg", "log")
_DEEPEST = 6


def is_one_object_a_line(text: str) -> bool:
    return text.startswith('{"') and not _CONTINUED.search(text)


def json_items(text: str) -> Iterator[Record | str]:
    """The records of the JSON values that `text` starts with, then whatever is left as free text."""
    at = 0
    while start := _START.match(text, at):
        try:
            value, at = _DECODER.raw_decode(text, start.end())
        except (ValueError, RecursionError):
            break
        yield from _items(value, 0)
    rest = text[at:]
    if rest.startswith('{"') and "}" not in rest:  # cut off, perhaps in the middle of a number
        rest = rest.rpartition(",")[0]
    if rest:
        yield rest


def _items(value: Any, depth: int) -> Iterator[Record | str]:
    if depth > _DEEPEST:
        return
    if isinstance(value, list) and len(value) == 3 and all(isinstance(cell, str) for cell in value):
        yield row_record(zip(("Wall time", "Step", "Value"), value, strict=True))  # TensorBoard's export
    elif isinstance(value, list):
        for row in value:
            yield from _items(row, depth + 1)
    elif isinstance(value, dict):
        yield from _object_items(value, depth)


def _object_items(value: dict[str, Any], depth: int) -> Iterator[Record | str]:
    """An object may hold a list of rows, a list for each metric, one row, or a line of text."""
    yield from _settings_in(value)
    cells = dict(_flatten(value, "", 0))
    lists = {name: cell for name, cell in cells.items() if isinstance(cell, list) and cell}
    nested = [cell for cell in lists.values() if isinstance(cell[0], dict)]
    record = row_record((name, cell) for name, cell in cells.items() if isinstance(cell, str))
    if nested:
        yield from _items(nested, depth)
    elif lists and not record.values:
        yield from _columns(lists)
    elif record.values:
        yield record
    else:  # a structured logger's wrapper around an ordinary line
        yield next((value[key] for key in _MESSAGE_KEYS if isinstance(value.get(key), str)), record)


def _settings_in(value: dict[str, Any]) -> Iterator[Record]:
    for key, inner in value.items():
        if key in _SETTINGS_KEYS and isinstance(inner, dict):
            plain = {name: str(cell) for name, cell in inner.items() if isinstance(cell, str | bool)}
            yield Record(settings=plain)


def _columns(lists: dict[str, list[Any]]) -> Iterator[Record]:
    # A list that is far shorter than the longest is no curve. This keeps the work in proportion to the text.
    longest = max(map(len, lists.values()))
    lists = {name: cells for name, cells in lists.items() if len(cells) * 100 >= longest}
    for row in zip_longest(*lists.values()):
        yield row_record((name, cell) for name, cell in zip(lists, row, strict=True) if isinstance(cell, str))


def _flatten(value: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, cell in value.items():
        if not isinstance(cell, dict):
            yield (prefix + key[:160])[:160], cell
        elif depth < _DEEPEST and key not in _SETTINGS_KEYS:
            yield from _flatten(cell, prefix if key in _WRAPPER_KEYS else f"{prefix}{key[:80]} ", depth + 1)
