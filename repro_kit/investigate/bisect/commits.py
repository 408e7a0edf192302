"""bisect through the commits of a clone."""

import os
import re
from dataclasses import replace
from typing import Any

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError, Unsupported
from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.core.text import count_of, listed, short_name
from repro_kit.investigate.bisect.blame import doubts
from repro_kit.investigate.bisect.candidates import Line, require_use_of
from repro_kit.investigate.bisect.history import find_change
from repro_kit.investigate.bisect.result import Bisection
from repro_kit.investigate.bisect.trials import Trials
from repro_kit.investigate.comparison import Comparison
from repro_kit.programs import program_of
from repro_kit.runs.plan import make_plan, with_shared_gluonnlp
from repro_kit.stacks import catalog
from repro_kit.stacks.clone import Clone
from repro_kit.stacks.commit_trees import CommitTrees
from repro_kit.stacks.machine import require_linux

_END = re.compile(r"(?i)\s*commit\s*=\s*(\S+)\s*")
_MOST_DESCRIBED, _MOST_FILES = 20, 30


def names_a_commit(end: object) -> bool:
    return ref_of(end) is not None


def ref_of(end: object) -> str | None:
    found = _END.fullmatch(end) if isinstance(end, str) else None
    return found[1] if found else None


def search_commits(
    spec: Spec,
    repo: str | os.PathLike[str] | None,
    ends: tuple[str | None, str | None],
    build: str | None,
    comparison: Comparison,
    listener: Listener,
) -> Bisection:
    """`ends` is the good one and the bad one."""
    require_linux()
    refs = [ref for end in ends if (ref := ref_of(end))]
    if repo is None or len(refs) < 2:
        a_clone = Option("repo", placeholder="CLONE")
        one, other = (Option(end, setting="commit", placeholder="REF") for end in ("good", "bad"))
        raise KitError(f"A search of commits needs {a_clone}, {one} and {other}.")
    clone = Clone.at(repo)
    axis = clone.axis
    good, bad = map(clone.commit, refs)
    if getattr(spec, axis):
        raise KitError(
            f"{Option(axis)} would have no effect on a search of {catalog.title(axis)}'s commits. Leave it out."
        )
    if axis == "mxnet" and not build:
        raise KitError(
            f"MXNet's commits have to be built. Give {Option('build')} the shell command that does that in a checkout, "
            "and leaves libmxnet.so in lib/ or build/."
        )
    if good == bad:
        raise KitError(f"The good and the bad end are both {short_name(bad)}. Give two different ends.")
    require_use_of(axis, spec)
    plan = make_plan(spec)  # bad settings and data are refused before anything is built
    plan.program.inputs(plan.spec, listener)
    words = ["--repo", str(clone.path), "--good", f"commit={refs[0]}", "--bad", f"commit={refs[1]}"]
    if build:
        words += ["--build", build]
    command = spec.command("bisect", [*words, *comparison.words])
    trees = CommitTrees(clone, build, listener)
    found = _Commits(spec, clone, (good, bad), trees, comparison, listener, command).run()
    trees.forget_failures()
    return found


class _Commits(Trials):
    _CAN_FIND_A_GOOD_END = False

    def __init__(
        self,
        spec: Spec,
        clone: Clone,
        ends: tuple[str, str],
        trees: CommitTrees,
        comparison: Comparison,
        listener: Listener,
        command: str,
    ) -> None:
        self._clone, self._ends, self._trees = clone, ends, trees
        if not (fork := clone.ask("merge-base", *ends, may_fail=True).strip()):
            raise KitError(
                "The two ends share no history. If the clone is shallow, run `git fetch --unshallow`."
            )
        self._fork = fork
        between = clone.ask("rev-list", "--topo-order", "--reverse", "--boundary", "...".join(ends))
        names = tuple(dict.fromkeys(name.lstrip("-") for name in [*between.split(), fork, *ends]))
        self._places = {name: at for at, name in enumerate(names)}
        line = Line(clone.axis, names, self._places[ends[1]], self._places[ends[0]])
        super().__init__(spec, line, comparison, listener, command)

    def run(self) -> Bisection:
        """The ends may be on different branches. The change lies between their fork and the end that is unlike it."""
        good, bad = self._ends
        if problem := self._prepare_ends() or self._check_ends(self._places[good], self._places[bad]):
            return self._ended(problem)
        # Where the ends' common past is bad already, the good end is good because of a fix.
        is_fix = self._test(self._places[self._fork]) == "bad"
        old, new = (bad, good) if is_fix else (good, bad)
        if self._fork != old:
            self._remarks.append(self._about_the_fork(is_fix))
        listing = self._clone.ask("rev-list", "--topo-order", "--reverse", "--parents", new, f"^{old}")
        parents = {commit: rest for commit, *rest in map(str.split, listing.splitlines())}

        def has_changed(commit: str) -> bool | None:
            mark = self._test(self._places[commit])
            if mark == "skip":
                return None
            return mark == ("good" if is_fix else "bad")

        suspects = find_change(parents, has_changed)
        before = next(iter(parents[suspects[0]]), old)
        if has_changed(before) is not False:
            self._remarks.append(
                f"{short_name(before)}, which comes before, was only inferred to be {'bad' if is_fix else 'good'}, "
                "and a run did not bear that out. The change may be older."
            )
        return self._answer(before, suspects, is_fix)

    def _prepare_ends(self) -> str | None:
        good, bad = (self._places[end] for end in self._ends)
        builds = []
        for end, position in (("bad", bad), ("good", good)):
            try:
                builds.append(self._build_at(position))
            except Unsupported as why:
                return f"The {end} end, {self._name(position)}, could not be judged: {why.clause}."
        if self._line.axis == "mxnet":
            self._spec = with_shared_gluonnlp(self._spec, builds)
        else:
            self._spec = replace(self._spec, mxnet=self._spec.mxnet or catalog.REFERENCE_MXNET)
        if self._comparison.is_reference and not program_of(self._spec).has_reference:
            self._comparison = self._against(good)
        device, self._where = self._comparison.settle_device([self._at(bad), self._at(good)], self._listener)
        self._spec = replace(self._spec, device=device)
        return None

    def _about_the_fork(self, is_fix: bool) -> str:
        mark = self._test(self._places[self._fork])
        state = "could not be judged, and was taken as good" if mark == "skip" else f"is {mark}"
        searched = (
            "the good end's branch was searched for a fix" if is_fix else "the bad end's branch was searched"
        )
        return f"The ends part at {short_name(self._fork)}, which {state}. So {searched}."

    def _answer(self, before: str, suspects: list[str], is_fix: bool) -> Bisection:
        good, bad = (suspects[-1], before) if is_fix else (before, suspects[-1])
        commits = tuple(map(self._described, suspects[-_MOST_DESCRIBED:]))
        what = f"The {'fix' if is_fix else 'change'} came in"
        if len(suspects) == 1:
            link = commits[0]["link"]
            headline = f"{what} {catalog.title(self._line.axis)} {short_name(suspects[0])}, “{commits[0]['subject']}”."
        else:
            link = f"{self._clone.web_address}/compare/{before}...{suspects[-1]}"
            headline = (
                f"{what} one of {count_of(len(suspects), 'commit')}, {listed(map(short_name, suspects))}. "
                "All but the last had to be skipped, so none of them is blamed."
            )
        failure = self._results[self._places[bad]]
        sentences = [headline, f"{short_name(bad)} {failure.verdict}: {failure.finding}"]
        sentences += doubts(self._line, self._places[good], self._places[bad], self._results)
        if self._trees.logs.is_dir():
            folder = self._trees.logs.parent
            self._remarks.append(
                f"The builds and their logs are in {folder}, and are reused until you delete that."
            )
        found = self._ended(" ".join(sentences))
        return replace(
            found, last_good=good, first_bad=bad, suspects=tuple(suspects), link=link, commits=commits
        )

    def _described(self, commit: str) -> dict[str, Any]:
        shown = self._clone.ask(
            "show", "-m", "--first-parent", "--name-only", "--no-show-signature", "--format=%as%n%s", commit
        )
        date, subject, *files = shown.split("\n")
        files = list(filter(None, files))
        return {
            "commit": commit,
            "date": date,
            "subject": subject,
            "files": files[:_MOST_FILES],
            "more_files": max(0, len(files) - _MOST_FILES),
            "link": f"{self._clone.web_address}/commit/{commit}",
        }

    def _build_at(self, position: int) -> str:
        return str(self._trees.tree(self._line.names[position]))

    def _may_be_unusable(self, position: int) -> bool:
        return self._line.names[position] not in self._ends
