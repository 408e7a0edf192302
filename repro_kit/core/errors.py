"""The kit's errors. Each message names the cause and the way out."""

import signal
from typing import NamedTuple

CANNOT_TELL = 125  # the exit code that `git bisect run` skips
INTERRUPTED = 130


class KitError(Exception):
    """Bad input or a failed set-up. The command line exits 128."""


class CausedError(KitError):
    """Its parts have no full stop, so that another message can take them in as they are."""

    def __init__(self, cause: str, way_out: str = "") -> None:
        super().__init__(cause, way_out)
        self.cause = cause
        self.clause = f"{cause}. {way_out}" if way_out else cause

    def __str__(self) -> str:
        return f"{self.clause}."


class Conflict(CausedError):
    """Settings that do not go together on any stack. A form shows the cause beside a choice that it disables."""


class Unsupported(CausedError):
    """This stack or machine cannot run the spec. A comparison reports it as `cannot-tell`."""

    def __init__(self, cause: str, way_out: str = "", details: str = "") -> None:
        super().__init__(cause, way_out)
        self.details = details


class Refusal(NamedTuple):
    """Why a stack would fail on a plan, or silently ignore part of it. Known before anything is installed."""

    setting: str  # the one at fault, or env.NAME
    reason: str
    needs_mxnet: str | None = None  # the first release that would do, where this one is too old

    def __str__(self) -> str:
        return self.reason


def exit_in_words(code: int) -> str:
    """How a child process ended, from its return code, which is negative for a signal."""
    if code >= 0:
        return f"exited with status {code}"
    return f"died of signal {-code} ({signal.strsignal(-code)})"


class ChildDied(KitError):
    """A program that the kit started was ended by a signal, so what it left says nothing of its input."""

    def __init__(self, program: str, code: int) -> None:
        cause = ", which may mean that memory ran out" if code == -signal.SIGKILL else ""
        super().__init__(f"{program} {exit_in_words(code)}{cause}. Try again.")
        self.signal = -code


class Stopped(KitError):
    """The user asked the work to stop."""
