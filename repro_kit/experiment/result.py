"""A judged run."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from repro_kit.compare.curve_gaps import lay_over
from repro_kit.compare.differences import Difference
from repro_kit.compare.edits.files import edited_files
from repro_kit.compare.tensor_gaps import TensorGap
from repro_kit.compare.verdict import VerdictName
from repro_kit.core.curves import Curves, main_metric, to_json_number
from repro_kit.core.errors import CANNOT_TELL
from repro_kit.core.spec import Spec, comparison_words
from repro_kit.core.text import Shown, printable
from repro_kit.programs.script.files import THE_SCRIPT
from repro_kit.record.baseline import Baseline
from repro_kit.record.recording import Recording
from repro_kit.record.trace import MEASURED

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Origin:
    """Where a baseline came from."""

    kind: Literal["stored", "made", "card", "saved", "against"]
    detail: str = ""  # its stack, or what was changed
    widened_on_card: bool = False
    remark: str = ""  # sentences on its tolerance

    def __str__(self) -> str:
        name = {
            "stored": "the stored baseline",
            "made": f"a baseline made here on {self.detail}",
            "card": f"a baseline made with {self.detail} on this card",
            "saved": f"the saved baseline ({self.detail})",
            "against": f"the same run with {self.detail}",
        }[self.kind]
        return f"{name}, with a tolerance from reruns on this card" if self.widened_on_card else name


@dataclass(frozen=True)
class FreeRuns:
    """The two sides as they trained by themselves, where the verdict is on steps from the same weights."""

    curves: Curves  # the run's
    good_side: Baseline


@dataclass(frozen=True, repr=False)
class Result(Shown):
    """The verdict on one run, with both curves."""

    spec: Spec  # as it was asked for
    verdict: VerdictName
    finding: str
    coverage: str = ""  # the scope, without what holds only on this machine
    first_step: float | None = None
    against: Mapping[str, Any] = field(default_factory=dict)
    baseline_file: str | None = None
    # These are the kit's own, and not part of its public interface. None where nothing was run.
    recording: Recording | None = None
    good_side: Baseline | None = None
    free_runs: FreeRuns | None = None
    origin: Origin | None = None  # of the baseline
    good_side_output: str = ""  # its error and last lines, where either side did not finish
    good_side_outputs: str = ""  # the folder with the files that it wrote
    differences: tuple[Difference, ...] = field(default=(), compare=False)  # ranked; they are not stored
    strays: tuple[TensorGap, ...] = field(default=(), compare=False)  # of a run in lockstep; not stored
    missing_packages: tuple[str, ...] = field(default=(), compare=False)  # that it needs to run; not stored
    # The finding and the coverage as a report has them, whichever door the run came through. Not stored.
    wording_for_anywhere: tuple[str, str] | None = field(default=None, compare=False)

    def for_anywhere(self) -> Result:
        """With flags for advice, though it may have been run from a panel."""
        if self.wording_for_anywhere is None:
            return self
        finding, coverage = self.wording_for_anywhere
        return replace(self, finding=finding, coverage=coverage, wording_for_anywhere=None)

    @property
    def reason(self) -> str:
        return f"{self.finding} {self.scope}".strip()

    @property
    def scope(self) -> str:
        folders = {
            "the run": self.recording.outputs if self.recording else "",
            "the baseline": self.good_side_outputs,
        }
        kept = [
            f"What {side} wrote is in {folder}." for side, folder in folders.items() if os.path.isdir(folder)
        ]
        if not kept:
            return self.coverage
        return " ".join([self.coverage, "The script wrote to copies of your folders.", *kept])

    @property
    def changed_files(self) -> tuple[str, ...]:
        """The user's files that differ between the two sides, by their names."""
        script = os.path.basename(self.spec.workload)
        files = edited_files(self.recording, self.good_side) if self.recording and self.good_side else ()
        return tuple(script if name == THE_SCRIPT else name for name in files)

    @property
    def curves(self) -> dict[str, list[float]]:
        return _values(self.recording.curves if self.recording else {})

    @property
    def baseline(self) -> dict[str, list[float]]:
        return _values(self.good_side.curves if self.good_side else {})

    @property
    def command(self) -> str:
        """The command line for the same run."""
        return self.command_for("run")

    @property
    def spec_on_its_device(self) -> Spec:
        """Where there was a choice, `auto` could settle otherwise for other stacks, and lose the bug."""
        had_a_card = self.recording and self.recording.machine.get("gpu", "none") != "none"
        return (
            replace(self.spec, device=self.recording.spec.device)
            if self.recording and had_a_card
            else self.spec
        )

    def command_for(self, verb: str, *extra: str) -> str:
        ran = self.recording.spec if self.recording else self.spec
        # A GluonNLP that the kit picked is left for it to pick again when the comparison is across MXNets.
        pinned = replace(
            self.spec_on_its_device,
            # Each side's requirements file may pin its own.
            mxnet=self.spec.mxnet or (None if "packages" in self.against else ran.mxnet),
            gluonnlp=self.spec.gluonnlp or (None if "mxnet" in self.against else ran.gluonnlp),
        )
        return pinned.command(verb, [*comparison_words(self.against, self.baseline_file), *extra])

    def exit_code(self, *, strict: bool = False, hunt: str | None = None) -> int:
        """`hunt` is `diverges` or `crashes`; the other failure then counts as `cannot-tell`."""
        failure = "diverges" if strict and self.verdict == "drifts" else self.verdict
        if failure in ("matches", "drifts"):
            return 0
        return 1 if failure != "cannot-tell" and hunt in (None, failure) else CANNOT_TELL

    def table(self) -> pd.DataFrame:
        """A row a step: the main metric beside the baseline's, the gap, its tolerance and the other metrics."""
        import pandas as pd

        curves = self.recording.curves if self.recording else {}
        main = main_metric(curves)
        if main is None:
            return pd.DataFrame()
        columns = {main: dict(zip(curves[main].x, curves[main].y, strict=True))}
        if self.good_side and main in self.good_side.bands:
            good, points = self.good_side.curves[main], lay_over(main, curves[main], self.good_side)
            columns["baseline"] = dict(zip(good.x, good.y, strict=True))
            columns["gap"] = {point.step: point.gap for point in points}
            columns["tolerance"] = {point.step: point.tolerance for point in points}
        # What the kit measured in a script is by update, and what the script printed need not be.
        others = [name for name in curves if name not in columns and (name in MEASURED) == (main in MEASURED)]
        columns |= {name: dict(zip(curves[name].x, curves[name].y, strict=True)) for name in others}
        return pd.DataFrame(columns).sort_index().rename_axis("step")

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        run = self.recording or Recording(self.spec, "refused", {})
        return {
            "verdict": self.verdict,
            "first_step": self.first_step,
            "reason": self.reason,
            "curves": _for_json(self.curves),
            "baseline": _for_json(self.baseline),
            "steps": {name: list(curve.x) for name, curve in run.curves.items()},
            "spec": run.spec.to_dict(),
            "stack": dict(run.stack),
            "readback": dict(run.readback),
            "details": run.details,
            "good_side_details": self.good_side_output,
            "updates": run.trace.updates if self.recording and run.spec.is_script else None,
            **({"changed_files": list(self.changed_files)} if self.changed_files else {}),
            "evened": self._was_made_deterministic(run),
            **({"free_runs": _free_runs_for_json(self.free_runs)} if self.free_runs else {}),
            **({"cost": run.cost.to_dict()} if run.cost else {}),
            "outputs": {"run": run.outputs or None, "good": self.good_side_outputs or None},
            "seconds": run.seconds,
            "memory_mb": run.memory_mb,
            "command": self.command,
        }

    def _was_made_deterministic(self, run: Recording) -> bool:
        if run.determinism or (self.good_side and self.good_side.determinism):
            return True
        # A built-in workload's only chance is its dropout.
        return bool(self.spec.dropout) and not run.spec.dropout

    def __str__(self) -> str:
        return printable(f"{self.verdict}: {self.finding}\n{self.scope}".strip())


def _free_runs_for_json(free: FreeRuns) -> dict[str, Any]:
    return {
        "curves": _for_json(_values(free.curves)),
        "baseline": _for_json(_values(free.good_side.curves)),
        "steps": {name: list(curve.x) for name, curve in free.curves.items()},
    }


def _for_json(values: Mapping[str, list[float]]) -> dict[str, list[float | str]]:
    return {name: list(map(to_json_number, y)) for name, y in values.items()}


def _values(curves: Curves) -> dict[str, list[float]]:
    return {name: list(curve.y) for name, curve in curves.items()}
