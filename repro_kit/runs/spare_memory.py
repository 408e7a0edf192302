"""How near this machine, or the container around the kit, is to having no memory left."""

import contextlib
from pathlib import Path

import psutil

_RESERVE = 0.05  # of all the memory
_LEAST_RESERVE = 256 << 20
# For each version of control groups: the limit, the usage, and the key of the cache that can be dropped.
_CGROUPS = (
    (Path("/sys/fs/cgroup"), "memory.max", "memory.current", "inactive_file"),
    (Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def exhausts_the_machine(pid: int) -> int:
    """The MB that this process and its children hold, if they are about to take the last. Otherwise 0."""
    free, total = free_and_total()
    reserve = max(_LEAST_RESERVE, _RESERVE * total)
    if free > reserve:
        return 0
    held = 0
    with contextlib.suppress(psutil.Error):
        worker = psutil.Process(pid)
        held = sum(each.memory_info().rss for each in (worker, *worker.children(recursive=True)))
    return held >> 20 if held > reserve else 0  # ending a small one would not help


def free_and_total() -> tuple[int, int]:
    machine = psutil.virtual_memory()
    found = [(machine.available, machine.total)]
    for folder, limit_file, usage_file, cache_key in _CGROUPS:
        with contextlib.suppress(OSError, ValueError, KeyError):  # such as a limit of "max"
            limit, used = (int((folder / name).read_text()) for name in (limit_file, usage_file))
            facts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            found.append((limit - used + int(facts[cache_key]), limit))
    return min(found)
