"""Running a patch of `explain`'s, at the point where a user would put it."""

from typing import Optional, Sequence


def apply_patch(patch: Optional[Sequence[str]]) -> None:
    """`patch` is the host's `Plan.patch`: a package's name, and the lines."""
    if patch:
        exec(compile(patch[1], "<patch>", "exec"), {"__name__": __name__})
