"""Records to runs: where each value belongs, and where one run ends and the next begins."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from repro_kit.logs.failures import likelier_cause
from repro_kit.logs.model import Failure, LogRun, Position, Record, Split
from repro_kit.logs.names import metric_kind
from repro_kit.logs.repeats import LineKind, Stretch
from repro_kit.logs.routes import Route
from repro_kit.logs.series import build_series
from repro_kit.logs.tracks import LineShape, Track, TrackKey, is_behind, order

_T = TypeVar("_T")
_WORTH_COLUMNS = 6  # a shorter stretch is quicker line by line than column by column


@dataclass
class _Run:
    label: str = ""
    tracks: dict[TrackKey, Track] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    failure: Failure | None = None
    routes: dict[LineKind, Route] = field(default_factory=dict)


@dataclass
class _Evaluation:
    """An announced evaluation, whose lines may look just like those of training."""

    shape: LineShape | None = None
    step: float | None = None
    stride: float | None = None


def assemble(records: Iterable[Record | Stretch], name: str) -> list[LogRun]:
    assembler = _Assembler()
    for record in records:
        if isinstance(record, Stretch):
            assembler.add_stretch(record.kind, record.matches)
        else:
            assembler.add(record)
    assembler.keep_settings()
    found = []
    for run in assembler.runs:
        series = build_series(run.tracks.values())
        if series or run.failure:
            found.append((run, series))
    runs = []
    for number, (run, series) in enumerate(found, 1):
        label = run.label or f"run {number}"
        full_name = f"{name} ({label})" if len(found) > 1 else name
        runs.append(LogRun(full_name, series, run.settings, run.failure))
    return runs


def _shape(record: Record) -> LineShape:
    if record.step is not None:
        return "step"
    return "none" if record.epoch is None else "epoch"


def _moves_on(shape: LineShape, tracks: list[Track]) -> bool:
    """Whether a line says where training is. An evaluation's own batch counter does not."""
    return shape == "epoch" or (shape == "step" and not all(track.counts_own_batches for track in tracks))


def _is_surely_a_metric_line(record: Record, shape: LineShape) -> bool:
    """Prose and settings hold numbers too, but have neither a counter nor a known metric's name."""
    return shape != "none" or any(metric_kind(value.name) != "other" for value in record.values)


class _Assembler:
    """Takes the records in order, and remembers what a reader of the log would.

    A line seldom says all about itself. It may leave out its epoch, belong to an evaluation that a sentence above
    announced, or be the first of another run. So the assembler keeps where training is and what is going on, and
    with that sends each value to a track of the current run.
    """

    def __init__(self) -> None:
        self.run = _Run()
        self.runs = [self.run]
        self.labelled: dict[str, _Run] = {}
        self.pending: dict[str, str] = {}
        """Settings that wait for the next value to show which run they belong to."""
        self.opening = False
        """Those settings are of the kind that a script prints as it starts."""
        self.here: Position = (None, None)
        """Where training last said it was, for lines that do not say."""
        self.laps = 0
        """How often training's batch counter has started again with no epoch to say so."""
        self.epoch_is_heading = False
        """Epochs are numbered on lines of their own, above their values."""
        self.trained = False
        self.evaluation: _Evaluation | None = None
        self.finished = False
        self.reset_at: Position | None = None
        """Where Speedometer last emptied the metrics."""

    def add_stretch(self, kind: LineKind, matches: list[re.Match[str]]) -> None:
        """The same as `add` for each line, by a short cut where the lines only take their curves further."""
        if len(matches) >= _WORTH_COLUMNS and self._takes(kind, Route.take_all, matches):
            return
        for match in matches:
            if not self._takes(kind, Route.take_one, match):
                self._add_in_full(kind, match)

    def _takes(
        self,
        kind: LineKind,
        take: Callable[[Route, _T, Position, Position | None], Position | None],
        lines: _T,
    ) -> bool:
        """Tries the short cut, which holds only while nothing but plain training is going on."""
        route = self.run.routes.get(kind)
        if not route or self.evaluation or self.pending or self.finished or self.run.failure or self.laps:
            return False
        resets = kind.example.resets_metrics
        position = take(route, lines, self.here, None if resets else self.reset_at)
        if position and route.moves_on:
            self.here = position
        if position and resets:
            self.reset_at = position
        return position is not None

    def _add_in_full(self, kind: LineKind, match: re.Match[str]) -> None:
        record = kind.record(match)
        if not record.values:
            self.add(record)
            return
        was_evaluating = self.evaluation
        tracks = self._add_values(record)
        if not was_evaluating and not record.run and not any(track.after_reset for track in tracks):
            targets = tuple(zip(tracks, kind.values, strict=True))
            self.run.routes[kind] = Route(kind, targets, _moves_on(_shape(record), tracks))

    def add(self, record: Record) -> None:
        if record.failure:
            self._add_failure(record.failure)
        if record.finishes and self.trained:
            self.finished = True
        if record.settings:
            self.pending.update(record.settings)
            if record.opens_run:
                self.opening, self.evaluation = True, None
        if record.values:
            self._add_values(record)
            return
        if record.announces:
            # Before any training, a mention of validation is about loading its data.
            self.evaluation = _Evaluation() if record.announces == "eval" and self.trained else None
        if _shape(record) == "epoch" or (record.step is not None and self.evaluation is None):
            self.here = self._position(record)
            self.epoch_is_heading = self.epoch_is_heading or record.step is None

    def keep_settings(self) -> None:
        """The first value of each wins, since a rate that is printed again has been decayed."""
        for name, value in self.pending.items():
            self.run.settings.setdefault(name, value)
        self.pending, self.opening = {}, False

    def _add_failure(self, failure: Failure) -> None:
        repeats_settings = len(self.pending.keys() & self.run.settings.keys()) > 1
        if self.opening and self.run.tracks and repeats_settings:
            self._start_run()  # the script was started again, and failed before its first value
            self.keep_settings()
        if self.run.failure:
            self.run.failure = likelier_cause(self.run.failure, failure)
        else:
            self.run.failure = replace(failure, after_finish=self.finished)

    def _start_run(self) -> None:
        self.run, self.finished, self.laps = _Run(), False, 0
        self.runs.append(self.run)
        if not self.epoch_is_heading:
            self.here = (None, None)

    def _position(self, record: Record) -> Position:
        if record.epoch is not None:
            return record.epoch, record.step
        return self.here if record.step is None else (self.here[0], record.step)

    def _add_values(self, record: Record) -> list[Track]:
        """Gives the track that each value went to."""
        if record.run and record.run != self.run.label:
            self._switch_to(record.run)
        shape = _shape(record)
        known = self._known_track(record, shape)
        if self.evaluation and not self._is_evaluating(self.evaluation, record, shape, known):
            self.evaluation = None
        if known and not self.evaluation and not record.run and self._restarts(known, record):
            self._start_run()
        if self.pending and (known or _is_surely_a_metric_line(record, shape)):
            self.keep_settings()

        position = self._position(record)
        tracks = self._add_to_tracks(record, shape, position)
        # An error's message may quote a value, but only a run that goes on has survived the error.
        goes_on = (
            bool(known) or len(tracks[0].y) > 1 or (shape != "none" and not is_behind(position, self.here))
        )
        self._remember(record, shape, position, tracks, goes_on)
        return tracks

    def _add_to_tracks(self, record: Record, shape: LineShape, position: Position) -> list[Track]:
        default_split: Split = "eval" if self.evaluation else "train"
        follows_reset = shape == "step" and position == self.reset_at and not record.resets_metrics
        counts_own_batches = shape == "step" and not self._is_where_training_is(record, position)
        if shape == "none" and self.laps:
            position = ((position[0] or 0) + self.laps, position[1])
        tracks = []
        for value in record.values:
            split = value.split or default_split
            tag = record.tag if split == "eval" else ""
            after_reset = follows_reset and split == "train" and math.isnan(value.number)
            key = (value.name.lower(), split, shape, record.rank, tag, after_reset)
            track = self.run.tracks.get(key)
            if track is None:
                track = self.run.tracks[key] = Track(value.name, split, shape, record.rank, tag, after_reset)
            track.steps_per_epoch = max(track.steps_per_epoch, record.steps_per_epoch)
            track.counts_own_batches |= counts_own_batches and split == "eval"
            track.add(_with_laps(track, record, position), value)
            tracks.append(track)
        return tracks

    def _is_where_training_is(self, record: Record, position: Position) -> bool:
        """Whether a line's step is that of training, and not an evaluation's count of its own batches."""
        if self.evaluation:
            return position == self.here
        if any(value.split != "eval" for value in record.values):
            return True
        if record.step_is_batch:
            return position == self.here
        return self.here[1] is not None and not is_behind(position, self.here)

    def _remember(
        self, record: Record, shape: LineShape, position: Position, tracks: list[Track], goes_on: bool
    ) -> None:
        """What a line of values means for the lines after it."""
        trains = any(track.split == "train" for track in tracks)
        if goes_on:
            self.run.failure = None
        if goes_on and trains:
            self.finished = False
        if trains and not self.trained:
            self.trained = _is_surely_a_metric_line(record, shape)
        if _moves_on(shape, tracks):
            self.here = position
            self.laps = max(track.laps for track in tracks)
        if record.resets_metrics:
            self.reset_at = position
        if self.evaluation and all(value.split for value in record.values):
            self.evaluation = None  # lines that name their split need no announcement

    def _switch_to(self, label: str) -> None:
        if label not in self.labelled:
            self.labelled[label] = _Run(label)
            self.runs.append(self.labelled[label])
        self.run = self.labelled[label]

    def _known_track(self, record: Record, shape: LineShape) -> Track | None:
        """A curve that this record would extend. Evaluation curves count only where they print an epoch."""
        for value in record.values:
            split = value.split or "train"
            if value.last_digit >= 1 and metric_kind(value.name) == "other":
                continue  # a whole number under an unknown name is probably a count
            if split == "eval" and (shape != "epoch" or self.trained):
                continue
            tag = record.tag if split == "eval" else ""
            if track := self.run.tracks.get((value.name.lower(), split, shape, record.rank, tag, False)):
                return track
        return None

    def _is_evaluating(
        self, block: _Evaluation, record: Record, shape: LineShape, known: Track | None
    ) -> bool:
        """Whether a line still belongs to the announced evaluation. If so, `block` takes note of it.

        Nothing announces that training goes on. Only a line that would extend a `known` curve is in doubt, and
        its counters settle it: an evaluation counts its own batches from the start, in one shape of line.
        """
        stride = None
        if block.step is not None and record.step is not None:
            stride = record.step - block.step
        if known:
            position, last = self._position(record), known.recent[-1]
            advances = order(position) > order(last)
            if block.shape is None:  # the first line after the announcement
                is_earlier_epoch = record.epoch is not None and order(position)[0] < order(last)[0]
                if advances or is_earlier_epoch or shape == "none":
                    return False
            else:
                counts_on = shape == block.shape and stride is not None and stride > 0
                # A long evaluation may count past training's last step, but then it keeps its stride.
                keeps_stride = position[0] == last[0] and stride == block.stride
                if not counts_on or (advances and not keeps_stride):
                    return False
        block.shape, block.step, block.stride = shape, record.step, stride
        return True

    def _restarts(self, track: Track, record: Record) -> bool:
        """Whether the counters go back in a way that only a new run explains."""
        position, last = self._position(record), track.recent[-1]
        now, furthest = order(position), order(last)
        if self.opening and now <= furthest:
            return True
        if record.epoch is None and record.step is not None:
            if track.counts_on and record.step < (last[1] or 0):
                return True
            if record.step_is_batch and position[0] == track.positions[0][0]:
                return False  # batches start again each epoch, numbered or not
        if now >= furthest:
            return False
        # A worker that lags goes back a little. A new run goes back to the start, or a long way.
        return now <= order(track.positions[0]) or now < order(track.recent[0])


def _with_laps(track: Track, record: Record, position: Position) -> Position:
    """Count the passes of a batch counter that starts again with no epoch printed."""
    epoch, step = position
    if record.epoch is not None or record.step is None or not track.positions:
        return position
    last_epoch, last_step = track.positions[-1]
    _, first_step = track.positions[0]
    is_same_epoch = (epoch or 0) + track.laps == (last_epoch or 0)
    is_back_at_start = record.step < (last_step or 0) and record.step <= (first_step or 0)
    if is_same_epoch and is_back_at_start:
        track.laps += 1
    if not track.laps:
        return position
    return (epoch or 0) + track.laps, step
