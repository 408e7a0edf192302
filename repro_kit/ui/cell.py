"""A panel's place in a notebook, and what an earlier run of the same cell left there."""

from __future__ import annotations

import contextlib
import json
import time
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from repro_kit.io import paths
from repro_kit.io.storage import json_hash
from repro_kit.ui import latest_output
from repro_kit.ui.answers import Answer
from repro_kit.ui.kernel import Slot, execute_request
from repro_kit.ui.latest_output import MARK

# By cell: the execution that made its panels, and how to close each.
_open: dict[str, tuple[str, list[Callable[[], None]]]] = {}


class Place:
    def __init__(self, close: Callable[[], None]) -> None:
        """Closes the panels of the cell's last execution, whose Stop buttons have just been wiped."""
        request = execute_request()
        self.panel_id = uuid.uuid4().hex[:12]
        self._is_live = request.is_interactive
        self._cell = request.cell
        execution, closers = _open.get(request.cell, ("", []))
        if execution != request.id:
            for each in closers:
                each()
            closers = []
        self._index = len(closers)
        _open[request.cell] = request.id, [*closers, close]
        self._notebook = paths.running_notebook()
        self._key = json_hash([str(self._notebook or _THIS_KERNEL), self._cell, self._index])[:24]
        self._slot: Slot | None = None

    def earlier_state(self) -> str | None:
        """From the cache or the saved notebook, whichever is newer. Without a browser the cell alone counts."""
        if not self._is_live:
            return None
        outputs = [latest_output.left(self._key)]
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            for cell in json.loads(self._notebook.read_bytes())["cells"] if self._notebook else ():
                if cell.get("id") == self._cell:
                    outputs += list(latest_output.panel_outputs(cell))[self._index : self._index + 1]
        marks = [output["metadata"][MARK] for output in outputs if output]
        return str(max(marks, key=lambda mark: mark["time"])["state"]) if marks else None

    def open(self) -> None:
        """Takes its place among the cell's outputs."""
        self._slot = Slot()

    def keep(self, bundle: Mapping[str, Any], state: str, answer: Answer | None) -> dict[str, Any]:
        """Returns the output, as a notebook holds it."""
        mark = {"panel": self.panel_id, "time": time.time()}
        mark |= {"verdict": answer.badge if answer else "", "answer": answer.plain if answer else ""}
        metadata = {MARK: mark | {"state": state}}
        output = {"output_type": "display_data", "data": bundle, "metadata": metadata}
        if self._is_live:
            latest_output.leave(self._key, output)
        if self._slot:
            self._slot.show(bundle, metadata)
        return output


_THIS_KERNEL = uuid.uuid4().hex  # stands in for a notebook's name where the front end does not give it
