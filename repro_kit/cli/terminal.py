"""Progress on stderr, and results on stdout."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TextIO

from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.core.text import printable
from repro_kit.io.outputs import CHART, Output, free_name

OUTPUT_FOLDER = Path("repro-out")


class TerminalListener(Listener):
    """One line that rewrites itself on a terminal, and a line for each new activity in a pipe."""

    def __init__(self) -> None:
        super().__init__()
        self._last, self._notes = "", set[str]()

    def progress(self, phase: str, text: str, done: float = 0, total: float = 0) -> None:
        if not sys.stderr.isatty():
            last, self._last = self._last, text
            if text != last:
                sys.stderr.write(f"{printable(text)}\n")  # in one piece, since runs side by side share it
            return
        size = f" of {total / 1e6:.1f} MB" if phase == "download" else ""
        line = printable(text + (f": {min(1, done / total):.0%}{size}" if total else ""))
        if line != self._last:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{line[:width]}", end="", file=sys.stderr, flush=True)
        self._last = line

    def detail(self, phase: str, text: str, done: float = 0, total: float = 0) -> None:
        if sys.stderr.isatty():
            self.progress(phase, text, done, total)

    def note(self, text: str) -> None:
        if text not in self._notes:  # a search would repeat it for each run
            self._notes.add(text)
            self.clear()
            print(printable(text), file=sys.stderr)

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
) -> None:
    """Print the result, then write its chart. `chart` is only called, and Altair only loaded, if one is wanted."""
    _say(json.dumps(as_json, allow_nan=False) if arguments.json else printable(as_text), sys.stdout)
    chosen = getattr(arguments, "chart", None)
    if chart is None or (arguments.json and not chosen):
        return
    try:
        from repro_kit.charts.drawing import chart_file

        if (drawn := chart()) is None:
            return
        path = Path(chosen) if chosen else free_name(OUTPUT_FOLDER / f"{chart_name}.png", CHART)
        Output.at(path, CHART).write(chart_file(drawn, path.suffix.lower()))
    except Exception as error:  # whatever it is, the verdict and its exit code stand
        print(
            f"repro-kit: no chart. {error if isinstance(error, KitError) else repr(error)}", file=sys.stderr
        )
    else:
        _say(f"Chart: {path}", sys.stderr if arguments.json else sys.stdout)


def _say(text: str, stream: TextIO) -> None:
    """A reader that has gone, such as `head`, must not change the exit code."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes once more as it exits
