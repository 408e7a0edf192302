"""A commit of the user's own repository, as a folder in the cache that a script can run in.

It is what a checkout of that commit would be: the commit's files, with links to all that git does not track, such
as the data. It lies at the checkout's own path under its root, among links to the checkout's neighbours, so that
`../data` leads where it should.
"""

import filecmp
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError
from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.core.text import short_name
from repro_kit.io import paths
from repro_kit.io.folders import ensure_folder, scratch_folder
from repro_kit.io.storage import file_hash, json_hash, write_atomically
from repro_kit.programs.script.layer import entries_of
from repro_kit.programs.script.places import split_argument
from repro_kit.programs.script.source import import_root, main_file, own_modules
from repro_kit.stacks.repository import Repository
from repro_kit.stacks.requirements import local_source, with_whole_path

_SUBMODULE = "160000"  # its mode in a tree


def repository_of(spec: Spec) -> Repository:
    """The one that holds the script."""
    folder = import_root(spec).resolve()
    for above in (folder, *folder.parents):
        if os.path.exists(above / ".git"):
            return Repository(above)
    raise KitError(
        f"{spec.workload} is in no git repository, so it has no commits. "
        f"Compare it with another file by {Option('against', setting='script', placeholder='FILE')}."
    )


def files_behind(spec: Spec, ref: str) -> list[str]:
    """One of these changes whenever the ref comes to mean another commit. Raises KitError if it means none."""
    repository = repository_of(spec)
    repository.commit(ref)
    name = repository.ask(
        "rev-parse", "--symbolic-full-name", "--verify", "-q", re.split("[~^]", ref)[0], may_fail=True
    )
    names = ["HEAD"] if ref.startswith(("HEAD", "@")) else []
    names += [name.strip(), "packed-refs"] if name.strip() else []
    return [str(repository.path / repository.ask("rev-parse", "--git-path", each).strip()) for each in names]


@dataclass(frozen=True)
class CommitTree:
    checkout: Path
    commit: str
    root: str  # what stands in front of each real path
    # A script that git does not track can try each commit's modules. As a link, it would import the checkout's.
    copied_script: Path | None

    @classmethod
    def of(cls, spec: Spec) -> "CommitTree":
        """Nothing is made yet."""
        repository = repository_of(spec)
        commit, script = repository.commit(str(spec.commit)), None
        if (main := main_file(spec)) and main.is_file() and main.resolve().is_relative_to(repository.path):
            is_tracked = repository.ask(
                "ls-files", "--recurse-submodules", "--", f":(literal){main.resolve()}"
            )
            script = None if is_tracked or _is_in(repository, commit, main) else main.resolve()
        identity = json_hash([str(repository.path), script and [str(script), file_hash(script)]])
        root = paths.home().resolve() / "commits" / f"own-{short_name(commit)}-{identity[:8]}"
        return cls(repository.path, commit, str(root), script)

    def inside(self, path: str) -> str:
        """Where the commit has what the checkout has at that whole path. Any other word stays as it is."""
        if not os.path.isabs(path) or Path(path).is_relative_to(paths.home().resolve() / "commits"):
            return path
        whole = Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        return f"{self.root}{whole}" if whole.is_relative_to(self.checkout) else path

    def file_for(self, real: Path) -> Path:
        """The commit's own version of that file, or the file itself where the tree only links to it."""
        inside = Path(self.inside(str(real)))
        return inside if inside.resolve().is_relative_to(self.root) else real

    def located(self, spec: Spec) -> Spec:
        """The same run with its paths leading into the tree."""
        directory = os.path.realpath(spec.directory or ".")
        is_mirrored = self.checkout.is_relative_to(directory)
        variables = (spec.env or {}).items()
        return replace(
            spec,
            commit=None,
            workload=spec.workload if spec.module else self.inside(os.path.abspath(spec.workload)),
            directory=self.root + directory if is_mirrored else self.inside(directory),
            args=tuple(name + self.inside(value) for name, value in map(split_argument, spec.args or ())),
            env={name: os.pathsep.join(map(self.inside, text.split(os.pathsep))) for name, text in variables},
        )

    def packages(self, spec: Spec) -> tuple[str, ...]:
        """A package that is the project itself is installed as the commit has it."""
        whole = {text: with_whole_path(text) for text in spec.packages or ()}
        return tuple(self.inside(path) if local_source(text) else text for text, path in whole.items())

    def make(self, spec: Spec, listener: Listener) -> None:
        repository = Repository(self.checkout)

        def export(content: Path, scratch: Path) -> None:
            _export(repository, self.commit, Path(f"{content}{self.checkout}"), scratch)
            if self.copied_script and _is_free(copy := Path(f"{content}{self.copied_script}")):
                write_atomically(copy, self.copied_script.read_bytes())

        ensure_folder(Path(self.root), export, listener)
        names = repository.ask("ls-files", "-z", "--recurse-submodules").split("\0")
        with scratch_folder(Path(self.root), listener):
            _link_untracked(self.checkout, self.root, {self.checkout / name for name in names if name})
            neighbours = (entry for folder in self.checkout.parents for entry in entries_of(folder))
            _link_each((Path(entry.path) for entry in neighbours), self.root)
        self._require_its_code(spec)

    def unlike_in_the_checkout(self, files: Iterable[str]) -> list[str]:
        """Those of these that were read from the checkout itself, though the commit has them otherwise."""
        in_the_checkout = (file for file in files if self.inside(file) != file and os.path.isfile(file))
        return [file for file in in_the_checkout if not _are_alike(file, self.inside(file))]

    def _require_its_code(self, spec: Spec) -> None:
        here, there = main_file(spec), main_file(self.located(spec))
        commit = f"Commit {short_name(self.commit)}"
        if here and not (there and there.is_file()):
            raise KitError(f"{commit} has no {os.path.relpath(here)}. Choose a commit that has it.")
        is_in_the_commit = partial(_is_in, Repository(self.checkout), self.commit)
        may_find_others = spec.packages or "PYTHONPATH" in (spec.env or ())
        if self.copied_script and not (may_find_others or any(map(is_in_the_commit, own_modules(spec)))):
            raise KitError(
                f"{commit} has neither {os.path.relpath(self.copied_script)} nor a module that it imports, so it "
                "would run the same code. Commit the script first, or name another file as the baseline."
            )


def _is_in(repository: Repository, commit: str, file: Path) -> bool:
    name = os.path.relpath(file.resolve(), repository.path)
    return bool(repository.ask("ls-tree", commit, "--", name, may_fail=True))


def _export(repository: Repository, commit: str, folder: Path, scratch: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    repository.export(commit, folder, scratch)
    for entry in filter(None, repository.ask("ls-tree", "-r", "-z", commit).split("\0")):
        facts, _, name = entry.partition("\t")
        mode, _, its_commit = facts.split()
        if mode == _SUBMODULE and os.path.exists(repository.path / name / ".git"):
            submodule = Repository(repository.path / name)
            _export(submodule, submodule.commit(its_commit), folder / name, scratch)


def _link_untracked(checkout: Path, root: str, tracked: set[Path]) -> None:
    tracked_folders = {folder for file in tracked for folder in file.parents}

    def untracked(folder: Path) -> Iterator[Path]:
        for entry in entries_of(folder):
            path, inside = Path(entry.path), f"{root}{entry.path}"
            if path in tracked or entry.name == "__pycache__":
                continue
            is_in_the_commit = os.path.isdir(inside) and not os.path.islink(inside)
            if entry.is_dir(follow_symlinks=False) and (path in tracked_folders or is_in_the_commit):
                yield from untracked(path)
            else:
                yield path

    wanted = set(untracked(checkout))
    for folder, subfolders, files in os.walk(f"{root}{checkout}"):  # the links of an earlier command
        for inside in (os.path.join(folder, name) for name in (*subfolders, *files)):
            real = inside.removeprefix(root)
            if os.path.islink(inside) and os.readlink(inside) == real and Path(real) not in wanted:
                os.unlink(inside)
    _link_each(wanted, root)


def _link_each(entries: Iterable[Path], root: str) -> None:
    for real in entries:
        inside = Path(f"{root}{real}")
        if _is_free(inside):
            inside.parent.mkdir(parents=True, exist_ok=True)
            inside.symlink_to(real)


def _is_free(path: Path) -> bool:
    """Where the commit has a link or a file in place of a folder, nothing may be made behind that."""
    if os.path.lexists(path):
        return False
    return path.parent.resolve() == path.parent and not any(map(os.path.isfile, path.parents))


def _are_alike(file: str, other: str) -> bool:
    return os.path.isfile(other) and (
        os.path.samefile(file, other) or filecmp.cmp(file, other, shallow=False)
    )
