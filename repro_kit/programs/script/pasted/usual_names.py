"""The names that a pasted snippet uses as a matter of course, and never imports."""

import symtable
import warnings
from collections.abc import Iterator

_OF_THE_SAME_NAME = ("mxnet", "numpy", "os", "sys", "time", "math", "logging")
_MODULES = {name: name for name in _OF_THE_SAME_NAME} | {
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
    used = set(_globals_used(top))
    modules = _MODULES | {"np": "mxnet.numpy"} if "npx" in used else _MODULES
    known = {**modules, **dict.fromkeys(_FUNCTIONS_OF_PYTHON_2)}
    return {name: module for name, module in known.items() if name in used - bound}


def _globals_used(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_referenced() and symbol.is_global():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _globals_used(child)
