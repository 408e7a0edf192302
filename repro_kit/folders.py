"""The cache's folders: built once under a lock and renamed into place whole, or temporary and swept."""

import fcntl
import json
import os
import shutil
import stat
import tempfile
import threading
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, get_args

import msgspec

from repro_kit import paths
from repro_kit.events import Listener
from repro_kit.storage import write_atomically, writing_to

_MANIFEST = ".repro-kit-manifest.json"
PRUNED = ("runs", "outputs", "inputs", "replays", "commits", "tapes")  # under the cache's size limit
Temporary = Literal["temporary", "scratch"]
_SHORT = "repro-kit-"
_KEPT_OF_A_KIND = 16  # so that a notebook which stays open for weeks does not keep all that it ever made
_kept: dict[Path, dict[Path, BinaryIO]] = defaultdict(dict)  # by kind, the least recently used first
_kept_lock = threading.Lock()


class _Manifest(msgspec.Struct):
    files: dict[str, tuple[int, int]]  # each one's size and checksum


def ensure_folder(folder: Path, build: Callable[[Path, Path], None], listener: Listener) -> Path:
    """Return `folder`, calling `build(empty_folder, scratch)` first unless it is there and intact."""
    keep(folder)
    if is_intact(folder):
        return folder
    with scratch_folder(folder, listener) as scratch:
        if is_intact(folder):  # another process built it while this one waited
            return folder
        if folder.exists():
            listener.note(f"The cached {folder.name} is damaged, so it is made again.")
            folder.rename(scratch / "damaged")
        content, workshop = scratch / "content", scratch / "workshop"
        content.mkdir()
        workshop.mkdir()
        build(content, workshop)
        _write_manifest(content, listener)
        content.rename(folder)
    return folder


def ensure_file(folder: Path, name: str, content: bytes, listener: Listener) -> None:
    """One file of a built folder that comes from the kit itself, and so may change with it."""
    if not (folder / name).is_file() or (folder / name).read_bytes() != content:
        with scratch_folder(folder, listener):
            write_atomically(folder / name, content)
            _write_manifest(folder, Listener())  # which must not stop halfway


def remove_folder(folder: Path, listener: Listener) -> None:
    with scratch_folder(folder, listener) as scratch:
        folder.rename(scratch / "removed")


@contextmanager
def scratch_folder(target: Path, listener: Listener) -> Iterator[Path]:
    """The sole right to make `target`, and an empty folder beside it. What a killed process left is cleared."""
    scratch = target.with_name(f".{target.name}.partial")
    keep(target)
    with writing_to(target), _locked(target, listener):
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            scratch.mkdir()
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def temporary_dir(kind: Temporary = "temporary") -> Path:
    """A script's run can write in "temporary", and cannot see "scratch", where each run has its own files."""
    return paths.home() / kind


@contextmanager
def temporary_folder(kind: Temporary = "temporary") -> Iterator[Path]:
    """An empty, private folder in the cache. If this process is killed, a later command sweeps it away."""
    folder = temporary_dir(kind).resolve() / uuid.uuid4().hex[:12]
    with writing_to(folder):
        claim = _claim(folder, fcntl.LOCK_SH)
        folder.mkdir(mode=0o700)
    with claim:
        try:
            yield folder
        finally:
            _remove_temporary(folder)
            _claim_file(folder).unlink(missing_ok=True)


def short_folder(owner: Path) -> Path:
    """One in the system's temporary folder, which goes with the temporary folder `owner`."""
    name = f"{_SHORT}{uuid.uuid4().hex[:8]}"
    folder = Path(tempfile.gettempdir()).resolve() / name
    (owner / name).symlink_to(folder)  # first, so that a sweep can always find it
    folder.mkdir(mode=0o700)
    return folder


def sweep_temporary_folders() -> None:
    """Those whose command was killed."""
    for kind in get_args(Temporary):
        for claim in temporary_dir(kind).glob(".*.used"):
            remove_unless_used(claim.with_name(claim.stem[1:]), _remove_temporary)


def sweep_partial_folders(parent: Path) -> None:
    """What a killed `scratch_folder` left."""
    from filelock import FileLock

    for scratch in parent.glob(".*.partial"):
        if scratch.is_dir():
            with suppress(OSError), FileLock(scratch.with_suffix(".lock"), blocking=False):
                remove_tree(scratch)


def _remove_temporary(folder: Path) -> None:
    for link in folder.glob(f"{_SHORT}*"):
        if link.is_symlink() and link.readlink().name == link.name:
            remove_tree(link.readlink())
    remove_tree(folder)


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
        claims[entry] = claims.pop(entry) if entry in claims else _claim(entry, fcntl.LOCK_SH)
        if len(claims) > _KEPT_OF_A_KIND:
            claims.pop(next(iter(claims))).close()
        os.utime(entry)


def kept_entries() -> list[Path]:
    with _kept_lock:
        return [entry for claims in _kept.values() for entry in claims]


def remove_unless_used(entry: Path, remove: Callable[[Path], None]) -> bool:
    """Returns whether it was removed."""
    try:
        with _claim(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
            remove(entry)
            _claim_file(entry).unlink()
    except OSError:
        return False
    return True


def _claim_file(entry: Path) -> Path:
    return entry.with_name(f".{entry.name}.used")


def _claim(entry: Path, how: int) -> BinaryIO:
    """A lock that the kernel drops with its process. Its users share it, and whoever removes the entry has it alone."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    while True:
        file = _claim_file(entry).open("a+b")
        try:
            fcntl.flock(file, how)
            if os.path.samestat(os.fstat(file.fileno()), _claim_file(entry).stat()):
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


def folder_size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())


def is_intact(folder: Path) -> bool:
    """Every size is checked, and the content of any file that was touched since it was built."""
    try:
        built = (folder / _MANIFEST).stat().st_mtime_ns
        manifest = msgspec.json.decode((folder / _MANIFEST).read_bytes(), type=_Manifest)
        for name, (size, checksum) in manifest.files.items():
            path = f"{folder}/{name}"
            found = os.stat(path)
            if found.st_size != size or (found.st_mtime_ns > built and _checksum(path) != checksum):
                return False
    except (OSError, ValueError):
        return False
    return True


@contextmanager
def _locked(folder: Path, listener: Listener) -> Iterator[None]:
    from filelock import FileLock, Timeout

    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_name(f".{folder.name}.lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            listener.raise_if_stopped()
            listener.progress("install", f"Waiting for another process that is making {folder.name}")
    try:
        yield
    finally:
        lock.release()


def _write_manifest(folder: Path, listener: Listener) -> None:
    files = {}
    for path in folder.rglob("*"):
        listener.raise_if_stopped()
        if path.is_file() and not path.is_symlink() and path.suffix != ".pyc" and path.name != _MANIFEST:
            files[str(path.relative_to(folder))] = path.stat().st_size, _checksum(str(path))
    write_atomically(folder / _MANIFEST, json.dumps({"format": 1, "files": files}))


def _checksum(path: str) -> int:
    checksum = 0
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
