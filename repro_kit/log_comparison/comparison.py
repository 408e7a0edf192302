"""Several runs side by side, as an object, as JSON, as CSV and as terminal text."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from repro_kit.curves import to_json_number
from repro_kit.errors import KitError
from repro_kit.log_comparison.endings import with_endings, with_own_ending
from repro_kit.log_comparison.pairing import share_axes
from repro_kit.log_comparison.suggestion import suggest
from repro_kit.log_comparison.verdicts import Verdict, judge_alone, judge_pair
from repro_kit.logs.cleaning import one_safe_line
from repro_kit.logs.model import LogRun, Series
from repro_kit.shown import Shown, as_cell, listed

_MOST_LISTED = 30
_MOST_RUNS = 200
_GRAVITY = ("crashes", "diverges", "cannot-tell", "matches", None)


@dataclass(frozen=True, repr=False)
class LogComparison(Shown):
    runs: tuple[LogRun, ...]
    """With distinct names, and with the same x for the same epoch and batch."""
    against: int
    verdict: Verdict | None
    first_step: float | None
    reason: str
    worse: str | None
    settings_differences: Mapping[str, tuple[str | None, ...]]
    """Each setting that differs, with its value in each run; None where a run did not print it."""
    suggestion: str
    dropped: tuple[str, ...] = ()
    """The settings in the log that the suggestion does not carry over."""
    suggestion_notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.describe()

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: NaN and the infinities are strings."""
        return {
            "verdict": self.verdict,
            "first_step": self.first_step,
            "reason": self.reason,
            "worse": self.worse,
            "against": self.runs[self.against].name,
            "settings_differences": {name: list(each) for name, each in self.settings_differences.items()},
            "suggestion": self.suggestion,
            "dropped": list(self.dropped),
            "suggestion_notes": list(self.suggestion_notes),
            "runs": [
                {
                    "name": run.name,
                    "settings": dict(run.settings),
                    "series": [_as_json(s) for s in run.series],
                    "failure": asdict(run.failure) if run.failure else None,
                }
                for run in self.runs
            ],
        }

    def to_csv(self) -> str:
        """One row a value."""
        out = io.StringIO()
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(("run", "metric", "split", "axis", "x", "y"))
        for run in self.runs:
            for series in run.series:
                names = (as_cell(one_safe_line(name)) for name in (run.name, series.metric))
                head = (*names, series.split, series.axis)
                writer.writerows((*head, x, y) for x, y in zip(series.x, series.y, strict=True))
        return out.getvalue()

    def describe(self) -> str:
        """The settings that differ, what was read, the verdict, and what to try next."""
        verdict = f"{self.verdict}: {self.reason}" if self.verdict else self.reason
        closing = (
            verdict,
            f"Nearest run with measured noise: {self.suggestion}",
            *self._about_the_suggestion(),
        )
        return "\n".join([self._describe_runs(), *map(one_safe_line, closing)])

    def _about_the_suggestion(self) -> list[str]:
        dropped = f"Dropped, since the kit has no such setting or cannot take its value: {listed(self.dropped, 30)}."
        return [*self.suggestion_notes, *[one_safe_line(dropped)] * bool(self.dropped)]

    def _describe_runs(self) -> str:
        lines = []
        if self.settings_differences:
            lines.append(f"Settings that differ ({' | '.join(run.name for run in self.runs)}):")
            lines += _listed([_setting(name, each) for name, each in self.settings_differences.items()])
            lines.append("")
        elif sum(bool(run.settings) for run in self.runs) > 1:
            lines += ["The printed settings are the same.", ""]
        for number, run in enumerate(self.runs):
            role = ", the reference" if number == self.against and len(self.runs) > 1 else ""
            lines.append(f"Run {number + 1}{role}: {run.name}")
            ordered = sorted(run.series, key=lambda series: series.split == "eval")
            width = min(40, max((len(series.metric) for series in ordered), default=0))
            lines += [*_listed([_summary(series, width) for series in ordered] or ["no metrics"]), ""]
        return "\n".join(map(one_safe_line, lines))


def compare_runs(runs: Sequence[LogRun], against: int = 0) -> LogComparison:
    """Judge each run beside `runs[against]`. The gravest finding is the verdict."""
    if not runs:
        raise KitError("There is no run to compare. Give at least one log with metrics.")
    if len(runs) > _MOST_RUNS:
        raise KitError(
            f"Found {len(runs)} runs, and at most {_MOST_RUNS} can be compared. A run starts wherever the "
            "step goes back; if those are epochs, print the epoch on each line."
        )
    if not 0 <= against < len(runs):
        raise KitError(f"There is no run {against + 1} to compare against. Choose from 1 to {len(runs)}.")
    runs = share_axes(_with_distinct_names(runs))
    reference = runs[against]
    findings = [
        (run, with_endings(reference, run, judge_pair(reference, run)))
        for run in runs
        if run is not reference
    ]
    findings = findings or [(reference, with_own_ending(reference, judge_alone(reference)))]
    findings.sort(key=lambda entry: _GRAVITY.index(entry[1].verdict))
    other, gravest = findings[0]

    reason = " ".join(finding.reason for _, finding in findings[:5])
    if len(findings) > 5:
        reason += f" {len(findings) - 5} more runs were compared, and none has a graver verdict."
    differences = _settings_differences(runs)
    if differences and gravest.verdict != "matches":
        reason += (
            f" Their printed settings differ too, which may explain it: {', '.join([*differences][:8])}."
        )
    good, suspect = (other, reference) if gravest.worse == reference.name else (reference, other)
    suggestion = suggest(good, suspect)
    return LogComparison(
        runs=tuple(runs),
        against=against,
        verdict=gravest.verdict,
        first_step=gravest.first_step,
        reason=one_safe_line(reason),
        worse=gravest.worse,
        settings_differences=differences,
        suggestion=suggestion.command,
        dropped=suggestion.dropped,
        suggestion_notes=suggestion.notes,
    )


def _with_distinct_names(runs: Sequence[LogRun]) -> list[LogRun]:
    if len({run.name for run in runs}) == len(runs):
        return list(runs)
    return [replace(run, name=f"{run.name} #{number}") for number, run in enumerate(runs, 1)]


def _settings_differences(runs: Sequence[LogRun]) -> dict[str, tuple[str | None, ...]]:
    """A run that printed no settings at all does not make every setting differ."""
    printing = [run.settings for run in runs if run.settings]
    holders: dict[str, list[str]] = {}
    for settings in printing:
        for name, value in settings.items():
            holders.setdefault(name, []).append(value)
    changed = [name for name, values in holders.items() if len(set(values)) > 1]
    missing = [
        name for name, values in holders.items() if len(set(values)) == 1 and len(values) < len(printing)
    ]
    return {name: tuple(run.settings.get(name) for run in runs) for name in changed + missing}


def _as_json(series: Series) -> dict[str, Any]:
    return {
        "metric": series.metric,
        "split": series.split,
        "axis": series.axis,
        "summary": series.summary,
        "judged": series.judged,
        "x": list(series.x),
        "y": list(map(to_json_number, series.y)),
    }


def _setting(name: str, values: tuple[str | None, ...]) -> str:
    return f"{name}: " + " | ".join("not printed" if value is None else value[:80] for value in values)


def _summary(series: Series, width: int) -> str:
    x, y = series.x, series.y
    text = f"{series.split:5}  {series.metric:{width}}  "
    if len(y) == 1:
        text += f"{y[0]:g} at {series.axis} {x[0]:.12g}"
    else:
        text += f"{len(y)} values, {series.axis} {x[0]:.12g} to {x[-1]:.12g}: {y[0]:g} -> {y[-1]:g}"
    if broken := sum(not math.isfinite(value) for value in y):
        text += f", {broken} not finite"
    return text if series.judged else f"{text} (not judged)"


def _listed(items: list[str]) -> list[str]:
    more = [f"and {len(items) - _MOST_LISTED} more"] if len(items) > _MOST_LISTED else []
    return [f"  {item}" for item in items[:_MOST_LISTED] + more]
