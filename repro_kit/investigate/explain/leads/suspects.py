"""The commits between two releases that touch an operator's or a block's source. A lead, and no more."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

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
    releases = sorted((catalog.find_release(clone.axis, end) for end in ends), key=lambda each: each.number)
    older, newer = (release.tag for release in releases)
    if older == newer:
        return NoSuspects("same_tag", clone.axis, older)
    for tag in (older, newer):
        if not clone.ask("tag", "--list", tag):
            return NoSuspects("missing_tag", clone.axis, tag)
    root = PurePosixPath(PACKAGES[clone.axis]).parent
    files = {f"{root}/{line.partition(':')[0]}" for line in lines if line.startswith(f"{clone.axis}/")}
    if case and clone.axis == "mxnet":
        files |= _sources(clone, case, older) | _sources(clone, case, newer)
    if not files:
        return NoSuspects("no_source", clone.axis)
    between = f"{older}..{newer}"
    total = int(clone.ask("rev-list", "--count", "--no-merges", between))
    return Suspects(_commits(clone, between, files, words), older, newer, total)


def _commits(clone: Clone, between: str, files: set[str], words: Iterable[str]) -> list[dict[str, str]]:
    log = clone.ask("log", "--no-merges", "--format=%H%x20%as%x20%s", between, "--", *sorted(files))
    keys = ("commit", "date", "subject")
    commits = [dict(zip(keys, line.split(" ", 2), strict=False)) for line in log.splitlines()]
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
