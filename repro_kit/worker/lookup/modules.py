"""Modules that a stack cannot import."""

import dis
import importlib.util
from itertools import takewhile
from typing import Iterator, List

from ..script.callers import Frame, owner
from .site import Site


def lacks_module(site: Site) -> bool:
    """The import was itself the lookup. MXNet's import of a part of itself, long after its own, is a slip."""
    if not isinstance(site.error, (ImportError, SyntaxError)):
        return False
    if isinstance(site.error, SyntaxError) and not str(site.error.filename).startswith("<"):
        return True  # a file that is written for a newer Python
    doings = zip(site.frames, site.instructions())
    is_imported_by_another = any(
        doing.startswith("IMPORT_") and owner(frame) != "mxnet" for frame, doing in doings
    )
    was_searched_for = bool(getattr(site.error, "name", None)) and not _is_asked_by_mxnet(site)
    return is_imported_by_another or was_searched_for


def _is_asked_by_mxnet(site: Site) -> bool:
    owners = [owner(frame) for frame in site.frames if owner(frame) not in ("python", "kit")]
    return owners[-1:] == ["mxnet"]


def missing_modules(error: BaseException) -> List[str]:
    """With those that the script was about to import, so that one more run can have them all."""
    if not (isinstance(error, ModuleNotFoundError) and error.name):
        return []
    frames = [frame for frame in Site(error).frames if owner(frame) == "user"]
    ahead = {name for frame in frames for name in _imports_ahead(frame)}
    missing = [name for name in sorted(ahead) if name and importlib.util.find_spec(name) is None]
    return list(dict.fromkeys([error.name.partition(".")[0], *missing]))


def _imports_ahead(frame: Frame) -> Iterator[str]:
    """Up to the first `if`, loop or `try`, under which an import may not be needed."""
    instructions = list(dis.get_instructions(frame.f_code))
    ahead = (at for at, each in enumerate(instructions) if each.offset > frame.f_lasti)
    for at in takewhile(lambda at: instructions[at].opcode not in dis.hasjrel + dis.hasjabs, ahead):
        is_absolute = instructions[at - 2].argval == 0  # the level, which is pushed before the names
        if instructions[at].opname == "IMPORT_NAME" and is_absolute:
            yield instructions[at].argval.partition(".")[0]
