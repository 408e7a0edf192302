"""Records to runs: where each value belongs, and where one run ends and the next begins."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from repro_kit.logs.model import LogRun, Position, Record, Split
from repro_kit.logs.names import metric_kind
from repro_kit.logs.tracks import LineShape, Track, build_series, order


@dataclass
class _Run:
    label: str = ""
    tracks: dict[tuple[str, Split, LineShape, str], Track] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)


@dataclass
class _Evaluation:
    """An announced evaluation, whose lines may look just like those of training."""

    shape: LineShape | None = None
    step: float | None = None
    stride: float | None = None


def assemble(records: Iterable[Record], name: str) -> list[LogRun]:
    assembler = _Assembler()
    for record in records:
        assembler.add(record)
    assembler.keep_settings()
    found = [(run, series) for run in assembler.runs if (series := build_series(run.tracks.values()))]
    if len(found) == 1:
        return [LogRun(name, found[0][1], found[0][0].settings)]
    return [
        LogRun(f"{name} ({run.label or f'run {number}'})", series, run.settings)
        for number, (run, series) in enumerate(found, 1)
    ]


def _shape(record: Record) -> LineShape:
    return "step" if record.step is not None else "epoch" if record.epoch is not None else "none"


class _Assembler:
    def __init__(self) -> None:
        self.run = _Run()
        self.runs = [self.run]
        self.labelled: dict[str, _Run] = {}
        self.pending: dict[str, str] = {}
        """Settings that wait for the next value to show which run they belong to."""
        self.opening = False
        self.here: Position = (None, None)
        """Where training last said it was, for lines that do not say."""
        self.epoch_is_heading = False
        self.trained = False
        self.evaluation: _Evaluation | None = None

    def add(self, record: Record) -> None:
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

    def _position(self, record: Record) -> Position:
        if record.epoch is not None:
            return record.epoch, record.step
        return self.here if record.step is None else (self.here[0], record.step)

    def _add_values(self, record: Record) -> None:
        if record.run and record.run != self.run.label:
            self._switch_to(record.run)
        shape = _shape(record)
        known = self._known_track(record, shape)
        if self.evaluation and not self._is_evaluating(self.evaluation, record, shape, known):
            self.evaluation = None
        default: Split = "eval" if self.evaluation else "train"
        if known and not self.evaluation and not record.run and self._restarts(known, record):
            self.run = _Run()
            self.runs.append(self.run)
            if not self.epoch_is_heading:
                self.here = (None, None)
        if self.pending and (known or shape != "none" or self._has_known_name(record)):
            self.keep_settings()

        position = self._position(record)
        trains = False
        for value in record.values:
            split = value.split or default
            key = (value.name.lower(), split, shape, record.rank)
            track = self.run.tracks.get(key)
            if track is None:
                track = self.run.tracks[key] = Track(value.name, split, shape, record.rank)
            track.steps_per_epoch = max(track.steps_per_epoch, record.steps_per_epoch)
            track.add(_with_laps(track, record, position), value)
            trains = trains or split == "train"
        if shape == "epoch" or (shape == "step" and trains):
            self.here = position
        self.trained = self.trained or (trains and (shape != "none" or self._has_known_name(record)))
        if all(value.split for value in record.values):
            self.evaluation = None  # lines that name their split need no announcement

    def _switch_to(self, label: str) -> None:
        if label not in self.labelled:
            self.labelled[label] = _Run(label)
            self.runs.append(self.labelled[label])
        self.run = self.labelled[label]

    @staticmethod
    def _has_known_name(record: Record) -> bool:
        return any(metric_kind(value.name) != "other" for value in record.values)

    def _known_track(self, record: Record, shape: LineShape) -> Track | None:
        """A curve that this record would extend. Evaluation curves count only where they print an epoch."""
        for value in record.values:
            split = value.split or "train"
            if value.last_digit >= 1 and metric_kind(value.name) == "other":
                continue
            if split == "eval" and (shape != "epoch" or self.trained):
                continue
            if track := self.run.tracks.get((value.name.lower(), split, shape, record.rank)):
                return track
        return None

    def _is_evaluating(
        self, block: _Evaluation, record: Record, shape: LineShape, known: Track | None
    ) -> bool:
        stride = None if block.step is None or record.step is None else record.step - block.step
        if known:
            position, last = self._position(record), known.recent[-1]
            advances = order(position) > order(last)
            if block.shape is None:
                went_back = record.epoch is not None and order(position)[0] < order(last)[0]
                if advances or went_back or shape == "none":
                    return False
            else:
                goes_on = shape == block.shape and stride is not None and stride > 0
                # A long evaluation may count past training's last step, but then it keeps its stride.
                if not goes_on or (advances and (position[0] != last[0] or stride != block.stride)):
                    return False
        block.shape, block.step, block.stride = shape, record.step, stride
        return True

    def _restarts(self, track: Track, record: Record) -> bool:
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
    same_epoch = (epoch or 0) + track.laps == (last_epoch or 0)
    if same_epoch and record.step < (last_step or 0) and record.step <= (track.positions[0][1] or 0):
        track.laps += 1
    return ((epoch or 0) + track.laps, step) if track.laps else position
