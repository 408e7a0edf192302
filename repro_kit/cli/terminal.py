"""Progress on stderr, and results on stdout."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from repro_kit.cli.brevity import briefly
from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.core.text import printable
from repro_kit.io.outputs import CHART, Output, free_name

if TYPE_CHECKING:
    from repro_kit.investigate.answer import Row

OUTPUT_FOLDER = Path("repro-out")
_QUIET_SECONDS = 30  # after which a pipe is told again what the kit is doing


class TerminalListener(Listener):
    """One line that rewrites itself on a terminal.

    A pipe gets a line as each phase first begins, and then one now and again. With `verbose` it gets each activity.
    """

    def __init__(self, *, verbose: bool = False) -> None:
        super().__init__()
        self._is_verbose = verbose
        self._last, self._notes, self._phases = "", set[str](), set[str]()
        self._started = self._told_at = time.monotonic()
        self._rows: list[Row] = []

    def progress(self, phase: str, text: str, done: float = 0, total: float = 0) -> None:
        if time.monotonic() - self._started > _QUIET_SECONDS:
            for row in self._rows:
                self.note(f"So far. {row.label}: {row.text}")
        if not sys.stderr.isatty():
            self._tell_a_pipe(phase, text)
            return
        size = f" of {total / 1e6:.1f} MB" if phase == "download" else ""
        line = printable(text + (f": {min(1, done / total):.0%}{size}" if total else ""))
        if line != self._last:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{line[:width]}", end="", file=sys.stderr, flush=True)
        self._last = line

    def found(self, so_far: Mapping[str, Any]) -> None:
        """Its rows are shown only once the work has turned out to be long."""
        from repro_kit.investigate.answer import of_findings

        self._rows = of_findings(None, [so_far]).rows()

    def _tell_a_pipe(self, phase: str, text: str) -> None:
        is_due = (
            self._is_verbose or phase not in self._phases or time.monotonic() - self._told_at > _QUIET_SECONDS
        )
        if is_due and text != self._last:
            self._last, self._told_at = text, time.monotonic()
            self._phases.add(phase)
            sys.stderr.write(f"{printable(text)}\n")  # in one piece, since runs side by side share it

    def detail(self, phase: str, text: str, done: float = 0, total: float = 0) -> None:
        if sys.stderr.isatty():
            self.progress(phase, text, done, total)

    def note(self, text: str) -> None:
        if text not in self._notes:  # a search would repeat it for each run
            self._notes.add(text)
            self.clear()
            print(printable(text if self._is_verbose else briefly(text)), file=sys.stderr)

    def clear(self) -> None:
        if sys.stderr.isatty() and self._last:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._last = ""

    def __enter__(self) -> TerminalListener:
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()


def emit(
    arguments: argparse.Namespace,
    as_json: Mapping[str, Any],
    as_text: str,
    chart: Callable[[], dict[str, Any] | None] | None = None,
    chart_name: str = "chart",
    *,
    before: Sequence[str] = (),
    hint: str = "",
) -> None:
    """Print the result last, where nothing pushes it away: under the paragraphs `before`, its chart and a `hint`.

    `chart` is only called, and Altair only loaded, if one is wanted.
    """
    chosen = getattr(arguments, "chart", None)
    if arguments.json:
        _say(json.dumps(as_json, allow_nan=False), sys.stdout)
        if chart and chosen and (line := _write_chart(chart, chosen, chart_name)):
            _say(line, sys.stderr)
        return
    line = ""
    try:
        line = _write_chart(chart, chosen, chart_name) if chart else ""
    finally:  # whoever tires of the chart still gets the verdict
        text = "\n\n".join(filter(None, [*before, f"{line}\n{hint}".strip(), as_text]))
        _say(printable(text if arguments.verbose else briefly(text)), sys.stdout)


def text_width() -> int:
    """Lines stay whole in a pipe, for grep."""
    return min(shutil.get_terminal_size().columns, 120) - 1 if sys.stdout.isatty() else sys.maxsize


def _write_chart(chart: Callable[[], dict[str, Any] | None], chosen: str | None, name: str) -> str:
    """Returns the line that names its file."""
    try:
        with TerminalListener() as listener:
            listener.detail("prepare", "Drawing the chart")
            from repro_kit.charts.drawing import chart_file

            if (drawn := chart()) is None:
                return ""
            path = Path(chosen) if chosen else free_name(OUTPUT_FOLDER / f"{name}.png", CHART)
            Output.at(path, CHART).write(chart_file(drawn, path.suffix.lower()))
    except Exception as error:  # whatever it is, the verdict and its exit code stand
        print(
            f"repro-kit: no chart. {error if isinstance(error, KitError) else repr(error)}", file=sys.stderr
        )
        return ""
    return f"Chart: {path}"


def _say(text: str, stream: TextIO) -> None:
    """A reader that has gone, such as `head`, must not change the exit code."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes once more as it exits
