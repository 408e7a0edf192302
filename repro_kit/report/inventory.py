"""The user's files that a result depends on, and what each would be called in a report."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from repro_kit.core.spec import Spec
from repro_kit.experiment.result import Result
from repro_kit.inputs.datasets import DATASETS, local_inputs
from repro_kit.io import paths
from repro_kit.programs import program_of
from repro_kit.programs.script.files import SCRIPT, files_named, hashes_of
from repro_kit.programs.script.source import main_file, own_modules
from repro_kit.report.contents import BASELINE_FILE
from repro_kit.report.gitignore import ignored_by_git
from repro_kit.report.project import Project
from repro_kit.stacks import catalog


class _Side(NamedTuple):
    spec: Spec
    inputs: Mapping[str, str]  # the hashes of what it read


@dataclass(frozen=True)
class InputFile:
    path: Path
    name: str | None  # in the report. None for a file outside the project
    role: Literal["script", "module", "dataset", "data"]
    hashes: tuple[str, ...]  # that the runs saw, where they are known
    is_ignored: bool = False  # by git

    @property
    def is_code(self) -> bool:
        return self.role in ("script", "module")

    @property
    def needs_consent(self) -> bool:
        if self.role == "script" or self.path.is_relative_to(paths.data_dir()):
            return False
        return self.role != "module" or self.is_ignored


def absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


class Inventory:
    def __init__(self, result: Result) -> None:
        self._sides = list(_sides(result))
        self.specs = [side.spec for side in self._sides]
        own = self.specs[0]
        self.baseline = absolute(result.baseline_file) if result.baseline_file else None
        self.script: Path | None = None
        self.project: Project | None = None
        if own.is_script:
            main, folder = main_file(own), absolute(own.directory or ".")
            self.script = absolute(main) if main else None
            self.project = Project.around(self.script or folder / "any", folder)
        self.datasets = self._datasets()
        self.files = [*self._script_files(), *self.datasets.values()]

    def paths(self) -> list[Path]:
        return [*(file.path for file in self.files), *filter(None, [self.baseline])]

    def named_but_unseen(self) -> list[Path]:
        """Files that the script or its arguments name. A package's C code may have read them."""
        if not (self.script and self.script.is_file()):
            return []
        spec = program_of(self.specs[0]).anchored(self.specs[0])
        named = {Path(name) for name in files_named(spec) if os.path.isfile(name)}
        return sorted(path for path in named - set(self.paths()) if path.suffix != ".py")

    def places(self) -> dict[str, str]:
        """What each path on this machine becomes in a report's text."""
        places = {str(path): f"./{file.name}" for path, file in self.datasets.items()}
        for spec in self.specs:
            builds = (getattr(spec, axis) for axis in catalog.REPOSITORIES)
            places |= {path: paths.portable_path(path) for path in builds if path and os.path.isabs(path)}
        if self.baseline:
            places[str(self.baseline)] = BASELINE_FILE
        return places | (self.project.places() if self.project else {})

    def script_name(self) -> str:
        """Also where the script is a link that leads out of the project."""
        assert self.script and self.project
        root, name = next((r, n) for r, n in self.project.roots.items() if self.script.is_relative_to(r))
        return posixpath.normpath(posixpath.join(name, self.script.relative_to(root).as_posix()))

    def never_travelling(self) -> Iterator[tuple[str, str]]:
        """What the settings name that is no single file, each with the reason."""
        for spec in self.specs:
            for axis in catalog.REPOSITORIES:
                if (build := getattr(spec, axis)) and catalog.is_own_build(build, axis):
                    yield build, f"an own build of {catalog.title(axis)} cannot travel"
            if weights := local_inputs(spec.settings()).get("weights"):
                yield weights, "a folder of weights cannot travel"
            for package in spec.packages or ():
                if (os.sep in package or package.endswith(".whl")) and os.path.exists(package):
                    yield package, "a local package cannot travel"

    def _datasets(self) -> dict[Path, InputFile]:
        found: dict[Path, InputFile] = {}
        for spec, inputs in self._sides:
            if spec.dataset and spec.dataset not in DATASETS:
                path = absolute(spec.dataset)
                name = path.name.lstrip(".")
                if any(file.name == name for file in found.values()):
                    name = f"against/{name}"
                hashes = (inputs[path.name],) if path.name in inputs else tuple(inputs.values())
                found.setdefault(path, InputFile(path, name, "dataset", hashes))
        return found

    def _script_files(self) -> Iterator[InputFile]:
        """Code first and then the smallest, which is the order in which they get room."""
        if self.project is None:
            return
        read = self._hashes_by_path()
        if self.script:
            yield InputFile(self.script, self.script_name(), "script", tuple(read.pop(self.script)))
        names = {path: self.project.name_of(path) for path in read}
        ignored = ignored_by_git(path for path in read if path.suffix == ".py" and names[path])
        for path in sorted(read, key=lambda path: (path.suffix != ".py", size_of(path))):
            role: Literal["module", "data"] = "module" if path.suffix == ".py" else "data"
            yield InputFile(path, names[path], role, tuple(read[path]), path in ignored)

    def _hashes_by_path(self) -> dict[Path, list[str]]:
        script = self.script
        read: dict[Path, list[str]] = {file: [] for file in (script, *own_modules(self.specs[0])) if file}
        for spec, inputs in self._sides:
            folder = absolute(spec.directory or ".")
            if not inputs and script and script.is_file():  # nothing ran, so only its source names its files
                located = program_of(spec).anchored(spec)
                inputs = hashes_of(located, files_named(located))
            for name, digest in inputs.items():
                path = script if script and name == SCRIPT else absolute(folder / name)
                read.setdefault(path, []).append(digest)
        return read


def size_of(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _sides(result: Result) -> Iterator[_Side]:
    run, good = result.recording, result.good_side
    yield _Side(run.spec, run.inputs) if run else _Side(result.spec, {})
    if result.against:
        yield _Side(good.spec, good.inputs) if good else _Side(result.spec.changed(result.against), {})
