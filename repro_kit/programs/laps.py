"""Following a run that is measured: its laps, and the memory of the processes that it starts."""

import contextlib

import psutil

from repro_kit.programs.interface import Meter
from repro_kit.record.cost import Lap, OperatorCall
from repro_kit.worker.protocol import Message


class LapMeter(Meter):
    def __init__(self, most_steps: int | None, *, reads_memory: bool) -> None:
        self._most_steps, self._reads_memory = most_steps, reads_memory
        self.laps: list[Lap] = []
        self.operator_calls: list[OperatorCall] = []
        self._own_mb = self._children_mb = self._peak_mb = 0.0

    def watch(self, pid: int) -> None:
        if not self._reads_memory:
            return
        total = 0
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    total += child.memory_full_info().uss  # a fork shares the rest with its parent
        self._children_mb = total / 2**20
        self._peak_mb = max(self._peak_mb, self._own_mb + self._children_mb)

    def measured(self, message: Message) -> None:
        if isinstance(message, OperatorCall):
            self.operator_calls.append(message)
        elif isinstance(message, Lap) and not self.has_enough():
            self._own_mb = message.memory_mb
            now = self._own_mb + self._children_mb
            self._peak_mb = max(self._peak_mb, message.peak_mb, now)
            self.laps.append(message._replace(memory_mb=now, peak_mb=self._peak_mb))

    def has_begun(self) -> bool:
        return True

    def has_news(self) -> bool:
        return self.has_enough()

    def has_enough(self) -> bool:
        return bool(self._most_steps and self.laps and self.laps[-1].step >= self._most_steps)

    def is_past_its_limit(self) -> bool:
        return self.has_enough()
