"""What the script's own lines print or log, each with the line."""

import logging
import sys
from typing import Any, List, Optional

from ..protocol import PRINTED_LINES, LinePrinted
from ..wrapping import replace
from .callers import Frame, is_python, owner, place, user_behind
from .recorder import Recorder

_LONGEST = 2000


def hook_prints(recorder: Recorder) -> None:
    write, handle = sys.stdout.write, logging.Logger.callHandlers
    open_line: List[str] = []

    def keep(frame: Optional[Frame], text: Any) -> None:
        nth = frame and recorder.wants_value("printed", frame)
        if nth:
            recorder.send(LinePrinted(place(frame), nth, recorder.steps, text()[:_LONGEST]))

    def writing(text: str) -> int:
        count = write(text)
        if len(open_line) < _LONGEST:
            open_line.append(text[:_LONGEST])
        if text.endswith("\n"):
            with recorder.guard(PRINTED_LINES):
                keep(user_behind(_is_printing), lambda: "".join(open_line))
            del open_line[:]
        return count

    def logged(self: Any, record: Any) -> None:
        handle(self, record)
        with recorder.guard(PRINTED_LINES):
            keep(user_behind(is_python), lambda: getattr(record, "message", ""))

    replace(sys.stdout, "write", writing)
    replace(logging.Logger, "callHandlers", logged)


def _is_printing(frame: Frame) -> bool:
    """A log line is kept before it gets its time stamp, and not again."""
    if owner(frame) == "kit":
        return frame.f_code.co_name == "display"
    return is_python(frame) and frame.f_globals.get("__name__") != "logging"
