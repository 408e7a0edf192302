"""A journal of what a run learned from the user's files, and of the writes that it was denied."""

import contextlib
import errno
import fcntl
import json
import os
import sys
import threading
from typing import Any, Dict, Iterator, List, Set, Tuple

from ..channel import Refused
from ..guard import Guard
from ..protocol import FILES_USED
from .links import copy_links_on, is_within

_SYSTEM = ["/dev", "/proc", "/sys", "/etc"]
# How the kernel says no to what it might have allowed in a bare run. The host finds out whether it would have.
_DENIALS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EOVERFLOW, errno.EXDEV, errno.EBUSY)


class Denied(PermissionError):
    """The one error that the kit means a script to get."""


class Files:
    """Its methods take a whole path as the script gave it, and are called before the script's own call."""

    def __init__(self, places: Dict[str, Any], guard: Guard) -> None:
        self._guard = guard
        self._copy: str = places["copy"]  # the root of the project's copy, or nothing under an overlay
        self._private, self._shared = places["private"], places["shared"]
        self._unwatched = [*_SYSTEM, sys.prefix, sys.base_prefix, *places["unwatched"]]
        self._private_prefixes, self._unwatched_prefixes = (
            _prefixes(self._private),
            _prefixes(self._unwatched),
        )
        self._download_lock = os.open(places["lock"], os.O_CREAT | os.O_RDWR, 0o666)
        # A file and not the channel, since a data loader's forks write to it too.
        self._journal = os.open(places["journal"], os.O_CREAT | os.O_WRONLY | os.O_APPEND, 0o666)
        self._noted: Set[Tuple[str, str]] = set()
        self._written: Set[str] = set()
        self._thread = threading.local()

    @property
    def is_at_work(self) -> bool:
        """The kit's own calls pass the hooks by."""
        return getattr(self._thread, "is_at_work", False)

    @contextlib.contextmanager
    def at_work(self) -> Iterator[None]:
        before, self._thread.is_at_work = self.is_at_work, True
        try:
            yield
        finally:
            self._thread.is_at_work = before

    @contextlib.contextmanager
    def guard(self) -> Iterator[None]:
        """A run that used a file unseen must not be cached. From a fork, only the journal can say so."""
        try:
            yield
        except Denied:
            raise
        except Exception as error:
            self._guard.report(FILES_USED, error)
            with contextlib.suppress(Exception):
                os.write(self._journal, b'["unseen", "hook"]\n')

    @contextlib.contextmanager
    def guarding_writes(self) -> Iterator[None]:
        """Around putting in a hook that a copy is not safe without."""
        with self.guard():
            yield
            return
        if self._copy:
            raise Refused(
                "the kit could not protect your files, which is its own fault, so it ended the script"
            )

    def note(self, what: str, text: str) -> None:
        if (what, text) not in self._noted:
            self._noted.add((what, text))
            with self.guard():
                os.write(self._journal, json.dumps([what, text]).encode() + b"\n")

    def is_watched(self, path: str) -> bool:
        real = self._real(path)
        # Asked thousands of times by MXNet's import, and mostly of a path outside the user's own folders.
        if not (real + os.sep).startswith(self._private_prefixes):
            return not (real + os.sep).startswith(self._unwatched_prefixes)
        return _depth_holding(real, self._unwatched) <= _depth_holding(real, self._private)

    def sees(self, what: str, path: str) -> None:
        """`what` is read, look, list, module, or alias for a file that gets another name."""
        with self.guard():
            real = self._real(path)
            if real not in self._written and self.is_watched(real):
                self.note(what, real)

    def has_written(self, path: str) -> bool:
        with self.guard():
            return self._real(path) in self._written
        return False

    def may_still_read(self, path: str) -> None:
        """What was in this file before the run is still there, though the run has written to it."""
        with self.guard():
            self._written.discard(self._real(path))

    def changes(self, path: str, follows_links: bool = True, keeps_content: bool = True) -> None:
        """Raises Denied for an original in reach of a copy, since not every kernel has Landlock."""
        with self.guard():
            return self._prepare_to_change(path, follows_links, keeps_content)
        if self._copy:  # the path may still lead to the original
            self.note("blocked", path)
            raise Denied(errno.EACCES, os.strerror(errno.EACCES), path)

    def _prepare_to_change(self, path: str, follows_links: bool, keeps_content: bool) -> None:
        with self.at_work():
            folder, name = (path, "") if follows_links else os.path.split(path.rstrip(os.sep))
            if self._copy:
                with contextlib.suppress(PermissionError):  # one that cannot be read is denied below
                    copy_links_on(folder, self._copy, self._is_shared, keeps_content)
            target = os.path.normpath(os.path.join(os.path.realpath(folder), name))
            if self._copy and is_within(target, self._copy):
                self._written.add(self._real(path))
            elif self._is_shared(target):
                if self.is_watched(target):
                    # Held to the end of the run: old releases download a dataset straight onto its final name.
                    fcntl.flock(self._download_lock, fcntl.LOCK_EX)
            elif not self._copy:
                self._written.add(self._real(path))
            elif os.path.isdir(os.path.dirname(target)):
                self.note("denied", target)
                raise Denied(errno.EACCES, os.strerror(errno.EACCES), path)

    def folder_to_work_in(self, path: str) -> str:
        """In a copy, the copy of that folder, or every relative path from there would lead to an original."""
        with self.guard(), self.at_work():
            if not (self._copy and os.path.isdir(path)):
                return path
            real = self._real(os.path.realpath(path))
            if self._is_shared(real):
                return path
            with contextlib.suppress(PermissionError):
                copy_links_on(self._copy + real, self._copy, self._is_shared, keeps_content=True)
            return self._copy + real
        return path

    def failed_to_change(self, path: str, error: OSError) -> None:
        self.may_still_read(path)
        if error.errno in _DENIALS:
            is_about_rights = error.errno in (errno.EACCES, errno.EPERM)
            self.note("denied" if is_about_rights else "blocked", path)

    def _real(self, path: str) -> str:
        """What it is called outside the run."""
        if os.pardir in path.split(os.sep):  # which leads up from a link's target, and not from the link
            with self.at_work():
                path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        path = os.path.normpath(path)
        if self._copy and is_within(path, self._copy):
            return path[len(self._copy) :] or os.sep
        return path

    def _is_shared(self, real: str) -> bool:
        return _depth_holding(real, self._shared) >= max(1, _depth_holding(real, self._private))


def _prefixes(folders: List[str]) -> Tuple[str, ...]:
    return tuple(folder.rstrip(os.sep) + os.sep for folder in folders)


def _depth_holding(path: str, folders: List[str]) -> int:
    """The deepest folder decides, so that a project inside a shared or unwatched one is still the project."""
    return max((len(folder) for folder in folders if is_within(path, folder)), default=0)
