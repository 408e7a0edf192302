"""The user's files that a result depends on, and what each would be called in a report."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.experiment.result import Result
from repro_kit.inputs.datasets import DATASETS, local_inputs
from repro_kit.io import paths
from repro_kit.programs import program_of
from repro_kit.programs.script.commit_tree import CommitTree
from repro_kit.programs.script.files import SCRIPT, files_named, hashes_of
from repro_kit.programs.script.source import main_file, own_modules
from repro_kit.report.contents import BASELINE_FILE, BASELINE_FOLDER
from repro_kit.report.gitignore import ignored_by_git
from repro_kit.report.project import Project
from repro_kit.stacks import catalog

Role = Literal["script", "module", "dataset", "data"]
_ROLES = get_args(Role)


class _Side(NamedTuple):
    spec: Spec
    inputs: Mapping[str, str]  # the hashes of what it read


@dataclass(frozen=True)
class InputFile:
    path: Path
    name: str | None  # in the report. None for a file outside the project
    role: Role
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
        self._has_two_commits = "commit" in result.against
        own = self.specs[0]
        self.baseline = absolute(result.baseline_file) if result.baseline_file else None
        self.script: Path | None = None
        self.project: Project | None = None
        if own.is_script:
            self.script, folder = self._script_of(own), absolute(own.directory or ".")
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

    def script_name(self, side: Spec) -> str:
        """Also where the script is a link that leads out of the project. A saved baseline's is the run's."""
        assert self.script and self.project
        known = [self._script_of(spec) for spec in self.specs]
        script = own if (own := self._script_of(side)) and own in known else self.script
        for root, name in self.project.roots.items():
            if script.is_relative_to(root) and (script == self.script or self.project.name_of(script)):
                return posixpath.normpath(posixpath.join(name, script.relative_to(root).as_posix()))
        return f"{BASELINE_FOLDER}/{script.name}"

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
        ours = self._read_by(self._sides[0])
        theirs = self._read_by(self._sides[1]) if len(self._sides) > 1 else {}
        apart = []
        for real, file in theirs.items():
            same = ours.get(real)
            if self._has_two_commits and _is_another_version(file, same, real):
                apart.append(replace(file, name=file.name and f"{BASELINE_FOLDER}/{file.name}"))
            elif same:
                role = min(same.role, file.role, key=_ROLES.index)
                ours[real] = replace(same, hashes=same.hashes + file.hashes, role=role)
            else:
                ours[real] = file
        found = [*ours.values(), *apart]
        ignored = ignored_by_git(file.path for file in ours.values() if file.role == "module" and file.name)
        for file in sorted(found, key=lambda file: (_ROLES.index(file.role), size_of(file.path))):
            yield replace(file, is_ignored=file.path in ignored)

    def _read_by(self, side: _Side) -> dict[Path, InputFile]:
        """By their paths in the checkout. What a commit has of them lies in its tree."""
        spec, inputs = side
        script, folder = self._script_of(spec), absolute(spec.directory or ".")
        tree = CommitTree.of(spec) if spec.commit else None
        if tree:
            tree.make(spec, Listener())  # it may have been pruned since
        elif not inputs and script and script.is_file():  # nothing ran, so only its source names its files
            located = program_of(spec).anchored(spec)
            inputs = hashes_of(located, files_named(located))
        hashes: dict[Path, tuple[str, ...]] = dict.fromkeys(filter(None, [script]), ())
        hashes |= dict.fromkeys(() if tree else own_modules(spec), ())
        for name, digest in inputs.items():
            hashes[script if script and name == SCRIPT else absolute(folder / name)] = (digest,)
        files = {}
        for real, digests in hashes.items():
            role: Role = "script" if real == script else "module" if real.suffix == ".py" else "data"
            in_report = self.script_name(spec) if real == script else self._name_of(real, beside=script)
            files[real] = InputFile(tree.file_for(real) if tree else real, in_report, role, digests)
        return files

    def _name_of(self, path: Path, beside: Path | None) -> str | None:
        """The modules of another script that lies outside the project go with it."""
        assert self.project
        if name := self.project.name_of(path):
            return name
        is_elsewhere = beside and beside != self.script and not self.project.name_of(beside)
        if beside and is_elsewhere and path.suffix == ".py" and path.is_relative_to(beside.parent):
            return f"{BASELINE_FOLDER}/{path.relative_to(beside.parent).as_posix()}"
        return None

    @staticmethod
    def _script_of(spec: Spec) -> Path | None:
        main = main_file(spec)
        return absolute(main) if main else None


def _is_another_version(theirs: InputFile, ours: InputFile | None, real: Path) -> bool:
    """A commit's code travels whole, so that it imports none of the run's. Its data does only where that differs."""
    is_of_a_commit = theirs.path != real or (ours is not None and ours.path != real)
    return is_of_a_commit and (theirs.is_code or (ours is not None and ours.hashes != theirs.hashes))


def size_of(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _sides(result: Result) -> Iterator[_Side]:
    run, good = result.recording, result.good_side
    yield _Side(run.spec, run.inputs) if run else _Side(result.spec, {})
    if result.against:
        yield _Side(good.spec, good.inputs) if good else _Side(result.spec.changed(result.against), {})
