"""What this machine is. Nothing here names the user or the host."""

import functools
import os
import platform
from pathlib import Path

from repro_kit.core.advice import Command
from repro_kit.core.errors import KitError, Unsupported
from repro_kit.stacks.card import find_cards


def require_linux() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise KitError(
            f"MXNet's old releases need Linux on x86-64, and this is {platform.system()} on "
            f"{platform.machine()}. Use WSL, a container or a Linux machine. {Command('logs')} works here."
        )


@functools.cache
def _cpu_facts() -> dict[str, str]:
    try:
        first_core = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    except OSError:
        return {}
    pairs = (line.partition(":") for line in first_core.splitlines())
    return {name.strip(): value.strip() for name, _, value in pairs}


def has_avx2() -> bool:
    return {"avx2", "fma"} <= set(_cpu_facts().get("flags", "").split())


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def describe_machine() -> dict[str, str]:
    flags = _cpu_facts().get("flags", "").split()
    try:
        cards = find_cards()
    except Unsupported:
        cards = []
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "libc": " ".join(platform.libc_ver()).strip(),
        "cpu": _cpu_facts().get("model name") or platform.machine(),
        "vector instructions": " ".join(flag for flag in ("avx", "avx2", "fma", "avx512f") if flag in flags),
        "cores": str(cores()),
        "gpu": ", ".join(f"{c.name} (compute {c.capability[0]}.{c.capability[1]})" for c in cards) or "none",
        "driver": cards[0].driver if cards else "none",
    }
