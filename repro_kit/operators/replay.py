"""Running generated code in a stack: trial after trial in a warm worker, or once in a new process."""

import hashlib
import os
import re
import signal
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from repro_kit.core.errors import Unsupported
from repro_kit.core.events import Listener
from repro_kit.operators.codegen import GeneratedCode
from repro_kit.operators.graph import Key, Results, Tensor, Tensors
from repro_kit.record.messages import decode_message
from repro_kit.runs.plan import Plan
from repro_kit.runs.process import Launch, Worker
from repro_kit.runs.snippets import run_snippet
from repro_kit.worker.protocol import Raised, TrialEnded

_TRIAL_SECONDS = 30
_START_SECONDS = 120
_MOST_BYTES_KEPT = 200_000  # of one answer


@dataclass(frozen=True)
class Failure:
    how: Literal["raised", "aborted", "exhausted"]  # the last is for time or memory
    exception: str = ""  # the name of its class
    message: str = ""  # one line, which opens with that name

    @property
    def is_mxnet_error(self) -> bool:
        return self.exception == "MXNetError"

    @property
    def signature(self) -> tuple[str, str]:
        """The same for one failure on inputs of other sizes."""
        return self.how, "".join(filter(str.isalpha, self.message))[:40]


ABORTED = Failure("aborted")
EXHAUSTED = Failure("exhausted")
ASSERTION_FAILED = Failure("raised", "AssertionError")


@dataclass(frozen=True)
class Replayed:
    values: Results = field(default_factory=dict)
    failure: Failure | None = None


class Probe(NamedTuple):
    """A step to add to one entry of one input."""

    leaf: str
    position: int
    step: float


class Responses(NamedTuple):
    """How the weighted sum of the outputs answers to some probes. Each array has an entry for each probe."""

    step: Tensor  # as it was really taken, after rounding
    rise: Tensor
    moved: Tensor  # the norm of the outputs that changed
    largest_output: float


class TrialRequest(msgspec.Struct, frozen=True):
    """For `worker/explain/trials.py`. It goes into request.json, and its arrays into given.npz."""

    source: str
    reads: list[str]
    probes: Sequence[Probe]
    period: int
    environment: dict[str, str]
    seconds: int = _TRIAL_SECONDS


def failure_of(trial: TrialEnded) -> Failure | None:
    code = os.waitstatus_to_exitcode(trial.status)
    if code == 0:
        return None
    if code == 1 and trial.exception:
        return Failure("raised", trial.exception, _one_line(f"{trial.exception}: {trial.text}"))
    return EXHAUSTED if -code in (signal.SIGALRM, signal.SIGKILL) else ABORTED


def _one_line(error: str) -> str:
    """From 1.7 an MXNetError opens with its C++ traceback, and before that it ends with it."""
    lines = [line for line in error.splitlines() if line.strip() and not line.startswith(" ")]
    line = lines[1] if "Traceback" in lines[0] and lines[1:] else lines[0]
    return re.sub(r"\[\d\d:\d\d:\d\d\] \S+ ", "", line)[:200]


def _checksum(request: bytes, given: Tensors) -> bytes:
    checksum = hashlib.blake2b(request)
    for name, values in given.items():
        checksum.update(f"{name} {values.dtype} {values.shape}".encode() + values.tobytes())
    return checksum.digest()


def _launch(plan: Plan, listener: Listener) -> Launch:
    stack = plan.stack(listener)
    environment = stack.environment(plan.spec.threads or 1, plan.spec.env)
    return Launch(str(stack.python), environment, (), stack.identity)


class Replayer:
    """A warm worker. `start` and `finish` are apart, so that two stacks can work at once."""

    def __init__(self, plan: Plan, folder: Path, listener: Listener) -> None:
        self.plan, self._folder, self._listener = plan, folder, listener
        self.launch = _launch(plan, listener)
        folder.mkdir()
        os.mkfifo(folder / "requests")  # a line on it says that request.json is ready
        self._requests = os.open(folder / "requests", os.O_RDWR)  # which does not wait for a reader
        self._worker = Worker(self.launch)
        self._worker.give({"kind": "trials", "folder": str(folder)})
        self._open_line = b""
        self._keys: list[Key] = []
        self._asked = b""  # the checksum of the trial that was started
        self._answers: dict[bytes, Failure | list[Tensor]] = {}  # since the checks ask for many a case again

    def close(self) -> None:
        self._worker.close()
        os.close(self._requests)

    def start(
        self, code: GeneratedCode, environment: Mapping[str, str], probes: Sequence[Probe] = ()
    ) -> None:
        self._keys = list(code.reads)
        request = TrialRequest(code.source, list(code.reads.values()), probes, code.period, dict(environment))
        encoded = msgspec.json.encode(request)
        self._asked = _checksum(encoded, code.given)
        if self._asked in self._answers:
            return
        (self._folder / "request.json").write_bytes(encoded)
        np.savez(self._folder / "given.npz", allow_pickle=False, **code.given)
        os.write(self._requests, b"\n")

    def finish(self) -> Replayed:
        answer = self._answer()
        if isinstance(answer, Failure):
            return Replayed(failure=answer)
        return Replayed(dict(zip(self._keys, answer, strict=True)))

    def probe(
        self, code: GeneratedCode, environment: Mapping[str, str], probes: Sequence[Probe]
    ) -> Responses | None:
        """None where the code fails."""
        self.start(code, environment, probes)
        answer = self._answer()
        if isinstance(answer, Failure):
            return None
        step, rise, moved, largest_output = answer
        return Responses(step, rise, moved, float(largest_output))

    def _answer(self) -> Failure | list[Tensor]:
        self._listener.raise_if_stopped()
        if self._asked in self._answers:
            return self._answers[self._asked]
        answer = failure_of(self._wait()) or self._found()
        if isinstance(answer, Failure) or sum(each.nbytes for each in answer) <= _MOST_BYTES_KEPT:
            self._answers[self._asked] = answer
        return answer

    def _found(self) -> list[Tensor]:
        with np.load(self._folder / "found.npz") as found:
            return list(found.values())

    def _wait(self) -> TrialEnded:
        deadline = time.monotonic() + _START_SECONDS + _TRIAL_SECONDS
        while time.monotonic() < deadline:
            self._listener.raise_if_stopped()
            had_ended = self._worker.exit_code is not None
            if message := self._read_channel():
                return message
            if had_ended:
                break
        raise Unsupported(f"the worker that replays cases on {self.plan.spec.stack_name} stopped answering")

    def _read_channel(self) -> TrialEnded | None:
        """There is one trial at a time, so at most one such message is waiting."""
        arrived = b"".join(block for source, block in self._worker.read(0.05) if source == "channel")
        *lines, self._open_line = (self._open_line + arrived).split(b"\n")
        return next((each for each in map(decode_message, lines) if isinstance(each, TrialEnded)), None)


def run_script(plan: Plan, script: str, folder: Path, listener: Listener) -> Failure | None:
    """As a user would run it, in a new process. None if it passes."""
    try:
        end = run_snippet(_launch(plan, listener), script, folder, _START_SECONDS, listener)
    except TimeoutError:
        return EXHAUSTED
    if isinstance(end, Raised):
        return Failure("raised", end.classes[0])
    return None if end else ABORTED
