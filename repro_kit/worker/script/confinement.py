"""Asking the kernel to keep this process, and all that it starts, from changing the user's files.

Both ways bind only a process that has no second thread yet. The host plans the mounts, and tries them out by
running this file as a script, so it imports nothing of the worker.
"""

import contextlib
import ctypes
import json
import os
import struct
import sys
from typing import Any, Callable, Dict, List

_libc = ctypes.CDLL(None, use_errno=True)

_O_PATH = 0o10000000  # which the stacks' Python was built without
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_REC, _MS_UNBINDABLE, _MS_SLAVE = 0x1000, 0x4000, 0x20000, 0x80000
_AT_FDCWD, _AT_RECURSIVE, _MOUNT_ATTR_RDONLY = -100, 0x8000, 1
_CAPABILITY_VERSION_3, _PR_SET_NO_NEW_PRIVS = 0x20080522, 38
# System calls that old C libraries have no function for. They have these numbers on x86-64 and on ARM.
_MOUNT_SETATTR, _LANDLOCK_CREATE_RULESET, _LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF = 442, 444, 445, 446
_LANDLOCK_PATH_BENEATH = 1
_WRITE_FILE, _MAKE_AND_REMOVE, _REFER, _TRUNCATE = 0x2, 0x1FF0, 0x2000, 0x4000


def enter_overlay(root: str, mounts: List[Dict[str, Any]], fork: Callable[[], int] = os.fork) -> None:
    """Build a second tree of all the files at `root`, in namespaces of this process's own, and move into it.

    The real tree stays in sight until the last step, so no mount hides the source of a later one.
    """
    _enter_namespaces(fork)
    _mount("none", "/", _MS_REC | _MS_SLAVE)
    _mount(root, root, _MS_BIND)
    _mount("none", root, _MS_UNBINDABLE)  # so that the new tree gets no copy of itself
    for mount in mounts:
        try:
            _apply(mount, root + mount["path"])
        except OSError:
            if mount["is_needed"]:
                raise
    os.chroot(root)
    os.chdir("/")
    if os.geteuid() != 0:  # a new user namespace gives every capability, which a bare run would not have
        _call("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))


def forbid_writes(abi: int, writable: List[str]) -> None:
    """By Landlock, everywhere but in these folders and files. Each version of it knows more kinds of write."""
    to_files = _WRITE_FILE | (_TRUNCATE if abi >= 3 else 0)
    to_folders = to_files | _MAKE_AND_REMOVE | (_REFER if abi >= 2 else 0)
    rules = _call("syscall", _LANDLOCK_CREATE_RULESET, struct.pack("Q", to_folders), 8, 0)
    for path in filter(os.path.exists, writable):
        place = os.open(path, _O_PATH)
        rule = struct.pack("=Qi", to_folders if os.path.isdir(path) else to_files, place)
        _call("syscall", _LANDLOCK_ADD_RULE, rules, _LANDLOCK_PATH_BENEATH, rule, 0)
        os.close(place)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", _LANDLOCK_RESTRICT_SELF, rules, 0)
    os.close(rules)


def _enter_namespaces(fork: Callable[[], int]) -> None:
    """With the same user and group as outside.

    A process may map only its own ids. Root needs all of them, or it would lose its hold on other users' files,
    and only a process that has stayed outside can give it those.
    """
    user, group, process = os.geteuid(), os.getegid(), os.getpid()
    waiting, entered = os.pipe()
    helper = fork()
    if helper == 0:
        try:
            os.close(entered)
            if os.read(waiting, 1) and user == 0:
                _map_every_id(process)
        finally:
            os._exit(0)
    try:
        _call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
        os.write(entered, b"x")
    finally:
        os.close(entered)
        os.close(waiting)
        os.waitpid(helper, 0)
    if not _read("/proc/self/uid_map"):
        _write("/proc/self/uid_map", "{0} {0} 1".format(user))
    if not _read("/proc/self/gid_map"):
        _write("/proc/self/setgroups", "deny")
        _write("/proc/self/gid_map", "{0} {0} 1".format(group))


def _map_every_id(process: int) -> None:
    for name in ("uid_map", "gid_map"):
        ranges = (line.split() for line in _read("/proc/self/" + name).splitlines())
        lines = ["{0} {0} {1}".format(first, count) for first, _, count in ranges]
        _write("/proc/{}/{}".format(process, name), "\n".join(lines))


def _apply(mount: Dict[str, Any], target: str) -> None:
    if mount["kind"] == "overlay":
        with contextlib.ExitStack() as stack:
            # Named by descriptors, since a comma or a colon in a path would end its option.
            folders = [os.open(mount[name], _O_PATH) for name in ("path", "source", "work")]
            for folder in folders:
                stack.callback(os.close, folder)
            layers = "lowerdir=/proc/self/fd/{},upperdir=/proc/self/fd/{},workdir=/proc/self/fd/{}"
            # Without `volatile`, the end of each run would wait for the whole disk to be synced.
            _mount(
                "overlay", target, 0, b"overlay", layers.format(*folders).encode() + b",userxattr,volatile"
            )
        return
    _mount(mount["source"], target, _MS_BIND | _MS_REC)
    if mount["kind"] == "read-only":
        attributes = struct.pack("4Q", _MOUNT_ATTR_RDONLY, 0, 0, 0)
        try:
            _call("syscall", _MOUNT_SETATTR, _AT_FDCWD, os.fsencode(target), _AT_RECURSIVE, attributes, 32)
        except OSError:
            mount["is_needed"] = True  # it is in place, and writable
            raise


def _mount(source: str, target: str, flags: int, kind: Any = None, options: Any = None) -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind, flags, options)


def _call(function: str, *args: Any) -> int:
    outcome = getattr(_libc, function)(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args))
    if outcome < 0:
        code = ctypes.get_errno()
        raise OSError(code, "{}: {}".format(function, os.strerror(code)))
    return int(outcome)


def _read(path: str) -> str:
    with open(path) as file:
        return file.read()


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)


if __name__ == "__main__":
    try:
        enter_overlay(**json.load(sys.stdin))
    except OSError as error:
        sys.exit(error.strerror)
