"""A baseline that is a commit of the reporter's. Its files travel in a folder, which a replay commits again."""

from pathlib import Path

from repro_kit.report.contents import BASELINE_FOLDER, BASELINE_TAG
from repro_kit.stacks.repository import git

_AUTHOR = ("-c", "user.name=repro-kit", "-c", "user.email=repro-kit@invalid", "-c", "commit.gpgSign=false")


def commit_the_baseline(folder: Path) -> None:
    """`folder` becomes a repository with that one commit. Only git's plumbing is used, which runs no hook."""
    files = folder / BASELINE_FOLDER
    files.mkdir(exist_ok=True)
    git(folder, "init", "--quiet", "--template=")
    git(folder, f"--work-tree={files.absolute()}", "add", "--all", "--force")
    tree = git(folder, "write-tree").strip()
    commit = git(folder, *_AUTHOR, "commit-tree", "-m", "The baseline's files", tree).strip()
    git(folder, "update-ref", f"refs/tags/{BASELINE_TAG}", commit)
