"""From a result on this machine to contents that can leave it."""

import importlib.metadata
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from repro_kit import paths
from repro_kit.compare.baseline import Baseline
from repro_kit.computed import MEASURED, Computed
from repro_kit.curves import Curves
from repro_kit.experiment.outcome import OUTPUTS_SENTENCE
from repro_kit.experiment.result import Result
from repro_kit.inputs.datasets import DATASETS
from repro_kit.logs import metric_kind
from repro_kit.redact.arguments import without_secret_arguments
from repro_kit.redact.known_secrets import KnownSecrets
from repro_kit.redact.names import REMOVED, is_secret
from repro_kit.redact.scrubber import Scrubber
from repro_kit.report.attachments import Attachments
from repro_kit.report.consent import OUTPUT, Consent
from repro_kit.report.contents import BASELINE_FILE, Contents, PrintedLines, each_text
from repro_kit.report.inventory import Inventory, absolute
from repro_kit.report.run_text import RunText
from repro_kit.report.withheld import Listed, listing
from repro_kit.runs.recording import Recording
from repro_kit.spec import SETTINGS, Spec
from repro_kit.stacks.machine import describe_machine
from repro_kit.storage import as_json, validated
from repro_kit.workloads import WORKLOADS

_EVERY_METRIC_UP_TO = 500  # steps; a longer built-in run keeps only the judged ones, to stay under 500 KB
_ONLY_CODE = Consent()


class Export(NamedTuple):
    contents: Contents
    offers: dict[str, str]  # what could also travel: by name, the word for `--include`


def kit_version() -> str:
    if paths.is_installed_copy():
        return importlib.metadata.version("repro-kit")
    return str(tomllib.loads((paths.data_dir().parent / "pyproject.toml").read_text())["project"]["version"])


def export(result: Result, findings: Sequence[Mapping[str, Any]], consent: Consent = _ONLY_CODE) -> Export:
    """First the files that travel are chosen, since what stays behind must then be kept out of every text."""
    inventory = Inventory(result)
    consent.require_among(inventory.paths())
    known = _known_secrets(result, inventory)
    scrubber = Scrubber(inventory.places(), known)
    attachments = Attachments(inventory, consent, scrubber, known.holders)
    listed = list(listing(attachments.left_out, [*attachments.files, *_working_folders(inventory)]))
    listed += [Listed(scrubber.text(name), why, None, None) for name, why in inventory.never_travelling()]

    has_private_data = result.spec.is_script and bool(attachments.private_files())
    saved = inventory.baseline
    baseline_may_travel = consent.covers(saved) if saved else consent.everything
    if has_private_data and _uses_saved_baseline(result) and not baseline_may_travel:
        result = _against_its_settings(result)
        why = "it holds values from the data, so a replay trains the good side again"
        listed.append(Listed(scrubber.name(saved.name) if saved else BASELINE_FILE, why, None, saved))

    text = RunText(result, findings, attachments, scrubber, is_allowed=consent.output)
    travelling = _Rewriter(inventory, attachments, scrubber, text, known).result(result)
    run = result.recording
    contents = Contents(
        result=travelling,
        machine={**((run and run.machine) or describe_machine()), "repro-kit": kit_version()},
        files=attachments.files,
        left_out={each.name: each.why for each in listed},
        findings=list(map(text.finding, findings)),
        withheld={each.name: each.withheld for each in listed if each.withheld},
        printed=PrintedLines(
            text.details.kept + text.good_side_output.kept,
            text.details.left_out + text.good_side_output.left_out,
        ),
    )
    offers = {each.name: str(each.offer) for each in listed if each.offer}
    if text.is_guarded or (contents.printed and contents.printed.left_out):
        offers["what the script printed"] = OUTPUT
    return Export(contents, offers)


def _working_folders(inventory: Inventory) -> list[str]:
    return [f"{inventory.project.directory}/any"] if inventory.project else []


def _known_secrets(result: Result, inventory: Inventory) -> KnownSecrets:
    known = KnownSecrets()
    for file in inventory.files:
        known.add_file(file.path, file.is_code)
    for spec in (result.spec, *inventory.specs, *([result.good_side.spec] if result.good_side else [])):
        known.add_settings(spec)
    return known


def _uses_saved_baseline(result: Result) -> bool:
    """One that was given as an object leaves no file name behind."""
    return bool(result.baseline_file or (result.origin and result.origin.kind == "saved"))


def _against_its_settings(result: Result) -> Result:
    """The same comparison with no saved baseline: the good side is the run but for the baseline's settings."""
    if not (result.recording and result.good_side):
        return result
    ours, good = result.recording.spec, result.good_side
    against: dict[str, Any] = {"mxnet": good.spec.mxnet}
    for name, setting in SETTINGS.items():
        is_its_own = not setting.maths and name not in ("directory", "timeout", "env")
        if is_its_own and getattr(good.spec, name) != getattr(ours, name):
            against[name] = getattr(good.spec, name)
    our_variables, theirs = ours.env or {}, good.spec.env or {}
    for variable in {**our_variables, **theirs}:
        if our_variables.get(variable) != theirs.get(variable):
            against[f"env.{variable}"] = theirs.get(variable)
    return replace(
        result,
        spec=result.spec.changed(ours.maths() | result.spec.maths()),
        against=against,
        baseline_file=None,
        origin=None,
        good_side=replace(good, computed=good.computed and good.computed.in_brief(), noise={}),
    )


class _Rewriter:
    """Gives a result the names that its files have in the report, and takes out what is private."""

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
        is_saved = _uses_saved_baseline(result)
        return replace(
            result,
            origin=None,
            spec=self._spec(result.spec),
            against={name: self._setting(name, value) for name, value in result.against.items()},
            finding=self._text.said(result.finding),
            scope=self._text.typed(result.scope.partition(OUTPUTS_SENTENCE)[0].strip()),
            good_side_output=self._text.said(self._text.good_side_output.text),
            good_side_outputs="",
            baseline_file=BASELINE_FILE if is_saved else None,
            recording=result.recording and self._run(result.recording),
            good_side=result.good_side and self._good_side(result.good_side, is_saved=is_saved),
        )

    def _run(self, run: Recording) -> Recording:
        said, plain = self._text.said, self._scrubber.text
        return replace(
            run,
            spec=self._spec(run.spec),
            curves=_renamed(self._curves(run.spec, run.curves), self._text.typed),
            stack=each_text(run.stack, plain),
            inputs=self._inputs(run.spec, run.inputs),
            problem=said(run.problem),
            details=said(self._text.details.text),
            readback=each_text(run.readback, plain),
            machine={},
            tensors=[],
            computed=run.computed and run.computed.in_brief(),
            failure=said(run.failure),
            output="",
            outputs="",
        )

    def _good_side(self, good: Baseline, *, is_saved: bool) -> Baseline:
        """A saved baseline is judged against again, so a script's keeps all its curves, under their names."""
        plain = self._scrubber.text
        curves = good.curves if is_saved and good.spec.is_script else self._curves(good.spec, good.curves)
        name = plain if is_saved else self._text.typed
        return replace(
            good,
            spec=self._spec(good.spec),
            curves=_renamed(curves, name),
            stack=each_text(good.stack, plain),
            inputs=self._inputs(good.spec, good.inputs),
            bands=_renamed({n: band for n, band in good.bands.items() if n in curves}, name),
            seed_spread=_renamed({n: band for n, band in good.seed_spread.items() if n in curves}, name),
            computed=good.computed and validated(each_text(as_json(good.computed), plain), Computed),
            noise=_renamed(good.noise, plain),
            failure=self._text.said(good.failure),
        )

    def _curves(self, spec: Spec, curves: Curves) -> Curves:
        if self._text.is_guarded:  # any printed name and number is read as a metric, also a row of data
            named = {n: c for n, c in curves.items() if n in MEASURED or metric_kind(n) != "other"}
            return {n: c for n, c in named.items() if self._text.typed(n) == self._scrubber.text(n)}
        if not spec.is_script and spec.steps and spec.steps > _EVERY_METRIC_UP_TO:
            return {name: curve for name, curve in curves.items() if curve.role != "shown"}
        return curves

    def _inputs(self, spec: Spec, inputs: Mapping[str, str]) -> dict[str, str]:
        """Without the plain hash of a file that stays behind, which could give a short password away."""
        travelling = self._attachments.hashes
        if spec.is_script:
            kept = {name: travelling[digest] for name, digest in inputs.items() if digest in travelling}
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
        if self._inventory.project is None:
            return Spec(spec.workload, **settings)
        folder = self._scrubber.name(self._inventory.project.directory)
        settings["directory"] = None if folder == "." else folder
        if spec.module:
            return Spec(f"-m {'.'.join(map(self._scrubber.name, spec.module.split('.')))}", **settings)
        script = self._scrubber.name(self._inventory.script_name())
        return Spec(f"./{script}" if script in WORKLOADS else script, **settings)


def _renamed(entries: Mapping[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    return {rename(name): value for name, value in entries.items()}
