"""A user's clone of MXNet or GluonNLP. It is only ever read."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from repro_kit.core.advice import Option
from repro_kit.core.errors import ChildDied, KitError
from repro_kit.stacks import catalog

PACKAGES = {"mxnet": "python/mxnet", "gluonnlp": "src/gluonnlp"}


@dataclass(frozen=True)
class Clone:
    path: Path
    axis: str  # mxnet or gluonnlp

    @classmethod
    def at(cls, given: str | os.PathLike[str]) -> "Clone":
        path = Path(given).expanduser().absolute()
        try:
            path /= git(path, "rev-parse", "--show-cdup").strip()
        except KitError as error:
            raise KitError(
                f"{error} Give {Option('repo')} a clone of apache/mxnet or dmlc/gluon-nlp."
            ) from None
        newest = git(path, "for-each-ref", "--count=1", "--sort=-creatordate", "--format=%(refname)").split()
        for axis, package in PACKAGES.items():
            if any(git(path, "ls-tree", ref, "--", package, may_fail=True) for ref in ["HEAD", *newest]):
                return cls(Path(os.path.normpath(path)), axis)
        raise KitError(
            f"{given} is a clone of neither apache/mxnet nor dmlc/gluon-nlp. Give {Option('repo')} one of those."
        )

    @property
    def web_address(self) -> str:
        return f"https://github.com/{catalog.REPOSITORIES[self.axis]}"

    def ask(self, *arguments: str, may_fail: bool = False) -> str:
        return git(self.path, *arguments, may_fail=may_fail)

    def commit(self, ref: str) -> str:
        """Its whole hash. A branch need not have been checked out."""
        for name in (ref, f"origin/{ref}"):
            if found := self.ask(
                "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", may_fail=True
            ):
                return found.strip()
        raise KitError(f"{self.path} has no commit {ref!r}. Check the name, or run `git fetch --tags` there.")

    def export(self, commit: str, folder: Path, scratch: Path) -> None:
        """The Python package alone, as it is in that commit. The clone's index and files stay as they are."""
        package, index = PACKAGES[self.axis], scratch / "index"
        git(
            self.path,
            f"--work-tree={folder}",
            "read-tree",
            f"--prefix={package}/",
            f"{commit}:{package}",
            index=index,
        )
        git(self.path, f"--work-tree={folder}", "checkout-index", "--all", index=index)


def git(path: Path, *arguments: str, may_fail: bool = False, index: Path | None = None) -> str:
    # Under a hook or `git bisect run` these would point at another repository.
    elsewhere = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    environment = {name: value for name, value in os.environ.items() if name not in elsewhere}
    try:
        done = subprocess.run(
            [
                "git",
                "-C",
                str(path),
                "-c",
                "core.sparseCheckout=false",
                "-c",
                "core.quotePath=false",
                *arguments,
            ],
            capture_output=True,
            text=True,
            errors="replace",
            stdin=subprocess.DEVNULL,
            env=environment | ({"GIT_INDEX_FILE": str(index)} if index else {}),
        )
    except FileNotFoundError:
        raise KitError(f"{Option('repo')} needs git, which is not installed.") from None
    if done.returncode < 0:
        raise ChildDied("git", done.returncode)
    if done.returncode and not may_fail:
        why = done.stderr.strip().partition("\n")[0].removeprefix("fatal: ")
        raise KitError(f"git cannot read {path} ({why}).")
    return done.stdout
