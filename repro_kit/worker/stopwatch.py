"""Reading the clock and the memory after each step of a run that is measured."""

import math
import time
from typing import List

import mxnet as mx

from . import usage
from .census import Census
from .channel import Channel, Job
from .guard import Guard
from .protocol import Lap

_EVERY_STEP_UP_TO = 1000


class Stopwatch:
    """It starts when it is made. Its own work is left out of the time."""

    def __init__(self, job: Job, channel: Channel, guard: Guard) -> None:
        self._channel, self._guard, self._steps = channel, guard, 0
        self._reads_memory = job["spec"]["judge"] == "memory"
        is_on_a_card = self._reads_memory and job["spec"].get("device") == "gpu"
        self._cards = _cards() if is_on_a_card else []
        self._card_at_start = self._card_mb()
        variation = job["variation"]
        self._census = Census(variation["census"], channel, guard) if variation["census"] else None
        self._last_step = variation["most_laps"] or math.inf
        self._memory = usage.memory()
        self._origin = time.perf_counter()

    def step(self) -> None:
        self._steps += 1
        if self._census:
            self._census.after(self._steps)
        # Then nine hundred in each tenfold stretch. Both clock and memory add up, so nothing is lost between.
        if self._steps <= _EVERY_STEP_UP_TO or self._steps % 10 ** (len(str(self._steps)) - 3) == 0:
            self._read(is_the_end=False)

    def stop(self) -> None:
        self._read(is_the_end=True)

    def _read(self, is_the_end: bool) -> None:
        self._guard.wait_for_mxnet()
        now = time.perf_counter()
        memory = usage.memory_above(self._memory) if self._reads_memory else usage.Memory(0.0, 0.0)
        card = self._card_mb() - self._card_at_start
        if self._census and (is_the_end or self._steps >= self._last_step):
            self._census.send()
        self._channel.send(Lap(self._steps, now - self._origin, memory.now, memory.peak, card, is_the_end))
        self._origin += time.perf_counter() - now

    def _card_mb(self) -> float:
        """Of the whole card, since the driver does not say whose it is."""
        sizes = (mx.context.gpu_memory_info(card) for card in self._cards)
        return sum(total - free for free, total in sizes) / 2**20


def _cards() -> List[int]:
    """None before 1.4, which cannot say how full they are."""
    return list(range(mx.context.num_gpus())) if hasattr(mx.context, "gpu_memory_info") else []
