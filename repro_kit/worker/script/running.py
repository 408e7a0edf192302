"""Running a user's script, module or notebook as Python would, seeded and kept from changing the user's files."""

import contextlib
import importlib.util
import os
import runpy
import sys
import threading
from typing import Any, Callable, Optional

from ..channel import Channel, Job, Refused
from ..failure import note_printed_errors
from .confinement import enter_overlay, forbid_writes
from .files import Files
from .imports import hook_imports
from .outside import hook_other_programs
from .python_files import hook_python_files
from .recorder import Recorder


class _AfterImport:
    """Waits for the script's own import, since a script may set MXNET_* variables before it."""

    def __init__(self, name: str, then: Callable[[], None]) -> None:
        self._name, self._then = name, then

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[Any]:
        if name != self._name:
            return None
        sys.meta_path.remove(self)
        found: Any = importlib.util.find_spec(name)
        if found is not None:
            execute = found.loader.exec_module

            def execute_then(module: Any) -> None:
                execute(module)
                self._then()

            found.loader.exec_module = execute_then
        return found


def run(job: Job, channel: Channel) -> None:
    spec, variation = job["spec"], job["variation"]
    places = job["places"]
    files, recorder = Files(places), Recorder(channel)
    _confine(places)  # before NumPy's import, which may start threads
    os.environ.update(places["environment"])
    hook_python_files(files)  # before NumPy's import, which stores some of those functions
    hook_imports(files)
    hook_other_programs(files)
    from .nudge import hurry_the_clock
    from .prints import hook_prints
    from .seeds import seed_python

    def mxnet_imported() -> None:
        from .hooks import install_hooks

        install_hooks(job, recorder, files)

    if variation["nudge_seed"]:
        hurry_the_clock(variation["nudge_seed"])
    seed_python(recorder, spec["seed"], (variation["determinism"] or {}).get("pins_seeds", False))
    hook_prints(recorder)
    note_printed_errors(recorder.guard)
    sys.meta_path.insert(0, _AfterImport("mxnet", mxnet_imported))
    os.chdir(places["copy"] + spec["directory"])
    os.environ["PWD"] = os.getcwd()
    try:
        _start(job)
    except SystemExit as leaving:
        if leaving.code not in (None, 0):
            raise
    finally:
        if "_sqlite3" in sys.modules:
            files.note("unseen", "database")
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    mxnet = sys.modules.get("mxnet")
    if mxnet:
        with contextlib.suppress(mxnet.MXNetError):  # Python itself would never have seen that one
            mxnet.nd.waitall()  # a queued operator may still abort


def _confine(places: Job) -> None:
    try:
        if not places["copy"]:
            enter_overlay(**places["overlay"])
        elif places["landlock"]:
            forbid_writes(places["landlock"], [places["copy"], *places["shared"]])
    except OSError as error:
        way_out = "" if places["copy"] else "; set REPRO_KIT_FILES=copy to run it in a copy of the project"
        reason = "the kernel would not protect your files ({}), so the script was not run{}"
        raise Refused(reason.format(error.strerror, way_out)) from None


def _start(job: Job) -> None:
    workload, places = job["spec"]["workload"], job["places"]
    sys.argv = [workload, *places["args"]]
    if "module" in job:
        sys.path.insert(0, os.getcwd())
        runpy.run_module(job["module"], run_name="__main__", alter_sys=True)
        return
    sys.path.insert(0, places["copy"] + os.path.dirname(os.path.realpath(workload)))
    if "cells" in job:
        from .notebook import run_cells

        run_cells(job["cells"])
    else:
        sys.argv[0] = places["copy"] + workload
        runpy.run_path(sys.argv[0], run_name="__main__")
