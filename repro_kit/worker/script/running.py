"""Running a user's script, module or notebook as Python would, seeded and kept from changing the user's files."""

import contextlib
import functools
import importlib.util
import os
import runpy
import sys
import threading
from importlib.machinery import SourceFileLoader
from typing import Any, Callable, List, Optional

from .. import usage
from ..calls import note_calls
from ..channel import Channel, Job, Refused
from ..failure import note_printed_errors
from ..forks import Imported, fork
from ..patching import apply_patch
from ..protocol import CLOCK, MXNETS_QUEUE, NEEDS_A_FRESH_PROCESS, PRINTED_LINES, SEEDS, JobRefused
from ..wrapping import Function
from .confinement import enter_overlay, forbid_writes
from .files import Files
from .imports import hook_imports
from .links import is_within
from .outside import hook_other_programs
from .pasted.adapted import hook_adapted_modules, run_cells, run_pasted
from .pasted.screens import WINDOW_FUNCTIONS, hook_windows
from .pasted.usual_names import supplied
from .python_files import hook_python_files
from .recorder import Recorder


class _AfterImport:
    """Waits for the script's own import, since a script may set MXNET_* variables before it."""

    def __init__(self, name: str, then: Callable[[], None], instead: Optional[Function] = None) -> None:
        """`instead` gets the new module, and stands in for running its code."""
        self._name, self._then, self._instead = name, then, instead
        self._is_finding = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[Any]:
        if name != self._name or self._is_finding:
            return None
        self._is_finding = True
        try:
            found: Any = importlib.util.find_spec(name)
        finally:
            self._is_finding = False
        if found is not None:
            execute = self._instead or found.loader.exec_module

            def execute_then(module: Any) -> None:
                execute(module)
                if (
                    self in sys.meta_path
                ):  # only now, since a script may look for a module before it imports it
                    sys.meta_path.remove(self)
                    self._then()

            found.loader.exec_module = execute_then
        return found


def run(job: Job, channel: Channel) -> None:
    variation, places = job["variation"], job["places"]
    recorder = Recorder(channel)
    files = Files(places, recorder.guard)
    _compile_the_hooks()
    _confine(places)  # before NumPy's import, which may start threads
    os.environ.update(places["environment"])
    # A copy of the project needs these hooks to keep a write from the original, so even a bare run has them there.
    watches_files = not variation["is_bare"] or bool(places["copy"])
    _hook_files(files, watches_files)  # before NumPy's import, which stores some of those functions
    _set_python_up(job, recorder)

    stopwatches: List[Any] = []  # one, in a run that is measured

    def mxnet_imported() -> None:
        from .hooks import install_hooks, set_mxnet_up
        from .mxnet_files import hook_mxnet_files

        set_mxnet_up(job, recorder)
        if patched == "mxnet":  # before the hooks, which then watch the patched functions
            apply_patch(job["patch"])
        if watches_files:
            with files.guarding_writes():
                hook_mxnet_files(files)
        if not variation["is_bare"]:
            install_hooks(job, recorder)
        if variation["calls"]:
            note_calls(variation["calls"], recorder.guard, places["unwatched"])
        usage.begin()
        if variation["laps"]:
            from .laps import hook_laps

            stopwatches.append(hook_laps(job, recorder))

    patched = job["patch"] and job["patch"][0]
    if patched == "gluonnlp":
        sys.meta_path.insert(0, _AfterImport(patched, lambda: apply_patch(job["patch"])))
    _do_without_a_screen(recorder)
    os.chdir(places["copy"] + places["directory"])
    os.environ["PWD"] = os.getcwd()
    sys.meta_path.insert(0, _AfterImport("mxnet", mxnet_imported, _imported_ahead(channel, files)))
    try:
        _start(job, recorder)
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
        # The script never met an error that it did not read.
        with recorder.guard(MXNETS_QUEUE), contextlib.suppress(Exception):
            mxnet.nd.waitall()  # a queued operator may still abort
    for stopwatch in stopwatches:
        stopwatch.stop()


def _imported_ahead(channel: Channel, files: Files) -> Optional[Function]:
    """In a forked worker, the script's import only brings MXNet into sight."""
    ahead, worker = Imported.ahead, os.getpid()
    if not ahead:
        return None
    ahead.hide()

    def importing(module: Any) -> None:
        with files.at_work():
            if os.getpid() == worker and not ahead.is_as_if_imported_now(module.__file__):
                channel.send(JobRefused(NEEDS_A_FRESH_PROCESS))
                os._exit(0)
            ahead.reveal()

    return importing


def _hook_files(files: Files, watches: bool) -> None:
    with files.guarding_writes():
        # An overlay cannot move every file that the real disk can, and these make up for that.
        hook_python_files(files, only=None if watches else ("rename", "replace", "link"))
    for hook in (hook_imports, hook_other_programs) if watches else ():
        with files.guard():
            hook(files)


def _set_python_up(job: Job, recorder: Recorder) -> None:
    from .nudge import hurry_the_clock
    from .prints import hook_prints
    from .seeds import hook_python_seeds, seed_python

    seed, variation = job["spec"]["seed"], job["variation"]
    with recorder.guard(SEEDS, is_a_change=True):
        seed_python(seed)
    if variation["is_bare"]:
        return
    if variation["nudge_seed"]:
        with recorder.guard(CLOCK, is_a_change=True):
            hurry_the_clock(variation["nudge_seed"])
    is_pinned = (variation["determinism"] or {}).get("pins_seeds", False)
    with recorder.guard(SEEDS, is_a_change=is_pinned):
        hook_python_seeds(recorder, seed if is_pinned else None)
    with recorder.guard(PRINTED_LINES):
        hook_prints(recorder)
        note_printed_errors(recorder.guard)


def _do_without_a_screen(recorder: Recorder) -> None:
    def hook(package: str) -> None:
        hook_windows(sys.modules[package], recorder)

    os.environ.setdefault("MPLBACKEND", "Agg")
    for package in WINDOW_FUNCTIONS:
        sys.meta_path.insert(0, _AfterImport(package, functools.partial(hook, package)))


def _compile_the_hooks() -> None:
    """Once the files are protected, Python can no longer keep what it compiles, and each run would do it again."""
    worker = os.path.dirname(os.path.dirname(__file__))
    for folder in (os.path.join(worker, part) for part in ("", "script", "script/pasted", "explain")):
        for source in (entry for entry in os.scandir(folder) if entry.name.endswith(".py")):
            compiled = importlib.util.cache_from_source(source.path)
            is_stale = not os.path.exists(compiled) or os.path.getmtime(compiled) < source.stat().st_mtime
            if is_stale and os.access(folder, os.W_OK) and not sys.dont_write_bytecode:
                SourceFileLoader(source.name, source.path).get_code(source.name)


def _confine(places: Job) -> None:
    try:
        if not places["copy"]:
            enter_overlay(**places["overlay"], fork=fork if Imported.ahead else os.fork)
        elif places["landlock"]:
            forbid_writes(places["landlock"], [places["copy"], *places["shared"]])
    except OSError as error:
        way_out = "" if places["copy"] else "; set REPRO_KIT_FILES=copy to run it in a copy of the project"
        reason = "the kernel would not protect your files ({}), so the script was not run{}"
        raise Refused(reason.format(error.strerror, way_out)) from None


def _start(job: Job, recorder: Recorder) -> None:
    places, names = job["places"], supplied(job["names"], recorder)
    workload = places["workload"]
    sys.argv = [workload, *places["args"]]
    if places["commit_tree"]:
        _import_from_the_commit(places)
    if job["adapted_modules"]:
        hook_adapted_modules(job["adapted_modules"], places["copy"], recorder)
    if "module" in job:
        sys.path.insert(0, os.getcwd())
        runpy.run_module(job["module"], names, run_name="__main__", alter_sys=True)
        return
    sys.path.insert(0, places["copy"] + os.path.dirname(os.path.realpath(workload)))
    if "cells" in job:
        run_cells(job["cells"], names, recorder)
        return
    path = sys.argv[0] = places["copy"] + workload
    if "pasted" in job:
        run_pasted(job["pasted"], path, names, recorder)
    else:
        runpy.run_path(path, names, run_name="__main__")


def _import_from_the_commit(places: Job) -> None:
    """PYTHONPATH or an editable install may name the checkout."""
    checkout, root = places["commit_tree"]
    for at, folder in enumerate(map(os.path.realpath, sys.path)):
        if is_within(folder, checkout) and not any(is_within(folder, kits) for kits in places["unwatched"]):
            sys.path[at] = places["copy"] + root + folder
