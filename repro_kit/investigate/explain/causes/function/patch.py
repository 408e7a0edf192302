"""Python lines that give one release some of another's code. A trial runs the very lines that a user gets.

The code is run inside the module that it belongs to, so it finds that module's names and leaves the script's alone.
"""

import ast
import copy
import symtable
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repro_kit.core.text import listed
from repro_kit.investigate.explain.causes.function.changes import Change, Changes
from repro_kit.investigate.explain.causes.function.source import Definition, Import, Module

LICENCE = "Apache License 2.0"  # of every release of MXNet and of GluonNLP
_WIDTH = 110
_FILE = "<patch of {}>"  # as a traceback names it


@dataclass(frozen=True)
class Patch:
    package: str
    text: str
    _made_by: dict[tuple[str, int], Change]  # by a traceback's file and line

    def culprit(self, frames: Sequence[tuple[str, int]]) -> Change | None:
        """The change whose lines are deepest in a traceback."""
        return next((self._made_by[frame] for frame in frames if frame in self._made_by), None)


def write_patch(chosen: Sequence[Change], changes: Changes) -> Patch:
    """The same lines for the same changes, in whatever order they are given."""
    chosen = [each for each in changes.candidates if each in chosen]
    blocks: dict[Module, _Block] = {}
    # A class's bases come first, since its methods may be dropped in their favour.
    for change in sorted(chosen, key=lambda each: (bool(each.member), not each.is_of_bases)):
        for each in (change, *changes.helpers_of([change])):
            module = each.home.module
            blocks.setdefault(module, _Block(module, changes)).add(each, change)
    package, made_by = changes.ours.package.name, dict[tuple[str, int], Change]()
    origin = (
        f"{listed((each.name for each in chosen), 6)} from {changes.theirs.release}, under the {LICENCE}, "
        f"for {changes.ours.release}. Put this straight after `import {package}`."
    )
    lines = [f"# {line}" for line in textwrap.wrap(origin, _WIDTH - 2)]
    lines += [f"import importlib, {package}", "", f"if {package}.__version__ == {changes.ours.version!r}:"]
    for module, block in blocks.items():
        file = _FILE.format(module.name)
        made_by |= {(file, number): change for number, (_, change) in enumerate(block.lines, 2)}
        code = _literal("\n".join(["", *(line for line, _ in block.lines), ""]))
        scope = f"vars(importlib.import_module({module.name!r}))"
        lines.append(f"    exec(compile({code}, {file!r}, 'exec'), {scope}, {{}})")
    return Patch(package, "\n".join(lines) + "\n", made_by)


def _literal(code: str) -> str:
    quotes = next((each for each in ('"""', "'''") if each not in code), None)
    raw = "r" if "\\" in code else ""
    return f"{raw}{quotes}{code}{quotes}" if quotes else repr(code)


class _Block:
    """The code for one module of ours. What it binds stays its own, unless it is handed to the module."""

    def __init__(self, module: Module, changes: Changes) -> None:
        self._module, self._changes = module, changes
        self._done: set[Change | str] = set()
        self.lines: list[tuple[str, Change]] = []  # each with the chosen change that it is there for

    def add(self, change: Change, chosen: Change) -> None:
        if change not in self._done:
            self._done.add(change)
            self.lines += [(line, chosen) for code in self._code_of(change) for line in code.split("\n")]

    def _code_of(self, change: Change) -> Iterator[str]:
        name, theirs = change.name, change.theirs
        if change.is_dropped or not theirs:
            yield f"del {name}"
        elif change.is_of_bases and theirs.as_class:
            bases = "".join(f"{ast.unparse(base)}, " for base in theirs.as_class.bases) or "object, "
            yield from self._with_its_names(f"{name}.__bases__ = ({bases.rstrip()})", theirs.module)
        elif change.member:
            yield from self._with_its_names(_source(theirs, change.home.name), theirs.module)
            member = _mangled(change.member, change.home.name)
            yield f"{change.home.name}.{member} = {member}"
        elif _is_a_plain_function(change.home) and _is_a_plain_function(theirs):
            # In place, since other modules have imported it by its name.
            yield f"import inspect\n_old = inspect.unwrap({name})"
            yield from self._with_its_names(_source(theirs), theirs.module)
            yield f"_old.__code__, _old.__defaults__ = {name}.__code__, {name}.__defaults__"
            if any(isinstance(each, ast.FunctionDef) and each.args.kwonlyargs for each in theirs.code):
                yield f"_old.__kwdefaults__ = {name}.__kwdefaults__"
        else:
            yield from self._with_its_names(_source(theirs), theirs.module)
            yield _handed_over(name)

    def _with_its_names(self, code: str, written_in: Module) -> Iterator[str]:
        """After whatever it names that our module lacks."""
        for name in _global_names(code):
            is_there = self._module.binds(name) or name in self._done
            if written_in.binds(name) and not is_there:
                self._done.add(name)
                yield from self._supply(name, written_in)
                yield _handed_over(name)
        yield code

    def _supply(self, name: str, module: Module) -> Iterator[str]:
        """By an import where our release has it, and otherwise as a copy."""
        imported = module.imports.get(name)
        source = self._changes.theirs.package.modules.get(imported.module) if imported else module
        theirs = source.definitions.get(imported.name if imported else name) if source else None
        if not theirs:
            assert imported
            yield imported.statement(name)
        elif ours := self._changes.in_ours(theirs):
            yield Import(ours.module.name, ours.name).statement(name)
        else:
            yield from self._with_its_names(_source(theirs), theirs.module)
            if theirs.name != name:
                yield f"{name} = {theirs.name}"


def _handed_over(name: str) -> str:
    return f"globals()[{name!r}] = {name}"


def _is_a_plain_function(definition: Definition) -> bool:
    return all(
        isinstance(each, ast.FunctionDef) and not each.decorator_list for each in definition.statements
    )


def _global_names(code: str) -> list[str]:
    names, tables = set(), [symtable.symtable(code, "patch", "exec")]
    own = {each.get_name() for each in tables[0].get_symbols() if each.is_assigned() or each.is_imported()}
    for table in tables:  # which grows
        tables += table.get_children()
        used = {each.get_name() for each in table.get_symbols() if each.is_global() and each.is_referenced()}
        names |= used - own if table is tables[0] else used
    return sorted(names)


def _source(definition: Definition, kind: str = "") -> str:
    """`kind` is the class that gets it."""
    adapter = _OutOfItsPlace(definition.module, kind)
    return "\n".join(ast.unparse(adapter.visit(copy.deepcopy(each))) for each in definition.code)


def _mangled(name: str, kind: str) -> str:
    is_private = kind and name.startswith("__") and not name.endswith("__")
    return f"_{kind.lstrip('_')}{name}" if is_private else name


class _OutOfItsPlace(ast.NodeTransformer):
    """Spells out what Python takes from where code stands: relative imports, `super()` and private names."""

    def __init__(self, module: Module, kind: str) -> None:
        self._module, self._kind = module, kind
        self._first_argument = ""

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        return ast.ImportFrom(self._module.absolute(node), node.names, 0)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        inside = _OutOfItsPlace(self._module, "")  # its methods stay in their class
        return inside.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.name, outer = _mangled(node.name, self._kind), self._first_argument
        self._first_argument = outer or next((each.arg for each in node.args.args), "")
        self.generic_visit(node)
        self._first_argument = outer
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        node.attr = _mangled(node.attr, self._kind)
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        node.id = self._kind if self._kind and node.id == "__class__" else _mangled(node.id, self._kind)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if self._kind and ast.unparse(node) == "super()":
            node.args = [ast.Name(self._kind), ast.Name(self._first_argument)]
        return self.generic_visit(node)
