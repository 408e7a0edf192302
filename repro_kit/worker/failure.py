"""An exception, as the facts from which the host tells a fault from a missing feature."""

import traceback
from typing import Any, List, Optional

from .guard import Guard
from .protocol import Raised
from .script.callers import is_users_file, owner, place, place_in_file

_MOST_PRINTED = 100
_printed: List[Raised] = []


def note_printed_errors(guard: Guard) -> None:
    """A test runner catches each error, prints it and exits with a status. All of them print through this class."""
    start = traceback.TracebackException.__init__

    def starting(self: Any, exc_type: Any, exc_value: Any, *args: Any, **kwargs: Any) -> None:
        start(self, exc_type, exc_value, *args, **kwargs)
        is_a_cause = kwargs.get("_seen") is not None  # of the error that is printed
        if getattr(exc_value, "__traceback__", None) and not is_a_cause and len(_printed) < _MOST_PRINTED:
            with guard("the errors that it printed"):
                _printed.append(_describe(exc_value, ""))

    traceback.TracebackException.__init__ = starting  # type: ignore[method-assign]


def describe_error(error: BaseException) -> Raised:
    missing = _missing_behind(error) if isinstance(error, SystemExit) else None
    return missing or _describe(error, "".join(traceback.format_exception_only(type(error), error)))


def _missing_behind(leaving: SystemExit) -> Optional[Raised]:
    """The error for which it exits, if a missing feature is all that went wrong."""
    from .lookup.site import reworded

    handled = reworded(leaving)
    errors = [*_printed, _describe(handled, str(handled))] if handled else _printed
    # unittest tells of a failed import with a second ImportError of its own.
    has_failed = any(not error.is_missing and "ImportError" not in error.classes for error in errors)
    return None if has_failed else next((error for error in errors if error.is_missing), None)


def _describe(error: BaseException, message: str) -> Raised:
    from .lookup import finds_missing
    from .lookup.modules import missing_modules
    from .lookup.site import reworded

    cause = reworded(error) or error
    frames = list(traceback.walk_tb(error.__traceback__))
    theirs = [(frame, line) for frame, line in frames if owner(frame) != "kit"] or frames
    users = [(frame, line) for frame, line in frames if owner(frame) == "user"]
    unreadable = _place_of_bad_syntax(error)
    shown = theirs[theirs.index(users[0]) :] if users else [] if unreadable else frames
    lines = traceback.StackSummary.extract(iter(shown)).format()
    lines = ["Traceback (most recent call last):\n", *lines] if lines else []
    is_missing = not unreadable and (finds_missing(error) or (cause is not error and finds_missing(cause)))
    code = error.code if isinstance(error, SystemExit) else None
    return Raised(
        summary=_summary(error)[:500],
        traceback="".join(lines)[-3000:] + message[:3000],
        classes=[kind.__name__ for kind in type(error).__mro__],
        place=unreadable or (place(*users[-1]) if users else ""),
        raised_by=owner(theirs[-1][0]),
        is_in_test_utils=theirs[-1][0].f_globals.get("__name__") == "mxnet.test_utils",
        is_missing=is_missing,
        missing_modules=missing_modules(cause),
        exit_status=int(code) if isinstance(code, int) else 1,
        is_a_slip=bool(unreadable) or (not is_missing and _is_a_slip(error)),
    )


def _place_of_bad_syntax(error: BaseException) -> str:
    """In a file of the user's. It has no frame yet."""
    if not (isinstance(error, SyntaxError) and error.filename and error.lineno):
        return ""
    return place_in_file(error.filename, error.lineno) if is_users_file(error.filename) else ""


def _is_a_slip(error: BaseException) -> bool:
    """Not a script's own check, whose failure may be the very fault that it was written to show."""
    from .lookup.site import STACK_LIBRARIES, Site

    site = Site(error)
    owners = set(map(owner, site.frames))
    is_its_own_check = owner(site.frame) == "user" and site.instructions()[-1] == "RAISE_VARARGS"
    is_a_check = is_its_own_check or isinstance(error, (AssertionError, SystemExit))
    return "user" in owners and not owners & set(STACK_LIBRARIES) and not is_a_check


def _summary(error: BaseException) -> str:
    text = error.msg if isinstance(error, SyntaxError) and error.lineno else str(error)  # without its place
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith(" ")]
    # From 1.7, MXNetError opens with the C++ traceback and ends with its own name and the message.
    message = lines[-1] if lines and lines[0].startswith("Traceback") else "".join(lines[:1])
    prefix = type(error).__name__ + ": "
    return message if message.startswith(prefix) else (prefix + message).rstrip(": ")
