"""The curves in what a script prints."""

import re
import time

from repro_kit.core.curves import Curve, Curves, Role, main_metric

_KEPT_WHOLE = 1_000_000  # past this much, only lines that look like metrics are kept
_KEPT_AT_MOST = 10_000_000
_LONGEST_LINE = 8000


class Printed:
    def __init__(self) -> None:
        self.overflowed = False
        self._open_line = b""
        self._kept = bytearray()
        self._curves: dict[str, Curve] = {}
        self._read_up_to = 0
        self._next_reading = 0.0
        self._wanted: re.Pattern[bytes] | None = None

    @property
    def length(self) -> int:
        return len(self._kept)

    @property
    def text(self) -> str:
        return self._kept.decode(errors="replace")

    def add(self, block: bytes) -> None:
        text = self._open_line + block
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        lines, self._open_line = text[:end], text[end:][-_LONGEST_LINE:]
        if len(self._kept) > _KEPT_WHOLE:
            wanted = self._wanted = self._wanted or self._metric_words()
            found = lines.splitlines(keepends=True) if wanted.search(lines.lower()) else []
            lines = b"".join(line[-_LONGEST_LINE:] for line in found if wanted.search(line.lower()))
        self.overflowed |= len(self._kept) + len(lines) > _KEPT_AT_MOST
        if not self.overflowed:
            self._kept += lines

    def _metric_words(self) -> re.Pattern[bytes]:
        judged = [name for name, curve in self.curves().items() if curve.role != "shown"]
        words = {"loss", "perplexity", "ppl", "acc", "epoch"}
        words |= {re.split(r"[\W_]+", name.lower())[-1] for name in judged}
        return re.compile("|".join(map(re.escape, words - {""})).encode())

    def has_news(self) -> bool:
        """Whether there is news, and reading it all again would take only a small share of the time."""
        return len(self._kept) > self._read_up_to and time.monotonic() >= self._next_reading

    def curves(self, length: int | None = None) -> dict[str, Curve]:
        """Of everything, or of what had been printed when `length` was this."""
        if length is not None:
            return _read_curves(self._kept[:length].decode(errors="replace"))
        if len(self._kept) > self._read_up_to:
            started = time.monotonic()
            self._curves = _read_curves(self.text)
            self._read_up_to = len(self._kept)
            self._next_reading = time.monotonic() + max(0.25, 10 * (time.monotonic() - started))
        return self._curves


def _read_curves(text: str) -> dict[str, Curve]:
    from repro_kit.logs import metric_kind, read_text

    runs = read_text(text)
    kinds = {metric_kind(series.metric) for run in runs for series in run.series if series.judged}
    has_loss = bool(kinds & {"loss", "perplexity"})
    curves = {}
    for number, run in enumerate(runs, 1):
        by_step = {_meaning(s.metric) for s in run.series if (s.split, s.axis) == ("train", "step")}
        for series in sorted(run.series, key=lambda series: series.split != "train"):
            kind = metric_kind(series.metric)
            # It adds nothing to the batch values, and releases differ in which batches Module's total covers.
            is_by_epoch = (series.split, series.axis) == ("train", "epoch")
            is_judged = series.judged and not (is_by_epoch and _meaning(series.metric) in by_step)
            role: Role = "shown"
            if is_judged and kind in ("loss", "perplexity"):
                role = "loss" if kind == "loss" else "perplexity"
            elif is_judged and kind == "other" and not has_loss and len(series.y) > 1:
                role = "loss"  # a loss under a name of the user's own
            name = series.metric + (f" (run {number})" if number > 1 else "")
            curves[f"eval {name}" if name in curves else name] = Curve(
                series.x, series.y, role, series.split, series.last_digit
            )
    return curves


def _meaning(name: str) -> tuple[str, ...]:
    from repro_kit.logs.names import metric_of, pairing_key

    return pairing_key(metric_of(name))


def named_as_in(good: Curves, curves: Curves) -> dict[str, Curve]:
    """Releases print one loss under two names: Speedometer's `Train-mse` became `mse`."""
    from repro_kit.logs.names import summary_name

    def unpaired(side: Curves, other: Curves) -> dict[object, str]:
        judged = (name for name, curve in side.items() if curve.role != "shown")
        alone = (name for name in judged if name not in other or other[name].role == "shown")
        return {(side[name].split, _meaning(name)): name for name in alone}

    theirs, names = unpaired(good, curves), dict[str, str]()
    for meaning, name in unpaired(curves, good).items():
        if meaning in theirs:
            names |= {theirs[meaning]: summary_name(theirs[meaning]), name: theirs[meaning]}
    return {names.get(name, name): curve for name, curve in curves.items()}


def first_steps(curves: dict[str, Curve], count: int) -> dict[str, Curve]:
    """The training curves up to the main metric's `count`th value."""
    main = curves[str(main_metric(curves))]
    same_split = {name: curve for name, curve in curves.items() if curve.split == main.split}
    cut = {
        name: curve.head(sum(x <= main.x[count - 1] for x in curve.x)) for name, curve in same_split.items()
    }
    return {name: curve for name, curve in cut.items() if curve.y}
