"""A user's git repository. It is only ever read."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from repro_kit.core.errors import ChildDied, KitError

_SETTINGS = ("core.sparseCheckout=false", "core.splitIndex=false", "core.quotePath=false")


@dataclass(frozen=True)
class Repository:
    path: Path

    def ask(self, *arguments: str, may_fail: bool = False) -> str:
        return git(self.path, *arguments, may_fail=may_fail)

    def commit(self, ref: str) -> str:
        """Its whole hash. A branch need not have been checked out."""
        for name in (ref, f"origin/{ref}"):
            if found := self.ask(
                "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", may_fail=True
            ):
                return found.strip()
        is_shallow = self.ask("rev-parse", "--is-shallow-repository").strip() == "true"
        fetch = "`git fetch --unshallow`" if is_shallow else "`git fetch --tags`"
        raise KitError(f"{self.path} has no commit {ref!r}. Check the name, or run {fetch} there.")

    def export(self, commit: str, folder: Path, scratch: Path, part: str = "") -> None:
        """The commit's files, or those under `part`. The repository's own index and files stay as they are."""
        index, prefix = scratch / "index", [f"--prefix={part}/"] if part else []
        index.unlink(missing_ok=True)
        git(self.path, f"--work-tree={folder}", "read-tree", *prefix, f"{commit}:{part}", index=index)
        git(self.path, f"--work-tree={folder}", "checkout-index", "--all", index=index)


def git(path: Path, *arguments: str, may_fail: bool = False, index: Path | None = None) -> str:
    # Under a hook or `git bisect run` these would point at another repository.
    elsewhere = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    environment = {name: value for name, value in os.environ.items() if name not in elsewhere}
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    try:
        done = subprocess.run(
            ["git", "-C", str(path), *settings, *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            stdin=subprocess.DEVNULL,
            env=environment | ({"GIT_INDEX_FILE": str(index)} if index else {}),
        )
    except FileNotFoundError:
        raise KitError("Reading commits needs git, which is not installed.") from None
    if done.returncode < 0:
        raise ChildDied("git", done.returncode)
    if done.returncode and not may_fail:
        why = done.stderr.strip().partition("\n")[0].removeprefix("fatal: ")
        raise KitError(f"git cannot read {path} ({why}).")
    return done.stdout
