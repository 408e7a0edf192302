"""Following one worker from its job to its end, and saying how it ended."""

import math
import signal
import time
from collections.abc import Callable
from concurrent.futures import Future

from repro_kit.core.curves import Curves
from repro_kit.core.events import Listener
from repro_kit.programs.interface import STEP_MARK, Meter
from repro_kit.record.ending import Ending
from repro_kit.record.messages import Heard, decode_message
from repro_kit.record.recording import Recording
from repro_kit.runs.hangs import HangWatch
from repro_kit.runs.plan import Plan
from repro_kit.runs.process import Worker
from repro_kit.runs.spare_memory import exhausts_the_machine
from repro_kit.worker.protocol import Done, JobRefused, Raised

DEFAULT_TIMEOUT = 600.0
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU)
_TAIL = 4000
_LEAST_WAIT = 10.0  # seconds for a run to show its own ending, once its good side has failed


class Supervision:
    def __init__(
        self,
        worker: Worker,
        plan: Plan,
        meter: Meter,
        known_pause: float | None,
        good_side: Future[Recording] | None = None,
        *,
        reports_its_work: bool = True,
    ) -> None:
        """`known_pause` is the good side's longest silence. With None, only the time limit ends a silence.

        `good_side` is for one that is still running, and tells that pause when it ends.
        A run that does not report its work may compute in silence for any time.
        """
        self._worker, self._plan, self._meter = worker, plan, meter
        self._known_pause, self._good_side = known_pause, good_side
        least_spin = plan.program.least_spin if reports_its_work else math.inf
        self.hangs = HangWatch(worker.pid, least_spin, on_card=plan.spec.device == "gpu")
        self.heard = Heard()
        self._open_line = self._tail = b""
        self._python_stack = ""

    def output(self) -> str:
        return self._tail.decode(errors="replace").strip()

    def details(self) -> str:
        error = self.heard.end.traceback if isinstance(self.heard.end, Raised) else ""
        parts = (error, self._python_stack, self.output())
        return "\n".join(part.strip() for part in parts if part.strip())

    def last_words(self) -> str:
        """Its exception, unless it left none or only an exit status."""
        end = self.heard.end
        return (
            end.traceback if isinstance(end, Raised) and "SystemExit" not in end.classes else self.details()
        )

    def follow(self, listener: Listener, show: Callable[[Curves], None], turns: int = 1) -> Ending:
        """`turns` multiplies the time limit."""
        limit = turns * (self._plan.spec.timeout or DEFAULT_TIMEOUT)
        deadline = time.monotonic() + limit
        while self.heard.end is None and self._worker.exit_code is None:
            listener.raise_if_stopped()
            self._read(0.05)
            self._meter.watch(self._worker.pid)
            if self._plan.spec.judges_cost and (size := exhausts_the_machine(self._worker.pid)):
                return Ending("too large", size)
            if self._meter.has_news():
                show(self._meter.curves())
                if self._meter.has_enough():
                    self._read_for(0)  # what the worker said before it printed those steps
                    return Ending("finished")
            if self._meter.overflowed:
                return Ending("refused", "it printed more than 10 MB of metrics", way_out="fewer lines")
            if self._good_side and self._good_side.done():
                deadline = min(deadline, time.monotonic() + self._after_the_good_side(self._good_side))
            if self._is_hung():
                silence = self.hangs.silence
                self._worker.ask_for_python_stack()
                self._read_for(0.3)
                return Ending("hung", silence)
            if time.monotonic() > deadline:
                return Ending("timed-out", limit)
        self.hangs.heard()  # the silence after its last line is a pause too
        return self._ending()

    def _after_the_good_side(self, ended: Future[Recording]) -> float:
        """How much longer this run is worth waiting for."""
        self._good_side, good = None, None if ended.exception() else ended.result()
        if good and (good.status == "finished" or good.ends_by_itself):
            self._known_pause = good.longest_pause
        elif not good or good.status != "timed-out":
            return max(_LEAST_WAIT, good.seconds if good else 0.0)
        return math.inf

    def _is_hung(self) -> bool:
        has_begun = self._meter.has_begun() and self.heard.stack is not None
        return has_begun and self._known_pause is not None and self.hangs.is_hung(self._known_pause)

    def _ending(self) -> Ending:
        self._read_for(self._plan.program.seconds_to_exit)
        code = self._worker.exit_code or 0
        self._worker.kill()
        self._read_for(0)
        self._meter.printed(b"\n")
        end = self.heard.end
        if isinstance(end, JobRefused):
            return Ending("refused", end.reason)
        if isinstance(end, Done) or self._meter.is_past_its_limit():
            return Ending("finished")
        if isinstance(end, Raised):
            return Ending("raised", end.summary, exception=end.classes[0])
        if code < 0:
            return Ending("killed" if -code in _FROM_OUTSIDE else "died", -code)
        if code and "Segmentation fault" in self.details():  # MXNet's handler exits 255
            return Ending("died", signal.SIGSEGV.value)
        return Ending("exited", code)

    def _read_for(self, seconds: float) -> None:
        """Until the worker has gone and its pipes are dry, or the time is up."""
        deadline = time.monotonic() + seconds
        while self._worker.exit_code is None and time.monotonic() < deadline:
            self._read(0.005)
        for _ in range(64):  # bounded, since an escaped child may print for ever
            if not self._read(0):
                break

    def _read(self, wait: float) -> bool:
        blocks = list(self._worker.read(wait))
        for source, block in blocks:
            if source == "output":
                self._tail = (self._tail + block.replace(STEP_MARK, b""))[-_TAIL:]
                if self._meter.printed(block) and self.heard.stack is not None:
                    self.hangs.heard()
            else:
                *lines, self._open_line = (self._open_line + block).split(b"\n")
                for line in lines:
                    self._take(line)
        return bool(blocks)

    def _take(self, line: bytes) -> None:
        message = decode_message(line)
        if message is None:
            self._python_stack = (self._python_stack + line.decode(errors="replace") + "\n")[:6000]
        elif not self.heard.take(message):
            self.hangs.heard()
            self._meter.measured(message)
