"""An exception, as the facts from which the host tells a fault from a missing feature."""

import traceback

from .protocol import Raised
from .script.callers import owner, place


def describe_error(error: BaseException) -> Raised:
    frames = list(traceback.walk_tb(error.__traceback__))
    theirs = [(frame, line) for frame, line in frames if owner(frame) != "kit"] or frames
    users = [(frame, line) for frame, line in frames if owner(frame) == "user"]
    shown = theirs[theirs.index(users[0]) :] if users else frames
    lines = ["Traceback (most recent call last):\n", *traceback.StackSummary.extract(iter(shown)).format()]
    code = error.code if isinstance(error, SystemExit) else None
    stack, message = "".join(lines), "".join(traceback.format_exception_only(type(error), error))
    return Raised(
        summary=_summary(error)[:500],
        traceback=stack[-3000:] + message[:3000],
        classes=[kind.__name__ for kind in type(error).__mro__],
        place=place(*users[-1]) if users else "",
        raised_by=owner(theirs[-1][0]),
        is_in_test_utils=theirs[-1][0].f_globals.get("__name__") == "mxnet.test_utils",
        function=theirs[-1][0].f_code.co_name,
        missing_module=(error.name or "").partition(".")[0] if isinstance(error, ImportError) else None,
        exit_status=int(code) if isinstance(code, int) else 1,
    )


def _summary(error: BaseException) -> str:
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith(" ")]
    # From 1.7, MXNetError opens with the C++ traceback and ends with its own name and the message.
    message = lines[-1] if lines and lines[0].startswith("Traceback") else "".join(lines[:1])
    prefix = type(error).__name__ + ": "
    return message if message.startswith(prefix) else (prefix + message).rstrip(": ")
