"""A result as it travels: with the names that its files have in the report, and without what is private."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from repro_kit.core.curves import Curves
from repro_kit.core.spec import OTHER_SCRIPT, Spec
from repro_kit.core.workloads import WORKLOADS
from repro_kit.experiment.result import FreeRuns, Result
from repro_kit.inputs.datasets import DATASETS
from repro_kit.logs import metric_kind
from repro_kit.programs.script.files import is_code
from repro_kit.record.baseline import Bands, Baseline
from repro_kit.record.cost import COST_CURVES
from repro_kit.record.recording import NO_CHECKSUM, Recording
from repro_kit.record.trace import MEASURED
from repro_kit.redact.arguments import without_secret_arguments
from repro_kit.redact.known_secrets import KnownSecrets
from repro_kit.redact.names import REMOVED, is_secret
from repro_kit.redact.scrubber import Scrubber
from repro_kit.report.attachments import Attachments
from repro_kit.report.contents import BASELINE_FILE, BASELINE_TAG, each_text
from repro_kit.report.inventory import Inventory, absolute
from repro_kit.report.run_text import RunText

_EVERY_METRIC_UP_TO = 500  # steps; a longer built-in run keeps only the judged ones, to stay under 500 KB
_OTHER_CODE = "0" * 64  # in place of its checksum


def uses_saved_baseline(result: Result) -> bool:
    """One that was given as an object leaves no file name behind."""
    return bool(result.baseline_file or (result.origin and result.origin.kind == "saved"))


class Rewriter:
    def __init__(
        self,
        inventory: Inventory,
        attachments: Attachments,
        scrubber: Scrubber,
        text: RunText,
        known: KnownSecrets,
    ) -> None:
        self._inventory, self._attachments = inventory, attachments
        self._scrubber, self._text, self._flag_names = scrubber, text, known.flag_names

    def result(self, result: Result) -> Result:
        is_saved = uses_saved_baseline(result)
        return replace(
            result,
            origin=None,
            differences=(),
            strays=(),
            spec=self._spec(result.spec),
            against={
                name: BASELINE_TAG if name == "commit" else self._setting(name, value)
                for name, value in result.against.items()
            },
            finding=self._text.said(result.finding),
            coverage=self._text.typed(result.coverage),
            good_side_output=self._text.said(self._text.good_side_output.text),
            good_side_outputs="",
            baseline_file=BASELINE_FILE if is_saved else None,
            recording=result.recording and self._run(result.recording),
            good_side=result.good_side and self._good_side(result.good_side, is_saved=is_saved),
            free_runs=result.free_runs and self._free_runs(result.free_runs),
        )

    def _free_runs(self, free: FreeRuns) -> FreeRuns:
        curves = _renamed(self._curves(free.good_side.spec, free.curves), self._text.typed)
        return FreeRuns(curves, self._good_side(free.good_side, is_saved=False))

    def _run(self, run: Recording) -> Recording:
        said, plain = self._text.said, self._scrubber.text
        return replace(
            run,
            spec=self._spec(run.spec),
            curves=_renamed(self._curves(run.spec, run.curves), self._text.typed),
            stack=each_text(run.stack, plain),
            inputs=self._inputs(run.spec, run.inputs),
            ending=run.ending.with_text(said),
            details=said(self._text.details.text),
            readback=each_text(run.readback, plain),
            machine={},
            trace=run.trace.in_brief(),
            output="",
            outputs="",
        )

    def _good_side(self, good: Baseline, *, is_saved: bool) -> Baseline:
        """A saved baseline is judged against again, so a script's keeps all its curves, under their names."""
        plain = self._scrubber.text
        curves = good.curves if is_saved and good.spec.is_script else self._curves(good.spec, good.curves)
        name = plain if is_saved else self._text.typed

        def renamed_bands(bands: Bands) -> Bands:
            return _renamed({metric: band for metric, band in bands.items() if metric in curves}, name)

        good = _with_names_cleaned(good.without_text(), plain)
        kept = good.from_format_1
        return replace(
            good,
            spec=self._spec(good.spec),
            curves=_renamed(curves, name),
            stack=each_text(good.stack, plain),
            inputs=self._inputs(good.spec, good.inputs),
            noise=replace(good.noise, bands=renamed_bands(good.bands)),
            ending=good.ending.with_text(self._text.said),
            from_format_1=kept and replace(kept, seed_spread=renamed_bands(kept.seed_spread)),
        )

    def _curves(self, spec: Spec, curves: Curves) -> Curves:
        if self._text.is_guarded:  # any printed name and number is read as a metric, also a row of data
            named = {
                n: c for n, c in curves.items() if n in (*MEASURED, *COST_CURVES) or metric_kind(n) != "other"
            }
            return {
                n: c
                for n, c in named.items()
                if n in COST_CURVES or self._text.typed(n) == self._scrubber.text(n)
            }
        if not (spec.is_script or spec.judges_cost) and spec.steps and spec.steps > _EVERY_METRIC_UP_TO:
            return {name: curve for name, curve in curves.items() if curve.role != "shown"}
        return curves

    def _inputs(self, spec: Spec, inputs: Mapping[str, str]) -> dict[str, str]:
        """Without the plain hash of a file that stays behind, which could give a short password away."""
        travelling = self._attachments.hashes
        if spec.is_script:
            kept = {name: travelling[digest] for name, digest in inputs.items() if digest in travelling}
            # A replay must still see that a saved baseline was made from other code.
            on_disk = {digest for file in self._inventory.files for digest in file.hashes}
            kept |= {
                name: _OTHER_CODE
                for name, digest in inputs.items()
                if is_code(name) and digest not in {*on_disk, NO_CHECKSUM}
            }
        else:
            private = {file.name for file in self._attachments.private_files()}
            kept = {name: digest for name, digest in inputs.items() if name not in private}
        return _renamed(kept, self._scrubber.text)

    def _setting(self, name: str, value: Any) -> Any:
        if not value:
            return value
        if name == "dataset" and value not in DATASETS:
            file = self._inventory.datasets.get(absolute(value))
            return "./" + self._scrubber.name(str(file.name) if file else absolute(value).name)
        if name == OTHER_SCRIPT:
            return self._scrubber.name(self._inventory.script_name(self._inventory.specs[-1]))
        if name == "directory" and self._inventory.project:
            return self._scrubber.text(self._inventory.project.name_of(absolute(value)) or value)
        if name == "env":
            return {variable: self._setting(f"env.{variable}", text) for variable, text in value.items()}
        if name.startswith("env."):
            is_private = is_secret(name.removeprefix("env."), str(value), "login")
            return REMOVED if is_private else self._text.typed(str(value))
        if name == "args":
            return tuple(map(self._text.typed, without_secret_arguments(value, self._flag_names)))
        if isinstance(value, tuple):
            return tuple(map(self._scrubber.text, value))
        return self._scrubber.text(value) if isinstance(value, str) else value

    def _spec(self, spec: Spec) -> Spec:
        settings = {name: self._setting(name, value) for name, value in spec.settings().items()}
        settings.pop("commit", None)  # its files travel, and not its history
        if self._inventory.project is None:
            return Spec(spec.workload, **settings)
        folder = self._scrubber.name(self._inventory.project.directory)
        settings["directory"] = None if folder == "." else folder
        if spec.module:
            return Spec(f"-m {'.'.join(map(self._scrubber.name, spec.module.split('.')))}", **settings)
        script = self._scrubber.name(self._inventory.script_name(spec))
        return Spec(f"./{script}" if script in WORKLOADS else script, **settings)


def _with_names_cleaned(good: Baseline, clean: Callable[[str], str]) -> Baseline:
    """The names of its weights and of its lines' files, wherever its trace and its noise have them."""
    stored = good.to_dict()
    cleaned = Baseline.from_dict(
        stored | {part: each_text(stored.get(part), clean) for part in ("trace", "noise")}
    )
    return replace(good, trace=cleaned.trace, noise=cleaned.noise)


def _renamed(entries: Mapping[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    return {name if name in COST_CURVES else rename(name): value for name, value in entries.items()}
