"""In a copy of the project, what was not copied is a link to the original, and is copied when Python changes it."""

import os
import shutil
from collections import deque
from typing import Callable

_MOST_LINKS = 40  # on one path, as in the kernel


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def copy_links_on(path: str, root: str, is_shared: Callable[[str], bool], keeps_content: bool) -> None:
    """Follow the path as the kernel would, and put a copy in place of each link that leads out of `root`."""
    reached, ahead, followed = os.sep, deque(path.split(os.sep)), 0
    while ahead and followed < _MOST_LINKS:
        entry = os.path.normpath(os.path.join(reached, ahead.popleft()))
        if not os.path.islink(entry):
            reached = entry
            continue
        target = os.readlink(entry)
        leads_out = is_within(entry, root) and os.path.isabs(target) and not is_within(target, root)
        if leads_out and not is_shared(target) and _replace_by_copy(entry, target, root, keeps_content):
            reached = entry
            continue
        followed += 1
        ahead.extendleft(reversed(target.split(os.sep)))
        if os.path.isabs(target):
            reached = os.sep


def _replace_by_copy(link: str, original: str, root: str, keeps_content: bool) -> bool:
    """The copy of a folder holds links in its turn."""
    copy = "{}.{}.partial".format(link, os.getpid())
    if os.path.isdir(original):
        entries = list(os.scandir(original))
        os.mkdir(copy)
        for entry in entries:
            target = os.readlink(entry.path) if entry.is_symlink() else entry.path
            if entry.is_symlink() and os.path.isabs(target):
                target = root + target
            os.symlink(target, os.path.join(copy, entry.name))
        os.unlink(link)
    elif os.path.isfile(original):
        shutil.copyfile(original if keeps_content else os.devnull, copy)
        shutil.copystat(original, copy)
    else:
        return False
    os.rename(copy, link)
    return True
