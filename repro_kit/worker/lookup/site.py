"""Where an error was raised."""

import dis
import traceback
from typing import List, Optional

from ..script.callers import Frame, owner

STACK_LIBRARIES = ("mxnet", "gluonnlp")


class Site:
    def __init__(self, error: BaseException) -> None:
        self.error, self.text = error, str(error)
        steps = list(traceback.walk_tb(error.__traceback__))
        self.frames: List[Frame] = [frame for frame, _ in steps]
        self.frame, self.line = steps[-1]
        # A hook only passes a call on.
        self.asker = next((frame for frame in self.frames[::-1] if owner(frame) != "kit"), self.frame)

    @property
    def is_in_mxnet(self) -> bool:
        return owner(self.asker) == "mxnet"

    def instructions(self) -> List[str]:
        """What each frame was doing, such as IMPORT_NAME."""
        names, step = [], self.error.__traceback__
        while step:
            names.append(dis.opname[step.tb_frame.f_code.co_code[step.tb_lasti]])
            step = step.tb_next
        return names


def reworded(error: BaseException) -> Optional[BaseException]:
    """The error that was caught, where this one is only its handler's `raise` or `sys.exit`."""
    caught = error.__context__
    if not (caught and caught.__traceback__ and error.__traceback__) or isinstance(error, AssertionError):
        return None
    site = Site(error)
    is_deliberate = isinstance(error, SystemExit) or site.instructions()[-1] == "RAISE_VARARGS"
    return caught if is_deliberate and caught.__traceback__.tb_frame is site.frame else None


def library_of(thing: object) -> str:
    """Of a class or a function."""
    return str(getattr(thing, "__module__", "")).partition(".")[0]


def all_classes() -> List[type]:
    found, waiting = {}, [object]
    while waiting:
        kind = waiting.pop()
        if id(kind) not in found:
            found[id(kind)] = kind
            waiting += type.__subclasses__(kind)
    return list(found.values())
