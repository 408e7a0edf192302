"""Running a user's script as `python SCRIPT ARGS` would, seeded."""

import importlib.util
import os
import random
import runpy
import sys
import threading
from typing import Any, Callable, Optional

import numpy as np

from ..channel import Channel, Job
from .files import report_file, report_opened_files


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
    spec = job["spec"]

    def mxnet_imported() -> None:
        from .hooks import install_hooks

        install_hooks(job, channel)

    os.chdir(spec["directory"])
    sys.argv = [spec["workload"]] + spec.get("args", [])
    sys.path.insert(0, os.path.dirname(os.path.realpath(spec["workload"])))
    sys.meta_path.insert(0, _AfterImport("mxnet", mxnet_imported))
    random.seed(spec["seed"])
    np.random.seed(spec["seed"])
    report_opened_files(channel)
    try:
        runpy.run_path(spec["workload"], run_name="__main__")
    except SystemExit as leaving:
        if leaving.code not in (None, 0):
            raise
    finally:
        for module in list(sys.modules.values()):
            report_file(channel, getattr(module, "__dict__", {}).get("__file__"))
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
