"""What MXNet's library does not have: an operator, its argument, value or gradient, or a part of the build."""

import ctypes
import re
import sys
from typing import Dict, Optional

from .site import Site

_CALL = re.compile(r'in operator ([\w.]+)\((name=".*")\)')  # how the library ends an error about an argument
_BUILD_FLAG = re.compile(r"\b(?:MXNET_)?USE_([A-Z0-9_]+)|GPU (?:is )?not enabled")


def lacks_operator(site: Site) -> bool:
    """As in a saved graph. An operator that Python calls is an attribute of a module."""
    named = re.search(r"Operator ([\w.]+) is not registered", _message(site))
    return bool(named and _handle(named.group(1)) is None)


def lacks_argument(site: Site) -> bool:
    """Or a value that is none of that argument's choices."""
    call = _CALL.search(_message(site))
    if not call:
        return False
    declared, complaint = _arguments(call.group(1)), site.text[: call.start()]
    for name, value in re.findall(r'(\w+)="([^"]*)"', call.group(2))[1:]:
        if name not in declared and "'{}'".format(name) in complaint:
            return True
        choices = re.match(r"\{(.*)\}", declared.get(name, ""))
        if choices and value not in re.findall(r"[^\s',]+", choices.group(1)):
            return True
    return False


def lacks_gradient(site: Site) -> bool:
    named = re.search(r"Operator ([\w.]+) is non-differentiable", _message(site))
    if not named:
        return False
    name = named.group(1)
    return not any(_handle("_backward_" + spelling) for spelling in (name, name.lstrip("_")))


def lacks_cached_op_flag(site: Site) -> bool:
    """No registry lists these, so the smallest graph is given the flag that the error names."""
    made = [frame.f_locals for frame in site.frames if frame.f_code.co_name == "__init__"]
    if not (_message(site) and made and type(made[-1].get("self")).__name__ == "CachedOp"):
        return False
    import mxnet as mx

    named = [flag for flag in made[-1]["flags"] if "'{}'".format(flag[0]) in site.text]
    try:
        type(made[-1]["self"])(-mx.sym.Variable("x"), named)
    except mx.MXNetError:
        return bool(named)
    return False


def lacks_build_feature(site: Site) -> bool:
    """Builds before 1.5 cannot list their features, but only one without a feature holds the error that names it."""
    named = _BUILD_FLAG.search(_message(site))
    if not named:
        return False
    from ..compat import build_features

    return (named.group(1) or "CUDA") not in (build_features() or ())


def _message(site: Site) -> str:
    """Empty unless it is the library's."""
    return site.text if site.is_in_mxnet and site.asker.f_code.co_name == "check_call" else ""


def _handle(operator: str) -> Optional[ctypes.c_void_p]:
    handle = ctypes.c_void_p()
    has_failed = sys.modules["mxnet.base"]._LIB.NNGetOpHandle(operator.encode(), ctypes.byref(handle))
    return None if has_failed else handle


def _arguments(operator: str) -> Dict[str, str]:
    """The type of each, such as `{'avg', 'max'}, required`."""
    name, description, counted_by, returns = (ctypes.c_char_p() for _ in range(4))
    names, types, descriptions = (ctypes.POINTER(ctypes.c_char_p)() for _ in range(3))
    count, handle = ctypes.c_uint(), _handle(operator)
    if handle is None:
        raise LookupError(operator)
    answers = (name, description, count, names, types, descriptions, counted_by, returns)
    sys.modules["mxnet.base"]._LIB.MXSymbolGetAtomicSymbolInfo(handle, *map(ctypes.byref, answers))
    return {names[index].decode(): types[index].decode() for index in range(count.value)}
