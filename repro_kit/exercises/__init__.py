"""The checks of the course's exercises. Each runs the student's work, says what is off, and keeps the answer."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.exercises import attention, noise, report, search, timing, workarounds
from repro_kit.exercises.feedback import Feedback, NotYet

__all__ = ["Feedback", "check_exercise"]

# By lesson. A check returns its praise, or raises NotYet.
_CHECKS: dict[int, Callable[..., str]] = {
    1: noise.check,
    2: attention.check,
    3: workarounds.check_validation,
    4: search.check,
    5: report.check,
    6: workarounds.check_prelu,
    7: timing.check,
}


def check_exercise(lesson: int, *work: Any, listener: Listener | None = None) -> Feedback:
    """Check a solution of that lesson's exercise. A wrong one is a result, and not an error."""
    if lesson not in _CHECKS:
        raise KitError(f"The lessons are numbered 1 to {len(_CHECKS)}, so there is no {lesson!r}.")
    check = _CHECKS[lesson]
    _, *wanted = inspect.signature(check).parameters
    if len(work) != len(wanted):
        raise KitError(f"Call it as check_exercise({lesson}, {', '.join(wanted)}).")
    try:
        return Feedback(True, check(listener or Listener(), *work))
    except NotYet as flaw:
        return Feedback(False, str(flaw))
