"""The least change that makes the user's own run healthy: a flag, a variable, or the nearest good release."""

import functools
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repro_kit.errors import KitError, Stopped
from repro_kit.events import Listener
from repro_kit.experiment.baselines import runs_beside
from repro_kit.investigate.boundary import Mark, find_boundary, outward
from repro_kit.operators.graph import Graph, Replayable, Updates
from repro_kit.operators.replay import run_script
from repro_kit.plan import Plan, make_plan
from repro_kit.shown import listed
from repro_kit.spec import SETTINGS, Spec, spelled
from repro_kit.stacks import catalog
from repro_kit.stacks.install import is_installed

Change = Mapping[str, Any]
# Each with the value that turns an optimisation off, or a safeguard on.
_SWITCHES = {
    "MXNET_MKLDNN_ENABLED": "0",
    "MXNET_SAFE_ACCUMULATION": "1",
    "MXNET_ELIMINATE_COMMON_EXPR": "0",
    "MXNET_EXEC_INPLACE_GRAD_SUM_CAP": "1",
    "MXNET_EXEC_BULK_EXEC_TRAIN": "0",
    "MXNET_OPTIMIZER_AGGREGATION_SIZE": "0",
}
_MOST_RELEASES, _MOST_DOWNLOADS, _MOST_RUNS = 8, 3, 6


@dataclass(frozen=True)
class WorkaroundSearch:
    """What to try for one run, and how to tell that it helped."""

    plan: Plan
    good: Plan | None
    axis: str  # mxnet or gluonnlp
    case: Replayable | None
    reproducer: str | None
    switch_helps: Callable[[Mapping[str, str]], bool]  # on the small case, which takes no time
    is_healthy: Callable[[Change], bool]  # the user's own run
    folder: Path
    listener: Listener

    def find(self) -> Change | None:
        for _, change in zip(range(_MOST_RUNS), self._candidates(), strict=False):
            if self._heals(tuple(change.items())):
                return change
        last = self._as_on_the_good_side()
        return last if self._plan_with(last) and self._heals(tuple(last.items())) else None

    def _as_on_the_good_side(self) -> Change:
        """Its release, or where it has the same one, its other execution settings."""
        if not self.good:
            return {}
        ours, theirs = self.plan.spec, self.good.spec
        unlike = {
            name: value
            for name, value in theirs.settings().items()
            if not SETTINGS[name].maths and value != getattr(ours, name)
        }
        return {self.axis: unlike[self.axis]} if self.axis in unlike else unlike

    @functools.cached_property
    def _heals(self) -> Callable[[tuple[tuple[str, Any], ...]], bool]:
        @functools.cache
        def heals(change: tuple[tuple[str, Any], ...]) -> bool:
            self.listener.progress("search", f"Trying a way round: {in_words(dict(change))}")
            return self.is_healthy(dict(change))

        return heals

    def _candidates(self) -> Iterator[Change]:
        yield from filter(self._plan_with, self._settings())
        if not self.reproducer and self.axis not in self._as_on_the_good_side():
            return  # nothing points at the release
        names, at_once = list(self._affordable(self._releases())), min(2, self.plan.runs_at_once)
        for start in range(0, len(names), at_once):
            batch = names[start : start + at_once]
            if self.reproducer:
                with runs_beside(at_once, self.listener) as pool:
                    marks = list(pool.map(self.mark, batch))
                batch = [name for name, mark in zip(batch, marks, strict=True) if mark == "good"]
            yield from ({self.axis: name} for name in batch)

    def _affordable(self, releases: list[str]) -> Iterator[str]:
        downloads = 0
        for name in releases:
            if plan := self._plan_with({self.axis: name}):
                is_missing = not is_installed(plan.build, plan.spec)
                downloads += is_missing
                if not is_missing or downloads <= _MOST_DOWNLOADS:
                    yield name

    def _settings(self) -> Iterator[Change]:
        case, spec = self.case, self.plan.spec
        if self.axis == "gluonnlp":
            return
        if case is None or (isinstance(case, Graph) and case.mode == "hybridized"):
            needed = [flag for flag in ("static_shape", "static_alloc") if case and flag in case.flags]
            yield from ({flag: False} for flag in [*needed, "hybridize"])
        for name, value in _SWITCHES.items():
            change = {f"env.{name}": value}
            is_likely = self.switch_helps({name: value}) if case else name == "MXNET_MKLDNN_ENABLED"
            if self._plan_with(change) and is_likely:
                yield change
        if isinstance(case, Updates) and case.devices > 1 and (spec.devices or 1) > 1:
            yield from ({"update_on_kvstore": True}, {"devices": 1})
        if (
            isinstance(case, Graph)
            and any(leaf.grad == "add" for leaf in case.leaves.values())
            and spec.accumulate
        ):
            yield {"accumulate": 1}

    def _line(self) -> list[str]:
        """The releases in their order, with the run's own build among them."""
        own = getattr(self.plan.spec, self.axis)
        if not own or catalog.is_own_build(own, self.axis):
            return []
        release = catalog.find_release(self.axis, own)
        by_number = {each.number: each for each in catalog.ladder(self.axis)}
        twin = [by_number[release.number]] if release.is_mkl and release.number in by_number else []
        if release.is_mkl:  # the plain builds of those releases lack MKL-DNN, and so its faults
            by_number |= {each.number: each for each in catalog.ladder(self.axis, mkl=True)}
        others = [*twin, *(each for each in by_number.values() if each.number != release.number)]
        return [each.name for each in sorted([*others, release], key=lambda each: each.number)]

    def _releases(self) -> list[str]:
        if not (line := self._line()):
            return []
        at = line.index(getattr(self.plan.spec, self.axis))
        nearest = sorted(outward(len(line), at), key=lambda other: (abs(other - at), other < at))
        twins = [at - 1] if line[at].startswith("mkl-") else []
        return [line[each] for each in dict.fromkeys(twins + nearest)][:_MOST_RELEASES]

    def _plan_with(self, change: Change) -> Plan | None:
        try:
            plan = make_plan(self.plan.spec.changed(change))
        except KitError:
            return None
        return None if plan.refusal or plan.spec == self.plan.spec else plan

    @functools.cached_property
    def mark(self) -> Callable[[str], Mark]:
        """A release, by the reproducer where there is one, or else by the user's own run."""

        @functools.cache
        def mark(name: str) -> Mark:
            if not (plan := self._plan_with({self.axis: name})):
                return "skip"
            if not self.reproducer:
                return "good" if self._heals(((self.axis, name),)) else "bad"
            self.listener.progress("search", f"Running the reproducer on {plan.spec.stack_name}")
            try:
                error = run_script(plan, self.reproducer, self.folder, self.listener)
            except Stopped:
                raise
            except KitError:  # it could not be installed
                return "skip"
            is_the_fault = error == "AssertionError" or "assert" not in self.reproducer
            return "good" if not error else "bad" if is_the_fault else "skip"

        return mark

    def boundary(self, good: str | None) -> tuple[str, str] | None:
        """The last good and the first bad release, on the way from this good one to the run's."""
        line = self._line()
        numbers = [catalog.find_release(self.axis, name).number for name in line]
        if not line or not good or catalog.is_own_build(good, self.axis):
            return None
        start = numbers.index(catalog.find_release(self.axis, good).number)
        end = line.index(getattr(self.plan.spec, self.axis))
        ends = find_boundary(start, end, lambda position: self.mark(line[position]))
        return line[ends[0]], line[ends[1]]


def as_flags(change: Change) -> str:
    """What to add to the command."""
    return shlex.join(shlex.split(Spec("any").changed(change).command())[3:])


def in_words(change: Change) -> str:
    def each(name: str, value: Any) -> str:
        if name in ("mxnet", "gluonnlp"):
            return f"use {catalog.title(name)} {value}"
        if isinstance(value, bool):
            return f"turn {name} {'on' if value else 'off'}"
        return (
            f"set {spelled(value)}" if name == "env" else f"set {name.removeprefix('env.')}={spelled(value)}"
        )

    return listed(each(name, value) for name, value in change.items())
