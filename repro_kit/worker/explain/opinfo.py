"""The rows of the host's table of operators that taping needs. They come with the request."""

import functools
import re
from typing import Any, Dict, List, Tuple

from ..channel import Job

_rows: Dict[str, List[Dict[str, Any]]] = {}


def load(request: Job) -> None:
    _rows.update(unreplayable=request["unreplayable"], only_fills=request["only_fills"])


def is_unreplayable(op: str, attributes: Dict[str, str]) -> bool:
    """Two stacks cannot be made to agree on it, so its outputs become leaves."""
    return any(_holds(row, attributes) for row in _rows_of("unreplayable", op))


def only_fills(op: str) -> bool:
    return bool(_rows_of("only_fills", op))


@functools.lru_cache(maxsize=None)
def _rows_of(trait: str, op: str) -> Tuple[Dict[str, Any], ...]:
    return tuple(row for row in _rows[trait] if re.search(row["names"], op))


def _holds(row: Dict[str, Any], attributes: Dict[str, str]) -> bool:
    def has(attribute: str, pattern: str) -> bool:
        return bool(re.search(pattern, attributes.get(attribute, "")))

    if row["when"] and not has(*row["when"]):
        return False
    return not (row["unless"] and has(*row["unless"]))
