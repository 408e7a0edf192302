"""The commits between two releases that touch an operator's source, or a function's lines. A lead, and no more."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import PurePosixPath

from repro_kit.investigate.explain.causes.function.findings import Edit
from repro_kit.investigate.explain.findings import NoSuspects, Suspects
from repro_kit.operators.graph import Graph, Replayable
from repro_kit.operators.opinfo import rows_of
from repro_kit.stacks import catalog
from repro_kit.stacks.clone import PACKAGES, Clone

_OPTIMIZER_SOURCES = ("python/mxnet/optimizer.py", "python/mxnet/optimizer", "src/operator/optimizer_op*")


def suspect_commits(
    clone: Clone, ends: Sequence[str], case: Replayable | None, lines: Iterable[str], words: Iterable[str]
) -> Suspects | NoSuspects:
    """Those that touch the case's operators or the files of `lines`. A subject with one of `words` comes first."""
    tags = _tags(clone, ends)
    if isinstance(tags, NoSuspects):
        return tags
    older, newer = tags
    root = PurePosixPath(PACKAGES[clone.axis]).parent
    files = {f"{root}/{line.partition(':')[0]}" for line in lines if line.startswith(f"{clone.axis}/")}
    if case and clone.axis == "mxnet":
        files |= _sources(clone, case, older) | _sources(clone, case, newer)
    if not files:
        return NoSuspects("no_source", clone.axis)
    commits = _log(clone, f"{older}..{newer}", "--", *sorted(files))
    return Suspects(_by_subject(commits, words), older, newer, _count(clone, older, newer))


def commits_of_lines(clone: Clone, ends: Sequence[str], edits: Iterable[Edit]) -> Suspects | NoSuspects:
    """Those that changed these very lines. `edits` are as the later of the two releases has them."""
    tags = _tags(clone, ends)
    if isinstance(tags, NoSuspects):
        return tags
    older, newer = tags
    commits: dict[str, dict[str, str]] = {}
    for edit in edits:
        file = f"{PurePosixPath(PACKAGES[clone.axis]).parent}/{edit.file}"
        if edit.missing:
            selection = [f"-Gdef {edit.missing}\\(", "--", file]
        else:
            in_the_tag = _same_lines(edit, clone.ask("show", f"{newer}:{file}", may_fail=True))
            selection = [f"-L{lines[0]},{lines[-1]}:{file}" for lines in in_the_tag]
        found = _log(clone, f"{older}..{newer}", *selection) if selection else []
        commits |= {each["commit"]: each for each in found}
    return Suspects(list(commits.values()), older, newer, _count(clone, older, newer))


def _same_lines(edit: Edit, text: str) -> list[list[int]]:
    """In runs of numbers, since a wheel's file need not be its tag's to the line."""
    matcher = SequenceMatcher(None, edit.text.split("\n"), text.split("\n"), autojunk=False)
    moved = {
        ours + at + 1: theirs + at + 1
        for ours, theirs, size in matcher.get_matching_blocks()
        for at in range(size)
    }
    numbers = sorted({moved[line] for line in edit.lines if line in moved})
    return [
        [line for _, line in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]


def _tags(clone: Clone, ends: Sequence[str]) -> tuple[str, str] | NoSuspects:
    """The older first."""
    releases = sorted((catalog.find_release(clone.axis, end) for end in ends), key=lambda each: each.number)
    older, newer = (release.tag for release in releases)
    if older == newer:
        return NoSuspects("same_tag", clone.axis, older)
    for tag in (older, newer):
        if not clone.ask("tag", "--list", tag):
            return NoSuspects("missing_tag", clone.axis, tag)
    return older, newer


def _count(clone: Clone, older: str, newer: str) -> int:
    return int(clone.ask("rev-list", "--count", "--no-merges", f"{older}..{newer}"))


def _log(clone: Clone, *selection: str) -> list[dict[str, str]]:
    log = clone.ask("log", "--no-merges", "--no-patch", "--format=%H%x20%as%x20%s", *selection)
    keys = ("commit", "date", "subject")
    return [dict(zip(keys, line.split(" ", 2), strict=False)) for line in log.splitlines() if line]


def _by_subject(commits: list[dict[str, str]], words: Iterable[str]) -> list[dict[str, str]]:
    names = [word.lower().strip("_").rpartition(".")[2] for word in words if word]

    def names_it(commit: dict[str, str]) -> bool:
        return any(name in commit.get("subject", "").lower() for name in names)

    return sorted(commits, key=names_it, reverse=True)


def _sources(clone: Clone, case: Replayable, tag: str) -> set[str]:
    """As git's patterns for paths."""
    if not isinstance(case, Graph):
        return set(_OPTIMIZER_SOURCES)
    ops = {operator.op for operator in case.operators}
    files = _kernel_files(clone, ops, tag)
    files.update(source for op in ops for row in rows_of(op) for source in row.sources)
    if case.mode == "hybridized":
        files.add("src/imperative/cached_op.*")
    if case.accumulates:  # add_n sums a shared input's gradients
        files.add("src/operator/tensor/elemwise_sum.*")
    return files


def _kernel_files(clone: Clone, ops: set[str], tag: str) -> set[str]:
    """They have the stem of the file that registers the operator: x-inl.h, x_impl.h, mkldnn/mkldnn_x.cc."""
    registration = rf"REGISTER[A-Z_]*\((_backward_?)?({'|'.join(map(re.escape, ops))})[,)]"
    found = clone.ask("grep", "-lE", registration, tag, "--", "src/operator/*.cc", may_fail=True)
    stems = {PurePosixPath(line).stem for line in found.splitlines()}
    stems |= {re.sub(r"_(value|basic|forward|backward)$", "", stem) for stem in stems}
    return {
        f"src/operator*/{start}{stem}{end}"
        for stem in stems
        for start in ("", "mkldnn_")
        for end in (".*", "-inl.*", "_impl.*")
    }
