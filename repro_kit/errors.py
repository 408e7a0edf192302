"""The kit's errors. Each message names the cause and the way out."""

from typing import NamedTuple

CANNOT_TELL = 125  # the exit code that `git bisect run` skips


class KitError(Exception):
    """Bad input or a failed set-up. The command line exits 128."""


class Conflict(KitError):
    """Settings that do not go together on any stack. A form shows the cause beside a choice that it disables."""

    def __init__(self, cause: str, way_out: str = "") -> None:
        super().__init__(f"{cause}. {way_out}." if way_out else cause)
        self.cause = cause


class Unsupported(KitError):
    """This stack or machine cannot run the spec. A comparison reports it as `cannot-tell`."""

    def __init__(self, cause: str, way_out: str = "", details: str = "") -> None:
        super().__init__(f"{cause}. {way_out}." if way_out else cause)
        self.cause, self.details = cause, details


class Refusal(NamedTuple):
    """Why a stack would fail on a plan, or silently ignore part of it. Known before anything is installed."""

    setting: str  # the one at fault, or env.NAME
    reason: str
    needs_mxnet: str | None = None  # the first release that would do, where this one is too old

    def __str__(self) -> str:
        return self.reason


class Stopped(KitError):
    """The user asked the work to stop."""
