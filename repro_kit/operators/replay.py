"""A warm worker in one stack, which runs trial after trial."""

import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from repro_kit.errors import Unsupported
from repro_kit.events import Listener
from repro_kit.operators.codegen import GeneratedCode
from repro_kit.operators.graph import Tensors
from repro_kit.plan import Plan
from repro_kit.runs.process import Launch, Worker

ABORTED = "the process aborted"
_TRIAL_SECONDS = 30
_START_SECONDS = 120
Probe = tuple[str, int, float]  # an input, a position in it, and a step


@dataclass(frozen=True)
class Replayed:
    values: Tensors = field(default_factory=dict)  # by `phase:name`
    error: str = ""


def _launch(plan: Plan, listener: Listener) -> Launch:
    stack = plan.stack(listener)
    environment = stack.environment(plan.spec.threads or 1, plan.spec.env)
    return Launch(str(stack.python), environment, (), stack.identity)


class Replayer:
    def __init__(self, plan: Plan, folder: Path, listener: Listener) -> None:
        self.plan, self._folder, self._listener = plan, folder, listener
        self.launch = _launch(plan, listener)
        folder.mkdir()
        os.mkfifo(folder / "requests")
        self._requests = os.open(folder / "requests", os.O_RDWR)  # which does not wait for a reader
        self._worker = Worker(self.launch)
        self._worker.give({"kind": "trials", "folder": str(folder)})
        self._heard = b""

    def close(self) -> None:
        self._worker.close()
        os.close(self._requests)

    def start(
        self, trial: GeneratedCode, environment: Mapping[str, str], probes: Sequence[Probe] = ()
    ) -> None:
        """With `probes`, it measures how the weighted outputs move as each input is moved."""
        (self._folder / "error.txt").unlink(missing_ok=True)
        (self._folder / "case.py").write_text(trial.source)
        np.savez(self._folder / "given.npz", allow_pickle=False, **trial.given)
        request = {"reads": trial.reads, "probes": probes, "period": trial.period, "seconds": _TRIAL_SECONDS}
        (self._folder / "request.json").write_text(json.dumps(request | {"environment": dict(environment)}))
        os.write(self._requests, b"\n")

    def finish(self) -> Replayed:
        status = self._status()
        if status == 0:
            with np.load(self._folder / "found.npz") as found:
                return Replayed(dict(found))
        # An abort in another thread can cut the error's text short.
        if (error := self._folder / "error.txt").exists() and os.waitstatus_to_exitcode(status) == 1:
            return Replayed(error=_message(error.read_text(errors="replace")))
        is_slow = os.WIFSIGNALED(status) and os.WTERMSIG(status) in (signal.SIGALRM, signal.SIGKILL)
        return Replayed(error="it ran out of time or memory" if is_slow else ABORTED)

    def _status(self) -> int:
        deadline = time.monotonic() + _START_SECONDS + _TRIAL_SECONDS
        while time.monotonic() < deadline:
            self._listener.raise_if_stopped()
            had_ended = self._worker.exit_code is not None
            self._heard += b"".join(block for source, block in self._worker.read(0.05) if source == "channel")
            if found := re.search(rb'\{"status": (\d+), "event": "tried"\}\n', self._heard):
                self._heard = self._heard[found.end() :]
                return int(found[1])
            if had_ended:
                break
        raise Unsupported(f"the worker that replays cases on {self.plan.spec.stack_name} stopped answering")


def _message(error: str) -> str:
    """From 1.7 an MXNetError opens with its C++ traceback, and before that it ends with it."""
    lines = [line for line in error.splitlines() if line.strip() and not line.startswith(" ")]
    line = lines[-1] if "Traceback" in lines[0] else lines[0]
    return re.sub(r"\[\d\d:\d\d:\d\d\] \S+ ", "", line)[:200]


def run_script(plan: Plan, code: str, folder: Path, listener: Listener) -> str:
    """A script as a user would run it, in a new process. Returns its error, or nothing if it passed."""
    listener.raise_if_stopped()
    launch = _launch(plan, listener)
    try:
        done = subprocess.run(
            [launch.python, "-"],
            input=code,
            env=launch.environment,
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_START_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return "it hung"
    if done.returncode == 0:
        return ""
    raised = re.findall(r"(?m)^(?:[\w.]+\.)?(\w*Error)\b", done.stderr)
    return raised[-1] if raised and done.returncode == 1 else ABORTED
