"""The commits between two releases that touch an operator's or a block's source. A lead, and no more."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from repro_kit.operators.graph import Graph, Replayable
from repro_kit.stacks import catalog
from repro_kit.stacks.clone import PACKAGES, Clone


def suspect_commits(
    clone: Clone, ends: Sequence[str], case: Replayable | None, lines: Iterable[str], words: Iterable[str]
) -> tuple[list[dict[str, str]], str]:
    """The commits, with those whose subject has one of `words` first, and a sentence about them."""
    releases = sorted((catalog.find_release(clone.axis, end) for end in ends), key=lambda each: each.number)
    older, newer = (release.tag for release in releases)
    if older == newer:
        return [], f"No commit is suspected, since both builds come from the tag {older}."
    for tag in (older, newer):
        if not clone.ask("tag", "--list", tag):
            return (
                [],
                f"No commits are listed, since the clone lacks the tag {tag}. Fetch its tags first.",
            )
    root = PurePosixPath(PACKAGES[clone.axis]).parent
    files = {f"{root}/{line.partition(':')[0]}" for line in lines if line.startswith(f"{clone.axis}/")}
    if case and clone.axis == "mxnet":
        files |= {file for tag in (older, newer) for file in _sources(clone, case, tag)}
    if not files:
        return (
            [],
            f"No commits are listed, since no source file of it was found in {catalog.title(clone.axis)}.",
        )
    log = clone.ask(
        "log",
        "--no-merges",
        "--format=%H%x20%as%x20%s",
        f"{older}..{newer}",
        "--",
        *sorted(files),
    )
    commits = [
        dict(zip(("commit", "date", "subject"), line.split(" ", 2), strict=False))
        for line in log.splitlines()
    ]
    named = [word.lower().strip("_").rpartition(".")[2] for word in words if word]
    commits.sort(key=lambda commit: not any(word in commit.get("subject", "").lower() for word in named))
    every = clone.ask("rev-list", "--count", "--no-merges", f"{older}..{newer}").strip()
    return commits, (
        f"A lead, and not a finding: of the {every} commits between {older} and {newer}, {len(commits)} "
        f"{'touches' if len(commits) == 1 else 'touch'} its source. None of them was built or run."
    )


def _sources(clone: Clone, case: Replayable, tag: str) -> set[str]:
    if not isinstance(case, Graph):
        return {"python/mxnet/optimizer.py", "python/mxnet/optimizer", "src/operator/optimizer_op*"}
    names = "|".join({re.escape(operator.op) for operator in case.operators})
    pattern = rf"REGISTER[A-Z_]*\((_backward_?)?({names})[,)]"
    found = clone.ask("grep", "-lE", pattern, tag, "--", "src/operator/*.cc", may_fail=True)
    # The kernels are in files of the same stem: x-inl.h, x_impl.h, mkldnn/mkldnn_x.cc.
    stems = {PurePosixPath(line).stem for line in found.splitlines()}
    stems |= {re.sub(r"_(value|basic|forward|backward)$", "", stem) for stem in stems}
    endings = (".*", "-inl.*", "_impl.*")
    files = {
        f"src/operator*/{start}{stem}{end}" for stem in stems for start in ("", "mkldnn_") for end in endings
    }
    if "Activation" in case.names or "LeakyReLU" in case.names:
        files |= {"src/operator*/mkldnn_act*", "src/operator/mshadow_op.h"}
    if case.mode == "hybridized":
        files.add("src/imperative/cached_op.*")
    if any(leaf.grad == "add" for leaf in case.leaves.values()):  # add_n sums a shared input's gradients
        files.add("src/operator/tensor/elemwise_sum.*")
    return files
