"""One run of a script as it goes: what it prints, what the worker records, and where --steps ends both."""

import bisect
import math
import time
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import Any, cast

from repro_kit.core.curves import Curve, steps_in
from repro_kit.programs.dropouts import Dropouts
from repro_kit.programs.interface import STEP_MARK, Meter
from repro_kit.programs.script.denials import complaints_in
from repro_kit.programs.script.failures import child_errors
from repro_kit.programs.script.printed import Printed, first_steps
from repro_kit.programs.strays import Strays
from repro_kit.record.trace import (
    GRADIENT_NORM,
    LOSS,
    MEASURED,
    UPDATE_NORM,
    Reading,
    ReadingKind,
    Sketch,
    Trace,
)
from repro_kit.worker import protocol
from repro_kit.worker.protocol import Message

# A script may print its loss only every so often, so it gets this much past --steps to print a first one.
_GRACE_UPDATES, _GRACE_SECONDS = 200, 2.0
_MOST_VALUES = 50_000
_SHOW_EVERY = 0.25
_MOST_COMPLAINTS, _LONGEST_COMPLAINT = 200, 5000


class ScriptMeter(Meter):
    def __init__(self, limit: int | None) -> None:
        self._limit, self._printed = limit, Printed()
        self._marks: list[int] = []  # how much had been printed at each step
        self._steps = 0
        # By curve and step: the losses, or the squares of a norm.
        self._sums: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        self._tensors: dict[int, list[Sketch]] = defaultdict(list)
        self._messages: dict[type, list[Any]] = defaultdict(list)
        self._strays, self._dropouts = Strays(), Dropouts()
        self._reached_limit = math.inf
        self._shown_steps, self._next_showing = 0, 0.0
        self._open_line = ""

    def printed(self, block: bytes) -> bool:
        whole_lines, _, open_line = (self._open_line + block.decode(errors="ignore")).rpartition("\n")
        self._open_line = open_line[-_LONGEST_COMPLAINT:]
        self.complaints = [*self.complaints, *complaints_in(whole_lines)][:_MOST_COMPLAINTS]
        *marked, rest = block.split(STEP_MARK)
        for text in marked:
            self._printed.add(text)
            self._marks.append(self._printed.length)
        self._printed.add(rest)
        self.overflowed = self._printed.overflowed
        return True

    def measured(self, message: Message) -> None:
        if isinstance(message, protocol.Update):
            self._add_update(message)
        elif isinstance(message, protocol.Strayed):
            self._strays.add(message)
        elif isinstance(message, protocol.Dropout):
            self._dropouts.add(message)
        elif len(self._messages[_group_of(message)]) < _MOST_VALUES:
            self._messages[_group_of(message)].append(message)

    def _add_update(self, update: protocol.Update) -> None:
        self._steps = step = update.step
        figures = {
            LOSS: update.loss,
            GRADIENT_NORM: update.gradient_squares,
            UPDATE_NORM: update.update_squares,
        }
        for name, figure in figures.items():
            if figure is not None:
                self._sums[name][step] += figure
        if update.tensors:
            self._tensors[step] += update.tensors
        if self._limit and step > self._limit:
            self._reached_limit = min(self._reached_limit, time.monotonic())

    def has_news(self) -> bool:
        has_stepped = self._steps > self._shown_steps or math.isfinite(self._reached_limit)
        return self._printed.has_news() or (has_stepped and time.monotonic() >= self._next_showing)

    def has_begun(self) -> bool:
        return True

    def has_enough(self) -> bool:
        has_waited = time.monotonic() - self._reached_limit > _GRACE_SECONDS
        is_out_of_grace = has_waited or self._steps > (self._limit or 0) + _GRACE_UPDATES
        return self.is_past_its_limit() and (is_out_of_grace or bool(self._printed_steps()))

    def is_past_its_limit(self) -> bool:
        """A printed line may not be whole until the next one has come."""
        return self._limit is not None and (self._printed_steps() or self._steps) > self._limit

    def _printed_steps(self, length: int | None = None) -> int:
        return steps_in(self._printed.curves(length))

    def _last_step(self) -> int:
        """The last optimizer step that --steps covers."""
        if not (self._limit and self.is_past_its_limit()):
            return self._steps
        if not self._printed_steps():
            return self._limit
        limit = self._limit
        return bisect.bisect_left(self._marks, True, key=lambda length: self._printed_steps(length) >= limit)

    def curves(self) -> dict[str, Curve]:
        started, last = time.monotonic(), self._last_step()
        curves = self._printed.curves()
        if self._limit and self.is_past_its_limit():
            if self._printed_steps():
                curves = first_steps(curves, self._limit)
            else:
                curves = self._printed.curves(self._marks[last] if last < len(self._marks) else None)
        measured = {}
        for name in MEASURED:
            if sums := {step: total for step, total in self._sums[name].items() if step <= last}:
                measured[name] = _measured_curve(name, sums)
        self._shown_steps = self._steps
        self._next_showing = time.monotonic() + max(_SHOW_EVERY, 10 * (time.monotonic() - started))
        return curves | measured

    def _values(self) -> tuple[Reading, ...]:
        values = list(map(_reading, self._messages[protocol.ArrayRead]))
        if not self._steps:  # what a script with an optimizer prints decides nothing
            values += [timed for value in values if value.is_printed and (timed := value.maybe_timed())]
        return tuple(values)

    def trace(self) -> Trace:
        said = self._messages
        whole = Trace(
            self._steps,
            first_weights=tuple(each.tensor for each in said[protocol.FirstWeight]),
            tensors=tuple(tuple(self._tensors[step]) for step in range(1, max(self._tensors, default=0) + 1)),
            values=self._values(),
            error_places=tuple(each.place for each in said[protocol.ErrorSeen]),
            child_errors=tuple(child_errors(self._printed.text)[:10]),
            failed_hooks=tuple(said[protocol.HookFailed]),
            random_sources=tuple(said[protocol.RandomSource]),
            seeds=tuple(each.seed for each in said[protocol.SeedSet]),
            draws=tuple(said[protocol.Draw]),
            shuffles=tuple(said[protocol.Shuffle]),
            dropouts=self._dropouts.in_order(),
            strays=self._strays.in_order(),
            adaptations=tuple(said[protocol.Adaptation]),
            lines=dict(said[protocol.LineSeen]),
        )
        if not (self._limit and self.is_past_its_limit()):
            return whole
        if not self._steps:  # it updates its weights itself, so a line's nth value stands for its nth step
            whole = replace(whole, values=tuple(value for value in whole.values if value.nth <= self._limit))
        return whole.until(self._last_step())


def _group_of(message: Message) -> type:
    """Printed lines are kept among the arrays, in the order of the script."""
    return protocol.ArrayRead if isinstance(message, protocol.LinePrinted) else type(message)


def _reading(value: protocol.ArrayRead | protocol.LinePrinted) -> Reading:
    if isinstance(value, protocol.LinePrinted):
        return Reading.of_line(value.place, value.nth, value.step, value.text)
    identity = cast(ReadingKind, value.kind), value.place, value.nth, value.step
    return Reading(
        *identity, value.numbers, value.dtype, value.shape, value.sketch, value.largest, value.nonfinite
    )


def _measured_curve(name: str, sums: dict[int, float]) -> Curve:
    if name == LOSS:
        return Curve(tuple(sums), tuple(sums.values()), "loss", "update")
    norms = [math.sqrt(squares) for squares in sums.values()]
    if name == UPDATE_NORM:  # late in a run, it covers all the steps since the last one that was read
        spans = [now - was for was, now in pairwise([0, *sums])]
        norms = [moved / span for moved, span in zip(norms, spans, strict=True)]
    return Curve(tuple(sums), tuple(norms), "norm", "update")
