"""The source lines and the Gluon block that an operator was called from."""

import functools
import os
import re
import sys
import threading
from typing import Any, Dict, Iterator, List, NamedTuple, Sequence

import mxnet as mx

_KIT = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_BUILT_IN = _KIT + "builtin" + os.sep
_PYTHON = (os.path.dirname(os.__file__) + os.sep, "<frozen ", "<string>")
_PLUMBING = re.compile(
    r"numpy/|mxnet/(ndarray|symbol|numpy|_ctypes|_ffi|base|util|autograd|executor|gluon/block)"
)
_libraries: List[str] = []

File = NamedTuple("File", [("name", str), ("is_the_users", bool)])
_UNNAMED = File("", False)


def set_libraries(folders: Sequence[str]) -> None:
    """Those of the installed packages. Any other code is the user's own."""
    _libraries[:] = sorted((os.path.join(folder, "") for folder in folders), key=len, reverse=True)


def site() -> Dict[str, str]:
    """`line` is the innermost that computes, perhaps in a library's block. `own_line` is the user's innermost."""
    line = own_line = block = ""
    block_class = getattr(getattr(mx, "gluon", None), "Block", ())
    for frame in _frames():
        file = _file(frame.f_code.co_filename, frame.f_globals.get("__name__"))
        if not file.name and not line:
            continue
        place = "{}:{}".format(file.name, frame.f_lineno)
        line = line or place
        if file.is_the_users and not own_line:
            own_line = place
        if not block and frame.f_code.co_name.endswith(("forward", "forward_kernel")):
            owner = frame.f_locals.get("self")
            block = type(owner).__name__ if isinstance(owner, block_class) else ""
        if own_line and block:
            break
    return {"line": line, "own_line": own_line, "block": block}


def _frames() -> Iterator[Any]:
    """From the innermost. A thread that runs none of the user's code works for the line that the script is at."""
    frame: Any = sys._getframe(2)
    has_met_the_user = False
    while frame:
        has_met_the_user |= _file(frame.f_code.co_filename, frame.f_globals.get("__name__")).is_the_users
        yield frame
        frame = frame.f_back
    if not has_met_the_user and threading.current_thread() is not threading.main_thread():
        frame = sys._current_frames().get(threading.main_thread().ident or 0)
        while frame:
            yield frame
            frame = frame.f_back


@functools.lru_cache(maxsize=None)
def _file(path: str, module: object) -> File:
    """A library's file is named from its package, and any other by its own name alone."""
    if path.startswith(_KIT):
        return File(os.path.basename(path), False) if path.startswith(_BUILT_IN) else _UNNAMED
    package = str(module).partition(".")[0]
    is_installed = module != "__main__" and path.startswith(tuple(_libraries))
    if is_installed or package in ("mxnet", "gluonnlp"):
        _, found, rest = path.rpartition(os.sep + package + os.sep)
        name = package + "/" + rest if found else os.path.basename(path)
        return _UNNAMED if _PLUMBING.match(name) or path.startswith("<") else File(name, False)
    return _UNNAMED if path.startswith(_PYTHON) else File(os.path.basename(path), True)
