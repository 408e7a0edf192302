"""The door through which the user came: a terminal, Python or a panel. Commands and advice are worded for it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


class Door(NamedTuple):
    command_name: str = "repro-kit"  # what starts the kit
    has_controls: bool = False  # in place of flags


ANYWHERE = Door()  # for Python, and for what is read on another machine: JSON and reports
PANEL = Door(has_controls=True)
_DOOR = ContextVar("door", default=ANYWHERE)


def current_door() -> Door:
    return _DOOR.get()


@contextmanager
def through(door: Door) -> Iterator[None]:
    before = _DOOR.set(door)
    try:
        yield
    finally:
        _DOOR.reset(before)


def call_through(
    door: Door, work: Callable[_Arguments, _Returned], *arguments: _Arguments.args, **named: _Arguments.kwargs
) -> _Returned:
    """For work in another thread or process, which does not inherit the door."""
    with through(door):
        return work(*arguments, **named)


def thread_pool(count: int | None = None) -> ThreadPoolExecutor:
    """Its threads have the caller's door."""
    return ThreadPoolExecutor(count, initializer=_DOOR.set, initargs=(current_door(),))
