"""Turning the tape on, under a script or a built-in workload."""

from functools import partial

from ..channel import Job
from . import opinfo
from .blocks import tape_blocks
from .imperative import Imperative
from .sites import set_libraries
from .symbols import note_symbol_sites, tape_executors
from .symptoms import Symptoms
from .tape import Tape
from .updates import Updates
from .watch import Watch


def start_taping(request: Job) -> None:
    """`request` is the host's `TapeRequest`."""
    opinfo.load(request)
    set_libraries(request["libraries"])
    tape = Watch(request) if request["watch"] else Tape(request)
    symptoms = Symptoms(tape)
    for install in (
        Imperative(tape, symptoms).install,
        partial(note_symbol_sites, tape),
        partial(tape_executors, tape, symptoms),
        partial(tape_blocks, tape),
        Updates(tape, symptoms).install,
        symptoms.hook_reads,
    ):
        with tape.guarding("a part of the run"):
            install()
