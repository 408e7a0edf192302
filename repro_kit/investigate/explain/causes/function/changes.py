"""What differs between two releases, among the Python that a run used. Each change can be exchanged by itself."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from repro_kit.investigate.explain.causes.function.calls import Calls
from repro_kit.investigate.explain.causes.function.source import Definition


@dataclass(frozen=True)
class Change:
    """A function, a method, a value that one of those names, or a class's bases.

    A method's two definitions are those that its class gets, which it may inherit.
    """

    home: Definition  # what it is in our release. For a method, its class
    member: str  # the method's name
    ours: Definition | None
    theirs: Definition | None
    is_dropped: bool = False  # their class does not define the method, and has our bases

    @property
    def name(self) -> str:
        return f"{self.home.name}.{self.member}" if self.member else self.home.name

    @property
    def is_of_bases(self) -> bool:
        return not self.member and bool(self.theirs and self.theirs.as_class)

    @cached_property
    def their_attributes(self) -> list[ast.Attribute]:
        statements = self.theirs.statements if self.theirs and not self.is_of_bases else ()
        return [node for each in statements for node in ast.walk(each) if isinstance(node, ast.Attribute)]


class Changes:
    """From our release to theirs."""

    def __init__(self, ours: Calls, theirs: Calls) -> None:
        self.ours, self.theirs = ours, theirs
        every = sorted(set(self._of_what_ran()), key=lambda each: (each.home.module.name, each.name))
        named = {word for each in every if each.theirs for word in each.theirs.words}
        # A method with a new name is no cause by itself. It comes along with the changed functions that call it.
        self.helpers = [
            each
            for each in every
            if not each.ours and each.member in named and not ours.package.mentions(each.member)
        ]
        self.candidates = [each for each in every if each not in self.helpers]

    def in_ours(self, theirs: Definition) -> Definition | None:
        return self.ours.package.counterpart(theirs, self.theirs.package)

    def in_theirs(self, ours: Definition) -> Definition | None:
        return self.theirs.package.counterpart(ours, self.ours.package)

    def helpers_of(self, changes: Sequence[Change]) -> list[Change]:
        needed = list(changes)
        for change in needed:  # which grows
            words = change.theirs.words if change.theirs else ()
            needed += [each for each in self.helpers if each.member in words and each not in needed]
        return needed[len(changes) :]

    def completed(self, changes: Sequence[Change]) -> tuple[Change, ...]:
        """With those that set the attributes which these read, and which are new to our release."""
        needed = list(changes)
        for change in needed:  # which grows
            needed += [each for each in self._needs[change] if each not in needed]
        return tuple(each for each in self.candidates if each in needed)

    @cached_property
    def _needs(self) -> dict[Change, set[Change]]:
        setters = defaultdict(set)
        for change in self.candidates:
            for attribute in self._new_attributes(change, ast.Store):
                setters[attribute].add(change)
        first = {
            name: {each for each in every if each.member == "__init__"} or every
            for name, every in setters.items()
        }
        return {
            change: {each for name in self._new_attributes(change, ast.Load) for each in first.get(name, ())}
            for change in self.candidates
        }

    def _new_attributes(self, change: Change, use: type[ast.expr_context]) -> set[str]:
        attributes = (each for part in (change, *self.helpers_of([change])) for each in part.their_attributes)
        used = {each.attr for each in attributes if isinstance(each.ctx, use)}
        return {name for name in used if not self.ours.package.mentions(name)}

    def needs_other_compiled_code(self, change: Change) -> bool:
        """Whether it calls a function of libmxnet that our release's Python does not know."""
        called = (each.attr for each in change.their_attributes if getattr(each.value, "id", "") == "_LIB")
        return not all(map(self.ours.package.mentions, called))

    def _of_what_ran(self) -> Iterator[Change]:
        ran = {*self.ours.lines, *self.theirs.lines}
        words = {word for each in ran for word in each.words}
        homes = {_home(each) for each in self.ours.lines}
        homes |= set(filter(None, (self.in_ours(_home(each)) for each in self.theirs.lines)))
        for module in {home.module for home in homes}:
            homes |= {each for each in module.definitions.values() if each.is_a_value and each.name in words}
        for home in homes:
            theirs = self.in_theirs(home)
            if theirs and home.as_class and theirs.as_class:
                yield from self._of_class(home, theirs, ran, words)
            elif theirs and not (home.as_class or theirs.as_class or home.does_the_same_as(theirs)):
                yield Change(home, "", home, theirs)

    def _of_class(
        self, ours: Definition, theirs: Definition, ran: set[Definition], words: set[str]
    ) -> Iterator[Change]:
        has_other_bases = _bases(ours) != _bases(theirs)
        if has_other_bases:
            yield Change(ours, "", ours, theirs)
        classes = [ours, theirs]
        if has_other_bases:
            classes = self.ours.package.ancestry(ours) + self.theirs.package.ancestry(theirs)
        for name in {name for each in classes for name in each.module.members(each.name)}:
            one, other = self.ours.package.method(ours, name), self.theirs.package.method(theirs, name)
            is_used = any(each in ran or (each.is_a_value and name in words) for each in (one, other) if each)
            if not is_used or _is_alike(one, other, ours):
                continue
            is_dropped = _is_own(one, ours) and not _is_own(other, theirs) and not (has_other_bases and other)
            if other or is_dropped:
                yield Change(ours, name, one, other, is_dropped)


def _is_alike(one: Definition | None, other: Definition | None, kind: Definition) -> bool:
    """As far as that class goes. What both inherit from one base is that base's change."""
    if not (one and other):
        return False
    return one.does_the_same_as(other) or (one.owner == other.owner and not _is_own(one, kind))


def _home(definition: Definition) -> Definition:
    return definition.module.definitions[definition.owner or definition.name]


def _is_own(method: Definition | None, kind: Definition) -> bool:
    return bool(method and _home(method) is kind)


def _bases(kind: Definition) -> list[str]:
    """But for one that a call makes, as for a metaclass."""
    named = [base for base in kind.as_class.bases if not isinstance(base, ast.Call)] if kind.as_class else []
    return [name for base in named if (name := ast.unparse(base).rpartition(".")[2]) != "object"]
