"""A user's clone of MXNet or GluonNLP. It is only ever read."""

import os
from dataclasses import dataclass
from pathlib import Path

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError
from repro_kit.stacks import catalog
from repro_kit.stacks.repository import Repository, git

PACKAGES = {"mxnet": "python/mxnet", "gluonnlp": "src/gluonnlp"}


@dataclass(frozen=True)
class Clone(Repository):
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
            f"{given} is a clone of neither apache/mxnet nor dmlc/gluon-nlp. Give {Option('repo')} one of those, "
            "or leave it out to search the commits of your script's own repository."
        )

    @property
    def web_address(self) -> str:
        return f"https://github.com/{catalog.REPOSITORIES[self.axis]}"

    def export_package(self, commit: str, folder: Path, scratch: Path) -> None:
        """The Python package alone, as it is in that commit."""
        self.export(commit, folder, scratch, PACKAGES[self.axis])
