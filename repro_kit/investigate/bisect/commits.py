"""bisect through the commits of a library's clone, or of the repository that holds the script."""

import os
import re
from dataclasses import replace

from repro_kit.core.advice import Option
from repro_kit.core.errors import KitError, Unsupported
from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.core.text import listed, short_name
from repro_kit.investigate.bisect.candidates import require_use_of
from repro_kit.investigate.bisect.commit_trials import CommitTrials
from repro_kit.investigate.bisect.result import Bisection
from repro_kit.investigate.comparison import Comparison
from repro_kit.programs.script.commit_tree import repository_of
from repro_kit.runs.plan import make_plan, with_pinned_releases, with_shared_gluonnlp
from repro_kit.stacks import catalog
from repro_kit.stacks.clone import Clone
from repro_kit.stacks.commit_trees import CommitTrees
from repro_kit.stacks.machine import require_linux
from repro_kit.stacks.repository import Repository

_END = re.compile(r"(?i)\s*commit\s*=\s*(\S+)\s*")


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
    is_of_own_code = repo is None and spec.is_script and not build
    if len(refs) < 2 or not (is_of_own_code or repo is not None):
        needed = [Option(end, setting="commit", placeholder="REF") for end in ("good", "bad")]
        needed = needed if is_of_own_code else [Option("repo", placeholder="CLONE"), *needed]
        raise KitError(f"A search of commits needs {listed(map(str, needed))}.")
    if repo is None:
        return _search_own_commits(spec, refs, comparison, listener)
    clone = Clone.at(repo)
    axis = clone.axis
    if getattr(spec, axis):
        raise KitError(
            f"{Option(axis)} would have no effect on a search of {catalog.title(axis)}'s commits. Leave it out."
        )
    if axis == "mxnet" and not build:
        raise KitError(
            f"MXNet's commits have to be built. Give {Option('build')} the shell command that does that in a checkout, "
            "and leaves libmxnet.so in lib/ or build/."
        )
    good, bad = _ends(clone, refs)
    require_use_of(axis, spec)
    spec = with_pinned_releases(spec).changed({axis: None})
    plan = make_plan(spec)  # bad settings and data are refused before anything is built
    plan.program.inputs(plan.spec, listener)
    words = ["--repo", str(clone.path), *_end_words(refs)]
    if build:
        words += ["--build", build]
    command = spec.command("bisect", [*words, *comparison.words])
    trees = CommitTrees(clone, build, listener)
    found = _LibraryCommits(spec, clone, (good, bad), trees, comparison, listener, command).run()
    trees.forget_failures()
    return found


def _search_own_commits(spec: Spec, refs: list[str], comparison: Comparison, listener: Listener) -> Bisection:
    if spec.commit:
        raise KitError(f"{Option('commit')} would have no effect on a search of commits. Leave it out.")
    repository = repository_of(spec)
    ends = _ends(repository, refs)
    for end in ends:  # bad settings, and an end that lacks the script, are refused before anything runs
        make_plan(replace(spec, commit=end))
    command = spec.command("bisect", [*_end_words(refs), *comparison.words])
    return _OwnCommits(spec, repository, "commit", ends, comparison, listener, command).run()


def _ends(repository: Repository, refs: list[str]) -> tuple[str, str]:
    good, bad = map(repository.commit, refs)
    if good == bad:
        raise KitError(f"The good and the bad end are both {short_name(bad)}. Give two different ends.")
    return good, bad


def _end_words(refs: list[str]) -> list[str]:
    return ["--good", f"commit={refs[0]}", "--bad", f"commit={refs[1]}"]


class _OwnCommits(CommitTrials):
    def _prepare_ends(self) -> None:
        return None

    def _link(self, page: str) -> None:
        return None

    def _build_at(self, position: int) -> str:
        return self._line.names[position]

    def _scope(self) -> str:
        runs = (result.recording for result in self._results.values() if result.recording)
        releases = listed(dict.fromkeys(run.spec.stack_name for run in runs))
        return f"Commits were judged against {self._comparison}, and ran with {releases} {self._where}."


class _LibraryCommits(CommitTrials):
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
        super().__init__(spec, clone, clone.axis, ends, comparison, listener, command)
        self._trees, self._web_address = trees, clone.web_address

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
        return None

    def _link(self, page: str) -> str:
        return f"{self._web_address}/{page}"

    def _build_at(self, position: int) -> str:
        return str(self._trees.tree(self._line.names[position]))

    def _answer(self, before: str, suspects: list[str], is_fix: bool) -> Bisection:
        if self._trees.logs.is_dir():
            folder = self._trees.logs.parent
            self._remarks.append(
                f"The builds and their logs are in {folder}, and are reused until you delete that."
            )
        return super()._answer(before, suspects, is_fix)
