"""Which entries of the cache a live process uses, so that no other process prunes or sweeps them."""

import fcntl
import os
import shutil
import stat
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from repro_kit.io import paths

PRUNED = ("runs", "outputs", "inputs", "replays", "commits", "tapes")  # under the cache's size limit
_KEPT_OF_A_KIND = 16  # so that a notebook which stays open for weeks does not keep all that it ever made
_kept: dict[Path, dict[Path, BinaryIO]] = defaultdict(dict)  # by kind, the least recently used first
_kept_lock = threading.Lock()


def keep(path: Path) -> None:
    """Mark the cache's entry that holds `path` as just used, and keep it from being pruned while this process lives."""
    home = paths.home().resolve()
    if not (path := path.resolve()).is_relative_to(home):
        return
    parts = path.relative_to(home).parts
    if len(parts) < 2 or parts[0] not in PRUNED:
        return
    entry = home / parts[0] / parts[1]
    with _kept_lock, suppress(OSError):  # nobody can prune a read-only cache either
        claims = _kept[entry.parent]
        claims[entry] = claims.pop(entry) if entry in claims else claim_entry(entry, fcntl.LOCK_SH)
        if len(claims) > _KEPT_OF_A_KIND:
            claims.pop(next(iter(claims))).close()
        os.utime(entry)


def kept_entries() -> list[Path]:
    with _kept_lock:
        return [entry for claims in _kept.values() for entry in claims]


def remove_unless_used(entry: Path, remove: Callable[[Path], None]) -> bool:
    """Returns whether it was removed."""
    try:
        with claim_entry(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
            remove(entry)
            claim_file(entry).unlink()
    except OSError:
        return False
    return True


def claim_file(entry: Path) -> Path:
    return entry.with_name(f".{entry.name}.used")


def claim_entry(entry: Path, how: int) -> BinaryIO:
    """A lock that the kernel drops with its process. Its users share it, and whoever removes the entry has it alone."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    while True:
        file = claim_file(entry).open("a+b")
        try:
            fcntl.flock(file, how)
            if os.path.samestat(os.fstat(file.fileno()), claim_file(entry).stat()):
                return file
        except FileNotFoundError:  # it was removed while this process waited
            pass
        except OSError:
            file.close()
            raise
        file.close()


def remove_tree(path: Path) -> None:
    """A file or a folder, as far as that can be done. Also what a script, or an overlay, left unreadable."""
    with suppress(OSError):
        if not stat.S_ISDIR(path.lstat().st_mode):
            path.unlink()
            return
        shutil.rmtree(path, ignore_errors=True)
        if path.exists():
            path.chmod(0o700)
            for child in path.iterdir():
                remove_tree(child)
            path.rmdir()
