"""Which of a project's files git ignores. Its author keeps those out of what is shared."""

import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path


def ignored_by_git(files: Iterable[Path]) -> set[Path]:
    """Also in a copy that has a .gitignore and no repository. Where git cannot be asked, any file may be."""
    by_top = defaultdict(list)
    for file in files:
        repositories = [folder for folder in file.parents if (folder / ".git").exists()]
        with_rules = [folder for folder in file.parents if (folder / ".gitignore").is_file()]
        if repositories or with_rules:
            by_top[repositories[0] if repositories else with_rules[-1]].append(file)
    ignored: set[Path] = set()
    for top, inside in by_top.items():
        try:
            ignored |= _ask_git(top, inside)
        except (OSError, subprocess.SubprocessError):
            ignored |= set(inside)
    return ignored


def _ask_git(top: Path, files: list[Path]) -> set[Path]:
    if (top / ".git").exists():
        return _check_ignore(top, files, [])
    with tempfile.TemporaryDirectory() as empty:
        _git(top, ["init", "--quiet", "--bare", empty]).check_returncode()
        return _check_ignore(top, files, [f"--git-dir={empty}", "--work-tree=."])


def _check_ignore(top: Path, files: list[Path], options: list[str]) -> set[Path]:
    names = b"\0".join(b"./" + os.fsencode(file.relative_to(top)) for file in files)
    done = _git(top, [*options, "check-ignore", "-z", "--stdin"], names)
    if done.returncode != 1:  # which says that none is ignored
        done.check_returncode()
    return {top / os.fsdecode(name) for name in done.stdout.split(b"\0") if name}


def _git(top: Path, words: list[str], text: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    # `git bisect run` and hooks set these, for a repository that need not be this one.
    env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    return subprocess.run(["git", *words], cwd=top, env=env, input=text, capture_output=True, timeout=60)
