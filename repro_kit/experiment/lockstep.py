"""Training a run and its baseline in lockstep, joined by pipes. `worker/lockstep.py` has the method."""

import contextlib
import fcntl
import os
from collections.abc import Mapping
from dataclasses import replace

from repro_kit.compare.noise import Rerun, baseline_from
from repro_kit.compare.tolerance import COARSE_NUDGE, SAME_IN_LOCKSTEP
from repro_kit.core.events import Listener
from repro_kit.experiment.baselines import runs_beside
from repro_kit.experiment.evidence import Pair
from repro_kit.record.recording import RUNS_IN_LOCKSTEP, Link, Recording, Variation
from repro_kit.runs.plan import Plan
from repro_kit.runs.train import train

_PIPE_BYTES = 1 << 20  # the most that Linux usually allows


def train_in_lockstep(
    plan: Plan, baseline_plan: Plan, variation: Variation, names: Mapping[str, str], listener: Listener
) -> Pair:
    """`names` has the baseline's name for each weight that the run names otherwise.

    Two more runs of the baseline follow it, with its weights nudged in opposite ways. If rounding can flip a
    ReLU at some step, then one of those two flips it at that very step, and so shows what that does.
    """
    for each in (baseline_plan, plan):  # one download at a time
        each.stack(listener)
    reading_ends, writing_ends = zip(*(_pipe() for _ in range(RUNS_IN_LOCKSTEP - 1)), strict=True)
    plain = replace(variation, nudged_zeros=())

    def linked(side: Plan, how: Variation, link: Link, is_judged: bool = False) -> Recording:
        try:
            return train(side, listener, replace(how, link=link), is_judged=is_judged)
        finally:  # which tells the other end that this run is over
            for descriptor in link.descriptors:
                os.close(descriptor)

    links = [Link(reads_from=end, same_share=SAME_IN_LOCKSTEP) for end in reading_ends]
    with runs_beside(RUNS_IN_LOCKSTEP, listener) as pool:
        leading = pool.submit(linked, baseline_plan, plain, Link(sends_to=writing_ends))
        following = pool.submit(linked, plan, plain, replace(links.pop(), names=names), is_judged=True)
        nudging = [
            pool.submit(linked, baseline_plan, replace(variation, nudge=size, nudge_seed=1), link)
            for size, link in zip((COARSE_NUDGE, -COARSE_NUDGE), links, strict=True)
        ]
        good, run = leading.result(), following.result()
        reruns = tuple(Rerun(each.result(), is_coarse=True) for each in nudging)
    return Pair(run, baseline_from(good, reruns), good, reruns)


def _pipe() -> tuple[int, int]:
    ends = os.pipe()
    with contextlib.suppress(OSError):  # a smaller one is only slower
        fcntl.fcntl(ends[0], fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return ends
