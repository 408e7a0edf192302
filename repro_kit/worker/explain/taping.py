"""Turning the tape on, under a script or a built-in workload."""

from ..channel import Job
from . import opinfo
from .blocks import tape_blocks
from .imperative import Imperative
from .symbols import note_symbol_sites, tape_executors
from .tape import Tape
from .updates import tape_updates


def start_taping(request: Job) -> None:
    """`request` is the host's `TapeRequest`."""
    opinfo.load(request)
    tape = Tape(request["folder"], request["wanted"], request["most"], request["synchronous"])
    Imperative(tape).install()
    note_symbol_sites()
    tape_executors(tape)
    tape_blocks(tape)
    tape_updates(tape)
