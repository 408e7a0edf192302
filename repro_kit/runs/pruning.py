"""Holding what the cache can make again under one size limit, and sweeping what killed commands left."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from repro_kit.core.errors import KitError
from repro_kit.io import paths
from repro_kit.io.claims import PRUNED, kept_entries, remove_tree, remove_unless_used
from repro_kit.io.folders import sweep_partial_folders
from repro_kit.io.storage import write_atomically
from repro_kit.io.temporary import sweep_temporary_folders

LIMIT_VARIABLE, DEFAULT_LIMIT = "REPRO_KIT_CACHE_LIMIT", "10GB"
_UNITS = {"K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_PRUNED_TO = 0.9  # of the limit, so that a full cache is not gone through after every run
_MEASURED_EVERY = _OUTPUTS_STAY = 600  # seconds
_LONGEST_WRITE = 3600  # seconds, of one file


class _Usage(msgspec.Struct):
    size: int
    measured: float


class _Entry(NamedTuple):
    used: float
    size: int
    path: Path


def size_limit() -> int:
    text = os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])B?", text.strip().upper())
    if not found:
        raise KitError(f"{LIMIT_VARIABLE} is a size such as 500MB or 20GB, not {text!r}.")
    return int(float(found[1]) * _UNITS[found[2]])


def tidy_cache(limit: int, *added: Path | str) -> None:
    """After a run. Going through the cache is slow, so a running total says when that is due."""
    ledger = paths.home() / ".usage.json"
    with suppress(OSError, KitError):  # a full or read-only disk must not cost the result in hand
        sweep_temporary_folders()
        for entry in filter(os.path.exists, kept_entries()):  # a verdict may be about to name them
            os.utime(entry)
        try:
            usage = msgspec.json.decode(ledger.read_bytes(), type=_Usage)
        except (OSError, ValueError):
            usage = _Usage(0, 0.0)
        usage.size += sum(map(_size_of, added))
        if usage.size > limit or abs(time.time() - usage.measured) > _MEASURED_EVERY:
            _sweep_partial_writes()
            usage = _Usage(_prune(limit), time.time())
        write_atomically(ledger, msgspec.json.encode(usage))


def _prune(limit: int) -> int:
    """The least recently used go first. Returns the size of what is left."""
    entries = []
    for kind in PRUNED:
        for path in (paths.home() / kind).glob("[!.]*"):
            with suppress(OSError):
                entries.append(_Entry(path.lstat().st_mtime, _size_of(path), path))
    total = sum(entry.size for entry in entries)
    goal = limit * _PRUNED_TO if total > limit else total
    for entry in sorted(entries):
        if total <= goal:
            break
        is_just_named = entry.path.parent.name == "outputs" and time.time() - entry.used < _OUTPUTS_STAY
        if not is_just_named and remove_unless_used(entry.path, remove_tree):
            total -= entry.size
    return total


def _sweep_partial_writes() -> None:
    home = paths.home()
    parents = [home / kind for kind in (*PRUNED, "stacks", "downloads")]
    for parent in (home, *parents, *home.glob("commits/*/"), *home.glob("downloads/*/")):
        sweep_partial_folders(parent)
        for file in parent.glob(".*.partial"):
            with suppress(OSError):
                if file.is_file() and time.time() - file.stat().st_mtime > _LONGEST_WRITE:
                    file.unlink()


def _size_of(path: Path | str) -> int:
    """On the disk. A file with several names, as in the builds of commits, counts once."""
    names = [os.path.join(folder, name) for folder, _, files in os.walk(path) for name in files]
    blocks = {}
    for name in (path, *names):
        with suppress(OSError):
            facts = os.lstat(name)
            blocks[facts.st_ino] = facts.st_blocks
    return 512 * sum(blocks.values())
