"""The search through a graph of commits: a pure function, like those of `boundary`."""

from collections.abc import Callable, Mapping, Sequence


def find_change(parents: Mapping[str, Sequence[str]], has_changed: Callable[[str], bool | None]) -> list[str]:
    """The commits that may have brought a change, oldest first. `has_changed` gives None for a skip.

    In `parents` each commit comes after its own. The last has the change, and commits that are no keys do not.

    A commit that has the change leaves only its own past under suspicion, and one that lacks it clears that past.
    So the best one to try has half of the suspects in its past.

    >>> find_change({"a": [], "b": ["a"], "c": ["a"], "merge": ["b", "c"]}, lambda commit: commit == "c")
    ['c']
    """
    commits = list(parents)
    pasts = _pasts(parents)
    changed = commits[-1]
    suspects = pasts[changed]
    skipped: set[str] = set()
    while True:
        in_doubt = [commit for at, commit in enumerate(commits) if (suspects >> at) & 1]
        depths = {commit: (pasts[commit] & suspects).bit_count() for commit in in_doubt}
        untried = [commit for commit in in_doubt if commit != changed and commit not in skipped]
        if not untried:
            return in_doubt
        commit = _most_telling(untried, depths, skipped)
        match has_changed(commit):
            case True:
                changed, suspects = commit, suspects & pasts[commit]
            case False:
                suspects &= ~pasts[commit]
            case None:
                skipped.add(commit)


def _pasts(parents: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Each commit with its ancestors, as a set of bits in the order of `parents`."""
    pasts: dict[str, int] = {}
    for at, commit in enumerate(parents):
        pasts[commit] = 1 << at
        for parent in parents[commit]:
            pasts[commit] |= pasts.get(parent, 0)
    return pasts


def _most_telling(untried: list[str], depths: Mapping[str, int], skipped: set[str]) -> str:
    """The middle, unless a skip is there: its neighbours are likely to be broken too.

    A commit's depth is the number of suspects in its past. Of two that are as good, the older one is taken.
    """
    avoided = {0, len(depths), *(depths[commit] for commit in skipped if commit in depths)}

    def merit(commit: str) -> tuple[int, int, str]:
        clearance = min(abs(depths[commit] - depth) for depth in avoided)
        return clearance, -depths[commit], commit

    return max(untried, key=merit)
