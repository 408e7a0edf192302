"""Sentences on the kit's own faults. None of them blames the script or a release."""

from collections.abc import Sequence

from repro_kit.core.advice import Command
from repro_kit.core.text import clipped, listed
from repro_kit.record.ending import Ending
from repro_kit.record.trace import HookFailed


def could_not_see(hooks: Sequence[HookFailed]) -> str:
    unseen = listed(hook.what for hook in hooks if not hook.is_a_change)
    unchanged = listed(hook.what for hook in hooks if hook.is_a_change)
    parts = [unseen and f"see {unseen}", unchanged and f"control {unchanged}"]
    error = next((f" ({clipped(hook.error.rstrip('.'), 200)})" for hook in hooks if hook.error), "")
    return f"The kit could not {', or '.join(filter(None, parts))}, which is its own fault{error}."


def not_confirmed(hooked: Ending, bare: Ending, stack: str) -> str:
    """Clauses on a failure that a run with no hooks did not repeat, with no full stop at their end."""
    failure = f"fails under the kit's hooks ({hooked or 'in a thread or a child process'})"
    if bare.how in ("killed", "starved", "refused"):
        return f"{stack} {failure}, and a run with no hooks could not check that: {bare}"
    ends = "does not fail" if bare.how == "finished" else f"ends otherwise ({bare})"
    if bare.how == "timed-out":
        ends = f"is still running after {bare.detail:g} s"
    return (
        f"{stack} {failure}, but with no hooks it {ends}. The likely cause is the kit's own hooks, or else a fault "
        f"that comes and goes. Run it on each side with {Command('stacks', ('python',))}, which has no hooks, and "
        f"compare what it prints with {Command('logs')}"
    )
