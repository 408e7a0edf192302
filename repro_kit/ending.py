"""How a run ended."""

import signal
from dataclasses import dataclass
from typing import Literal

# refused: the stack would ignore a setting. failed: before the first metric. crashed: died or hung after it.
Status = Literal["finished", "refused", "failed", "crashed", "killed", "timed-out"]


@dataclass(frozen=True)
class Ending:
    how: Literal["finished", "refused", "raised", "exited", "died", "killed", "hung", "timed-out"]
    detail: str | float = ""  # the reason, the error, the exit status, the signal or the seconds

    def status(self, *, has_steps: bool) -> Status:
        if self.how in ("finished", "refused", "killed", "timed-out"):
            return self.how
        return "crashed" if has_steps else "failed"

    def __str__(self) -> str:
        match self.how, self.detail:
            case "exited", code:
                return f"it exited with status {code}"
            case "died", int(number):
                return f"it died of {signal.strsignal(number)} (signal {number})"
            case "killed", int(number):
                return (
                    f"it was killed from outside by {signal.Signals(number).name}, by a person or for memory"
                )
            case "hung", seconds:
                return f"it hung, and was ended after {seconds:.0f} s of silence"
            case "timed-out", seconds:
                return f"it ran out of time after {seconds:g} s; raise --timeout or lower --steps"
        return str(self.detail)
