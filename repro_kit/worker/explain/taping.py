"""Turning the tape on, under a script or a built-in workload."""

from ..channel import Job
from . import opinfo
from .blocks import tape_blocks
from .imperative import Imperative
from .sites import set_libraries
from .symbols import note_symbol_sites, tape_executors
from .tape import Tape
from .updates import tape_updates


def start_taping(request: Job) -> None:
    """`request` is the host's `TapeRequest`."""
    opinfo.load(request)
    set_libraries(request["libraries"])
    tape = Tape(request["folder"], request["wanted"], request["most"], request["synchronous"])
    for install in (_tape_operators, note_symbol_sites, tape_executors, tape_blocks, tape_updates):
        with tape.guarding("a part of the run"):
            install(tape)


def _tape_operators(tape: Tape) -> None:
    Imperative(tape).install()
