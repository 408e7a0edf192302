"""Several runs side by side, as an object, as JSON, as CSV and as terminal text."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from repro_kit.core.curves import to_json_number
from repro_kit.core.errors import KitError
from repro_kit.core.text import Shown, as_cell, listed
from repro_kit.log_comparison.endings import with_ending
from repro_kit.log_comparison.findings import LogFinding, LogVerdict, Symptom
from repro_kit.log_comparison.pairing import share_axes
from repro_kit.log_comparison.suggestion import suggest
from repro_kit.log_comparison.verdicts import judge_alone, judge_pair
from repro_kit.log_comparison.wording import reason_for
from repro_kit.logs.cleaning import one_safe_line
from repro_kit.logs.model import LogRun, Series

SUGGESTION_TITLE = "To train the kit's small version of this model:"
_MOST_LISTED = 30
_MOST_RUNS = 200
_MOST_REASONS = 5
_MOST_SETTINGS_NAMED = 8
_GRAVITY = ("crashes", "diverges", "cannot-tell", "matches", None)


@dataclass(frozen=True, repr=False)
class LogComparison(Shown):
    runs: tuple[LogRun, ...]
    """With distinct names, and with the same x for the same epoch and batch."""
    against: int
    verdict: LogVerdict | None
    first_step: float | None
    reason: str
    worse: str | None
    settings_differences: Mapping[str, tuple[str | None, ...]]
    """Each setting that differs, with its value in each run; None where a run did not print it."""
    suggestion: str
    """A command for the built-in workload, if the logs are of its model. Otherwise empty."""
    dropped: tuple[str, ...] = ()
    """The settings in the log that the suggestion does not carry over."""
    suggestion_notes: tuple[str, ...] = ()
    symptoms: tuple[Symptom, ...] = ()
    """Where a run that is alone goes NaN, jumps or stalls."""
    findings: tuple[LogFinding, ...] = ()
    """What `reason` was made from, the gravest first. These are the kit's own, and no part of its public interface."""

    def __str__(self) -> str:
        return self.describe()

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: NaN and the infinities are strings."""
        return {
            "verdict": self.verdict,
            "first_step": self.first_step,
            "reason": self.reason,
            "worse": self.worse,
            "symptoms": [asdict(symptom) for symptom in self.symptoms],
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
        return "\n\n".join(self.paragraphs())

    def paragraphs(self) -> list[str]:
        """What was read, what to try next, and last the verdict."""
        command = [f"{SUGGESTION_TITLE} {self.suggestion}"] if self.suggestion else []
        next_step = "\n".join(map(one_safe_line, [*command, *self.notes_on_the_suggestion()]))
        verdict = f"{self.verdict}: {self.reason}" if self.verdict else self.reason
        return [self.describe_runs(), next_step, verdict]

    def notes_on_the_suggestion(self) -> list[str]:
        notes = list(self.suggestion_notes)
        if self.dropped:
            names = one_safe_line(listed(self.dropped, _MOST_LISTED))
            notes.append(f"Dropped, since the kit has no such setting or cannot take its value: {names}.")
        return notes

    def describe_runs(self) -> str:
        """The settings that differ, and what was read of each run."""
        paragraphs = []
        if self.settings_differences:
            settings = [_setting(name, each, self.runs) for name, each in self.settings_differences.items()]
            paragraphs.append(["Settings that differ:", *_indented(settings)])
        elif sum(bool(run.settings) for run in self.runs) > 1:
            paragraphs.append(["The printed settings are the same."])
        for number, run in enumerate(self.runs):
            role = ", the baseline" if number == self.against and len(self.runs) > 1 else ""
            paragraphs.append([f"Run {number + 1}{role}: {run.name}", *_series_lines(run)])
        return "\n\n".join("\n".join(map(one_safe_line, lines)) for lines in paragraphs)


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
    findings = _findings(runs, runs[against])
    gravest = findings[0]
    differences = _settings_differences(runs)
    suspect = gravest.worse or gravest.run
    suggestion = suggest(gravest.other_than(suspect), suspect)
    return LogComparison(
        runs=tuple(runs),
        against=against,
        verdict=gravest.verdict,
        first_step=gravest.first_step,
        reason=_reason(findings, list(differences)),
        worse=gravest.worse.name if gravest.worse else None,
        settings_differences=differences,
        suggestion=suggestion.command,
        dropped=suggestion.dropped,
        suggestion_notes=suggestion.notes,
        symptoms=tuple(gravest.symptoms),
        findings=tuple(findings),
    )


def _findings(runs: Sequence[LogRun], baseline: LogRun) -> list[LogFinding]:
    """The gravest first."""
    if len(runs) == 1:
        on_curves = [judge_alone(baseline)]
    else:
        on_curves = [judge_pair(baseline, run) for run in runs if run is not baseline]
    return sorted(map(with_ending, on_curves), key=lambda finding: _GRAVITY.index(finding.verdict))


def _reason(findings: list[LogFinding], differing_settings: list[str]) -> str:
    sentences = [reason_for(finding) for finding in findings[:_MOST_REASONS]]
    if unsaid := findings[_MOST_REASONS:]:
        sentences.append(f"{len(unsaid)} more runs were compared, and none has a graver verdict.")
    if differing_settings and findings[0].verdict != "matches":
        names = ", ".join(differing_settings[:_MOST_SETTINGS_NAMED])
        sentences.append(f"Their printed settings differ too, which may explain it: {names}.")
    return one_safe_line(" ".join(sentences))


def _with_distinct_names(runs: Sequence[LogRun]) -> list[LogRun]:
    if len({run.name for run in runs}) == len(runs):
        return list(runs)
    return [replace(run, name=f"{run.name} #{number}") for number, run in enumerate(runs, 1)]


def _settings_differences(runs: Sequence[LogRun]) -> dict[str, tuple[str | None, ...]]:
    """A run that printed no settings at all does not make every setting differ."""
    printing = [run.settings for run in runs if run.settings]
    values_of: dict[str, list[str]] = defaultdict(list)
    for settings in printing:
        for name, value in settings.items():
            values_of[name].append(value)
    changed, missing = [], []
    for name, values in values_of.items():
        if len(set(values)) > 1:
            changed.append(name)
        elif len(values) < len(printing):
            missing.append(name)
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


def _setting(name: str, values: tuple[str | None, ...], runs: Sequence[LogRun]) -> str:
    shown = ("not printed" if value is None else value[:80] for value in values)
    return f"{name}: " + ", ".join(f"{value} in {run.name}" for value, run in zip(shown, runs, strict=True))


def _series_lines(run: LogRun) -> list[str]:
    if not run.series:
        return _indented(["no metrics"])
    training_first = sorted(run.series, key=lambda series: series.split == "eval")
    width = min(40, max(len(series.metric) for series in run.series))
    return _indented([_summary(series, width) for series in training_first])


def _summary(series: Series, width: int) -> str:
    x, y = series.x, series.y
    text = f"{series.split:5}  {series.metric:{width}}  "
    if len(y) == 1:
        text += f"{y[0]:g}" if series.axis == "line" else f"{y[0]:g} at {series.axis} {x[0]:.12g}"
    else:
        text += f"{len(y)} values, {series.axis} {x[0]:.12g} to {x[-1]:.12g}: {y[0]:g} -> {y[-1]:g}"
    if nonfinite := sum(not math.isfinite(value) for value in y):
        text += f", {nonfinite} not finite"
    return text if series.judged else f"{text} (not judged)"


def _indented(items: list[str]) -> list[str]:
    lines = [f"  {item}" for item in items[:_MOST_LISTED]]
    if len(items) > _MOST_LISTED:
        lines.append(f"  and {len(items) - _MOST_LISTED} more")
    return lines
