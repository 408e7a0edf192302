"""Running a script with no hooks, to see whether it fails without the kit."""

from repro_kit.core.events import Listener
from repro_kit.record.recording import Recording, Variation
from repro_kit.runs.plan import Plan
from repro_kit.runs.supervision import DEFAULT_TIMEOUT
from repro_kit.runs.train import Kept, train

# It gets this long to reach a failure: some seconds for a busy machine, and a multiple of what it took with hooks.
_LEAST_SECONDS, _TIMES_THE_HOOKED_RUN = 20.0, 4


def run_bare(
    plan: Plan, hooked_seconds: float, listener: Listener, kept: Kept | None, known_pause: float | None = None
) -> Recording:
    """It counts no updates, so only time ends it early. It notes no files, so only a search keeps it, in `kept`."""
    enough = round(_LEAST_SECONDS + _TIMES_THE_HOOKED_RUN * hooked_seconds)
    bounded = plan.changed({"timeout": min(enough, plan.spec.timeout or DEFAULT_TIMEOUT)})
    return train(bounded, listener, Variation(is_bare=True), cached=True, known_pause=known_pause, kept=kept)
