"""The public functions. Those that take long show their progress when called in a notebook."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from repro_kit import exercises, logs, report
from repro_kit.core.errors import KitError as KitError
from repro_kit.core.events import Listener as Listener
from repro_kit.core.spec import Spec as Spec
from repro_kit.core.spec import as_spec, read_changes
from repro_kit.exercises import Feedback as Feedback
from repro_kit.experiment import saving
from repro_kit.experiment.comparison import run_experiment
from repro_kit.experiment.result import Result as Result
from repro_kit.gallery.cases import Case as Case
from repro_kit.gallery.cases import cases as cases
from repro_kit.gallery.mysteries import Mystery as Mystery
from repro_kit.gallery.mysteries import mystery as mystery
from repro_kit.investigate.bisect.result import Bisection as Bisection
from repro_kit.investigate.bisect.search import bisect as _bisect
from repro_kit.investigate.explain.result import Explanation as Explanation
from repro_kit.investigate.explain.search import explain as _explain
from repro_kit.investigate.locate.result import Location as Location
from repro_kit.investigate.locate.search import locate as _locate
from repro_kit.investigate.minimize.result import Minimized as Minimized
from repro_kit.investigate.minimize.search import minimize as _minimize
from repro_kit.investigate.sweep.result import Sweep as Sweep
from repro_kit.investigate.sweep.search import sweep as _sweep
from repro_kit.log_comparison.comparison import LogComparison as LogComparison
from repro_kit.log_comparison.comparison import compare_runs
from repro_kit.record.baseline import Baseline as Baseline
from repro_kit.report import Replay as Replay
from repro_kit.report import Report as Report
from repro_kit.report import write_report as write_report
from repro_kit.report.discovery import report_with
from repro_kit.ui.formatter import show_results_in_notebooks
from repro_kit.ui.kernel import progress_line

if TYPE_CHECKING:
    from repro_kit.ui.logs_panel import LogsPanel
    from repro_kit.ui.replay_panel import ReplayPanel
    from repro_kit.ui.run_panel import RunPanel
    from repro_kit.ui.search_panel import SearchPanel

show_results_in_notebooks()

_P = ParamSpec("_P")
_R = TypeVar("_R")
_Against = Mapping[str, Any] | str | None


def _showing_progress(verb: Callable[_P, _R]) -> Callable[_P, _R]:
    @functools.wraps(verb)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if kwargs.get("listener"):
            return verb(*args, **kwargs)
        with progress_line() as kwargs["listener"]:
            return verb(*args, **kwargs)

    return call


@_showing_progress
def run(
    workload: str | Spec,
    *,
    against: _Against = None,
    baseline: str | Path | Baseline | None = None,
    listener: Listener | None = None,
    **settings: Any,
) -> Result:
    """Train, and judge the curve.

    `settings` are the fields of `Spec`. The baseline is the stored one, or the same spec but for
    `against` (such as "mxnet=1.4.1"), or a `baseline` from `save_baseline`.
    """
    saved = os.fspath(baseline) if isinstance(baseline, Path) else baseline
    return run_experiment(as_spec(workload, settings), listener or Listener(), read_changes(against), saved)


@_showing_progress
def save_baseline(
    workload: str | Spec, out: str | Path, *, listener: Listener | None = None, **settings: Any
) -> Baseline:
    """Train, measure the noise, and write both to `out`, for `run(..., baseline=out)`."""
    return saving.save_baseline(as_spec(workload, settings), Path(out), listener or Listener())


bisect = _showing_progress(_bisect)
minimize = _showing_progress(_minimize)
locate = _showing_progress(_locate)
explain = _showing_progress(_explain)
sweep = _showing_progress(_sweep)
replay = _showing_progress(report.replay)
check_exercise = _showing_progress(exercises.check_exercise)


def compare_logs(*sources: str | Path, against: int = 1) -> LogComparison:
    """Read printed logs, and compare each run with run `against`, counting from 1.

    A source is a file's path or a log's text.
    """
    runs = []
    for number, source in enumerate(sources, 1):
        if isinstance(source, Path) or os.path.isfile(source) or len(source.split()) == 1:
            runs += logs.read_file(source)
        else:
            runs += logs.require_runs(source, f"log {number}")
    return compare_runs(runs, against - 1)


def run_panel(
    workload: str | Spec | None = None,
    *,
    against: _Against = None,
    baseline: str | None = None,
    **settings: Any,
) -> RunPanel:
    """In a notebook: show widgets that start from these settings, and train once with them.

    With no workload it shows a box to paste a script into, and trains nothing yet.
    """
    from repro_kit.ui.run_panel import RunPanel

    spec = as_spec(workload or "snippet.py", settings)
    return RunPanel(spec, read_changes(against), baseline, opens_empty=not workload)


def search_panel(
    verb: str, workload: str | Spec, *, against: _Against = None, baseline: str | None = None, **settings: Any
) -> SearchPanel:
    """In a notebook: show widgets for "bisect", "minimize", "locate", "explain" or "sweep".

    It searches when its button is pressed, or at once where there is no browser.
    `settings` also takes that verb's own arguments: `good`, `bad`, `among`, `repo` and `build`, or
    `over` and `scheduler`.
    """
    from repro_kit.ui.search_panel import SearchPanel

    return SearchPanel(verb, workload, read_changes(against), baseline, settings)


def logs_panel(first: str = "", second: str = "") -> LogsPanel:
    """In a notebook: show two boxes to paste or upload logs into."""
    from repro_kit.ui.logs_panel import LogsPanel

    return LogsPanel(first, second)


def mystery_panel(puzzle: Mystery) -> None:
    """In a notebook: show a mystery's question, and widgets that check an answer."""
    from repro_kit.ui.mystery_panel import MysteryPanel

    MysteryPanel(puzzle)


def replay_panel(path: str | Path | None = None, *, fingerprint: str | None = None) -> ReplayPanel:
    """In a notebook: show a report, or a button to upload one, and replay it when asked.

    A report's own cell gives `fingerprint`, which finds its file in this folder under any name.
    """
    from repro_kit.ui.replay_panel import ReplayPanel

    found = report_with(fingerprint) if fingerprint else None
    return ReplayPanel(os.fspath(path or (os.path.relpath(found) if found else "")))
