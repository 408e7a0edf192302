"""The names that a pasted snippet uses as a matter of course, and never imports."""

import ast
import symtable
import warnings
from collections.abc import Iterator

from repro_kit.programs.script.pasted.syntax import parsed

_OF_THE_SAME_NAME = ("mxnet", "numpy", "os", "sys", "time", "math", "logging")
USUAL_MODULES = {name: name for name in _OF_THE_SAME_NAME} | {
    "mx": "mxnet",
    "nd": "mxnet.ndarray",
    "sym": "mxnet.symbol",
    "init": "mxnet.initializer",
    "autograd": "mxnet.autograd",
    "ag": "mxnet.autograd",
    "gluon": "mxnet.gluon",
    "nn": "mxnet.gluon.nn",
    "rnn": "mxnet.gluon.rnn",
    "npx": "mxnet.numpy_extension",
    "np": "numpy",
    "plt": "matplotlib.pyplot",
}
_FUNCTIONS_OF_PYTHON_2 = ("xrange", "reduce")


def missing_names(code: str) -> dict[str, str | None]:
    """Each with the module that it stands for, or None for a function that the worker has."""
    try:
        with warnings.catch_warnings(action="ignore"):
            top = symtable.symtable(code, "script", "exec")
    except (SyntaxError, ValueError, RecursionError):  # which the run will tell
        return {}
    bound = {each.get_name() for each in top.get_symbols() if each.is_assigned() or each.is_imported()}
    bound -= _read_before_bound(code, bound & USUAL_MODULES.keys())
    used = set(_globals_used(top))
    modules = USUAL_MODULES | {"np": "mxnet.numpy"} if "npx" in used else USUAL_MODULES
    known = {**modules, **dict.fromkeys(_FUNCTIONS_OF_PYTHON_2)}
    return {name: module for name, module in known.items() if name in used - bound}


def _read_before_bound(code: str, names: set[str]) -> set[str]:
    """As where only a later block of a report has the import."""
    tree, early, bound = parsed(code), set[str](), set[str]()
    for statement in tree.body if tree and names else ():
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            bound.add(statement.name)
            continue
        nodes = list(ast.walk(statement))
        bound |= {
            (node.asname or node.name).partition(".")[0] for node in nodes if isinstance(node, ast.alias)
        }
        bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        early |= {node.id for node in nodes if isinstance(node, ast.Name)} - bound
    return early & names


def _globals_used(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_referenced() and symbol.is_global():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _globals_used(child)
