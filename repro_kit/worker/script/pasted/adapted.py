"""Running code that the host has adapted: a notebook's cells, a pasted script, or a module in Python 2."""

import ast
import linecache
import os
import sys
import types
from importlib.machinery import SourceFileLoader
from typing import Any, Dict, List

from ...protocol import SESSION, SKIPPED, Adaptation
from ...wrapping import replace
from ..callers import CELL
from ..recorder import Recorder
from .old_division import with_old_division

Code = Dict[str, Any]  # the fields of the host's `Adapted`


def display(*things: Any, **options: Any) -> None:
    for thing in things:
        if thing is not None:
            print(repr(thing))


class _NoShell:
    """Every magic and shell command does nothing."""

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **kwargs: []


def run_cells(cells: List[Code], names: Dict[str, Any], recorder: Recorder) -> None:
    main = _new_main(names)
    for number, cell in enumerate(cells, 1):
        name, source = CELL.format(number), cell["source"]
        linecache.cache[name] = (len(source), None, source.splitlines(True), name)
        _report(cell, "", recorder)
        exec(compile(_showing_the_last_value(_tree(cell, name), source), name, "exec"), main)


def run_pasted(code: Code, path: str, names: Dict[str, Any], recorder: Recorder) -> None:
    main = _new_main(names)
    main["__file__"] = path
    _report(code, "", recorder)
    tree = _tree(code, path)
    if SESSION not in code["how"]:
        exec(compile(_showing_the_last_value(tree, code["source"]), path, "exec"), main)
        return
    for statement in tree.body:
        exec(compile(ast.Interactive([statement]), path, "single"), main)


def hook_adapted_modules(modules: Dict[str, Code], copy_root: str, recorder: Recorder) -> None:
    """`modules` are by their real paths."""
    get_code = SourceFileLoader.get_code

    def getting_code(self: Any, name: str) -> Any:
        path = os.path.realpath(self.path)
        code = modules.get(path) or modules.get(path[len(copy_root) :])
        if code is None:
            return get_code(self, name)
        open(self.path, "rb").close()  # which notes it among the files that the run read
        _report(code, os.path.basename(path), recorder)
        return compile(_tree(code, self.path), self.path, "exec")

    replace(SourceFileLoader, "get_code", getting_code)


def _new_main(names: Dict[str, Any]) -> Dict[str, Any]:
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(names, display=display, get_ipython=_NoShell)
    return vars(main)


def _report(code: Code, file: str, recorder: Recorder) -> None:
    for kind in code["how"]:
        recorder.say_once(Adaptation(kind, "", file))
    if code["skipped"]:
        recorder.say_once(Adaptation(SKIPPED, code["skipped"], file))


def _tree(code: Code, name: str) -> ast.Module:
    tree = ast.parse(code["source"], name)
    return with_old_division(tree) if code["has_old_division"] else tree


def _showing_the_last_value(tree: ast.Module, source: str) -> ast.Module:
    """As Jupyter does."""
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr) and not source.rstrip().endswith(";"):
        last.value = ast.copy_location(ast.Call(ast.Name("display", ast.Load()), [last.value], []), last)
    return ast.fix_missing_locations(tree)
