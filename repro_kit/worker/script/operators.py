"""Wrapping MXNet's operator functions, which each release offers under several names in several modules."""

import sys
from typing import Any, Callable, Collection, Dict, Optional

from ..wrapping import disguised

Wrap = Callable[[str, str, Callable[..., Any]], Optional[Callable[..., Any]]]


def wrap_operators(names: Collection[str], wrap: Wrap) -> None:
    """`wrap` gets the module's name, the function's name and the function. It returns None to leave it be.

    A function gets one wrapper, under all of those names that it has, or it could no longer be pickled.
    """
    found = [
        (module_name, module, name, vars(module)[name])
        for module_name, module in list(sys.modules.items())
        if module_name.partition(".")[0] == "mxnet" and not module_name.endswith("test_utils")
        for name in names
        if callable(getattr(module, "__dict__", {}).get(name))
    ]
    wrappers: Dict[int, Any] = {}
    for module_name, _, name, function in found:
        is_open = id(function) not in wrappers and not isinstance(function, type)
        wrapper = wrap(module_name, name, function) if is_open else None
        if wrapper:
            wrappers[id(function)] = disguised(wrapper, function)
    for _, module, name, function in found:
        setattr(module, name, wrappers.get(id(function), function))
