"""From a result on this machine to contents that can leave it."""

import importlib.metadata
import os
import posixpath
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from repro_kit import paths
from repro_kit.computed import Computed
from repro_kit.curves import Curves
from repro_kit.experiment.outcome import OUTPUTS_SENTENCE
from repro_kit.experiment.result import Result
from repro_kit.inputs.datasets import DATASETS, local_inputs
from repro_kit.paths import portable_path
from repro_kit.programs import program_of
from repro_kit.programs.script.files import SCRIPT, files_named, hashes_of
from repro_kit.programs.script.source import main_file, own_modules
from repro_kit.redact.known_secrets import KnownSecrets
from repro_kit.redact.names import REMOVED, is_secret, without_secret_arguments
from repro_kit.redact.scrubber import Scrubber
from repro_kit.report.attachments import Attachments
from repro_kit.report.contents import BASELINE_FILE, Contents, each_text
from repro_kit.report.project import Project
from repro_kit.spec import Spec
from repro_kit.stacks import catalog
from repro_kit.stacks.machine import describe_machine
from repro_kit.storage import as_json, validated
from repro_kit.workloads import WORKLOADS

_EVERY_METRIC_UP_TO = 500  # steps; a longer built-in run keeps only the judged ones, to stay under 500 KB
Side = tuple[Spec, Mapping[str, str]]  # with the hashes of what it read


def kit_version() -> str:
    if paths.is_installed_copy():
        return importlib.metadata.version("repro-kit")
    return str(tomllib.loads((paths.data_dir().parent / "pyproject.toml").read_text())["project"]["version"])


def export(result: Result, findings: Sequence[Mapping[str, Any]]) -> Contents:
    packer = _Packer(result)
    run, good, text = result.recording, result.good_side, packer.scrubber.text
    output = packer.scrubber.output
    # One that was given as an object leaves no file name behind.
    uses_saved_baseline = result.baseline_file or (result.origin and result.origin.kind == "saved")
    travelling = replace(
        result,
        origin=None,
        spec=packer.spec(result.spec),
        against={name: packer.setting(name, value) for name, value in result.against.items()},
        finding=output(result.finding),
        scope=text(result.scope.partition(OUTPUTS_SENTENCE)[0].strip()),
        good_side_output=output(result.good_side_output),
        good_side_outputs="",
        baseline_file=BASELINE_FILE if uses_saved_baseline else None,
        recording=run
        and replace(
            run,
            **packer.side(run.spec, run.curves, run.stack, run.inputs),
            problem=output(run.problem),
            details=output(run.details),
            readback=each_text(run.readback, text),
            machine={},
            tensors=[],
            failure=output(run.failure),
            outputs="",
        ),
        good_side=good
        and replace(
            good,
            **packer.side(good.spec, good.curves, good.stack, good.inputs),
            bands={text(name): band for name, band in good.bands.items()},
            seed_spread={text(name): band for name, band in good.seed_spread.items()},
            computed=good.computed and validated(each_text(as_json(good.computed), text), Computed),
            noise={text(key): moved for key, moved in good.noise.items()},
        ),
    )
    return Contents(
        travelling,
        {**((run and run.machine) or describe_machine()), "repro-kit": kit_version()},
        packer.attachments.files,
        packer.attachments.reasons(),
        [each_text(finding, output) for finding in findings],
    )


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def _sides(result: Result) -> Iterator[Side]:
    run, good = result.recording, result.good_side
    yield (run.spec, run.inputs) if run else (result.spec, {})
    if result.against:
        yield (good.spec, good.inputs) if good else (result.spec.changed(result.against), {})


class _Packer:
    """Collects the files, then gives specs and records the names that those have in the report."""

    def __init__(self, result: Result) -> None:
        sides = list(_sides(result))
        own = sides[0][0]
        main, folder = main_file(own) if own.is_script else None, _absolute(own.directory or ".")
        self._script = _absolute(str(main)) if main else None
        self._project = Project.around(self._script or folder / "any", folder) if own.is_script else None
        self._datasets: dict[Path, str] = {}
        for path in (_absolute(s.dataset) for s, _ in sides if s.dataset and s.dataset not in DATASETS):
            name = path.name.lstrip(".")
            self._datasets.setdefault(path, f"against/{name}" if name in self._datasets.values() else name)
        places = {str(path): f"./{name}" for path, name in self._datasets.items()}
        for spec, _ in sides:
            builds = (getattr(spec, axis) for axis in catalog.REPOSITORIES)
            places |= {path: portable_path(path) for path in builds if path and os.path.isabs(path)}
        places |= {str(_absolute(result.baseline_file)): BASELINE_FILE} if result.baseline_file else {}
        read = self._files_read(sides) if self._project else {}
        known = KnownSecrets()
        for spec in (
            result.spec,
            *(s for s, _ in sides),
            *([result.good_side.spec] if result.good_side else []),
        ):
            known.add_settings(spec)
        for path in read:
            known.add_file(path, is_code=path == self._script or path.suffix == ".py")
        self.scrubber = Scrubber(places | (self._project.places() if self._project else {}), known)
        self.attachments = Attachments(self.scrubber)
        if self._project:
            self._add_project(self._script, self._project, read)
        for spec, inputs in sides:
            self._add_named_by(spec, inputs)

    def _add_named_by(self, spec: Spec, inputs: Mapping[str, str]) -> None:
        if spec.dataset and spec.dataset not in DATASETS:
            path = _absolute(spec.dataset)
            self.attachments.add(path, self._datasets[path], "dataset", list(inputs.values()))
        for axis in catalog.REPOSITORIES:
            if (build := getattr(spec, axis)) and catalog.is_own_build(build, axis):
                self.attachments.leave_out(build, f"an own build of {catalog.title(axis)} cannot travel")
        if weights := local_inputs(spec.settings()).get("weights"):
            self.attachments.leave_out(weights, "a folder of weights cannot travel")
        for package in spec.packages or ():
            if (os.sep in package or package.endswith(".whl")) and os.path.exists(package):
                self.attachments.leave_out(package, "a local package cannot travel")

    def _files_read(self, sides: Sequence[Side]) -> dict[Path, list[str]]:
        """Each with the hashes that the runs saw."""
        script = self._script
        read: dict[Path, list[str]] = {file: [] for file in (script, *own_modules(sides[0][0])) if file}
        for spec, inputs in sides:
            folder = _absolute(spec.directory or ".")
            if not inputs and script and script.is_file():  # nothing ran, so only its source names its files
                located = program_of(spec).anchored(spec)
                inputs = hashes_of(located, files_named(located))
            for name, digest in inputs.items():
                path = script if script and name == SCRIPT else _absolute(str(folder / name))
                read.setdefault(path, []).append(digest)
        return read

    def _add_project(self, script: Path | None, project: Project, read: Mapping[Path, list[str]]) -> None:
        names = {path: project.name_of(path) for path in read} | (
            {script: self._script_name()} if script else {}
        )
        modules = [name.removesuffix(".py") for name in names.values() if name and name.endswith(".py")]
        self.attachments.renamed_modules = {
            part for name in modules for part in name.split("/") if self.scrubber.name(part) != part
        }

        def code_then_small(path: Path) -> tuple[bool, bool, int]:
            return path != script, path.suffix != ".py", path.stat().st_size if path.is_file() else 0

        for path in sorted(read, key=code_then_small):
            role = "script" if path == script else "module" if path.suffix == ".py" else "data"
            if inside := names[path]:
                self.attachments.add(path, inside, role, read[path])
            else:
                self.attachments.leave_out(str(path), "it is outside the script's project")

    def _script_name(self) -> str:
        assert self._script and self._project
        root, name = next((r, n) for r, n in self._project.roots.items() if self._script.is_relative_to(r))
        return posixpath.normpath(posixpath.join(name, self._script.relative_to(root).as_posix()))

    def setting(self, name: str, value: Any) -> Any:
        if name == "dataset" and value and value not in DATASETS:
            path = _absolute(value)
            return "./" + self.scrubber.name(self._datasets.get(path, path.name))
        if name == "directory" and value and self._project:
            return self.scrubber.text(self._project.name_of(_absolute(value)) or value)
        if name == "env" and value:
            return {variable: self.setting(f"env.{variable}", text) for variable, text in value.items()}
        if name.startswith("env.") and value is not None and is_secret(name[4:], str(value), "login"):
            return REMOVED
        if name == "args" and value:
            return tuple(map(self.scrubber.text, without_secret_arguments(value)))
        if isinstance(value, tuple):
            return tuple(map(self.scrubber.text, value))
        return self.scrubber.text(value) if isinstance(value, str) else value

    def spec(self, spec: Spec) -> Spec:
        settings = {name: self.setting(name, value) for name, value in spec.settings().items()}
        if self._project is None:
            return Spec(spec.workload, **settings)
        folder = self.scrubber.name(self._project.directory)
        settings["directory"] = None if folder == "." else folder
        if spec.module:
            return Spec(f"-m {'.'.join(map(self.scrubber.name, spec.module.split('.')))}", **settings)
        script = self.scrubber.name(self._script_name())
        return Spec(f"./{script}" if script in WORKLOADS else script, **settings)

    def side(self, spec: Spec, curves: Curves, stack: Mapping[str, Any], inputs: Mapping[str, str]) -> Any:
        text, travelling = self.scrubber.text, self.attachments.hashes
        if spec.is_script:  # the hash of a file that was left out could give a short password away
            inputs = {name: travelling[digest] for name, digest in inputs.items() if digest in travelling}
        elif spec.steps and spec.steps > _EVERY_METRIC_UP_TO:
            curves = {name: curve for name, curve in curves.items() if curve.role != "shown"}
        return {
            "spec": self.spec(spec),
            "curves": {text(name): curve for name, curve in curves.items()},
            "stack": each_text(stack, text),
            "inputs": {text(name): digest for name, digest in inputs.items()},
        }
