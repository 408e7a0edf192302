"""The time and the memory that this process has used since it imported MXNet."""

import contextlib
import glob
import time
from typing import Dict, NamedTuple, Optional, Tuple


class Memory(NamedTuple):
    """In MB, without the libraries' own pages, which a process takes in as it first runs them."""

    now: float
    peak: float


def memory() -> Memory:
    with open("/proc/self/status") as status:
        fields = (line.split() for line in status if line.startswith(("Vm", "Rss")))
        sizes: Dict[str, float] = {each[0]: int(each[1]) / 1024 for each in fields}
    libraries = sizes.get("RssFile:", 0.0)
    return Memory(sizes["VmRSS:"] - libraries, sizes.get("VmHWM:", sizes["VmRSS:"]) - libraries)


def memory_above(start: Memory) -> Memory:
    """The import has a peak of its own, under which no later one can be seen."""
    found = memory()
    peak = found.peak if found.peak > start.peak else found.now
    return Memory(found.now - start.now, max(peak, found.now) - start.now)


class _Start(NamedTuple):
    wall: float
    cpu: float
    waited: float
    memory: Memory


_start: Optional[_Start] = None
# As they are before a rerun hurries them.
_wall, _cpu = time.perf_counter, time.process_time


def begin() -> None:
    global _start
    with contextlib.suppress(OSError, KeyError):
        _start = _Start(_wall(), _cpu(), _waited_for_a_core(), memory())


def since_the_import() -> Tuple[float, float]:
    """Seconds and MB, roughly: enough to see that one side takes twice as much."""
    with contextlib.suppress(OSError, KeyError):
        if _start:
            wall, cpu = _wall() - _start.wall, _cpu() - _start.cpu
            unhindered = max(wall - (_waited_for_a_core() - _start.waited), min(wall, cpu))
            return unhindered, memory_above(_start.memory).peak
    return 0.0, 0.0


def _waited_for_a_core() -> float:
    nanoseconds = 0
    for thread in glob.glob("/proc/self/task/*/schedstat"):
        with contextlib.suppress(OSError, IndexError), open(thread) as file:
            nanoseconds += int(file.read().split()[1])
    return nanoseconds / 1e9
