"""One worker process and its pipes, and a spare one started while the user is still choosing."""

import contextlib
import json
import os
import selectors
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from repro_kit.core.errors import KitError
from repro_kit.io import paths


@dataclass(frozen=True)
class Launch:
    python: str
    environment: Mapping[str, str]
    import_ahead: tuple[str, ...]
    identity: str  # of the stack, so that a spare never outlives a rebuild
    pipes: tuple[int, ...] = ()  # to other workers


class Worker:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self._channel, their_channel = os.pipe()
        their_lifeline, self._lifeline = os.pipe()  # never written: its closing is the message
        arguments = [str(their_channel), str(their_lifeline), *launch.import_ahead]
        try:
            self._process = subprocess.Popen(
                [launch.python, str(paths.WORKER_DIR / "start.py"), *arguments],
                env=launch.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=(their_channel, their_lifeline, *launch.pipes),
                start_new_session=True,
            )
        except OSError as error:
            os.close(self._channel)
            os.close(self._lifeline)
            raise KitError(
                f"Cannot start {launch.python}: {error.strerror}. Is the cache on a noexec disk?"
            ) from error
        finally:
            os.close(their_channel)
            os.close(their_lifeline)
        assert self._process.stdout
        self.pid = self._process.pid
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._channel, selectors.EVENT_READ, "channel")
        self._selector.register(self._process.stdout, selectors.EVENT_READ, "output")

    def give(self, job: Mapping[str, Any]) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError), self._process.stdin as pipe:  # its end is reported later
            pipe.write(json.dumps(job).encode() + b"\n")

    def read(self, wait: float) -> Iterator[tuple[str, bytes]]:
        """What has arrived, as ("channel" or "output", bytes)."""
        for key, _ in self._selector.select(wait):
            if block := os.read(key.fd, 1 << 16):
                yield key.data, block
            else:
                self._selector.unregister(key.fileobj)

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def ask_for_python_stack(self) -> None:
        self._process.send_signal(signal.SIGUSR1)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._selector.close()
        os.close(self._channel)
        os.close(self._lifeline)
        self._process.__exit__(None, None, None)


_spare: list[Worker] = []  # at most one
_spare_lock = threading.Lock()


def start_spare(launch: Launch) -> None:
    """Most of a short run is the import of MXNet, which can happen before the job is known."""
    with _spare_lock:
        if _spare and _spare[0].launch == launch and _spare[0].exit_code is None:
            return
        while _spare:
            _spare.pop().close()
        _spare.append(Worker(launch))


def take_worker(launch: Launch) -> Worker:
    with _spare_lock:
        if _spare and _spare[0].launch == launch and _spare[0].exit_code is None:
            return _spare.pop()
    return Worker(launch)
